"""Where work in a throwaway copy of the workspace is done."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from saggar.engine.workflow.interpreter import Results, TaskResult
from saggar.pack.task import Task
from saggar.system import files

if TYPE_CHECKING:
    from saggar.engine.workflow.runner import Tasks


@dataclass(frozen=True)
class Job:
    task: Task
    results: Results
    proposal_prompt: str | None = None
    """Makes it a proposal, whose copy the caller wants back."""


class Executor(Protocol):
    def resources(self) -> frozenset[str] | None:
        """What a job's `needs` may name. None leaves that to --cap."""

    def done(
        self, job: Job, tasks: "Tasks"
    ) -> contextlib.AbstractContextManager[tuple[TaskResult, Path]]:
        """The result of `tasks.perform` in a copy of `tasks.folder`, and that copy."""


class LocalExecutor:
    def resources(self) -> None:
        return None

    @contextlib.contextmanager
    def done(self, job: Job, tasks: "Tasks") -> Iterator[tuple[TaskResult, Path]]:
        with files.scratch_folder(tasks.context.scratch) as scratch:
            copy = scratch / "workspace"
            files.copy_tree(tasks.folder, copy, without=[tasks.context.scratch.parent])
            yield tasks.perform(job, copy), copy
