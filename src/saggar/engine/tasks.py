"""Running the tasks that a pack's author writes: command, evaluate, agent and top_k."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from saggar.agents.turn import Turn
from saggar.engine import limits, outputs, prompts
from saggar.engine.context import Context
from saggar.engine.frozen import Frozen
from saggar.engine.graph import Inputs, Scheduler, TaskResult
from saggar.engine.log import RunLog
from saggar.engine.shell import ENV_VALUE_LIMIT, HostShell
from saggar.engine.turns import Turns
from saggar.engine.workspace import TASK_RESULT
from saggar.pack.document import SIZE_LIMIT
from saggar.pack.host_env import HostEnv
from saggar.pack.task import Task
from saggar.system import files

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
    capabilities: frozenset[str]

    def scheduler(
        self, execute: Callable[[Task, Inputs], TaskResult], iteration: int | None
    ) -> Scheduler:
        """`iteration` is None for tasks that run once."""

        def announce_and_execute(task: Task, inputs: Inputs) -> TaskResult:
            self.context.progress.phase(task.name)
            return execute(task, inputs)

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

        return Scheduler(announce_and_execute, record, self.capabilities)

    def execute(self, task: Task, inputs: Inputs) -> TaskResult:
        if task.kind == "top_k":
            return outputs.top_k(task, inputs)
        with files.scratch_folder(self.context.scratch) as scratch:
            folder = self.folder
            if task.isolation:
                folder = scratch / "workspace"
                files.copy_tree(self.folder, folder, without=[self.context.scratch.parent])
            self.frozen.at(folder).put_back()
            if task.kind == "agent":
                return self._agent(task, inputs, folder)
            return self._command(task, inputs, folder, scratch)

    def _command(self, task: Task, inputs: Inputs, folder: Path, scratch: Path) -> TaskResult:
        assert task.command and self.host_env
        text = json.dumps(inputs)
        (scratch / "inputs.json").write_text(text)
        variables = {"CRUCIBLE_TASK": task.name, "CRUCIBLE_INPUTS_FILE": f"{scratch}/inputs.json"}
        if len(text) <= ENV_VALUE_LIMIT:
            variables["CRUCIBLE_INPUTS"] = text
        shell = HostShell(self.context, self.host_env)
        ran = shell.run(task.command, cwd=folder, variables=variables, timeout=task.timeout)
        if ran.failure:
            return TaskResult("fail", reason=ran.explain("its command"))
        return outputs.judged(task, ran.last_line, "the last line that it prints")

    def _agent(self, task: Task, inputs: Inputs, folder: Path) -> TaskResult:
        result_file = folder / TASK_RESULT
        for pause in (*_PAUSES_BEFORE_RETRY, None):
            if spent := limits.exhausted(self.log):
                return TaskResult("blocked", reason=spent, unmeasured="budget")
            files.remove(result_file)
            turn = self.turns.take(task, prompts.for_task(task, inputs), folder)
            if turn.outcome not in TRANSIENT or pause is None:
                break
            time.sleep(pause)
        if turn.outcome != "done":
            return failed_turn(turn)
        if result_file.is_file():
            with result_file.open("rb") as file:
                written = file.read(SIZE_LIMIT)
            result_file.unlink()
            return outputs.judged(task, written, TASK_RESULT)
        if self.turns.table.backend == "command":
            return outputs.judged(task, turn.text, f"{TASK_RESULT}, or else its last line,")
        return TaskResult("fail", reason=f"the agent did not write {TASK_RESULT}")


def failed_turn(turn: Turn) -> TaskResult:
    return TaskResult("fail", reason=f"({turn.outcome}) {turn.text}", unmeasured=turn.outcome)
