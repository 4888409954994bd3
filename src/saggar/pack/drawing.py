"""A plan's graph as text and as Mermaid."""

import graphlib

from saggar.pack.plan import Plan
from saggar.pack.task import Task


def as_text(plan: Plan) -> str:
    """Tasks in steps: each stands one step below the last of its dependencies."""
    width = max(len(task.name) for task in plan.tasks)
    lines = [f"{plan.type}, plan version {plan.edition.plan_version}"]
    for stage in ("iteration", "epilogue"):
        steps = _steps(plan.stage(stage))
        if steps and stage == "epilogue":
            lines += ["", "epilogue"]
        for number, tasks in enumerate(steps, 1):
            for task in tasks:
                step = f"{number:>3}" if task is tasks[0] else "   "
                after = f"<- {', '.join(task.depends_on)}" if task.depends_on else ""
                notes = f"[{', '.join(marks)}]" if (marks := _marks(task, plan)) else ""
                tail = "  ".join(filter(None, [after, notes]))
                lines.append(f"{step}  {task.name:<{width}}  {task.op or task.kind:<8}  {tail}")
    return "\n".join(line.rstrip() for line in lines)


def as_mermaid(plan: Plan) -> str:
    # Numbered nodes, since a task may be called `end` or `graph`.
    nodes = {task.name: f"t{index}" for index, task in enumerate(plan.tasks)}
    lines = ["flowchart TD"]
    lines += [f'  {nodes[t.name]}["{t.name} ({t.op or t.kind})"]' for t in plan.tasks]
    for task in plan.tasks:
        arrow = "-.->" if task.join == "passed" else "-->"
        lines += [f"  {nodes[name]} {arrow} {nodes[task.name]}" for name in task.depends_on]
    return "\n".join(lines)


def _steps(tasks: list[Task]) -> list[list[Task]]:
    sorter = graphlib.TopologicalSorter({task.name: task.depends_on for task in tasks})
    sorter.prepare()
    steps = []
    while ready := set(sorter.get_ready()):
        steps.append([task for task in tasks if task.name in ready])
        sorter.done(*ready)
    return steps


def _marks(task: Task, plan: Plan) -> list[str]:
    marks = {
        "result": task.name == plan.result,
        "advisory": not task.required,
        "isolated": task.isolation,
        "joins passed": task.join == "passed",
        f"needs {task.needs}": task.needs != "any",
        f"session {task.session}": task.session,
    }
    return [mark for mark, applies in marks.items() if applies]
