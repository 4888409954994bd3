"""Comparing two sides case by case."""

import math
import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from saggar.engine.judging import student
from saggar.engine.judging.pairs import Pairs
from saggar.engine.record.measured import Case, Reading
from saggar.engine.record.objective import are_equal
from saggar.system.jsondata import Json

Cases = Callable[[Reading], Mapping[str, Case]]

_FALSE_ALARMS = 0.05
"""The chance that a candidate is refused, where every case is worse by just the tolerance."""
_CLEARED = 0.1
_OUTSIDE = 0.025
"""The chance on each side of an interval."""


class Change(NamedTuple):
    """Of one case, as fractions of the other side's value."""

    mean: float
    error: float
    pairs: int
    before: float
    sign: int
    """1 where more is worse."""
    ratio_error: float | None = None
    """That of the logarithm of the sides' ratio, where all values are above 0."""

    def reach(self, chance: float) -> float:
        return student.critical(chance, self.pairs - 1) * self.error if self.error else 0.0

    def is_worse(self, tolerance: float, by: float = 0.0) -> bool:
        loss = self.sign * self.mean - by
        return loss > tolerance and not are_equal(loss, tolerance)

    def as_json(self) -> Json:
        ends = [self.mean + way * self.reach(_OUTSIDE) for way in (-1, 1)]
        if self.ratio_error:
            # No time can fall by more than all of it.
            reach = min(student.critical(_OUTSIDE, self.pairs - 1) * self.ratio_error, 100)
            ends = [(1 + self.mean) * math.exp(way * reach) - 1 for way in (-1, 1)]
        interval = [round(each, 5) for each in ends]
        change = {"before": self.before, "change": round(self.mean, 5)}
        return change | {"interval": interval if self.pairs > 1 else None}


def own_cases(reading: Reading) -> Mapping[str, Case]:
    return reading.cases


def changes(
    ours: Sequence[Reading], theirs: Sequence[Reading], of: Cases = own_cases
) -> dict[str, Change]:
    pairs, found = [(of(a), of(b)) for a, b in zip(ours, theirs, strict=True)], {}
    for name, case in pairs[0][0].items():
        if values := [(a[name].value, b[name].value) for a, b in pairs if name in a and name in b]:
            # From 0, any step is a whole one.
            scale = math.fsum(abs(b) for _, b in values) or math.fsum(abs(a) for a, _ in values)
            count = len(values)
            steps = [(a - b) / scale * count if scale else 0.0 for a, b in values]
            logs = [math.log(a) - math.log(b) for a, b in values if a > 0 < b]
            before = statistics.median(b for _, b in values)
            sign = 1 if case.direction == "lower" else -1
            found[name] = Change(
                math.fsum(steps) / count,
                _error(steps),
                count,
                before,
                sign,
                _error(logs) if len(logs) == count else None,
            )
    return found


def _error(values: Sequence[float]) -> float:
    """Of their mean."""
    count = len(values)
    spread = math.dist(values, [math.fsum(values) / count] * count)
    return spread / math.sqrt(max(count - 1, 1)) / math.sqrt(count)


def worse(
    pairs: Pairs,
    tolerance: float,
    most: int,
    of: Cases = own_cases,
    among: Collection[str] | None = None,
) -> dict[str, Change]:
    """The cases that are worse by more than the tolerance, beyond noise.

    It takes more pairs, up to `most`, for as long as some case may be.
    """
    for ours, theirs in pairs:
        if (count := len(ours)) % 2 or count < min(len(pairs.theirs), len(pairs.ours)) - 1:
            continue
        found = changes(ours, theirs, of)
        # Each of many cases, at each of several looks, gets its chance to seem worse.
        chance = _FALSE_ALARMS / max(len(found), 1) / (2 if count >= most else most - 2)
        found = {name: each for name, each in found.items() if among is None or name in among}
        is_sure = count >= min(4, most) or not any(each.error for each in found.values())
        lost = {n: c for n, c in found.items() if c.is_worse(tolerance, c.reach(chance))}
        in_doubt = any(c.is_worse(tolerance, -c.reach(_CLEARED)) for c in found.values())
        if is_sure and (lost or not in_doubt or count >= most):
            break
    # One is enough to refuse it, but whoever mends that should hear of the others.
    others = {n: c for n, c in found.items() if c.is_worse(tolerance, c.reach(_OUTSIDE))}
    return lost and lost | others
