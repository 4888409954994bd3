"""Carrying a reading from one time to another, by way of code that was read at both."""

import math
from dataclasses import replace

from saggar.engine.record.measured import Reading


def carried(reading: Reading, here: Reading, there: Reading) -> Reading:
    """`here` was taken beside `reading`, and `there` is of the same code at the other time."""
    if here is there:
        return reading
    metrics = {
        name: _carried(value, here.metrics.get(name), there.metrics.get(name))
        for name, value in reading.metrics.items()
    }
    score = None if reading.score is None else _carried(reading.score, here.score, there.score)
    cases = {
        name: case._replace(value=_carried(case.value, here.cases[name][0], there.cases[name][0]))
        for name, case in reading.cases.items()
        if name in here.cases and name in there.cases
    }
    return replace(reading, score=score, metrics=metrics, cases=reading.cases | cases)


def _carried(value: float, here: float | None, there: float | None) -> float:
    """A slower machine stretches a time. For a number of either sign, only a shift makes sense."""
    if here is None or there is None or here == there:
        return value
    if value == here:
        return there
    moved = value * (there / here) if min(here, there) > 0 <= value else value + (there - here)
    return moved if math.isfinite(moved) else value
