"""Which of two readings is better, and whether one is within the limits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from saggar.engine.record.measured import Reading
from saggar.pack.manifest import Judge, Limit, fraction

SOLVED = "solved"
TOO_SMALL = "better than the best, but by less than [judge].min_gain"


class Decision(NamedTuple):
    keep: bool
    reason: str


@dataclass(frozen=True)
class Objective:
    direction: str
    tiebreak_direction: str | None = None
    limits: tuple[Limit, ...] = ()
    min_gain: float = 0.0

    @classmethod
    def of(cls, judge: Judge) -> Self:
        return cls(
            judge.direction, judge.tiebreak_direction, tuple(judge.limit), fraction(judge.min_gain)
        )

    def cost(self, score: float) -> float:
        """The score, turned so that lower is better."""
        return score if self.direction == "lower" else -score

    def rank(self, reading: Reading) -> tuple[float, float]:
        """Better readings sort first. What a reading lacks counts as worst."""
        sign = 1 if (self.tiebreak_direction or self.direction) == "lower" else -1
        return (
            math.inf if reading.score is None else self.cost(reading.score),
            math.inf if reading.tiebreak is None else sign * reading.tiebreak,
        )

    def times_better(self, score: float, than: float) -> float | None:
        """None where the scores give no ratio, as from zero or from a loss to a profit."""
        small, large = (score, than) if self.direction == "lower" else (than, score)
        if small * large > 0:
            return large / small if small > 0 else small / large
        if self.direction == "lower" and small <= 0 < large:
            # The last of a count is no leap, as when one failure becomes none.
            return large if small == 0 and large == int(large) else math.inf
        return None

    def breach(self, reading: Reading, baseline: Reading | None) -> str | None:
        """How the reading breaks the limits, if it does."""
        faults = (_broken(limit, reading, baseline or Reading()) for limit in self.limits)
        return "; ".join(filter(None, faults)) or None

    def limits_in_words(self, baseline: Reading) -> list[str]:
        return [
            f"{limit.metric} at {'most' if bound.is_upper else 'least'} {bound.text}"
            for limit in self.limits
            for bound in _bounds(limit, baseline)
        ]

    def gain(self, before: float | None, after: float | None) -> float | None:
        """As a fraction of `before`. It is positive where `after` is better."""
        if not before or after is None:
            return None
        gain = (self.cost(before) - self.cost(after)) / abs(before)
        return gain if math.isfinite(gain) else None

    def lead(self, before: float | None, after: float | None) -> float:
        """A gain as a fraction of the larger score, so that a rate's is the same as its time's."""
        if before is None or after is None or self.cost(after) >= self.cost(before):
            return 0.0
        return min(abs(after - before) / max(abs(before), abs(after)), 1.0)

    def ahead(self, score: float, lead: float) -> float:
        """This score, better by that fraction of itself."""
        return score - self.cost(abs(score) * lead)

    def falls_short(self, before: float | None, after: float | None) -> bool:
        gain = self.gain(before, after)
        return gain is not None and gain < self.min_gain and not are_equal(gain, self.min_gain)

    def decide(self, reading: Reading, best: Reading, solution: Reading | None = None) -> Decision:
        """`solution` is an earlier keep that was solved. A worse one gets no credit for that."""
        if not reading.valid:
            return Decision(False, reading.fault or "there is no score")
        ours, theirs = self.rank(reading), self.rank(best)
        if reading.solved and not best.solved and not (solution and self.rank(solution) <= ours):
            return Decision(True, SOLVED)
        if not best.valid:
            return Decision(True, "the first valid reading")
        if not are_equal(ours[0], theirs[0]):
            if ours > theirs:
                return Decision(False, "worse than the best")
            if self.falls_short(best.score, reading.score):
                return Decision(False, TOO_SMALL)
            return Decision(True, "better than the best")
        if ours[1] < theirs[1] and not are_equal(ours[1], theirs[1]):
            return Decision(True, "equal, with a better tiebreak")
        return Decision(False, "no better than the best")


def are_equal(one: float, other: float) -> bool:
    """But for the rounding of floating point, which whole numbers do not have."""
    if one == other or (float(one).is_integer() and float(other).is_integer()):
        return one == other
    return math.isclose(one, other, rel_tol=1e-12)


class _Bound(NamedTuple):
    value: float
    is_upper: bool
    text: str


def _bounds(limit: Limit, baseline: Reading) -> Iterator[_Bound]:
    name = limit.metric
    for value, is_upper in ((limit.min, False), (limit.max, True)):
        if value is not None:
            yield _Bound(value, is_upper, baseline.in_unit_of(name, value))
    if limit.percent is not None and name in baseline.metrics:
        most = baseline.metrics[name] + abs(baseline.metrics[name]) * limit.percent / 100
        origin = f"{limit.percent:g}% over the baseline's {baseline.metric_text(name)}"
        yield _Bound(most, True, f"{baseline.in_unit_of(name, most)} ({origin})")


def _broken(limit: Limit, reading: Reading, baseline: Reading) -> str | None:
    name = limit.metric
    if name not in reading.metrics:
        return f"{name} has a limit, and the reading lacks it"
    if limit.within and name not in baseline.metrics:
        return f"{name} has a limit over the baseline, and the baseline lacks it"
    value = reading.metrics[name]
    for bound in _bounds(limit, baseline):
        is_past = value > bound.value if bound.is_upper else value < bound.value
        # A percentage is rounded in binary, and a value right at the limit must pass.
        if is_past and not math.isclose(value, bound.value, rel_tol=1e-14):
            side = "over" if bound.is_upper else "under"
            return f"{name} is {reading.metric_text(name)}, {side} its limit of {bound.text}"
    return None
