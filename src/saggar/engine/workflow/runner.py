"""Running the tasks that a pack's author writes: command, evaluate, agent and top_k."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from saggar.agents.turn import Turn
from saggar.engine.host.context import Context
from saggar.engine.host.shell import HostShell
from saggar.engine.record import limits
from saggar.engine.record.log import RunLog
from saggar.engine.turns import prompt as prompts
from saggar.engine.turns.turn import Turns
from saggar.engine.workflow import outputs
from saggar.engine.workflow.executor import Executor, Job
from saggar.engine.workflow.inputs import Delivery, Handoff
from saggar.engine.workflow.interpreter import Results, Scheduler, TaskResult, passed_outputs
from saggar.engine.workspace.checkout import TASK_RESULT
from saggar.engine.workspace.frozen import Frozen
from saggar.pack.document import SIZE_LIMIT
from saggar.pack.host_env import HostEnv
from saggar.pack.plan import Offer
from saggar.pack.task import Task
from saggar.system import files
from saggar.system.text import one_line

_PAUSES_BEFORE_RETRY = (1.0, 4.0)
TRANSIENT = ("transport", "rate-limit")


@dataclass(frozen=True)
class Tasks:
    context: Context
    log: RunLog
    turns: Turns
    host_env: HostEnv | None
    folder: Path
    frozen: Frozen
    offer: Offer
    handoff: Handoff
    executor: Executor

    def scheduler(
        self, execute: Callable[[Task, Results], TaskResult], iteration: int | None
    ) -> Scheduler:
        """`iteration` is None for tasks that run once."""

        def announce_and_execute(task: Task, results: Results) -> TaskResult:
            self.context.progress.phase(task.name)
            return execute(task, results)

        def record(task: Task, result: TaskResult) -> None:
            mask = self.context.mask
            self.context.progress.task(
                self.log.append(
                    "task_result",
                    iter=iteration,
                    task=task.name,
                    status=result.status,
                    output=mask.data(result.output),
                    reason=mask.text(result.reason),
                )
            )

        return Scheduler(announce_and_execute, record, self.offer)

    def execute(self, task: Task, results: Results) -> TaskResult:
        if task.kind == "top_k":
            chosen = outputs.top_k(task, passed_outputs(task, results))
            return self.handoff.collected(task, chosen, self.folder)
        job = Job(task, results)
        if not task.isolation:
            return self.perform(job, self.folder)
        if task.is_turn and (spent := limits.exhausted(self.log)):
            return TaskResult("blocked", reason=spent, unmeasured="budget")
        with self.executor.done(job, self) as (result, _):
            return result

    def perform(self, job: Job, folder: Path) -> TaskResult:
        """On this machine, in the workspace or a copy of it."""
        task = job.task
        self.frozen.at(folder).put_back()
        if job.proposal_prompt:
            return self.propose(task, job.proposal_prompt, folder, {})
        run = self._agent if task.kind == "agent" else self._command
        with (
            files.scratch_folder(self.context.scratch) as scratch,
            self.handoff.delivered(task, job.results, folder, scratch) as delivery,
        ):
            result = run(task, delivery, folder)
        return self.handoff.collected(task, result, folder)

    def propose(
        self, task: Task, prompt: str, folder: Path, variables: dict[str, str]
    ) -> TaskResult:
        turn = self.turns.take(task, prompt, folder, variables)
        if turn.outcome != "done":
            return _failed_turn(turn)
        last_words = self.context.mask.text(turn.text).strip().rpartition("\n")[2]
        return outputs.with_emits(task, {"change": one_line(last_words, 200)})

    def _command(self, task: Task, delivery: Delivery, folder: Path) -> TaskResult:
        assert task.command and self.host_env
        variables = {"CRUCIBLE_TASK": task.name, **delivery.variables}
        shell = HostShell(self.context, self.host_env)
        ran = shell.run(task.command, cwd=folder, variables=variables, timeout=task.timeout)
        if ran.failure:
            return TaskResult("fail", reason=ran.explain("its command"))
        return outputs.judged(task, ran.last_line, "the last line that it prints")

    def _agent(self, task: Task, delivery: Delivery, folder: Path) -> TaskResult:
        result_file = folder / TASK_RESULT
        for pause in (*_PAUSES_BEFORE_RETRY, None):
            if spent := limits.exhausted(self.log):
                return TaskResult("blocked", reason=spent, unmeasured="budget")
            files.remove(result_file)
            turn = self.turns.take(
                task, prompts.for_task(task, delivery.for_prompt), folder, delivery.variables
            )
            if turn.outcome not in TRANSIENT or pause is None:
                break
            time.sleep(pause)
        if turn.outcome != "done":
            files.remove(result_file)
            return _failed_turn(turn)
        if result_file.is_file():
            with result_file.open("rb") as file:
                written = file.read(SIZE_LIMIT)
            result_file.unlink()
            return outputs.judged(task, written, TASK_RESULT)
        if self.turns.table.backend == "command":
            return outputs.judged(task, turn.text, f"{TASK_RESULT}, or else its last line,")
        return TaskResult("fail", reason=f"the agent did not write {TASK_RESULT}")


def _failed_turn(turn: Turn) -> TaskResult:
    return TaskResult("fail", reason=f"({turn.outcome}) {turn.text}", unmeasured=turn.outcome)
