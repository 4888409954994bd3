"""Running a graph of tasks in the order that its dependencies allow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from saggar.agents.turn import Outcome
from saggar.pack.plan import Offer
from saggar.pack.task import Task
from saggar.system import process
from saggar.system.jsondata import Json

_MOST_AT_ONCE = 32


@dataclass(frozen=True)
class TaskResult:
    status: Literal["pass", "fail", "blocked", "skipped"]
    output: Json | None = None
    reason: str = ""
    unmeasured: Outcome | Literal["budget"] | None = None
    """Set where the task ended for a cause that says nothing of the work."""
    files: dict[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def passed(self) -> bool:
        return self.status == "pass"


Inputs = dict[str, Json]
Results = dict[str, TaskResult]


@dataclass(frozen=True)
class Scheduler:
    execute: Callable[[Task, Results], TaskResult]
    record: Callable[[Task, TaskResult], None]
    offer: Offer

    def run(self, tasks: Sequence[Task], settled: Mapping[str, TaskResult] = {}) -> Results:
        results = dict(settled)
        pending = {task.name: task for task in tasks if task.name not in results}
        halted_by = None
        while pending:
            ready = (t for t in pending.values() if all(name in results for name in t.depends_on))
            first = next(ready)
            if refusal := self._refusal(first, results, halted_by):
                finished = [(first, refusal)]
            elif first.isolation:
                peers = [t for t in ready if t.isolation and not self._refusal(t, results, None)]
                finished = self._together([first, *peers], results)
            else:
                finished = [(first, self.execute(first, results))]
            for task, result in finished:
                del pending[task.name]
                results[task.name] = result
                self.record(task, result)
                if task.required and result.status in ("fail", "blocked"):
                    halted_by = halted_by or task.name
        return results

    def _refusal(self, task: Task, results: Results, halted_by: str | None) -> TaskResult | None:
        if halted_by:
            return TaskResult("blocked", reason=f"the required task {halted_by} did not pass")
        if lack := self.offer.lack(task):
            return TaskResult("skipped", reason=f"it {lack}")
        unpassed = [name for name in task.depends_on if not results[name].passed]
        if unpassed and (task.join == "all" or len(unpassed) == len(task.depends_on)):
            return TaskResult("blocked", reason=f"{', '.join(unpassed)} did not pass")
        return None

    def _together(self, tasks: list[Task], results: Results) -> list[tuple[Task, TaskResult]]:
        with process.pool(_MOST_AT_ONCE) as pool:
            finished = pool.map(lambda task: self.execute(task, results), tasks)
            return list(zip(tasks, finished, strict=True))


def first_required_failure(tasks: Sequence[Task], results: Results) -> str | None:
    """In the order of running, so that it names the cause and not a task that it blocked."""
    required = {task.name for task in tasks if task.required}
    return next((name for name, r in results.items() if name in required and not r.passed), None)


def passed_outputs(task: Task, results: Results) -> Inputs:
    return {name: results[name].output or {} for name in task.depends_on if results[name].passed}
