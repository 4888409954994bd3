"""The rules that a list of tasks must meet to be a plan."""

import graphlib
import itertools
from collections.abc import Iterator, Sequence

from saggar.pack import shape_rules
from saggar.pack.editions import FIRST_WITH_DECLARED_INPUTS
from saggar.pack.plan import Plan
from saggar.pack.problems import Problem
from saggar.pack.task import Task
from saggar.system.text import suggestion

MOST_TASKS = 2000
_MOST_PROBLEMS = 50

Ancestry = dict[str, set[str]]


def problems_in(plan: Plan) -> list[Problem]:
    """Their locations start at `task`, `loop` or `result`."""
    if not plan.tasks:
        return [Problem(("task",), f"is missing. Add at least one task to this {plan.type}.")]
    if len(plan.tasks) > MOST_TASKS:
        return [Problem(("task",), f"has more than the limit of {MOST_TASKS:,} tasks. Merge some.")]
    if found := list(itertools.islice(_naming(plan), _MOST_PROBLEMS)):
        return found
    try:
        ancestors = plan.ancestors
    except graphlib.CycleError as error:
        cycle = error.args[1]
        index = [task.name for task in plan.tasks].index(cycle[0])
        message = f"makes a cycle: {' -> '.join(cycle)}. Remove one of these dependencies."
        return [Problem(("task", index, "depends_on"), message)]
    return [
        *_inputs(plan),
        *_sessions(plan, ancestors),
        *_engine_tasks(plan, ancestors),
        *_result(plan, ancestors),
        *shape_rules.problems_in(plan),
    ]


def problems_as_written(plan: Plan, written: Sequence[Task]) -> Iterator[Problem]:
    """The plan may hold routes that nobody wrote, which would shift the tasks' places."""
    names = [task.name for task in written]
    for problem in problems_in(plan):
        match problem.location:
            case ("task", int(index), key) if len(names) < len(plan.tasks) and names:
                task = plan.tasks[index]
                index = names.index(task.name if task.name in names else task.source or "")
                problem = Problem(("task", index, key), problem.message)
        yield problem


def _naming(plan: Plan) -> Iterator[Problem]:
    stages = {task.name: task.stage for task in plan.tasks}
    seen = set()
    for index, task in enumerate(plan.tasks):
        # Names become file names, and some file systems ignore case.
        if task.name.casefold() in seen:
            yield Problem(("task", index, "name"), f"{task.name!r} is used twice. Rename one.")
        seen.add(task.name.casefold())
        where = ("task", index, "depends_on")
        for name in task.depends_on:
            if name not in stages:
                yield Problem(where, f"names {name!r}, which is no task.{suggestion(name, stages)}")
            elif stages[name] != task.stage:
                yield Problem(where, f"names {name!r}, of another stage. Put both in one stage.")
    if plan.result and plan.result not in stages:
        hint = suggestion(plan.result, stages)
        yield Problem(("result",), f"names {plan.result!r}, which is no task.{hint}")


def _inputs(plan: Plan) -> Iterator[Problem]:
    for index, task in enumerate(plan.tasks):
        where = ("task", index, "inputs")
        if "inputs" in task.model_fields_set and not plan.edition.declared_inputs:
            needed = FIRST_WITH_DECLARED_INPUTS
            yield Problem(
                where,
                f"needs edition {needed.number} at the top of the manifest, and in a plan file "
                f"version = {needed.plan_version}.",
            )
            continue
        for name, (producer, field) in zip(
            task.inputs, map(task.origin_of, task.inputs), strict=True
        ):
            if name in ("_index", *shape_rules.reserved_inputs(plan, task)):
                owner = "the index's" if name == "_index" else "saggar's own"
                yield Problem(where, f"has the name {name!r}, which is {owner}. Rename it.")
            elif producer not in task.depends_on:
                yield Problem(
                    where, f"reads {producer!r}, which is not in depends_on. Add it there."
                )
            elif field not in (emits := shape_rules.fields_seen(plan, task, producer)):
                hint = suggestion(field, emits) or " Add it to that task's emits."
                yield Problem(where, f"reads {field!r}, which {producer!r} does not emit.{hint}")


def _sessions(plan: Plan, ancestors: Ancestry) -> Iterator[Problem]:
    latest: dict[tuple[str, str], str] = {}
    for index, task in sorted(enumerate(plan.tasks), key=lambda pair: len(ancestors[pair[1].name])):
        if task.session:
            before = latest.get((task.session, task.stage))
            if before and before not in ancestors[task.name]:
                yield Problem(
                    ("task", index, "session"),
                    f"is shared by {before!r} and {task.name!r}, which have no order. "
                    "Make one depend on the other.",
                )
            latest[task.session, task.stage] = task.name


def _engine_tasks(plan: Plan, ancestors: Ancestry) -> Iterator[Problem]:
    by_name = {task.name: task for task in plan.tasks}
    for index, task in enumerate(plan.tasks):
        source = by_name.get(task.reads_from or "")
        where = ("task", index, "source")
        if task.op and (not plan.is_loop or task.stage == "epilogue"):
            yield Problem(
                ("task", index, "kind"),
                "is engine, which runs only in the tries of an autoresearch workflow. "
                "Use a command, evaluate or agent task.",
            )
        elif task.op not in ("grade", "decide"):
            continue
        elif source is None or source.name not in ancestors[task.name]:
            yield Problem(where, f"must name a task that {task.name!r} depends on. Set it to one.")
        elif task.op == "decide" and source.op not in ("measure", "grade"):
            yield Problem(where, f"is {source.name!r}. A decide must read a measure or a grade.")


def _result(plan: Plan, ancestors: Ancestry) -> Iterator[Problem]:
    if not plan.is_loop:
        return
    by_name = {task.name: task for task in plan.tasks}
    decide = by_name.get(plan.result or "")
    if decide is None or decide.op != "decide":
        yield Problem(
            ("result",),
            'must name the task with op = "decide". For a graph that runs once, '
            'set type = "playbook" instead.',
        )
    elif decide.reads_from in by_name and not any(
        by_name[apply].op == "apply" and by_name[propose].op == "propose"
        for apply in ancestors[decide.reads_from]
        for propose in ancestors[apply]
    ):
        yield Problem(
            ("result",),
            f"reads {decide.reads_from!r}, which must come after an apply that comes after a "
            "propose. Add those dependencies.",
        )
