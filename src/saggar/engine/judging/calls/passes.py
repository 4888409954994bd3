"""What first passes on both sides say of a gain."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from saggar.engine.judging.comparison import Gain
from saggar.system.jsondata import Json

# An import that grows by less than either is free, as when a pattern more is compiled.
_FREE_SECONDS, _FREE_SHARE = 0.005, 0.15
_MOST_WAITS = 3
_ROUNDS_FOR_A_MODEST_GAIN = 8
_ENOUGH, _SHARE, _PLAIN = 0.1, 0.25, 0.4


@dataclass(frozen=True)
class Pass:
    """Each time is a pair: of the CPU, and by the clock."""

    start: Sequence[float]
    calls: Mapping[str, Sequence[float]]
    """By the rough size of their input, a space, and their function."""
    waits: int = 0
    failures: int = 0
    is_sealed: bool = False

    @classmethod
    def quickest(cls, runs: list[Json]) -> "Pass":
        """Noise only ever adds time."""

        def least(times: list[list[float]]) -> list[float]:
            return [max(min(map(float, each)), 1e-9) for each in zip(*times, strict=True)]

        calls = {name: least([run["calls"][name] for run in runs]) for name in runs[0]["calls"]}
        waits, failures = (min(int(run[key]) for run in runs) for key in ("waits", "failures"))
        start = least([run["start"] for run in runs])
        return cls(start, calls, waits, failures, bool(runs[0]["is_sealed"]))

    def is_like(self, other: "Pass") -> bool:
        """It did about the same work."""
        ours, theirs = (sum(times[0] for times in each.calls.values()) for each in (self, other))
        return self.failures <= other.failures and theirs / 2 < ours < theirs * 2


@dataclass(frozen=True)
class Finding:
    is_left: bool | None
    """None in doubt."""
    words: str


def compare(
    ours: Sequence[Pass], theirs: Sequence[Pass], gain: float, seconds: Mapping[str, float]
) -> Finding:
    """`gain` is the benchmark's, as a share of its time, and `seconds` where it spends that."""
    # Sleep, a disk and other threads show only on the clock.
    by = int(any(min(each.waits for each in side) > _MOST_WAITS for side in (ours, theirs)))
    totals = [[sum(t[by] for t in each.calls.values()) for each in side] for side in (ours, theirs)]
    starts = [[each.start[by] for each in side] for side in (ours, theirs)]
    (new, old), (new_start, old_start) = (map(statistics.median, e) for e in (totals, starts))
    is_costly = new_start - old_start > max(_FREE_SECONDS, _FREE_SHARE * old_start)
    words = f"a first pass went from {_time(old)} to {_time(new)}"
    if abs(new_start - old_start) > max(_FREE_SECONDS, _FREE_SHARE * old_start):
        words += f", and the import from {_time(old_start)} to {_time(new_start)}"
    bar = min(_ENOUGH, _SHARE * gain)
    if len(ours) < 2:
        # To pass needs no proof.
        return Finding(
            True if not is_costly and new < (1 - max(gain / 2, _PLAIN)) * old else None, words
        )
    growth = [a - b for a, b in zip(*starts, strict=True)]
    pairs = zip(*totals, growth, strict=True)
    # How large a loss is does not matter, and would only widen the interval.
    left = Gain.of([max((b - a - more * is_costly) / b, -gain / 4) for a, b, more in pairs])
    # A benchmark may time the import too, or repeat one cheap call more than all the others.
    parts = [Gain.of([-more / (old + old_start) for more in growth])]
    for name in () if is_costly else ours[0].calls.keys() & theirs[0].calls.keys():
        share = seconds.get(name.partition(" ")[2], 0) / (sum(seconds.values()) or 1)
        share = max(share, 1 / len(ours[0].calls))
        sides = zip(ours, theirs, strict=True)
        parts.append(
            Gain.of([share * (1 - a.calls[name][by] / b.calls[name][by]) for a, b in sides])
        )
    if any(
        (each.low > 0 or len(ours) > 2) and each.mean > bar * (1 + (each.low <= 0))
        for each in (left, *parts)
    ):
        return Finding(True, words)
    # On a busy machine, a few short passes can all lose to a modest gain by luck.
    is_enough = len(ours) >= (3 if gain >= _PLAIN else _ROUNDS_FOR_A_MODEST_GAIN)
    is_gone = is_enough and left.high < gain / 2 and left.mean < bar
    return Finding(False if is_gone and all(e.mean < bar for e in parts) else None, words)


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
