"""What the user gets: their own code, and the changes that the best has made to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from saggar.engine.record.candidate import Candidate, Commits, Label
from saggar.engine.record.case_table import plain_changes
from saggar.engine.record.events import Verified
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.system.jsondata import Json


class Figures(NamedTuple):
    """Two readings that may be set against each other."""

    before: Reading
    after: Reading


@dataclass(frozen=True)
class Change:
    label: Label
    """The commits of one edit of a person's share theirs."""
    words: str = field(compare=False)
    before: Commits = field(compare=False)
    after: Commits
    """Both have only the repositories that it changes."""
    row: Candidate | None = field(default=None, compare=False)
    """None for a commit that a person made between runs."""
    figures: Figures | None = field(default=None, compare=False)
    """Of what it was made on, and of it."""
    run: Path | None = field(default=None, compare=False)
    """The state folder that has its row."""
    holds: Sequence["Change"] = field(default=(), compare=False)
    """Earlier changes that `after` has and `before` lacks, and that are no part of this one."""
    is_remade: bool = field(default=False, compare=False)
    """Its figures were read on top of a change that has since been dropped."""

    def __hash__(self) -> int:
        return hash((self.label, *self.after.values()))

    @property
    def kind(self) -> str:
        if self.row is None or self.row.edit:
            return "edit"
        return "keep" if self.row.decision == "keep" else "near miss"

    @property
    def suspect(self) -> str | None:
        return self.row.suspect if self.row else None


@dataclass(frozen=True)
class Result:
    base: Commits
    best: Commits
    changes: Sequence[Change]
    """In order, over every run that has not reached the user's code."""
    tried: int
    undone: Sequence[Candidate]
    """This run's keeps that the best lacks."""
    objective: Objective
    estimate: Figures
    """From the pairs that the runs took along the way."""
    verdict: Verified | None
    unit: str = ""
    """Of the score."""

    @property
    def figures(self) -> Figures:
        """Of the base and of the best."""
        if self.verdict and self.verdict.before and self.verdict.after:
            rows = self.verdict.before, self.verdict.after
            return Figures(*(Reading.from_row(row, False) for row in rows))
        return self.estimate

    @property
    def cases(self) -> Json:
        """Each one's change over the base. Only a verdict gives it an interval."""
        if self.verdict and self.verdict.cases:
            return self.verdict.cases
        return plain_changes(*self.estimate) if self.changes else {}

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(str(each.label) for each in self.changes))

    @property
    def suspects(self) -> list[Label]:
        return [each.label for each in self.changes if each.suspect]

    def gain(self, figures: Figures | None) -> float | None:
        return self.objective.gain(figures.before.score, figures.after.score) if figures else None

    def as_json(self) -> Json:
        told = ("holds", "reason", "checks", "interval", "pairs", "by_cpu_time", "cases")
        return {
            "base": self.base,
            "best": self.best,
            "changes": [
                {
                    "label": each.label,
                    "kind": each.kind,
                    "change": each.words,
                    "commits": each.after,
                    "gain": self.gain(each.figures),
                    "suspect": each.suspect,
                }
                for each in self.changes
            ],
            "undone": [each.label for each in self.undone],
            "gain": self.gain(self.figures),
            "verdict": self.verdict and {key: getattr(self.verdict, key) for key in told},
        }
