"""Running a graph of tasks in the order that its dependencies allow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from saggar.engine.workflow.result import Results, TaskResult
from saggar.pack.plan import Offer
from saggar.pack.task import Task
from saggar.system import process

_MOST_AT_ONCE = 32


@dataclass(frozen=True)
class Interpreter:
    perform: Callable[[Task, Results], TaskResult]
    record: Callable[[Task, TaskResult, int], None]
    """Gets each result as soon as there is one, and its place in the order of starting."""
    offer: Offer

    def run(
        self, tasks: Sequence[Task], settled: Mapping[str, TaskResult], until: str | None = None
    ) -> Results:
        """Stops where `until` would be next. Given those results, a later call goes on."""
        results = dict(settled)
        pending = {task.name: task for task in tasks if task.name not in results}
        halted_by = next((t.name for t in tasks if t.name in results and _halts(t, results)), None)
        while pending:
            ready = (t for t in pending.values() if all(name in results for name in t.depends_on))
            batch = [first := next(ready)]
            if first.name == until:
                break
            refusal = self.refusal(first, results, halted_by)
            if first.isolation and not refusal:
                batch += [t for t in ready if t.isolation and not self.refusal(t, results, None)]
            results |= self._settle(batch, results, refusal)
            for task in batch:
                del pending[task.name]
                halted_by = halted_by or (task.name if _halts(task, results) else None)
        return results

    def refusal(self, task: Task, results: Results, halted_by: str | None) -> TaskResult | None:
        if halted_by:
            return TaskResult("blocked", reason=f"the required task {halted_by} did not pass")
        if lack := self.offer.lack(task):
            return TaskResult("skipped", reason=f"it {lack}")
        unpassed = [name for name in task.depends_on if not results[name].passed]
        if unpassed and (task.join == "all" or len(unpassed) == len(task.depends_on)):
            return TaskResult("blocked", reason=f"{', '.join(unpassed)} did not pass")
        return None

    def _settle(self, batch: list[Task], results: Results, refusal: TaskResult | None) -> Results:
        def settle(task: Task) -> tuple[str, TaskResult]:
            result = refusal or self.perform(task, results)
            self.record(task, result, len(results) + batch.index(task))
            return task.name, result

        if len(batch) == 1:
            return dict([settle(batch[0])])
        return dict(process.in_threads(settle, batch, _MOST_AT_ONCE))


def _halts(task: Task, results: Results) -> bool:
    return task.required and results[task.name].status in ("fail", "blocked")
