"""One pass through a loop's graph, over one checkout. The engine's own tasks are done here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from saggar.engine.judging.reading import reading_from
from saggar.engine.record.candidate import NO_CHANGE, Trees
from saggar.engine.record.measured import Reading
from saggar.engine.workflow import outputs
from saggar.engine.workflow.attempt import Attempt
from saggar.engine.workflow.result import Results, TaskResult, first_required_failure, stand_in
from saggar.engine.workspace.checkout import Checkout
from saggar.pack.task import Task

Measure = Callable[[Checkout, str], Reading]
"""It is given the task's name."""


class NoVerdict(Exception):
    """A task ended for a cause that says nothing of the work, as when a turn fails."""

    def __init__(self, result: TaskResult) -> None:
        self.result = result


@dataclass
class Walk:
    attempt: Attempt
    checkout: Checkout
    """Where its commands run."""
    measure: Measure | None
    """Without one, it only builds and applies."""
    given: Results = field(default_factory=dict)
    """Results that stand in for their tasks, such as that of a proposal which is made already."""
    trees: Trees | None = None
    """The candidate's, once there is one."""
    parent: Trees | None = None
    """Files that equal these are no change."""
    has_gates: bool = True
    """They are for a candidate's verdict. The best may well miss a threshold."""
    applies: bool = True
    """Otherwise its own world has been restored."""
    results: Results = field(default_factory=dict)
    is_as_committed: bool = True
    _readings: dict[str, Reading] = field(default_factory=dict)
    _applied: Trees | None = None
    _scored_on: dict[str, Trees] = field(default_factory=dict)
    _late_edit: str | None = None

    def __post_init__(self) -> None:
        self._graph = self.attempt.graph
        self._halves, self._graphs = self._graph.halves, self._graph.graphs

    def run(self, until: str | None = None) -> None:
        """It goes on from where it stopped, and logs each task."""
        interpreter = self._graphs.interpreter(self._perform, self.attempt.number)
        self.results = interpreter.run(self._halves.tasks, self.results, until, self.given)

    def verdict(self) -> Reading:
        """Of a walk that has run to its end."""
        halves, results = self._halves, self.results
        reading = self._readings.get(halves.reading, Reading())
        if not (
            culprit := self.culprit or (None if results[halves.decide].passed else halves.decide)
        ):
            return reading
        op, reason = halves.named[culprit].op, results[culprit].reason
        return replace(
            reading,
            fault=reason if op in ("apply", "measure") else f"{culprit}: {reason}",
            failed_task=None if reason == NO_CHANGE else halves.behind(culprit),
        )

    def read(self, tasks: Sequence[Task]) -> Reading:
        """By these tasks alone, none of which is logged."""
        halves = self._halves
        interpreter = self._graphs.interpreter(self._perform, self.attempt.number)
        results = replace(interpreter, record=lambda *_: None).run(tasks, {}, given=self.given)
        failed = first_required_failure(tasks, results) or halves.reading
        fault = None if results[failed].passed else f"{failed}: {results[failed].reason}"
        reading = self._readings.get(halves.reading, Reading())
        if not fault:
            return reading
        return replace(reading, fault=reading.fault or fault, failed_task=halves.behind(failed))

    @property
    def culprit(self) -> str | None:
        return first_required_failure(self._halves.tasks, self.results)

    def require_a_verdict(self) -> None:
        if (result := self.results.get(self.culprit or "")) and result.unmeasured:
            raise NoVerdict(result)

    def is_blocked(self, task: Task) -> bool:
        interpreter = self._graphs.interpreter(self._perform, None)
        return interpreter.refusal(task, self.results, self.culprit) is not None

    def move_to(self, room: Checkout) -> None:
        """Only the commit comes along, so the commands that built it run again there."""
        self.given, self.results = self._halves.of_the_agent(self.given | self.results), {}
        self.checkout, self._applied, self.is_as_committed = room, None, True

    def draft(self) -> None:
        """Rounds that reach past `apply` work on drafts. What follows it runs once more on the
        commit, unless it has turned the last draft down."""
        halves, drafted = self._halves, Trees()
        if not halves.drafting or self.given:
            return

        def perform(task: Task, results: Results) -> TaskResult | None:
            if task.name == halves.apply:
                drafted.update(self.checkout.snapshot())
                return stand_in(task)
            if drafted and task.name in halves.before_cut:
                self.checkout.restore(drafted)
                drafted.clear()
            return self._perform(task, results)

        interpreter = self._graphs.interpreter(perform, self.attempt.number)
        self.results = interpreter.run(halves.drafting, self.results)
        if drafted:
            self.checkout.restore(drafted)
        if not self.culprit:
            self.given = halves.of_the_agent(self.results)
            self.results = {n: r for n, r in self.results.items() if n in halves.before_cut}

    def _perform(self, task: Task, results: Results) -> TaskResult | None:
        if task.name in self.given:
            return self.given[task.name]
        if task.asks_person:
            return self._graphs.people.decide(task, results, self.attempt.number)
        self.is_as_committed &= task.name == self._halves.apply
        if not self.measure and task.name in {self._halves.reading, *self._halves.scorers}:
            return stand_in(task)
        match task.op:
            case "apply":
                result = self._apply(task)
            case "measure":
                result = self._measure(task)
            case "grade":
                result = self._grade(task, results[task.reads_from or ""])
            case "decide":
                result = self._decide(task)
            case _:
                return self._packs_own(task, results)
        return self._graph.inputs.collected(task, result, self.checkout.folder)

    def _packs_own(self, task: Task, results: Results) -> TaskResult:
        checkout, in_place = self.checkout, not (task.isolation or task.kind in ("top_k", "route"))
        is_early_gate = task.kind == "evaluate" and in_place and not self._applied
        if is_early_gate or (task.name in self._halves.scorers and not self._applied):
            self._scored_on[task.name] = checkout.snapshot()
        if task.is_turn:
            result = self.attempt.take_turn(task, results, checkout, may_travel=not self._applied)
        else:
            result = self._graphs.perform(self.attempt.job(task, results, checkout))
        if is_early_gate:
            # An evaluation is a judge, so what it leaves stays out of the candidate.
            before = self._scored_on[task.name]
            self._scored_on[task.name] = {} if checkout.changed(new_files=False) else before
            checkout.restore(before)
        elif in_place and self._applied:
            self._note_late_edit(task.name, new_files=task.is_turn)
        if task.kind == "evaluate" and not (result.passed or self.has_gates):
            return stand_in(task, result.output)
        return result

    def _apply(self, task: Task) -> TaskResult:
        world, is_cut = self._graph.world, task.name == self._halves.apply
        if is_cut and not self.is_as_committed:
            self.checkout.undo_edits(self.trees)
        self._applied = self.trees if is_cut else self.checkout.snapshot()
        self._late_edit = None
        if self._applied == self.parent:
            return TaskResult("fail", reason=NO_CHANGE)
        self.attempt.has_applied |= world.has_hooks
        if world.pack.manifest.world.apply_cmd and self.applies:
            if failure := world.apply(self.attempt.evidence, self.checkout.folder):
                return TaskResult("fail", reason=failure)
            if changed := self.checkout.changed(new_files=False):
                self.checkout.undo_edits()
                self._graph.context.warn_once(
                    f"apply_cmd changed {changed[0]}, which git tracks. That is undone before "
                    "measuring, so that the score is the try's."
                )
        return outputs.with_emits(task, {})

    def _measure(self, task: Task) -> TaskResult:
        if not self.measure:
            return stand_in(task)
        is_before_cut = self._applied is not self.trees or not self._applied
        before = self.checkout.snapshot() if is_before_cut else None
        reading = self.measure(self.checkout, task.name)
        if before:
            self.checkout.restore(before)
        elif not self._halves.has_one_reading:
            self.checkout.undo_edits()
        return self._read(task, reading)

    def _grade(self, task: Task, source: TaskResult) -> TaskResult:
        name = task.reads_from or ""
        if not source.passed:
            return TaskResult("fail", reason=f"its source {name} did not pass")
        reading = reading_from({"valid": True} | (source.output or {}))
        if self._applied and self._scored_on.get(name, self._applied) != self._applied:
            reading = Reading(fault=f"{name} scored other files than the try's. Run it after apply")
        return self._read(task, reading.masked(self._graph.context.mask))

    def _note_late_edit(self, name: str, *, new_files: bool) -> None:
        """A score must belong to the tree that would be kept. A build's new files do no harm."""
        if not self.has_gates:
            self.checkout.undo_edits()
        elif changed := self.checkout.changed(new_files=new_files):
            self._late_edit = self._late_edit or (
                f"{name} changed {changed[0]} after apply, so the reading is not of the "
                "try. Make that edit in a command task that apply depends on"
            )

    def _read(self, task: Task, reading: Reading) -> TaskResult:
        if self._late_edit:
            reading = Reading(fault=self._late_edit)
        self._readings[task.name] = reading
        if reading.fault:
            return TaskResult("fail", reading.as_json(), reading.fault)
        return outputs.with_emits(task, reading.as_json())

    def _decide(self, task: Task) -> TaskResult:
        """For the tasks after it. The checks have the last word."""
        reading = self._readings.get(task.reads_from or "", Reading())
        archive, objective = self._graph.state.archive, self._graph.objective
        keep, reason = objective.decide(reading, archive.best.reading, archive.solution)
        if reading.valid and (breach := objective.breach(reading, archive.baseline.reading)):
            keep, reason = False, breach
        return outputs.with_emits(task, {"keep": keep, "reason": reason, "score": reading.score})
