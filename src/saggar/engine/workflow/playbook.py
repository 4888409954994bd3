"""Graphs that run once: playbooks, plan files and epilogues."""

import json
from collections.abc import Sequence

from saggar.engine.record.ending import Ending
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.workflow.interpreter import Results, TaskResult, first_required_failure
from saggar.engine.workflow.runner import Tasks
from saggar.pack.plan import Plan
from saggar.pack.task import Task
from saggar.system import files


def run_plan(plan: Plan, tasks: Tasks) -> Ending:
    graph = plan.stage("iteration")
    results = _run(graph, tasks)
    if failed := first_required_failure(graph, results):
        result = results[failed]
        return Ending("error", f"the required task {failed} did not pass: {result.reason}")
    run_advice(plan.stage("epilogue"), tasks)
    state = tasks.log.state
    if (limit := state.limits["max_cost"]) is not None and state.spent_usd > limit:
        return Ending("error", f"its turns cost ${state.spent_usd:g}, over the limit of ${limit:g}")
    return Ending("finished")


def run_advice(epilogue: Sequence[Task], tasks: Tasks) -> None:
    _run([task.model_copy(update={"required": False}) for task in epilogue], tasks)


def _run(graph: Sequence[Task], tasks: Tasks) -> Results:
    """A task that passed before a resume is not run again."""
    saved = StateFolder(tasks.log.path.parent).private / "tasks"

    def execute(task: Task, results: Results) -> TaskResult:
        result = tasks.execute(task, results)
        contents = {f"files/{name}": data for name, data in result.files.items()}
        for name, data in (contents | {"output": json.dumps(result.output).encode()}).items():
            files.write_atomically(saved / task.name / name, data, mode=0o600)
        return result

    def recall(task: Task) -> TaskResult:
        emitted = {n: (saved / task.name / "files" / n).read_bytes() for n in task.emits_files}
        output = json.loads((saved / task.name / "output").read_bytes())
        return TaskResult("pass", output, files=emitted)

    logged = tasks.log.state.once
    passed = {t.name: recall(t) for t in graph if logged.get(t.name, {}).get("status") == "pass"}
    return tasks.scheduler(execute, None).run(graph, passed)
