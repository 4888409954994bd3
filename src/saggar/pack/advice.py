"""Warnings about a pack that is valid."""

import os
from collections.abc import Iterator
from pathlib import Path

from saggar.pack import editions, scripts
from saggar.pack.model import Pack

_PROGRAM_SUFFIXES = {".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb", ".pl", ".R", ".jl"}


def inheritance(edition: editions.Edition) -> Iterator[str]:
    if not edition.declared_env:
        yield (
            f"This pack is edition {edition.number}, so its commands inherit saggar's whole "
            "environment, credentials included. Move it to edition "
            f"{editions.FIRST_WITH_DECLARED_ENV.number}, which passes only declared variables."
        )


def weak_judge(pack: Pack, workspace: Path) -> Iterator[str]:
    judge = pack.manifest.judge
    if judge is None:
        return
    if judge.selftest is None:
        yield "There is no [judge.selftest], so nothing shows that the judge tells good from bad."
    frozen = {path for path, file in pack.injects.items() if file.frozen}
    evaluations = [task.command for task in pack.plan.tasks if task.kind == "evaluate"]
    command = "\n".join(filter(None, [judge.measure_cmd, *evaluations]))
    for path in dict.fromkeys(scripts.named_files(command, workspace)):
        name = os.path.relpath(path, workspace)
        is_program = path.suffix in _PROGRAM_SUFFIXES or os.access(path, os.X_OK)
        if is_program and path.is_relative_to(workspace) and name not in frozen:
            yield (
                f"The judge runs {name}, which is not a frozen inject, so the agent can rewrite "
                "it. If it is part of the judge, add it to [workspace].inject."
            )
    for path in dict.fromkeys(scripts.named_files(command, pack.workspace)):
        if path.is_relative_to(pack.folder) and not path.is_relative_to(pack.workspace):
            yield (
                f"The judge reads {path.relative_to(pack.folder)} in the pack's folder, where "
                "it is not frozen. Add it to [workspace].inject and use the workspace's copy."
            )
