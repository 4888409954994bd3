"""The one place that knows what "better" means."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from saggar.engine.record.candidate import Reading
from saggar.pack.manifest import Judge

SOLVED = "solved"


class Decision(NamedTuple):
    keep: bool
    reason: str


@dataclass(frozen=True)
class Objective:
    direction: str
    tiebreak_direction: str | None = None

    @classmethod
    def of(cls, judge: Judge) -> Self:
        return cls(judge.direction, judge.tiebreak_direction)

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

    def decide(self, reading: Reading, best: Reading, solution: Reading | None = None) -> Decision:
        """`solution` is an earlier keep that was solved. A worse one gets no credit for that."""
        if not reading.valid:
            return Decision(False, reading.fault or "there is no score")
        ours, theirs = self.rank(reading), self.rank(best)
        if reading.solved and not best.solved and not (solution and self.rank(solution) <= ours):
            return Decision(True, SOLVED)
        if not best.valid:
            return Decision(True, "the first valid reading")
        if ours[0] != theirs[0]:
            return Decision(
                ours < theirs, f"{'better' if ours < theirs else 'worse'} than the best"
            )
        if ours < theirs:
            return Decision(True, "equal, with a better tiebreak")
        return Decision(False, "no better than the best")
