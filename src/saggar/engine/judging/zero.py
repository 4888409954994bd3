"""Telling a score that stands for a failure from a true one. Nothing could beat a false 0."""

import re
from pathlib import Path

from saggar.engine.judging.quantities import is_time
from saggar.engine.judging.scanner import Scanner
from saggar.engine.record.evidence import read_steps
from saggar.engine.record.measured import Reading
from saggar.pack.manifest import Judge
from saggar.system.text import decode, without_escapes

_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\)|stack traceback:|panicked at |goroutine \d+ \[running\]"
    r"|Exception in thread |terminate called |Segmentation fault"
    r"|^[ \t]+(at|from) [^\n]{1,500}:\d+(\)|:in .*| \{)?\r?$",
    re.MULTILINE,
)
_ERROR = re.compile(r"""(?i)["'](error|exception)["']: *["'](?!(none|null|ok|no|0)?["'])""")
_TIME = re.compile(
    r"(.* )?((run|wall|cpu)?time|latency|elapsed|duration|(milli|micro|nano)?sec(ond)?s|[mnuµμ]s)"
    r"( (s|mean|median|avg|min|max|total|taken|p\d+|per \w+))*"
)
_COUNT = re.compile(r"\b(count|num|n|pass\w*|solved|correct|fail\w*|(warning|error|issue|test)s)\b")


class Ending:
    """Passes a stream on and keeps its end, which is searched only afterwards: no timing waits."""

    def __init__(self, scanner: Scanner | None, mib: int) -> None:
        self._scanner, self._end, self._size = scanner, bytearray(), mib << 20
        self.is_whole = True

    def feed(self, chunk: bytes) -> None:
        if self._scanner:
            self._scanner.feed(chunk)
        self._end += chunk
        self.is_whole &= len(self._end) <= self._size
        del self._end[: -self._size]

    def text(self) -> str:
        return without_escapes(decode(bytes(self._end)))


def why_false(reading: Reading, table: Judge, best: Reading, streams: list[Ending]) -> str | None:
    if not reading.cases:
        return _why_false(table.objective, reading, table, best, streams)
    # One of each kind is enough, since each search reads the whole output.
    kinds = {case: name for name, case in reading.cases.items() if case.value <= 0}
    for case, name in kinds.items():
        alone = Reading(case.value, note=reading.note, units={table.metric or "": case.unit})
        own = table.model_copy(update={"direction": case.direction})
        if fault := _why_false(f"the case {name}", alone, own, best, streams):
            return fault
    return None


def _why_false(
    subject: str, reading: Reading, table: Judge, best: Reading, streams: list[Ending]
) -> str | None:
    if reading.score is None or reading.score > 0:
        return None
    name, unit = table.objective, reading.units.get(table.metric or "", "")
    said = f"{subject} is {reading.score:g} {unit}".rstrip()
    # A time under 0 may be a difference, where its name or an earlier reading says so.
    is_signed = reading.score < 0 and (not unit or (best.score or 0) <= 0 or "delta" in name)
    is_timed = is_time(unit) if unit else _TIME.fullmatch(_words(name))
    if table.direction == "lower" and is_timed and not is_signed:
        return (
            f"{said}, and no work takes no time. If the benchmark did run, have it print more "
            "digits, or do more work"
        )
    # While no test passes, each prints a traceback. That 0 is true, and beats nothing.
    is_tally = table.direction == "higher" and (is_count(table) or not table.metric)
    if reading.score or (is_tally and (best.score or 0) >= 0):
        return None
    output = "\n".join(each.text() for each in streams)
    if _TRACEBACK.search(output):
        return f"{said} beside a traceback, so the benchmark crashed"
    if _ERROR.search(output) or reading.note.startswith("error: "):
        return f"{said} beside an error, so the benchmark failed"
    return None


def has_traceback(evidence: Path) -> bool | None:
    """In what the benchmark printed. None where nothing of that is kept."""
    steps = [step for step in read_steps(evidence) if step.task == "measure" and not step.about]
    texts = [step.text(evidence, part) for step in steps for part in ("stdout", "stderr")]
    return any(_TRACEBACK.search(without_escapes(text)) for text in texts) if steps else None


def is_count(table: Judge) -> bool:
    return bool(_COUNT.search(_words(table.objective)))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
