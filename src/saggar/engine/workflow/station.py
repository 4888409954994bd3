"""A place at the judge whose clean rooms are on another machine."""

from typing import NamedTuple, Protocol

from saggar.engine.judging.errand import Errand, Outcome
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Commits
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Reading


class Sitting(NamedTuple):
    """What one reading or errand is of."""

    commits: Commits
    task: str
    of_best: bool
    is_first: bool


class Station(Protocol):
    moves: int
    """How often it has lost its machine. Readings from before and after a move make no pair."""

    def baseline(self, commits: Commits, evidence: Evidence, runs: int) -> list[Reading]: ...

    def measure(self, sitting: Sitting, evidence: Evidence, archive: Archive) -> Reading: ...

    def run(self, sitting: Sitting, evidence: Evidence, errand: Errand) -> Outcome: ...
