"""A judge's reading, and the rule that decides on it."""

import json
from dataclasses import dataclass, field
from typing import Any

from saggar.pack.manifest import Judge
from saggar.system.jsondata import Json, is_number, parse_object
from saggar.system.masking import Mask
from saggar.system.text import one_line

_NOTE_LIMIT = 2000
_DETAIL_LIMIT = 16 * 1024
EXAMPLE = '{"valid": true, "score": 12.5}'


@dataclass(frozen=True)
class Reading:
    score: float | None = None
    tiebreak: float | None = None
    solved: bool = False
    note: str = ""
    detail: Any = None
    fault: str | None = None
    """Why the reading is invalid."""
    output: str = field(default="", compare=False)
    """The end of what the judge printed."""

    @property
    def valid(self) -> bool:
        return self.fault is None

    def as_json(self) -> Json:
        return {
            "valid": self.valid,
            "score": self.score,
            "tiebreak": self.tiebreak,
            "solved": self.solved,
            "note": self.note,
            "detail": self.detail,
        }


def parse_reading(line: bytes, mask: Mask) -> Reading:
    try:
        return reading_from(parse_object(line), mask)
    except ValueError as error:
        return Reading(fault=f"the judge's last line that starts with {{ is not JSON: {error}")


def reading_from(data: Json, mask: Mask) -> Reading:
    note = data.get("note") or ""
    note = one_line(mask.text(note if isinstance(note, str) else json.dumps(note)), _NOTE_LIMIT)
    detail = _bounded(mask.data(data.get("detail")))
    if fault := _fault(data, mask):
        return Reading(note=note, detail=detail, fault=fault)
    tiebreak = data.get("tiebreak")
    if tiebreak is not None and not is_number(tiebreak):
        note = f"{note} (its tiebreak is no number, and was ignored)".strip()
    if not isinstance(data.get("solved"), bool | None):
        note = f"{note} (its solved is not true or false, and was ignored)".strip()
    return Reading(
        score=float(data["score"]),
        tiebreak=float(tiebreak) if is_number(tiebreak) else None,
        solved=data.get("solved") is True,
        note=note,
        detail=detail,
    )


def _fault(data: Json, mask: Mask) -> str | None:
    if not isinstance(data.get("valid"), bool):
        return f'the reading needs "valid": true or false, as in {EXAMPLE}'
    if not data["valid"]:
        return "the judge found it invalid"
    if "score" not in data:
        return f"the reading has no score, as in {EXAMPLE}"
    if not is_number(data["score"]):
        shown = one_line(mask.text(json.dumps(data["score"])), 40)
        return f"the score is {shown}, which is not a finite JSON number"
    return None


def _bounded(detail: Any) -> Any:
    if len(json.dumps(detail)) <= _DETAIL_LIMIT:
        return detail
    total = detail.get("total") if isinstance(detail, dict) else None
    return {"truncated": True, "total": total if is_number(total) else None}


def better(value: float, than: float, direction: str) -> bool:
    return value < than if direction == "lower" else value > than


@dataclass(frozen=True)
class Decision:
    keep: bool
    reason: str


def decide(reading: Reading, best: Json, judge: Judge) -> Decision:
    """`best` is the row to beat."""
    if reading.score is None:
        return Decision(False, reading.fault or "there is no score")
    if reading.solved:
        return Decision(True, "solved")
    if best["score"] is None:
        return Decision(True, "the first valid reading")
    if reading.score != best["score"]:
        keep = better(reading.score, best["score"], judge.direction)
        return Decision(keep, "better than the best" if keep else "worse than the best")
    if reading.tiebreak is not None and (
        best["tiebreak"] is None
        or better(reading.tiebreak, best["tiebreak"], judge.tiebreak_direction or judge.direction)
    ):
        return Decision(True, "equal, with a better tiebreak")
    return Decision(False, "no better than the best")
