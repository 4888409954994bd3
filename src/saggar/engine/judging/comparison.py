"""Two sides, read in turn, and the gain of one over the other."""

import math
import statistics
from dataclasses import dataclass, field, replace

from saggar.engine.judging import cases, student, timing
from saggar.engine.judging.contest import Contest, Suite
from saggar.engine.judging.noise import median_reading
from saggar.engine.judging.pairs import Invalid
from saggar.engine.record.archive import Archive
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective, are_equal
from saggar.engine.record.result import Figures
from saggar.system.jsondata import Json

CONFIDENCE = 0.95
PAIRS = 10
_PAIRS_IF_STEADY = 3
_MOST_PAIRS = 200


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
    is_by_cpu: bool = False
    """The scores are those of CPU time."""

    @classmethod
    def of(cls, contest: Contest, suite: Suite = "main") -> "Comparison":
        """It ends at an invalid reading, and by default once the judge proves steady."""
        found, pairs = cls(contest.terms.objective), contest.pairs(suite)
        most = contest.runs or _enough(contest.archive)
        try:
            for found.best, found.other in pairs:
                is_enough = len(found.best) == _PAIRS_IF_STEADY and found.is_steady
                if len(found.best) == most or (is_enough and not contest.runs):
                    break
        except Invalid as invalid:
            fault = "; ".join(filter(None, [invalid.reading.fault, invalid.reading.note]))
            found.best_fault, found.other_fault = (
                (fault, None) if invalid.is_ours else (None, fault)
            )
            found.best = [each for each in pairs.ours if each is not invalid.reading]
        if found.other and timing.is_cpu_bound(found.best, found.other):
            found.best, found.other = timing.by_cpu(found.best), timing.by_cpu(found.other)
            found.is_by_cpu = True
        return found

    @property
    def cases(self) -> Json:
        found = cases.changes(self.best, self.other) if self.gain else {}
        return {name: change.as_json() for name, change in found.items()}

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
    def figures(self) -> Figures | None:
        """Scores and cases are means, as their changes are, and the other metrics are medians."""
        if self.gain is None:
            return None
        sides = zip((self.other, self.best), self.means, strict=True)
        return Figures(*(replace(_with_mean_cases(side), score=mean) for side, mean in sides))

    def as_json(self, other: str) -> Json:
        gain, sides = self.gain, {other: self.other, "best": self.best}
        return dict(zip(sides, self.means, strict=True)) | {
            "gain": gain and gain.mean,
            "interval": gain and [gain.low, gain.high],
            "by_cpu_time": self.is_by_cpu,
            "cases": self.cases,
            "readings": {name: [each.score for each in side] for name, side in sides.items()},
        }

    def _gain(self, part: int) -> Gain | None:
        if self.best_fault or self.other_fault or not self.best:
            return None
        rank = self.objective.rank
        costs = [(rank(a)[part], rank(b)[part]) for a, b in zip(self.other, self.best, strict=True)]
        if all(math.isfinite(a - b) for a, b in costs):
            return Gain.of([0.0 if are_equal(a, b) else a - b for a, b in costs])
        # A missing tiebreak is worse than any other, though by no amount.
        return Gain.of([float((a > b) - (a < b)) for a, b in costs])


def _with_mean_cases(readings: list[Reading]) -> Reading:
    median = median_reading(readings)
    means = {
        name: case._replace(value=statistics.mean(each.cases[name].value for each in readings))
        for name, case in median.cases.items()
    }
    return replace(median, cases=means)


def _enough(archive: Archive) -> int:
    """Half as many again as the plainest keep needed. Its own readings have no say in that."""
    gates = (each.confirm or {} for each in archive.kept)
    plainest = min((len(each["candidate"]) for each in gates if "p" in each), default=0)
    return PAIRS if plainest <= PAIRS + 2 else min(3 * plainest // 4 * 2, _MOST_PAIRS)
