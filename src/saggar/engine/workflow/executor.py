"""Where a job is done in a throwaway copy of its folder."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

from saggar.engine.workflow.result import TaskResult
from saggar.engine.workflow.runner import Job, Runner
from saggar.system import files


class Executor(Protocol):
    def resources(self) -> frozenset[str] | None:
        """What a job's `needs` may name. None leaves that to --cap."""

    def in_copy(self, job: Job, runner: Runner, copy: Path) -> TaskResult:
        """Makes `copy`, which for a proposal ends as the job left it. A lost worker makes none."""


class LocalExecutor:
    def resources(self) -> None:
        return None

    def in_copy(self, job: Job, runner: Runner, copy: Path) -> TaskResult:
        files.copy_tree(job.folder, copy, without=[runner.turns.context.scratch.parent])
        return runner.perform(replace(job, folder=copy))
