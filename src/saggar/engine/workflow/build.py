"""One side of a contest: some commits, read by the second half of the graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from saggar.engine.judging import errand as errands
from saggar.engine.judging.contest import Suite
from saggar.engine.judging.errand import Errand, Outcome
from saggar.engine.judging.holdout import Holdout
from saggar.engine.record.candidate import Commits
from saggar.engine.record.measured import Reading
from saggar.engine.workflow.attempt import Attempt
from saggar.engine.workflow.result import Results, stand_in
from saggar.engine.workflow.stage import Stage, Version
from saggar.engine.workflow.station import Sitting, Station
from saggar.engine.workflow.walk import Walk
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.clean_room import NoRoom, Room
from saggar.pack.task import Task


@dataclass(eq=False)
class Build:
    attempt: Attempt
    version: Version
    stage: Stage
    room: Room | NoRoom
    station: Station | None
    holdout: Holdout | None
    before_first: Callable[[], None]
    is_rival: bool
    has_gates: bool
    made: Walk | None = None
    """The try's own walk, whose turns are not taken again."""
    stored: Reading | None = None
    """It stands in where this side's world cannot be had again."""
    was_valid: bool = True
    is_vetted: bool = True
    """Otherwise the next reading also runs the gates that it does not depend on."""

    def __post_init__(self) -> None:
        self._graph = self.attempt.graph
        self._halves, self._is_new = self._graph.halves, False

    @property
    def commits(self) -> Commits:
        return self.version.commits

    def first_reading(self) -> Reading:
        """Raises NoVerdict, and Escalated."""
        self.before_first()
        self._is_new = True
        if not (walk := self.made) or not self.is_vetted:
            return self.read()
        self.stage.begin_with(self.version)
        is_unchanged = walk.trees == walk.parent
        if isinstance(self.room, Room) and not (is_unchanged or walk.culprit):
            walk.move_to(self.room.enter(self.commits))
        walk.measure = self._measure
        walk.run()
        walk.require_a_verdict()
        return walk.verdict()

    def read(self, suite: Suite = "main") -> Reading:
        if self.attempt.slot is None:
            # No turn's work is in hand.
            self._graph.context.stop_if_asked()
        if suite == "holdout":
            assert self.holdout and isinstance(self.room, Room)
            if (built := self._walk(self._halves.to_reading, measures=False)).fault:
                return built
            self.stage.holds = None
            return self.holdout.read(self.room, self.commits, self.attempt.holdout_evidence)
        if self.stored and self.stage.has_lost(self.version):
            return self.stored
        tasks = self._halves.to_reading if self.is_vetted else self._halves.to_decision
        self.is_vetted = True
        with self.attempt.evidence.about("the best, to compare" if self.is_rival else "again"):
            if self.station:
                return self._at_the_station(self.station, self._halves.reading)
            return self._walk(tasks, measures=True)

    def run(self, errand: Errand) -> Outcome:
        attempt = self.attempt
        evidence = attempt.holdout_evidence if errand.is_private else attempt.evidence
        if self.station:
            return self.station.run(self._sitting(errand.name), evidence, errand)
        is_ready = self.stage.holds == self.version or not errand.needs_build
        if not is_ready and (fault := self._walk(self._halves.to_reading, measures=False).fault):
            return Outcome(f"could not run: {fault}", has_run=False)
        checkout = self.room.return_to(self.commits)
        return errands.run(errand, self._graph.judge, self.room, checkout, evidence)

    def take_effect(self) -> str | None:
        is_elsewhere = self.station or isinstance(self.room, Room)
        if self.stage.holds != self.version and (self._graph.world.has_hooks or not is_elsewhere):
            with self.attempt.evidence.about("again"):
                if fault := self._walk(self._halves.to_reading, measures=False).fault:
                    return fault
        self.stage.leave_at(self.version)
        return None

    def _walk(self, tasks: Sequence[Task], *, measures: bool) -> Reading:
        is_in_effect, slot = self.stage.enter(self.version), self.attempt.slot
        self.attempt.is_read_again = True
        checkout = self.room.return_to(self.commits)
        trees = checkout.trees(self.commits)
        if slot and slot.checkout is not checkout and self._halves.is_scored_by_a_turn:
            # That turn needs this side's files where it works.
            slot.checkout.restore(trees)
        walk = Walk(
            self.attempt,
            checkout,
            self._measure if measures else None,
            self._given(checkout),
            trees,
            has_gates=self.has_gates and measures,
            applies=not is_in_effect,
        )
        return walk.read(tasks)

    def _given(self, checkout: Checkout) -> Results:
        halves, made = self._halves, self.made
        given = halves.lasting(made.given | made.results) if made else {}
        if isinstance(self.room, Room):
            given = halves.of_the_agent(given)
        for task in halves.tasks:
            if (task.is_turn or task.asks_person) and task.name not in {*halves.scorers, *given}:
                found = self._graph.inputs.collected(task, stand_in(task), checkout.folder)
                given[task.name] = found if found.passed else stand_in(task)
        return given

    def _measure(self, checkout: Checkout, task: str) -> Reading:
        if self.station:
            return self._at_the_station(self.station, task)
        archive = self._graph.state.archive
        return self._graph.judge.measure(checkout, self.attempt.evidence, archive, task)

    def _sitting(self, task: str) -> Sitting:
        sitting, self._is_new = Sitting(self.commits, task, self.is_rival, self._is_new), False
        return sitting

    def _at_the_station(self, station: Station, task: str) -> Reading:
        archive = self._graph.state.archive
        reading = station.measure(self._sitting(task), self.attempt.evidence, archive)
        return replace(reading, machine=station.moves, failed_task=task if reading.fault else None)
