"""Taking turns at the judge, so that no reading disturbs another and the best holds still."""

import contextlib
import queue
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from saggar.engine.judging.contest import Contest, Terms, Why
from saggar.engine.judging.holdout import Holdout
from saggar.engine.record.candidate import Candidate, CheckResult, Commits
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Reading
from saggar.engine.turns.review import Reviewer
from saggar.engine.workflow.attempt import Attempt
from saggar.engine.workflow.best import Best
from saggar.engine.workflow.build import Build
from saggar.engine.workflow.loop_graph import LoopGraph
from saggar.engine.workflow.maker import Try
from saggar.engine.workflow.stage import Stage, Version
from saggar.engine.workflow.station import Station
from saggar.engine.workflow.walk import Walk
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.clean_room import NoRoom, Room
from saggar.system import process

Token = TypeVar("Token")
Place = tuple[Room, Room] | Station | None


@dataclass
class Lab:
    graph: LoopGraph
    best: Best
    terms: Terms
    places: Sequence[Place]
    """One for each reading that may be taken at once."""
    require_same_judge: Callable[[], None]

    def __post_init__(self) -> None:
        # The place that was used last comes first, so that no room is prepared without need.
        self._free: queue.Queue[Place] = queue.LifoQueue()
        for place in reversed(self.places):
            self._free.put(place)
        self._pen: queue.Queue[None] = queue.Queue()
        self._pen.put(None)

    @contextlib.contextmanager
    def seat(self, checkout: Checkout) -> Iterator["Seat"]:
        """Without clean rooms, readings are taken in this checkout."""
        place = _wait_for(self._free)
        if isinstance(place, tuple):
            yield Seat(self, *place, None)
        else:
            yield Seat(self, NoRoom(checkout), NoRoom(checkout), place)
        # Not after an error: the world may still hold that try, so no other is measured in it.
        self._free.put(place)

    @contextlib.contextmanager
    def pen(self) -> Iterator[None]:
        """Whoever holds it may compare with the best, and write a row."""
        _wait_for(self._pen)
        try:
            yield
        finally:
            self._pen.put(None)

    def forget_caches(self) -> None:
        """What follows owes nothing to any earlier candidate's build."""
        for place in self.places:
            for room in place if isinstance(place, tuple) else ():
                room.forget_cache()

    @cached_property
    def holdout(self) -> Holdout | None:
        return Holdout.beside(self.graph.judge) if self.terms.table.holdout else None


@dataclass
class Seat:
    lab: Lab
    room: Room | NoRoom
    rivals_room: Room | NoRoom
    station: Station | None

    def __post_init__(self) -> None:
        self._graph, self._stage = self.lab.graph, Stage(self.lab.best)

    def baseline(self, commits: Commits, evidence: Evidence, runs: int) -> list[Reading]:
        if self.station:
            return self.station.baseline(commits, evidence, runs)
        judge = self._graph.judge
        return judge.measure_repeatedly("The baseline", self.room, commits, evidence, runs)

    def contest(self, made: Try, why: Why = "try", version: Version | None = None) -> Contest:
        """With the best as it now is. Only a drop has a `version`, since no walk has made it."""
        row, state, attempt = made.row, self._graph.state, made.attempt
        assert row.commits and state.start
        best = Version(state.commits, str(len(state.archive.keeps)))
        own = Version(row.commits, best.snapshot, needs_apply=True)
        if self._graph.world.is_the_agents:
            own = Version(row.commits, f"of-{row.label}", is_a_turns=True)
        candidate = self.side(attempt, version or own, made.walk, is_rival=False)
        candidate.is_vetted = version is None
        rival = baseline = self.side(attempt, best, made.walk)
        rival.stored = state.archive.best.reading
        if state.archive.keeps:
            baseline = self.side(attempt, Version(state.start.commits, "0"), made.walk)
        baseline.was_valid = state.archive.baseline.reading.valid
        original = self.edited(attempt, made.walk) or baseline
        sides, review = (candidate, rival, baseline, original), partial(self._review, made)
        return Contest(self.lab.terms, why, row, *sides, review, seconds=attempt.seconds)

    def edited(self, attempt: Attempt, made: Walk | None = None) -> Build | None:
        """A person's last edit in this run, which may have been meant to change behaviour."""
        keeps = enumerate(self._graph.state.archive.keeps, 1)
        edits = [Version(row.commits, str(n)) for n, row in keeps if row.edit and row.commits]
        return self.side(attempt, edits[-1], made) if edits else None

    def side(
        self, attempt: Attempt, version: Version, made: Walk | None = None, *, is_rival: bool = True
    ) -> Build:
        return Build(
            attempt,
            version,
            self._stage,
            self.rivals_room if is_rival else self.room,
            self.station,
            self.lab.holdout,
            self._admit,
            is_rival=is_rival,
            has_gates=not is_rival,
            made=made,
        )

    def _admit(self) -> None:
        self.lab.require_same_judge()
        self.room.vacate()
        self.rivals_room.vacate()

    def _review(self, made: Try, row: Candidate) -> CheckResult:
        graph, attempt, terms = self._graph, made.attempt, self.lab.terms
        reviewer = Reviewer(
            graph.pack, graph.graphs.runner.waits, made.slot.checkout, terms.dropped
        )
        return reviewer.review(row, attempt.cast(graph.halves.propose), attempt.evidence)


def _wait_for(tokens: queue.Queue[Token]) -> Token:
    while True:
        process.raise_if_cancelled()
        with contextlib.suppress(queue.Empty):
            return tokens.get(timeout=0.25)
