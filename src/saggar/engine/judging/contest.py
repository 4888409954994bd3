"""A candidate, set against the best. It knows of no graph, slot, agent or cluster."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, Protocol

from saggar.engine.host.context import Context
from saggar.engine.judging.errand import Errand, Outcome
from saggar.engine.judging.pairs import Pairs
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate, CheckResult, Commits, Label
from saggar.engine.record.drops import Dropped
from saggar.engine.record.measured import Reading, Tallies
from saggar.engine.record.objective import Objective
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.workspace.checkout import Checkout
from saggar.pack import manifest
from saggar.pack.model import Pack

Suite = Literal["main", "holdout"]
Why = Literal["try", "edit", "drop", "verify"]


class Side(Protocol):
    """Some commits, built once, in their room and their world."""

    @property
    def commits(self) -> Commits: ...

    @property
    def was_valid(self) -> bool:
        """In the run."""

    def first_reading(self) -> Reading:
        """From a new build, and through every gate. It may have a score as well as a fault."""

    def read(self, suite: Suite = "main") -> Reading: ...

    def run(self, errand: Errand) -> Outcome: ...

    def take_effect(self) -> str | None:
        """Leave the world and the workspace's build as its own. Returns the fault, if any."""


@dataclass(frozen=True)
class Terms:
    """What all of a run's contests share."""

    pack: Pack
    table: manifest.Judge
    objective: Objective
    state: RunState
    folder: StateFolder
    checkout: Checkout
    context: Context
    dropped: list[Dropped]
    on_the_holdout: dict[str, Reading] = field(default_factory=dict)
    """The best's last reading there, by its commits."""
    tallies: dict[tuple[str, str], list[Tallies]] = field(default_factory=dict)
    """Of each run of some tests, by their key and the commits."""
    habits: dict[str, list[Reading]] = field(default_factory=dict)
    """Readings of an original, by its commits."""
    telling_seeds: dict[Label, list[int]] = field(default_factory=dict)
    """Those with which a try has behaved otherwise, and that its repair must pass too."""
    telling_calls: list[tuple[list[tuple[str, float]], int]] = field(default_factory=list)
    """The calls that have shown a difference, each with its hash seed."""

    @property
    def is_noisy(self) -> bool:
        """One reading is known to say little."""
        confirm = self.table.confirm
        return self.state.archive.has_varied if confirm is None else bool(confirm)

    @property
    def tolerance(self) -> float:
        return manifest.fraction(self.table.tolerance)

    @property
    def gate(self) -> manifest.Confirm:
        return self.table.confirm or manifest.Confirm()


@dataclass
class Contest:
    terms: Terms
    why: Why
    row: Candidate
    """The candidate's, with the results of the checks so far."""
    candidate: Side
    best: Side
    """What it must beat. For `verify`, that is the user's code."""
    baseline: Side
    original: Side
    """Whose behaviour it must have: the baseline, or else a person's last edit."""
    review: Callable[[Candidate], CheckResult]
    runs: int | None = None
    """How many pairs a person has asked `verify` for."""
    seconds: float = 0
    """How long its turns took, which is how long its readings may."""
    seed: int = field(default_factory=lambda: secrets.randbelow(2**31))
    """For making up inputs. The agent cannot foresee it."""
    _pairs: dict[tuple[int, Suite], Pairs] = field(default_factory=dict)
    _is_stale: bool = False

    @property
    def archive(self) -> Archive:
        return self.terms.state.archive

    def pairs(self, suite: Suite = "main", rival: Side | None = None) -> Pairs:
        """Of the candidate and the best, unless another rival is given."""
        rival = rival or self.best
        if (key := (id(rival), suite)) not in self._pairs:
            is_recent = rival is self.best and suite == "main" and not self._is_stale
            read = partial(_read, self.candidate, rival, suite)
            self._pairs[key] = Pairs(read, self.row.reading if is_recent else None)
        return self._pairs[key]

    def readings_of(self, side: Side) -> list[Reading]:
        """The valid ones at hand, from its row or from the pairs. They are not for comparing."""
        rows = (self.archive.baseline, *self.archive.keeps)
        found = [each.reading for each in rows if each.commits == side.commits]
        found += self.pairs().theirs if side.commits == self.best.commits else []
        return [each for each in found if each.valid]

    def forget(self) -> None:
        """Something has come between the readings so far and the next."""
        self._pairs, self._is_stale = {}, True

    @property
    def has_moved(self) -> bool:
        return not all(each.are_from_one_machine for each in self._pairs.values())


def _read(candidate: Side, rival: Side, suite: Suite, is_candidate: bool) -> Reading:
    return (candidate if is_candidate else rival).read(suite)
