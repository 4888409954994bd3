"""The functions that a workflow.star can call. A task is a dict of its keys in TOML."""

import inspect
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from saggar.pack.document import read_text
from saggar.pack.graph_rules import MOST_TASKS
from saggar.pack.plan import default_loop
from saggar.pack.problems import explain
from saggar.pack.task import Task, keys_of
from saggar.system.jsondata import Json
from saggar.system.text import suggestion

_CONSTRUCTORS = (
    *("propose", "apply", "measure", "grade", "decide", "agent", "command", "evaluate", "top_k"),
    *("session", "deps", "prompt_file", "default_autoresearch", "workflow"),
)
_SPELT_OTHERWISE = {"kind", "op", "command", "source", "isolation"}


class Api:
    def __init__(self, pack: Path) -> None:
        self._pack = pack
        self.made: list[str] = []
        self.prompt_files: list[str] = []
        self.result: Json | None = None

    def functions(self) -> dict[str, Callable[..., Any]]:
        return {name: _checked(name, getattr(self, name)) for name in _CONSTRUCTORS}

    def propose(self, **keys: Any) -> Json:
        return self._engine("propose", keys)

    def apply(self, **keys: Any) -> Json:
        return self._engine("apply", keys)

    def measure(self, **keys: Any) -> Json:
        return self._engine("measure", keys)

    def grade(self, evidence: Any, score: Any, **keys: Any) -> Json:
        after = [*self.deps(keys.pop("depends_on", [])), *self.deps(evidence), _name_of(score)]
        keys = {"join": "passed", **keys, "depends_on": list(dict.fromkeys(after))}
        return self._engine("grade", keys, source=_name_of(score))

    def decide(self, measurement: Any, **keys: Any) -> Json:
        after = [*self.deps(keys.pop("depends_on", [])), _name_of(measurement)]
        keys["depends_on"] = list(dict.fromkeys(after))
        return self._engine("decide", keys, source=_name_of(measurement))

    def agent(self, prompt: Any, **keys: Any) -> Json:
        return self._task("agent", keys, prompt=prompt)

    def command(self, run: Any, **keys: Any) -> Json:
        return self._task("command", keys, command=run)

    def evaluate(self, run: Any, **keys: Any) -> Json:
        return self._task("evaluate", keys, command=run)

    def top_k(self, **keys: Any) -> Json:
        return self._task("top_k", keys)

    def session(
        self, name: Any, harness: Any = None, model: Any = None, effort: Any = None
    ) -> Json:
        return {"session": name, "harness": harness, "model": model, "effort": effort}

    def deps(self, tasks: Any) -> list[str]:
        return [_name_of(task) for task in (tasks if isinstance(tasks, list) else [tasks])]

    def prompt_file(self, path: Any) -> str:
        if not (isinstance(path, str) and (self._pack / path).resolve().is_relative_to(self._pack)):
            raise ValueError(f"prompt_file reads only inside the pack, and {path!r} is not there.")
        try:
            text = read_text(self._pack / path)[1]
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None
        self.prompt_files.append(os.path.relpath(self._pack / path, self._pack))
        return text

    def default_autoresearch(self, extra_tasks: Any = ()) -> Json:
        """Each extra task runs as early as it can, and the loop's next step waits for it."""
        steps = [task.model_dump(exclude_defaults=True) for task in default_loop()]
        phases = {step["name"]: index for index, step in enumerate(steps)}
        groups: list[list[Json]] = [[step] for step in steps]
        extras = _task_list(extra_tasks or [])
        for task in _dependencies_first(extras):
            if task.get("stage") == "epilogue":
                groups[-1].append(task)
                continue
            task["depends_on"] = task.get("depends_on") or ["propose"]
            phase = phases[task["name"]] = max(phases.get(name, 0) for name in task["depends_on"])
            groups[phase].append(task)
            if phase + 1 < len(steps) and task.get("required", True):
                steps[phase + 1]["depends_on"].append(task["name"])
        steps[-1]["source"] = "measure"
        return self.workflow("autoresearch", [task for group in groups for task in group], "decide")

    def workflow(self, type: Any = None, tasks: Any = (), result: Any = None) -> Json:
        if self.result is not None:
            raise ValueError("there is a workflow already. Make only one.")
        listed = _task_list(tasks)
        if left_out := Counter(self.made) - Counter(task["name"] for task in listed):
            raise ValueError(f"tasks leaves out {', '.join(sorted(left_out))}. List every task.")
        self.result = _given({"type": type, "task": listed, "result": result and _name_of(result)})
        return self.result

    def _engine(self, op: str, keys: Json, **fixed: Any) -> Json:
        return self._task("engine", {"name": op} | keys, op=op, **fixed)

    def _task(self, kind: str, keys: Json, **fixed: Any) -> Json:
        if self.result is not None:
            raise ValueError(
                "this task is made after the workflow, which leaves it out. Move it up."
            )
        if len(self.made) >= MOST_TASKS:
            raise ValueError(f"a workflow may have {MOST_TASKS:,} tasks. Merge some.")
        known = keys_of(kind) - _SPELT_OTHERWISE | {"isolated"}
        _require_known(fixed.get("op", kind), keys, known)
        task = {"kind": kind, **fixed, **_given(keys)}
        if isinstance(session := task.get("session"), dict):
            task = _given(session) | task | {"session": session.get("session")}
        if not isinstance(isolated := task.pop("isolated", False), bool):
            raise ValueError("isolated must be True or False.")
        task |= {"isolation": "worktree"} if isolated else {}
        task["depends_on"] = self.deps(task.get("depends_on", []))
        try:
            self.made.append(Task.model_validate(task).name)
        except ValidationError as invalid:
            problems = (explain(error, Task) for error in invalid.errors())
            raise ValueError(" ".join(f"{p.key} {p.message}".strip() for p in problems)) from None
        return task


def _checked(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Python's own complaint would not say which argument was misspelt."""
    signature = inspect.signature(function)

    def call(*positional: Any, **named: Any) -> Any:
        own = signature.parameters.keys() - {"keys"}
        task_keys = Task.model_fields.keys() - _SPELT_OTHERWISE | {"isolated"}
        _require_known(name, named, own | task_keys if "keys" in signature.parameters else own)
        try:
            signature.bind(*positional, **named)
        except TypeError as error:
            raise ValueError(f"{name}(): {error}.") from None
        return function(*positional, **named)

    return call


def _require_known(function: str, given: Json, known: set[str]) -> None:
    for key in given.keys() - known:
        hint = suggestion(key, known) or f" It takes {', '.join(sorted(known))}."
        raise ValueError(f"{function}() has no argument {key!r}.{hint}")


def _name_of(task: Any) -> str:
    name = task.get("name") if isinstance(task, dict) else task
    if not isinstance(name, str):
        raise ValueError(f"{task!r:.60} is neither a task nor a task's name.")
    return name


def _task_list(tasks: Any) -> list[Json]:
    if not isinstance(tasks, list) or not all(isinstance(t, dict) and "kind" in t for t in tasks):
        raise ValueError("tasks must be a list of tasks, such as [command(name = ..., run = ...)].")
    return tasks


def _dependencies_first(tasks: list[Json]) -> list[Json]:
    """Otherwise in the order written. The plan's own rules report a cycle."""
    waiting, ordered = list(tasks), []
    while waiting:
        names = {task["name"] for task in waiting}
        ready = (task for task in waiting if names.isdisjoint(task.get("depends_on", ())))
        ordered.append(next(ready, waiting[0]))
        waiting.remove(ordered[-1])
    return ordered


def _given(keys: Json) -> Json:
    return {key: value for key, value in keys.items() if value is not None}
