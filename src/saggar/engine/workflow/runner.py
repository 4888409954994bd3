"""Running one task on this machine: a command, an evaluation or an agent's turn."""

import math
import os
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

from saggar.agents.turn import Turn
from saggar.engine.host.shell import Command, HostShell
from saggar.engine.record.candidate import LONGEST_CHANGE
from saggar.engine.record.evidence import Evidence
from saggar.engine.turns import answer, prompt
from saggar.engine.turns.turn import Assignment, Timer, Turns
from saggar.engine.turns.waits import Waits
from saggar.engine.workflow import outputs
from saggar.engine.workflow.inputs import Delivery, Inputs
from saggar.engine.workflow.result import Results, TaskResult, out_of_budget
from saggar.engine.workspace.checkout import ESCALATION, TASK_RESULT
from saggar.engine.workspace.frozen import Frozen
from saggar.pack.document import SIZE_LIMIT
from saggar.pack.instance import Instance
from saggar.pack.task import Task
from saggar.system import files
from saggar.system.jsondata import Json, parse_object
from saggar.system.text import decode_document, one_line


@dataclass(frozen=True)
class Job:
    task: Task
    results: Results
    folder: Path
    frozen: Frozen
    evidence: Evidence
    proposal_prompt: str = ""
    extras: Json = field(default_factory=dict)
    """Keys for its inputs."""
    is_urgent: bool = False
    """The clock does not stop it, or the last win of every night would be lost."""


@dataclass(frozen=True)
class Runner:
    waits: Waits
    shell: HostShell | None
    inputs: Inputs

    @property
    def turns(self) -> Turns:
        return self.waits.turns

    def past_a_limit(self, task: Task, *, is_urgent: bool = False) -> TaskResult | None:
        """A loop's limits are for starting turns. A playbook's time limit is for every task."""
        log, is_later_round = self.turns.log, isinstance(task, Instance) and task.round != 1
        if is_urgent and task.kind == "agent":
            reason = log.state.limits.spent(log.state.spent_usd)
        elif task.kind == "agent" or (task.op and is_later_round):
            reason = log.limit_reached()
        else:
            reason = None if self.inputs.plan.is_loop else log.time_is_up
        return out_of_budget(reason) if reason else None

    def perform(self, job: Job) -> TaskResult:
        task = job.task
        job.frozen.at(job.folder).put_back()
        run = self._propose if task.op else self._agent if task.is_turn else self._command
        before = self.inputs.stamps(task, job.folder)
        scratch = self.turns.context.scratch / f"inputs-{uuid.uuid4().hex[:12]}"
        with self.inputs.delivered(task, job.results, job.extras, job.folder, scratch) as delivery:
            result = run(job, delivery)
        result = self.inputs.collected(task, result, job.folder, before)
        if (result.output or {}).get("complete") is True and "complete" not in task.emits:
            self.turns.context.warn_once(
                f'{task.name} reports "complete": true, which does not end a run under saggar. '
                "To leave tasks out, emit a boolean and give them a `when`."
            )
        if task.is_turn and self.inputs.plan.is_loop and task.stage == "iteration":
            return replace(result, escalation=self._escalation(job.folder / ESCALATION))
        return result

    def _propose(self, job: Job, delivery: Delivery) -> TaskResult:
        prompt_text = job.proposal_prompt + delivery.for_prompt
        turn = self.waits.take(
            Assignment(job.task, prompt_text, job.folder, job.evidence, delivery.variables)
        )
        if turn.outcome != "done":
            return self._failed_turn(turn)
        said = self.turns.context.mask.text(turn.text).strip()
        summary, last_line = answer.subject_in(said), said.rpartition("\n")[2]
        if self.turns.table.backend == "command":
            summary = summary or last_line
        change = one_line(summary or last_line, LONGEST_CHANGE)
        result = outputs.with_emits(job.task, {"change": change})
        # What a subject has no room for is not lost.
        reason = f"{summary * (len(summary) > LONGEST_CHANGE)} {answer.reason_in(said)}".strip()
        return replace(result, summary=summary, rationale=reason)

    def _command(self, job: Job, delivery: Delivery) -> TaskResult:
        task, timeout = job.task, job.task.timeout
        assert task.command and self.shell
        if not self.inputs.plan.is_loop:
            timeout = self.turns.log.within_the_limit(timeout or math.inf)
        variables = {"CRUCIBLE_TASK": task.own_name, **delivery.variables}
        ran = self.shell.run(
            Command(task.name, task.command, job.folder, job.evidence, timeout, variables)
        )
        if ran.timed_out:
            return self._cut_short() or TaskResult("fail", reason=ran.explain("its command"))
        if ran.failure:
            return outputs.failed(task, ran.last_line, ran.explain("its command"))
        return outputs.judged(task, ran.last_line, "the last line that it prints")

    def _agent(self, job: Job, delivery: Delivery) -> TaskResult:
        task, is_loop = job.task, self.inputs.plan.is_loop
        if task.repair and not task.session and self.turns.admissions.agents.remembers(task):
            task = task.model_copy(update={"session": f"repair-{uuid.uuid4().hex[:12]}"})
        timer = Timer(task.timeout or self.turns.table.timeout, ends_with_the_run=not is_loop)
        text = prompt.for_task(task, delivery.for_prompt)
        work = Assignment(task, text, job.folder, job.evidence, delivery.variables, timer)
        result, repairs = self._answer(work, None), []
        costs = [result.cost_usd]
        for number in range(1, (task.repair or 0) + 1):
            checked = self.inputs.collected(task, result, job.folder)
            if not checked.faults or timer.left <= 0:
                break
            # A stand-in, a fallback or a new conversation knows nothing of the task.
            again = replace(work, prompt=f"{text}\n{prompt.for_repair(checked.faults)}")
            result = self.past_a_limit(task) or self._answer(again, result)
            costs.append(result.cost_usd)
            facts = {"label": f"{task.label} repair {number}", "round": number, "of": task.repair}
            repairs.append(facts | {"cost_usd": result.cost_usd, "notes": checked.faults})
        known = [cost for cost in costs if cost is not None]
        return replace(result, cost_usd=sum(known) if known else None, repairs=repairs or None)

    def _answer(self, work: Assignment, earlier: TaskResult | None) -> TaskResult:
        """A repair that writes no result keeps the `earlier` one."""
        task, result_file = work.task, work.folder / TASK_RESULT
        files.remove(result_file)
        turn = self.waits.take(work)
        written = _take(result_file)
        result = TaskResult("fail", reason=f"the agent did not write {TASK_RESULT}")
        if turn.outcome != "done":
            result = self._failed_turn(turn)
        elif written is not None:
            result = outputs.judged(task, written, TASK_RESULT)
        else:
            if self.turns.table.backend == "command":
                result = outputs.judged(task, turn.text, f"{TASK_RESULT}, or else its last line,")
            result = earlier if earlier and result.output is None else result
        return replace(result, cost_usd=turn.usage.cost_usd)

    def _cut_short(self) -> TaskResult | None:
        """For what has timed out, if the run's own limit is why."""
        reason = not self.inputs.plan.is_loop and self.turns.log.time_is_up
        return out_of_budget(f"it was stopped, since {reason}") if reason else None

    def _failed_turn(self, turn: Turn) -> TaskResult:
        if turn.outcome == "budget":
            return out_of_budget(turn.text)
        failed = TaskResult("fail", reason=f"({turn.outcome}) {turn.text}", unmeasured=turn.outcome)
        return (turn.outcome == "timeout" and self._cut_short()) or failed

    def _escalation(self, path: Path) -> str | None:
        if (written := _take(path)) is None:
            return None
        try:
            reason = parse_object(decode_document(written)).get("reason")
        except ValueError:
            reason = None
        if isinstance(reason, str) and reason.strip():
            return one_line(self.turns.context.mask.text(reason), 2000)
        self.turns.context.warn_once(f"The agent wrote {ESCALATION} without a reason. Going on.")
        return None


def _take(path: Path) -> bytes | None:
    """Read and remove a file by which an agent tells saggar something."""
    if not os.path.lexists(path):
        return None
    files.unlock(path)
    written = files.read_start(path, SIZE_LIMIT)
    files.remove(path)
    return written
