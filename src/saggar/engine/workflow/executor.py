"""Where a job is done in a throwaway copy of its folder."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from saggar.engine.workflow.result import TaskResult
from saggar.engine.workflow.runner import Job, Runner
from saggar.system import files


class Executor(Protocol):
    def resources(self) -> frozenset[str] | None:
        """What a job's `needs` may name. None leaves that to --cap."""

    def in_copy(
        self, job: Job, runner: Runner
    ) -> contextlib.AbstractContextManager[tuple[TaskResult, Path]]:
        """The job's result and, for a proposal, the copy as it was left."""


class LocalExecutor:
    def resources(self) -> None:
        return None

    @contextlib.contextmanager
    def in_copy(self, job: Job, runner: Runner) -> Iterator[tuple[TaskResult, Path]]:
        scratch = runner.turns.context.scratch
        with files.scratch_folder(scratch) as parent:
            copy = parent / "workspace"
            files.copy_tree(job.folder, copy, without=[scratch.parent])
            yield runner.perform(replace(job, folder=copy)), copy
