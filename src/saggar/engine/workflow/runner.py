"""Running one task on this machine: a command, an evaluation or an agent's turn."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from saggar.agents.turn import Turn
from saggar.engine.host.shell import Command, HostShell
from saggar.engine.record.evidence import Evidence
from saggar.engine.turns import prompt
from saggar.engine.turns.turn import Assignment, Turns
from saggar.engine.turns.waits import Waits
from saggar.engine.workflow import outputs
from saggar.engine.workflow.inputs import Delivery, Inputs
from saggar.engine.workflow.result import Results, TaskResult
from saggar.engine.workspace.checkout import ESCALATION, TASK_RESULT
from saggar.engine.workspace.frozen import Frozen
from saggar.pack.document import SIZE_LIMIT
from saggar.pack.task import Task
from saggar.system import files
from saggar.system.jsondata import parse_object
from saggar.system.text import decode_document, one_line


@dataclass(frozen=True)
class Job:
    task: Task
    results: Results
    folder: Path
    frozen: Frozen
    evidence: Evidence
    proposal_prompt: str = ""


@dataclass(frozen=True)
class Runner:
    waits: Waits
    shell: HostShell | None
    inputs: Inputs

    @property
    def turns(self) -> Turns:
        return self.waits.turns

    def perform(self, job: Job) -> TaskResult:
        task = job.task
        job.frozen.at(job.folder).put_back()
        run = self._propose if task.op else self._agent if task.is_turn else self._command
        with (
            files.scratch_folder(self.turns.context.scratch) as scratch,
            self.inputs.delivered(task, job.results, job.folder, scratch) as delivery,
        ):
            result = run(job, delivery)
        result = self.inputs.collected(task, result, job.folder)
        if task.is_turn and self.inputs.plan.is_loop and task.stage == "iteration":
            return replace(result, escalation=self._escalation(job.folder / ESCALATION))
        return result

    def _propose(self, job: Job, delivery: Delivery) -> TaskResult:
        turn = self._turn(job, job.proposal_prompt + delivery.for_prompt, delivery)
        if turn.outcome != "done":
            return _failed_turn(turn)
        answer = self.turns.context.mask.text(turn.text).strip()
        summary = answer if self.turns.table.backend == "command" else prompt.summary_in(answer)
        change = one_line(summary or answer.rpartition("\n")[2], 200)
        return replace(outputs.with_emits(job.task, {"change": change}), summary=summary)

    def _command(self, job: Job, delivery: Delivery) -> TaskResult:
        task = job.task
        assert task.command and self.shell
        variables = {"CRUCIBLE_TASK": task.name, **delivery.variables}
        ran = self.shell.run(
            Command(task.name, task.command, job.folder, job.evidence, task.timeout, variables)
        )
        if ran.failure:
            return TaskResult("fail", reason=ran.explain("its command"))
        return outputs.judged(task, ran.last_line, "the last line that it prints")

    def _agent(self, job: Job, delivery: Delivery) -> TaskResult:
        task, result_file = job.task, job.folder / TASK_RESULT
        if spent := self.turns.log.limit_reached():
            return out_of_budget(spent)
        files.remove(result_file)
        turn = self._turn(job, prompt.for_task(task, delivery.for_prompt), delivery)
        written = _take(result_file)
        if turn.outcome != "done":
            return _failed_turn(turn)
        if written is not None:
            return outputs.judged(task, written, TASK_RESULT)
        if self.turns.table.backend == "command":
            return outputs.judged(task, turn.text, f"{TASK_RESULT}, or else its last line,")
        return TaskResult("fail", reason=f"the agent did not write {TASK_RESULT}")

    def _turn(self, job: Job, text: str, delivery: Delivery) -> Turn:
        work = Assignment(job.task, text, job.folder, job.evidence, delivery.variables)
        return self.waits.take(work)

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


def out_of_budget(reason: str) -> TaskResult:
    return TaskResult("blocked", reason=reason, unmeasured="budget")


def _take(path: Path) -> bytes | None:
    """Read and remove a file by which an agent tells saggar something."""
    if not os.path.lexists(path):
        return None
    files.unlock(path)
    written = files.read_start(path, SIZE_LIMIT)
    files.remove(path)
    return written


def _failed_turn(turn: Turn) -> TaskResult:
    if turn.outcome == "budget":
        return out_of_budget(turn.text)
    return TaskResult("fail", reason=f"({turn.outcome}) {turn.text}", unmeasured=turn.outcome)
