"""Taking an iteration's reading again, of either side, by the same tasks that gave the first."""

from dataclasses import dataclass, replace

from saggar.engine.judging.reading import Reading
from saggar.engine.search.best import Incumbent
from saggar.engine.workflow.interpreter import (
    Results,
    Scheduler,
    TaskResult,
    first_required_failure,
)
from saggar.engine.workflow.iteration import Iteration
from saggar.pack import graph_rules
from saggar.pack.task import Task

_CANDIDATE = "candidate"


@dataclass
class Replay:
    first: Iteration
    results: Results
    source: str
    """The task whose reading is decided on."""
    incumbent: Incumbent

    def __post_init__(self) -> None:
        plan = self.first.pack.plan
        ancestors = graph_rules.ancestry(plan.tasks)
        self._graph = [t for t in plan.tasks if t.name in {*ancestors[self.source], self.source}]
        proposals = {task.name for task in self._graph if task.op == "propose"}
        scorers = {task.reads_from for task in self._graph if task.op == "grade"}
        self._settled = {
            task.name: self.results[task.name]
            for task in self._graph
            if proposals.isdisjoint(ancestors[task.name])
            or (task.is_turn and task.name not in scorers)
        }
        self._hooks = self.first.pack.manifest.world
        # With no apply_cmd the agent changed the world itself, and only a snapshot can redo that.
        if not self._hooks.apply_cmd:
            self.incumbent.world.snapshot(_CANDIDATE)

    def read(self, is_candidate: bool) -> Reading:
        assert self.first.candidate
        self.incumbent.restore()
        if is_candidate:
            self.incumbent.workspace.restore(self.first.candidate)
            if not self._hooks.apply_cmd:
                self.incumbent.world.restore(_CANDIDATE)
        again = replace(self.first, readings={}, touched=set())

        def execute(task: Task, results: Results) -> TaskResult:
            if task.op == "apply":
                is_in_place = not is_candidate and self._hooks.restore_cmd
                failure = None if is_in_place else self.incumbent.world.apply()
                return TaskResult("fail", reason=failure) if failure else TaskResult("pass", {})
            result = again.perform(task, results)
            if task.kind == "evaluate" and not (is_candidate or result.passed):
                # A gate is for candidates. The incumbent may well miss a threshold.
                return TaskResult("pass", result.output or self.results[task.name].output)
            return result

        tasks = self.first.tasks
        tasks.context.progress.phase("confirm")
        results = Scheduler(execute, lambda *_: None, tasks.offer).run(self._graph, self._settled)
        failed = first_required_failure(self._graph, results) or self.source
        return again.readings.get(self.source) or Reading(
            fault=f"{failed}: {results[failed].reason}"
        )
