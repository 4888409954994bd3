"""A second judge, on cases that the agent never sees."""

from dataclasses import dataclass, replace
from typing import Self

from saggar.engine.judging.judge import Judge
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Commits
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Reading
from saggar.engine.workspace.clean_room import Room


@dataclass(frozen=True)
class Holdout:
    judge: Judge

    @classmethod
    def beside(cls, judge: Judge) -> Self:
        assert judge.table.holdout
        own = {"measure_cmd": judge.table.holdout.measure_cmd, "limit": [], "focus": []}
        return cls(replace(judge, table=judge.table.model_copy(update=own)))

    def read(self, room: Room, commits: Commits, evidence: Evidence) -> Reading:
        checkout = room.return_to(commits)
        if failed := self.judge.check(checkout, evidence, Archive()):
            return failed
        with room.with_hidden(room.pack.holdout_injects):
            return self.judge.measure(checkout, evidence, Archive(), "holdout")
