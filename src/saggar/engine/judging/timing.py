"""Deciding a timing by CPU time, which a busy machine hardly moves, where that says the same."""

from collections.abc import Sequence
from dataclasses import replace

from saggar.engine.record.measured import Reading

WALL, CPU, INSTRUCTIONS = "wall_seconds", "cpu_seconds", "instructions"
COUNTED = "instr"
"""The unit of a count that is saggar's own."""
_LEAST_BUSY = 0.92
_MOST_THREADS = 1.3
_LEAST_LOOKS = 8


def is_cpu_bound(*sides: Sequence[Reading]) -> bool:
    """Each side is saggar's own timing, of about one thread that is hardly ever asleep."""
    return all(map(_is_cpu_bound, sides))


def by_cpu(readings: Sequence[Reading]) -> list[Reading]:
    return [replace(each, score=each.metrics[CPU]) for each in readings]


def _is_cpu_bound(readings: Sequence[Reading]) -> bool:
    if not all(each.score == each.metrics.get(WALL) and CPU in each.metrics for each in readings):
        return False
    looks, busy, threads = map(sum, zip(*(each.activity for each in readings), strict=True))
    if looks >= _LEAST_LOOKS:
        return bool(busy >= _LEAST_BUSY * looks and threads <= _MOST_THREADS * busy)
    # Without a look at its threads, only a quiet machine can show it.
    wall, cpu = (sum(each.metrics[name] for each in readings) for name in (WALL, CPU))
    return _LEAST_BUSY * wall <= cpu <= _MOST_THREADS * wall
