"""Making a reading of what a judge printed."""

import json

from saggar.engine.record.candidate import Reading
from saggar.system.jsondata import Json, is_number, parse_object

EXAMPLE = '{"valid": true, "score": 12.5}'


def parse_reading(line: bytes) -> Reading:
    try:
        return reading_from(parse_object(line))
    except ValueError as error:
        return Reading(fault=f"the judge's last line that starts with {{ is not JSON: {error}")


def reading_from(data: Json) -> Reading:
    note = data.get("note") or ""
    note, detail = note if isinstance(note, str) else json.dumps(note), data.get("detail")
    if fault := _fault(data):
        return Reading(note=note, detail=detail, fault=fault)
    tiebreak = data.get("tiebreak")
    if tiebreak is not None and not is_number(tiebreak):
        note += " (its tiebreak is no number, and was ignored)"
    if not isinstance(data.get("solved"), bool | None):
        note += " (its solved is not true or false, and was ignored)"
    return Reading(
        score=float(data["score"]),
        tiebreak=float(tiebreak) if is_number(tiebreak) else None,
        solved=data.get("solved") is True,
        note=note,
        detail=detail,
    )


def _fault(data: Json) -> str | None:
    if not isinstance(data.get("valid"), bool):
        return f'the reading needs "valid": true or false, as in {EXAMPLE}'
    if not data["valid"]:
        return "the judge found it invalid"
    if "score" not in data:
        return f"the reading has no score, as in {EXAMPLE}"
    if not is_number(data["score"]):
        shown = json.dumps(data["score"])
        shown = shown if len(shown) <= 40 else f"{len(shown)} characters long"
        return f"the score is {shown}, which is not a finite JSON number"
    return None
