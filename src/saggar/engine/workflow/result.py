"""What a task gives, and keeping that for a resume."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from saggar.agents.turn import Outcome
from saggar.engine.record.events import Status
from saggar.pack.task import Task
from saggar.system import files
from saggar.system.jsondata import Json


@dataclass(frozen=True)
class TaskResult:
    status: Status
    output: Json | None = None
    reason: str = ""
    unmeasured: Outcome | None = None
    """Set where the task ended for a cause that says nothing of the work."""
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    summary: str = ""
    """What a proposal says that it changed."""
    escalation: str | None = None
    """Why the agent asks for a person."""

    @property
    def passed(self) -> bool:
        return self.status == "pass"


Results = dict[str, TaskResult]


def stand_in(task: Task, output: Json | None = None) -> TaskResult:
    """A pass for a task whose verdict is not wanted, with all that later tasks expect of it."""
    fields = dict.fromkeys(task.emits) | (output or {})
    return TaskResult("pass", fields, files=dict.fromkeys(task.emits_files, b""))


def passed_outputs(task: Task, results: Results) -> dict[str, Json]:
    return {name: results[name].output or {} for name in task.depends_on if results[name].passed}


def first_required_failure(tasks: Iterable[Task], results: Results) -> str | None:
    """In the order of running, so that it names the cause and not a task that it blocked."""
    required = {task.name for task in tasks if task.required}
    return next((name for name, r in results.items() if name in required and not r.passed), None)


@dataclass(frozen=True)
class SavedResults:
    """Later tasks need them exactly, which the masked log cannot give."""

    folder: Path

    def save(self, name: str, result: TaskResult) -> None:
        contents = {f"files/{path}": data for path, data in result.files.items()}
        files.remove(self.folder / name)
        contents |= {} if result.passed else {"status": result.status.encode()}
        for path, data in (contents | {"output": json.dumps(result.output).encode()}).items():
            files.write_atomically(self.folder / name / path, data, mode=0o600)

    def recall(self, tasks: Iterable[Task]) -> Results:
        found = (task for task in tasks if (self.folder / task.name / "output").exists())
        return {task.name: self._read(task) for task in found}

    def _read(self, task: Task) -> TaskResult:
        folder = self.folder / task.name
        output = json.loads((folder / "output").read_bytes())
        if (folder / "status").exists():
            return TaskResult(cast(Status, (folder / "status").read_bytes().decode()), output)
        emitted = {path: (folder / "files" / path).read_bytes() for path in task.emits_files}
        return TaskResult("pass", output, files=emitted)
