"""Graphs that run once: playbooks, plan files and epilogues."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.record.events import Ending
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.workflow.graphs import Graphs
from saggar.engine.workflow.result import Results, SavedResults, TaskResult, first_required_failure
from saggar.engine.workflow.runner import Job
from saggar.engine.workspace.frozen import Frozen
from saggar.pack.plan import Plan
from saggar.pack.task import Task


@dataclass(frozen=True)
class Playbook:
    plan: Plan
    graphs: Graphs
    state: StateFolder
    folder: Path
    frozen: Frozen

    def run(self) -> Ending:
        graph = self.plan.stage("iteration")
        results = self._run(graph, {})
        if failed := first_required_failure(graph, results):
            result = results[failed]
            reason = f"the required task {failed} did not pass: {result.reason}"
            was_cut = any(each.unmeasured == "budget" for each in results.values())
            return Ending("budget" if was_cut and result.status == "blocked" else "error", reason)
        self.run_epilogue(results)
        state = self.graphs.log.state
        if (limit := state.limits.max_cost) is not None and state.spent_usd > limit:
            return Ending(
                "budget", f"its turns cost ${state.spent_usd:g}, over the limit of ${limit:g}"
            )
        return Ending("finished")

    def run_epilogue(self, results: Results) -> None:
        advice = [
            task.model_copy(update={"required": False}) for task in self.plan.stage("epilogue")
        ]
        self._run(advice, results)

    def _run(self, graph: Sequence[Task], earlier: Results) -> Results:
        """A task that passed before a resume is not run again."""
        saved, logged = SavedResults(self.state.private / "tasks"), self.graphs.log.state.once

        def perform(task: Task, results: Results) -> TaskResult:
            self.graphs.context.stop_if_asked()
            evidence = Evidence(self.state.evidence / "tasks" / task.name, self.graphs.context.mask)
            result = self.graphs.perform(Job(task, results, self.folder, self.frozen, evidence))
            saved.save(task.name, result)
            return result

        passed = [t for t in graph if t.name in logged and logged[t.name].status == "pass"]
        return self.graphs.interpreter(perform, None).run(graph, earlier | saved.recall(passed))
