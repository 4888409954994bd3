"""One pass through the loop's graph: the engine's own tasks, and what they found."""

from dataclasses import dataclass, field

from saggar.engine.judging.judge import Judge
from saggar.engine.judging.reading import Decision, Reading, decide, reading_from
from saggar.engine.turns import prompt as prompts
from saggar.engine.workflow import outputs
from saggar.engine.workflow.interpreter import Results, TaskResult
from saggar.engine.workflow.runner import Tasks
from saggar.engine.workspace.checkout import ESCALATION, Trees, Workspace
from saggar.engine.workspace.world import World
from saggar.pack.document import read_text
from saggar.pack.model import Pack
from saggar.pack.task import Task
from saggar.system import files
from saggar.system.jsondata import Json, parse_object
from saggar.system.text import one_line

NO_CHANGE = "no change"


class Escalated(Exception):
    """The agent asked for a person."""


@dataclass
class Iteration:
    pack: Pack
    workspace: Workspace
    world: World
    judge: Judge
    tasks: Tasks
    proposal: Json | None = None
    """One that the wide round has made already."""
    candidate: Trees | None = None
    """The files as they were when `apply` began. What later tasks leave is never kept."""
    change: str = ""
    touched: set[str] = field(default_factory=set)
    readings: dict[str, Reading] = field(default_factory=dict)
    decisions: dict[str, Decision] = field(default_factory=dict)
    _late_edit: str | None = None

    def run(self, number: int) -> Results:
        return self.tasks.scheduler(self._execute, number).run(self.pack.plan.stage("iteration"))

    def _execute(self, task: Task, results: Results) -> TaskResult:
        result = self.perform(task, results)
        if task.is_turn and not task.isolation:
            self.touched.update(self.workspace.put_back_frozen())
            self._check_escalation()
        if self.candidate and (task.is_turn or task.kind == "command") and not task.isolation:
            self._note_late_edit(task)
        return (
            self.tasks.handoff.collected(task, result, self.workspace.folder) if task.op else result
        )

    def perform(self, task: Task, results: Results) -> TaskResult:
        match task.op:
            case "propose":
                return self._propose(task, results)
            case "apply":
                return self._apply(task)
            case "measure":
                return self._read(task, self.judge.measure(self.tasks.log.state))
            case "grade":
                return self._grade(task, results[task.reads_from or ""])
            case "decide":
                return self._decide(task)
        if task.kind == "evaluate" and self.candidate is None and not task.isolation:
            # An evaluation is a judge, so what it leaves stays out of the candidate.
            before = self.workspace.snapshot()
            result = self.tasks.execute(task, results)
            self.workspace.restore(before)
            return result
        return self.tasks.execute(task, results)

    def _propose(self, task: Task, results: Results) -> TaskResult:
        if self.proposal:
            proposal, self.proposal = self.proposal, None
            self.workspace.restore(proposal["trees"])
            self.touched.update(proposal["touched"])
            self.change = proposal["change"]
            return TaskResult("pass", {"change": self.change})
        self.workspace.frozen.put_back()
        folder = self.workspace.folder
        with (
            files.scratch_folder(self.tasks.context.scratch) as scratch,
            self.tasks.handoff.delivered(task, results, folder, scratch) as delivery,
        ):
            prompt = prompts.for_proposal(
                self.pack, self.tasks.log, self.tasks.context, delivery.for_prompt
            )
            result = self.tasks.propose(task, prompt, folder, delivery.variables)
        self.change = (result.output or {}).get("change", "")
        return result

    def _apply(self, task: Task) -> TaskResult:
        self.workspace.frozen.put_back()
        self.candidate, self._late_edit = self.workspace.snapshot(), None
        unchanged = self.candidate == self.workspace.trees(self.tasks.log.state.commits)
        if unchanged and not self.pack.manifest.world.commands:
            return TaskResult("fail", reason=NO_CHANGE)
        if failure := self.world.apply():
            return TaskResult("fail", reason=failure)
        return outputs.with_emits(task, {})

    def _grade(self, task: Task, source: TaskResult) -> TaskResult:
        if not source.passed:
            return TaskResult("fail", reason=f"its source {task.reads_from} did not pass")
        return self._read(
            task, reading_from({"valid": True} | (source.output or {}), self.tasks.context.mask)
        )

    def _note_late_edit(self, task: Task) -> None:
        """A score must belong to the tree that would be kept. A build's new files do no harm."""
        if changed := self.workspace.changed(new_files=task.is_turn):
            self._late_edit = self._late_edit or (
                f"{task.name} changed {changed[0]} after apply, so the reading is not of the "
                "candidate. Make apply depend on it"
            )

    def _read(self, task: Task, reading: Reading) -> TaskResult:
        if self._late_edit:
            reading = Reading(fault=self._late_edit)
        self.readings[task.name] = reading
        if reading.fault:
            return TaskResult("fail", reading.as_json(), reading.fault)
        return outputs.with_emits(task, reading.as_json())

    def _decide(self, task: Task) -> TaskResult:
        reading = self.readings.get(task.reads_from or "", Reading())
        decision = decide(reading, self.tasks.log.state.best, self.judge.table)
        self.decisions[task.name] = decision
        return outputs.with_emits(
            task, {"keep": decision.keep, "reason": decision.reason, "score": reading.score}
        )

    def _check_escalation(self) -> None:
        path = self.workspace.folder / ESCALATION
        if not path.exists():
            return
        try:
            reason = parse_object(read_text(path)[1]).get("reason")
        except ValueError:
            reason = None
        files.remove(path)
        if isinstance(reason, str) and reason.strip():
            raise Escalated(one_line(self.tasks.context.mask.text(reason), 2000))
        self.tasks.context.warn_once(f"The agent wrote {ESCALATION} without a reason. Going on.")
