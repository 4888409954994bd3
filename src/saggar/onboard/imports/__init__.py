"""Making a pack from another tool's task. Nothing here runs the task, or writes to its folder."""

import os
from collections.abc import Mapping
from pathlib import Path

from saggar.onboard.draft import Draft
from saggar.onboard.imports import openevolve, pi_autoresearch, shinka
from saggar.onboard.imports.task import Task
from saggar.system.errors import Refused

_TOOLS = (openevolve, shinka, pi_autoresearch)


def import_task(
    source: Path,
    folder: Path,
    *,
    goal: str | None = None,
    prepare: str | None = None,
    metric: str | None = None,
    direction: str | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Draft:
    """The pack for `folder`. `source` is the task's folder, or a file that settles a choice."""
    if not source.exists():
        raise Refused(f"{source} does not exist. Give --from the folder of a task.")
    named = source.parent.resolve() / source.name if source.is_file() else None
    source = named.parent if named else source.resolve()
    if source.name == ".auto":
        source = source.parent
    if source == (folder := folder.resolve()):
        raise Refused(f"The pack needs a folder of its own, apart from the task in {source}.")
    task = Task(source, folder, named, goal, prepare, metric, direction, environ)
    found = {path: tool for tool in _TOOLS if (path := tool.find(task))}
    if not found:
        forms = "".join(f"\n  {tool.NAME}: {tool.FORM}" for tool in _TOOLS)
        raise Refused(f"{source} holds no task that saggar knows. It looks for:{forms}")
    if len(found) > 1 and named not in found:
        tools = " and ".join(tool.NAME for tool in found.values())
        raise task.ambiguous(f"task, for {tools}", list(found))
    path = named if named in found else next(iter(found))
    draft: Draft = found[path].draft(task, path)
    draft.notes.insert(0, f"Read {source} as a task for {found[path].NAME}.")
    return draft
