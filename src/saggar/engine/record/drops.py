"""The changes that a person has dropped, and telling a candidate that brings one back."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from saggar.engine.record.log import read_state
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.system import files
from saggar.system.errors import SaggarError

_DIFF_LIMIT = 64 << 20
_OF_THE_PLACE = (b" ", b"@@", b"index ", b"\\")

Edits = set[tuple[bytes, bytes]]


@dataclass(frozen=True)
class Dropped:
    name: str
    change: str
    diff: Path | None

    @cached_property
    def edits(self) -> Edits:
        return _edits(self.diff) if self.diff else set()


def dropped_so_far(folder: StateFolder, state: RunState) -> list[Dropped]:
    """In this run and the pack's earlier ones, newest first."""
    runs = [(folder, state, "")]
    for run in folder.archived_runs():
        # The prompt warns of an earlier log that cannot be read.
        with contextlib.suppress(SaggarError):
            runs.append((run, read_state(run.log), f" of {run.path.name}"))
    return [
        Dropped(
            f"keep {each.label}{suffix}", each.change, run.path / each.diff if each.diff else None
        )
        for run, its_state, suffix in runs
        for each in reversed(its_state.archive.dropped)
    ]


def restored_by(diff: Path, dropped: list[Dropped]) -> Dropped | None:
    """The dropped change whose every edit this diff makes again, whatever else it does."""
    edits = _edits(diff) if dropped else set()
    return next((each for each in dropped if each.edits and each.edits <= edits), None)


def _edits(diff: Path) -> Edits:
    """Each line that is added or removed, with its file but not its place there."""
    edits, file = set(), b""
    for line in files.read_start(diff, _DIFF_LIMIT).split(b"\n"):
        if line.startswith(b"diff --git "):
            file = line
        elif line and not line.startswith(_OF_THE_PLACE):
            edits.add((file, line.rstrip()))
    return edits
