"""Running a plan's graphs: each task goes to the runner or the executor, and into the log."""

from collections.abc import Callable
from dataclasses import dataclass

from saggar.engine.host.context import Context
from saggar.engine.record.events import TaskEnded
from saggar.engine.record.log import RunLog
from saggar.engine.workflow import outputs
from saggar.engine.workflow.executor import Executor
from saggar.engine.workflow.interpreter import Interpreter
from saggar.engine.workflow.result import Results, TaskResult, passed_outputs
from saggar.engine.workflow.runner import Job, Runner, out_of_budget
from saggar.pack.plan import Offer
from saggar.pack.task import Task
from saggar.system import files


@dataclass(frozen=True)
class Graphs:
    runner: Runner
    executor: Executor
    offer: Offer

    @property
    def log(self) -> RunLog:
        return self.runner.turns.log

    @property
    def context(self) -> Context:
        return self.runner.turns.context

    def interpreter(
        self, perform: Callable[[Task, Results], TaskResult], iteration: int | None
    ) -> Interpreter:
        """`iteration` is None for tasks that run once."""

        def announced(task: Task, results: Results) -> TaskResult:
            self.context.progress.phase(task.name)
            return perform(task, results)

        def record(task: Task, result: TaskResult, position: int) -> None:
            self.log.append(
                TaskEnded(
                    iter=iteration,
                    task=task.name,
                    status=result.status,
                    output=result.output,
                    reason=result.reason,
                    position=position,
                )
            )

        return Interpreter(announced, record, self.offer)

    def perform(self, job: Job) -> TaskResult:
        task = job.task
        if task.kind == "top_k":
            chosen = outputs.top_k(task, passed_outputs(task, job.results))
            return self.runner.inputs.collected(task, chosen, job.folder)
        if not task.isolation:
            return self.runner.perform(job)
        if task.is_turn and (spent := self.log.limit_reached()):
            return out_of_budget(spent)
        with files.scratch_folder(self.context.scratch) as scratch:
            return self.executor.in_copy(job, self.runner, scratch / "workspace")
