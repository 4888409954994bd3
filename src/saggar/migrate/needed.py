"""Finding by measurement the withheld variables that a judge's reading depends on."""

import bisect
import statistics
from collections.abc import Callable, Sequence

from saggar.engine.record.measured import Reading
from saggar.system.errors import Failed

_REFERENCE_READINGS = 6
_MORE_WHEN_NOISY = 4
_DEVIATIONS = 4
_MOST_VARIABLES = 10


def smallest_set(measure: Callable[[Sequence[str]], Reading], withheld: Sequence[str]) -> list[str]:
    """`measure` takes a reading with just these of the withheld variables passed on."""
    reference = [measure(withheld) for _ in range(_REFERENCE_READINGS)]
    if len({reading.score for reading in reference}) > 1:
        reference += [measure(withheld) for _ in range(_MORE_WHEN_NOISY)]
    scores = [reading.score for reading in reference if reading.score is not None]
    if len(scores) < len(reference):
        fault = next(reading.fault for reading in reference if reading.fault)
        raise Failed(f"There is nothing to compare with: under the present edition, {fault}.")
    centre, noise = statistics.mean(scores), statistics.stdev(scores)

    steady = [
        key for key in ("solved", "tiebreak") if len({getattr(r, key) for r in reference}) == 1
    ]

    def is_usual(reading: Reading) -> bool:
        if any(getattr(reading, key) != getattr(reference[0], key) for key in steady):
            return False
        return reading.score is not None and abs(reading.score - centre) <= _DEVIATIONS * noise

    def agrees(names: Sequence[str]) -> bool:
        # A noisy judge gets a second try, so that one wild reading declares nothing.
        return any(is_usual(measure(names)) for _ in range(2 if noise else 1))

    needed: list[str] = []
    suspects = list(withheld)
    while not agrees(needed):
        if not suspects or len(needed) == _MOST_VARIABLES:
            raise Failed("No small set of variables explains the readings. Is the judge drifting?")
        # The shortest sufficient run of suspects ends in one that matters.
        lengths = range(1, len(suspects))
        last = bisect.bisect_left(lengths, True, key=lambda n: agrees(needed + suspects[:n]))
        needed.append(suspects[last])
        del suspects[last:]
    return sorted(needed)
