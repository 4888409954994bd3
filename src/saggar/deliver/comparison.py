"""Two sides, read in turn, and the gain of one over the other."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from saggar.engine.judging import student
from saggar.engine.judging.noise import median_reading
from saggar.engine.record.candidate import Reading
from saggar.engine.record.objective import Objective
from saggar.system.jsondata import Json

CONFIDENCE = 0.95
PAIRS = 10
_PAIRS_IF_STEADY = 3


@dataclass(frozen=True)
class Gain:
    """Above zero is better, whatever the direction."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, gains: list[float]) -> "Gain":
        mean, error = statistics.mean(gains), statistics.stdev(gains) / math.sqrt(len(gains))
        reach = student.critical((1 - CONFIDENCE) / 2, len(gains) - 1) * error
        return cls(mean, mean - reach, mean + reach)


@dataclass
class Comparison:
    objective: Objective
    best: list[Reading] = field(default_factory=list)
    other: list[Reading] = field(default_factory=list)
    best_fault: str | None = None
    other_fault: str | None = None

    def take(
        self, read_best: Callable[[], Reading], read_other: Callable[[], Reading], pairs: int | None
    ) -> "Comparison":
        """It ends at an invalid reading, and without `pairs` once the judge proves steady."""
        sides = [(read_best, self.best), (read_other, self.other)]
        for number in range(1, (pairs or PAIRS) + 1):
            for read, readings in sides:
                if (reading := read()).valid:
                    readings.append(reading)
                    continue
                fault = "; ".join(filter(None, [reading.fault, reading.note]))
                if readings is self.best:
                    self.best_fault = fault
                else:
                    self.other_fault = fault
                return self
            if not pairs and number == _PAIRS_IF_STEADY and self.is_steady:
                break
            # Each side leads in turn, so that a drifting machine favours neither.
            sides.reverse()
        return self

    @property
    def is_steady(self) -> bool:
        return all(len(set(map(self.objective.rank, s))) == 1 for s in (self.best, self.other))

    @property
    def gain(self) -> Gain | None:
        """In the score. None after an invalid reading."""
        return self._gain(0)

    @property
    def tiebreak_gain(self) -> Gain | None:
        """It counts only where the scores of every pair are equal."""
        return self._gain(1) if self.gain == Gain(0, 0, 0) else None

    @property
    def is_newly_solved(self) -> bool:
        return all(each.solved for each in self.best) and not any(e.solved for e in self.other)

    @property
    def is_gain(self) -> bool:
        gain = self.tiebreak_gain or self.gain
        return gain is not None and (gain.low > 0 or self.is_newly_solved)

    @property
    def is_loss(self) -> bool:
        gain = self.tiebreak_gain or self.gain
        return gain is not None and gain.high < 0

    @property
    def means(self) -> tuple[float | None, float | None]:
        """Of the other side's scores, and of the best's."""
        other, best = ([each.score or 0.0 for each in side] for side in (self.other, self.best))
        return statistics.mean(other) if other else None, statistics.mean(best) if best else None

    @property
    def breach(self) -> str | None:
        """How the best breaks the limits, where the other side is the baseline."""
        baseline = median_reading(self.other) if self.other else None
        return self.objective.breach(median_reading(self.best), baseline)

    def as_json(self, other: str) -> Json:
        gain, sides = self.gain, {other: self.other, "best": self.best}
        return dict(zip(sides, self.means, strict=True)) | {
            "gain": gain and gain.mean,
            "interval": gain and [gain.low, gain.high],
            "readings": {name: [each.score for each in side] for name, side in sides.items()},
        }

    def _gain(self, part: int) -> Gain | None:
        if self.best_fault or self.other_fault or not self.best:
            return None
        rank = self.objective.rank
        costs = [(rank(a)[part], rank(b)[part]) for a, b in zip(self.other, self.best, strict=True)]
        if all(math.isfinite(a - b) for a, b in costs):
            return Gain.of([a - b for a, b in costs])
        # A missing tiebreak is worse than any other, though by no amount.
        return Gain.of([float((a > b) - (a < b)) for a, b in costs])
