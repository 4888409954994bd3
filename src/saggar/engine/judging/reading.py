"""Making a reading of what a judge printed."""

import json
import re

from saggar.engine.record.measured import Reading
from saggar.system.jsondata import Json, is_number, parse_object

EXAMPLE = '{"valid": true, "score": 12.5}'
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_SLIPS = {
    r"\{\s*'": "It looks like Python's print(dict). Use print(json.dumps(...))",
    r"\b(True|False|None)\b": "Write true, false and null in lower case",
    r"(?<![\w.])\.\d": "A number needs a digit before its point: 0.5, not .5",
    r"\d\.(?!\d)": "A number needs a digit after its point: 5.0, not 5.",
    r":\s*-?\d+,\d": "A number needs a decimal point, and no comma",
    r":\s*[,}]": "A value is missing, as when a shell variable is empty",
    r"(?i)\b(nan|inf)\b": "A number is not finite",
    r"[{,]\s*\w+\s*:": "Keys need double quotes",
}


def parse_reading(source: str, *, scored: bool = True) -> Reading:
    """Unless it is `scored`, it needs no score, and a valid one gets 0 for the time being."""
    try:
        return reading_from(parse_object(source) | ({} if scored else {"score": 0}))
    except ValueError as error:
        bare = _STRING.sub('""', source)
        slips = [advice for sign, advice in _SLIPS.items() if re.search(sign, bare)]
        return Reading(fault=". ".join([f"the judge's reading is not JSON: {error}", *slips[:1]]))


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
