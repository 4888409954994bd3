"""What a task receives from those before it, and what is taken from it for those after."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from saggar.engine.host.shell import ENV_VALUE_LIMIT
from saggar.engine.workflow.result import Results, TaskResult, passed_outputs
from saggar.pack import graph_rules
from saggar.pack.plan import Plan
from saggar.pack.task import Task
from saggar.system import files
from saggar.system.errors import Failed
from saggar.system.jsondata import Json, digest

_INLINE_LIMIT = 2048
_FILES_LIMIT = 256 << 20
_STAGED = b"# Staged by saggar for one task.\n*\n"


@dataclass(frozen=True)
class Delivery:
    variables: dict[str, str]
    for_prompt: str


@dataclass(frozen=True)
class Inputs:
    plan: Plan
    input_limit: int

    @contextlib.contextmanager
    def delivered(
        self, task: Task, results: Results, folder: Path, scratch: Path
    ) -> Iterator[Delivery]:
        """Files are staged only while the task runs, so no other task sees them."""
        deliver = _declared if self.plan.edition.declared_inputs else _everything
        delivery = deliver(task, results, scratch)
        self._unstage(folder)
        try:
            if staged := self._stage(task, results, folder):
                listing = "".join(f"- {path}\n" for path in staged)
                section = f"\n## Files from earlier tasks\n\n{listing}"
                delivery = replace(delivery, for_prompt=delivery.for_prompt + section)
            yield delivery
        finally:
            self._unstage(folder)

    def size_in_prompt(self, task: Task, results: Results) -> int:
        """At the most."""
        paths = sum(100 + len(path) for each in self.plan.tasks for path in each.emits_files)
        if self.plan.edition.declared_inputs:
            return paths + (_INLINE_LIMIT + 400) * len(task.inputs)
        return paths + 50 + len(json.dumps(passed_outputs(task, results)))

    def collected(self, task: Task, result: TaskResult, folder: Path) -> TaskResult:
        if not result.passed:
            return result
        for field in self._declared_fields.get(task.name, ()):
            if (size := len(_encode((result.output or {})[field]))) > self.input_limit:
                reason = (
                    f"its field {field!r} has {size:,} bytes, over the limit of "
                    f"{self.input_limit:,}. Write it to a file, and name that in emits_files"
                )
                return TaskResult("fail", reason=reason)
        paths = {name: (folder / name).resolve() for name in task.emits_files}
        for name, path in paths.items():
            if not (os.path.isfile(path) and path.is_relative_to(folder)):
                return TaskResult("fail", result.output, f"it left no file {name}, which it emits")
            if not os.access(path, os.R_OK):
                files.unlock(path)
        if sum(path.stat().st_size for path in paths.values()) > _FILES_LIMIT:
            return TaskResult("fail", result.output, "the files that it emits exceed 256 MiB")
        return replace(result, files={name: path.read_bytes() for name, path in paths.items()})

    @cached_property
    def _declared_fields(self) -> dict[str, list[str]]:
        fields: dict[str, list[str]] = {}
        for task in self.plan.tasks:
            for producer, field in map(task.origin_of, task.inputs):
                fields.setdefault(producer, []).append(field)
        return fields

    @cached_property
    def _file_producers(self) -> list[str]:
        return [task.name for task in self.plan.tasks if task.emits_files]

    @cached_property
    def _ancestors(self) -> graph_rules.Ancestry:
        return graph_rules.ancestry(self.plan.tasks)

    def _stage(self, task: Task, results: Results, folder: Path) -> list[str]:
        staged = []
        for producer in self._file_producers:
            if producer in self._ancestors[task.name] and results[producer].passed:
                place = folder / "inputs" / producer
                if os.path.lexists(place) or place.parent.is_symlink() or place.parent.is_file():
                    raise Failed(f"inputs/{producer} is taken in the workspace. Rename the task.")
                _write_read_only(place, {**results[producer].files, ".gitignore": _STAGED})
                staged += [f"inputs/{producer}/{name}" for name in results[producer].files]
        return staged

    def _unstage(self, folder: Path) -> None:
        for producer in self._file_producers:
            with contextlib.suppress(OSError):
                if (folder / "inputs" / producer / ".gitignore").read_bytes() == _STAGED:
                    files.remove(folder / "inputs" / producer)
                    (folder / "inputs").rmdir()


def _everything(task: Task, results: Results, scratch: Path) -> Delivery:
    inputs = passed_outputs(task, results)
    if task.is_turn:
        section = f"\n## Outputs of earlier tasks\n\n{json.dumps(inputs, ensure_ascii=False)}\n"
        return Delivery({}, section if inputs else "")
    text = json.dumps(inputs)
    (scratch / "inputs.json").write_bytes(text.encode())
    inline = {"CRUCIBLE_INPUTS": text} if len(text) <= ENV_VALUE_LIMIT else {}
    return Delivery({"CRUCIBLE_INPUTS_FILE": str(scratch / "inputs.json"), **inline}, "")


def _declared(task: Task, results: Results, scratch: Path) -> Delivery:
    folder = scratch / "inputs"
    index: Json = {}
    contents, lines = {}, []
    for name in task.inputs:
        producer, field = task.origin_of(name)
        result = results[producer]
        index[name] = {"producer": producer, "field": field, "status": result.status}
        index[name] |= dict.fromkeys(("size", "digest", "path"))
        said = f"not available, since {producer} did not pass"
        if result.passed:
            data = contents[f"{name}.json"] = _encode((result.output or {})[field])
            path = folder / f"{name}.json"
            index[name] |= {"size": len(data), "digest": digest(data), "path": str(path)}
            said = data.decode() if len(data) <= _INLINE_LIMIT else f"{len(data):,} bytes in {path}"
        lines.append(f"- {name} (from {producer}.{field}): {said}\n")
    _write_read_only(folder, contents | {"_index.json": _encode(index)})
    section = "\n## Inputs\n\n" + "".join(lines) if lines else ""
    return Delivery({"CRUCIBLE_INPUTS_DIR": str(folder)}, section)


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _write_read_only(folder: Path, contents: dict[str, bytes]) -> None:
    for name, data in contents.items():
        files.write_atomically(folder / name, data, mode=0o444, sync=False)
    folder.chmod(0o555)
