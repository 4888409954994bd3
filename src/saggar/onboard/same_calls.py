"""Turning `[judge.same].calls` on, for Python code whose output is not meant to change."""

import re
from collections.abc import Collection
from typing import Any

import tomlkit

from saggar.engine.judging.calls import recording, scores
from saggar.engine.record.measured import Reading
from saggar.onboard.draft import Draft
from saggar.pack.model import Pack
from saggar.pack.scripts import is_source
from saggar.system import files
from saggar.system.patterns import matcher

_TIMERS = ("pytest-benchmark", "pyperf", "asv", "hyperfine")
_PYTHON = re.compile(r"\b(python[\d.]*|pytest|pyperf|asv|tox|nox|uv|poetry)\b")
_NOTE = (
    "[judge.same].calls compares what the Python code's public calls do before and after a change, "
    "and discards one that differs. If its output is meant to change, remove that key, or give "
    "--no-same."
)


def propose(draft: Draft, paths: Collection[str], commands: list[str]) -> None:
    may_edit, judge = matcher(draft.tables["workspace"]["editable"]), draft.tables["judge"]
    python = recording.library(paths, may_edit)
    sources = [path for path in paths if is_source(path) and may_edit(path)]
    # Projects in other languages have scripts too.
    if not python or (3 * len(python) < len(sources) and not any(map(_PYTHON.search, commands))):
        return
    if scores.by_name(judge["metric"]) if judge["metric"] else judge["cases"] in _TIMERS:
        judge.setdefault("same", {})["calls"] = True
        draft.notes.append(_NOTE)
    else:
        draft.may_record_calls = True


def add(pack: Pack, reading: Reading | None, notes: list[str]) -> bool:
    """Where only the unit tells what the score is."""
    assert pack.manifest.judge
    if not (reading and scores.kind(pack.manifest.judge, reading)):
        return False
    document: Any = tomlkit.parse(pack.files[pack.path.name])
    document["judge"].setdefault("same", tomlkit.table())["calls"] = True
    files.write_atomically(pack.path, tomlkit.dumps(document).encode())
    notes.append(_NOTE)
    return True
