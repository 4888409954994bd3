"""Whether a score is a speed or memory, for which a program's output is not meant to change."""

import re
from typing import Literal

from saggar.engine.judging import quantities
from saggar.engine.record.measured import Reading
from saggar.pack.manifest import Judge

Kind = Literal["speed", "memory"]

_WORD = re.compile(r"[A-Z]?[a-zµ]+|[A-Z]+(?![a-z])")
_WORDS: dict[Kind, str] = {
    "memory": "mem memory rss heap alloc allocs allocated allocations",
    "speed": "time runtime walltime seconds secs sec ms us µs ns millis milliseconds microseconds "
    "nanoseconds latency elapsed duration took throughput speed speedup ops qps rps tps fps "
    "instructions instr cycles",
}
_SIZES = {"kb", "mb", "gb", "bytes"}
_OF_THE_OUTPUT = {"loss", "ratio", "accuracy", "error", "errors", "bpb", "size"}


def kind(table: Judge, reading: Reading) -> Kind | None:
    name = table.metric or ""
    units = [case.unit for each, case in reading.cases.items() if table.in_focus(each)]
    kinds = {by_name(name, unit) for unit in units or [reading.units.get(name, "")]}
    return None if None in kinds else "speed" if "speed" in kinds else "memory"


def by_name(name: str, unit: str = "") -> Kind | None:
    if quantities.is_time(unit) or quantities.is_time(unit.rpartition("/")[2]):
        return "speed"
    words = {word.lower() for word in _WORD.findall(f"{name} {unit}")}
    if words & set(_WORDS["memory"].split()) or ("peak" in words and words & _SIZES):
        return "memory"
    is_speed = words & set(_WORDS["speed"].split()) or name.endswith(("_s", "/s"))
    return "speed" if is_speed and not words & _OF_THE_OUTPUT else None
