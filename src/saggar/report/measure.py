"""A score in the words of someone who has never seen the pack."""

import re
import statistics
from dataclasses import dataclass, replace

from saggar.engine.judging.calls import scores
from saggar.engine.judging.timing import CPU
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.measured import Reading
from saggar.engine.record.result import Change, Figures, Result
from saggar.pack.manifest import GEOMEAN
from saggar.report import wording
from saggar.report.history import History
from saggar.system.jsondata import Json

_COUNTS = {"instr": "instructions", "cycles": "cycles", "allocs|allocations": "allocations"}


@dataclass(frozen=True)
class Measure:
    metric: str
    unit: str
    noun: str
    """Such as "time"."""
    better: str
    """Such as "less time", which follows a percentage."""

    @classmethod
    def of(cls, history: History) -> "Measure":
        start, archive = history.start, history.state.archive
        reading = archive.first_reading or Reading()
        return cls.named(start.objective or "score", start.direction or "lower", reading)

    @classmethod
    def named(cls, objective: str, direction: str, reading: Reading) -> "Measure":
        metric = reading.scored_by(objective)
        unit = reading.unit_of(metric)
        kind = scores.by_name(metric, unit) or scores.by_name(objective)
        noun = "score" if objective == GEOMEAN else objective
        is_rate = not scores.by_name("", unit.partition("/")[0]) and "/" in unit
        counts = (v for k, v in _COUNTS.items() if re.search(k, f"{metric} {unit}", re.IGNORECASE))
        if kind == "speed" and direction == "higher":
            return cls(metric, unit, "speed", "faster")
        if not kind or direction == "higher" or (kind == "speed" and is_rate):
            return cls(metric, unit, noun, f"{direction} {noun}")
        if things := next(counts, None):
            return cls(metric, "", f"count of {things}", f"fewer {things}")
        noun = "memory" if kind == "memory" else "CPU time" if metric == "cpu_seconds" else "time"
        return cls(metric, unit, noun, f"less {noun}")

    def as_verified(self, result: Result) -> "Measure":
        is_by_cpu = result.verdict and result.verdict.by_cpu_time
        return _CPU_TIME if is_by_cpu else self

    def as_read(self, change: Change) -> tuple["Measure", Figures | None]:
        """Where CPU time decided, the score before a change is worked out, and was never read."""
        if cpu := pairs_of(change).get("cpu"):
            assert change.figures
            before, after = change.figures
            return _CPU_TIME, Figures(
                replace(before, score=statistics.mean(cpu["incumbent"])),
                replace(after, score=statistics.mean(cpu["candidate"])),
            )
        return self, change.figures

    def gain(self, result: Result) -> str:
        """Such as "32% less time". Nothing unless that is verified."""
        gain = result.gain(result.figures)
        if not (result.verdict and result.verdict.holds and result.verdict.after and gain):
            return ""
        is_clear = gain > 0 and (result.verdict.interval or [0])[0] > 0
        return f"{percent(gain)} {self.as_verified(result).better}" if is_clear else ""

    def went(self, figures: Figures) -> str:
        """A sentence without its full stop."""
        before, after = (each.score for each in figures)
        if after is None:
            return "Nothing was measured"
        mean = ", as a geometric mean of cases," * (len(figures.after.cases) > 1)
        return (
            f"The benchmark's {self.noun}{mean} went {wording.movement(before, after, self.unit)}"
        )


_CPU_TIME = Measure(CPU, "s", "CPU time", "less CPU time")


def pairs_of(change: Change) -> Json:
    """Its row's `confirm`, unless that is of a best other than what it was made on."""
    row, figures = change.row, change.figures
    if not (row and figures and row.confirm and row.confirm.get("incumbent")):
        return {}
    return row.confirm if row.rival(Candidate(0)).score == figures.before.score else {}


def is_verified_by_cpu(history: History) -> bool:
    """Of the present run's figures."""
    verdict = history.result.verdict
    return bool(verdict and verdict.by_cpu_time and history.runs.figures == history.result.figures)


def run_figures(history: History) -> Figures:
    """A metric is a median, so the one that is the score takes the score's own figure."""
    first, name = history.state.archive.first_reading or Reading(), Measure.of(history).metric
    if first.score is None or first.metrics.get(name) != first.score:
        return history.runs.figures
    name = CPU if is_verified_by_cpu(history) else name
    return Figures(
        *(
            replace(each, metrics={**each.metrics, name: each.score})
            if name in each.metrics and each.score is not None
            else each
            for each in history.runs.figures
        )
    )


def percent_span(low: float, high: float) -> str:
    """With the digits that tell its ends apart."""
    ends = [percent(low), percent(high)]
    for places in range(1, 5):
        if ends[0] == ends[1]:
            ends = [f"{each * 100:,.{places}f}%" for each in (low, high)]
    return " to ".join(ends)


def percent(share: float) -> str:
    """To two digits, or as many as keep it from passing for all or nothing."""
    size = abs(share) * 100
    places = 0 if size >= 9.95 else 1
    while places < 6 and round(size, places) in (0, 100) and size not in (0, 100):
        places += 1
    return f"{share * 100:,.{places}f}%"
