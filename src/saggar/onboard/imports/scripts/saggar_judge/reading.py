"""Printing a reading. The evaluator's process has ended by then, and never had this stdout."""

from __future__ import annotations

import json
import math
import re
import sys
from typing import Any

_NOTE_SIZE = 2000
_DETAIL_SIZE = 12_000
_MISSING = re.compile(r"No module named '([\w.]+)'|cannot import name '\w+' from '(openevolve)")
# saggar takes these for fields of the reading, even under "metrics".
_FIELDS = ("score", "tiebreak", "valid", "note", "detail", "output", "metrics")


class Invalid(Exception):
    def __init__(self, note: str, evidence: str = "") -> None:
        self.note, self.evidence = note, evidence


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def in_words(values: dict[str, Any]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in values.items())


def print_valid(metrics: dict[str, Any], feedback: str, output: str = "") -> None:
    numbers = {name: value for name, value in metrics.items() if is_number(value)}
    others = {name: value for name, value in metrics.items() if name not in numbers}
    note = f"{feedback}\n{in_words(others)}".strip()
    reading = {"valid": True, "metrics": numbers, "note": note[:_NOTE_SIZE]}
    if len(note) > _NOTE_SIZE:
        reading["detail"] = note.encode(errors="replace")[:_DETAIL_SIZE].decode(errors="ignore")
    lines = [f"METRIC {name}={numbers[name]}\n" for name in _FIELDS if name in numbers]
    # As a JSON string it is evidence, and nothing in it is read as a metric.
    sys.stdout.write("".join(lines) + json.dumps({**reading, "output": output}) + "\n")


def print_invalid(note: str, evidence: str, python: str) -> None:
    if missing := _MISSING.search(f"{note}\n{evidence}"):
        note = (
            f"{python} lacks the module {missing[1] or missing[2]}. If the task needs it, give "
            "saggar init --prepare 'python3 -m venv .venv && .venv/bin/pip install PACKAGE', or "
            f"set [workspace].prepare_cmd to that.\n{note}"
        )
    sys.stderr.write(f"{evidence.strip()}\n{note}\n".lstrip())
    sys.stdout.write(json.dumps({"valid": False, "note": note[:_NOTE_SIZE]}) + "\n")
