"""A second judge, on cases that the agent never sees."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from saggar.engine.judging import noise
from saggar.engine.judging.judge import Judge
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Commits, Reading
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.objective import Objective
from saggar.engine.workspace.clean_room import Room


class _Invalid(Exception):
    def __init__(self, is_candidate: bool) -> None:
        self.is_candidate = is_candidate


@dataclass
class Holdout:
    judge: Judge
    _best: tuple[Commits, Reading] | None = field(default=None, init=False)

    @classmethod
    def beside(cls, judge: Judge) -> Self:
        assert judge.table.holdout
        own = {"measure_cmd": judge.table.holdout.measure_cmd, "limit": []}
        return cls(replace(judge, table=judge.table.model_copy(update=own)))

    def read(self, room: Room, commits: Commits, evidence: Evidence) -> Reading:
        checkout = room.return_to(commits)
        if failed := self.judge.check(checkout, evidence, Archive()):
            return failed
        with room.with_holdout():
            return self.judge.measure(checkout, evidence, Archive(), "holdout")

    def passes(self, read: Callable[[bool], Reading], best: Commits) -> bool:
        """Valid, and not worse than the best beyond noise. A best that is invalid sets no bar."""
        table, unused = self.judge.table, [read(True)]

        def valid(is_candidate: bool) -> Reading:
            if is_candidate:
                reading = unused.pop() if unused else read(True)
            elif self._best and self._best[0] == best and not table.confirm:
                reading = self._best[1]
            else:
                reading = read(False)
                self._best = (best, reading)
            if not reading.valid:
                raise _Invalid(is_candidate)
            return reading

        try:
            if unused[0].valid:
                return not noise.is_worse(valid, table.confirm, Objective.of(table))
        except _Invalid as invalid:
            return not invalid.is_candidate
        # The fault may be the holdout's own, which only a reading of the best can show.
        if not (self._best and self._best[0] == best):
            self._best = (best, read(False))
        return False

    def was_invalid_for(self, best: Commits) -> bool:
        return self._best is not None and self._best[0] == best and not self._best[1].valid
