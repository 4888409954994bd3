"""What an agent writes for its later self. The state folder keeps it safe from any discard."""

import difflib
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

from saggar.engine.workspace.checkout import NOTES
from saggar.system import files
from saggar.system.masking import Mask
from saggar.system.text import decode

_SIZE_LIMIT = 16 << 20


@dataclass(frozen=True)
class Notes:
    saved: Path
    workspace: Path
    mask: Mask
    _lock: "threading.RLock" = field(default_factory=threading.RLock)

    def sync(self) -> str:
        """The workspace's notes are saved, or put back if they are gone. Returns them."""
        with self._lock:
            path, saved = self.workspace / NOTES, files.read_start(self.saved, _SIZE_LIMIT)
            if (written := self._read(self.workspace)) is None:
                _put(path, saved)
            elif written != saved:
                files.write_atomically(self.saved, saved := written)
            return decode(saved)

    def add_from(self, copy: Path, given: str | None = None) -> None:
        """Take in what a turn wrote in a copy of the workspace, which was `given` some notes.

        If others have written meanwhile, only its new lines are taken, so that none is lost.
        """
        with self._lock:
            now, written = self.sync(), self._read(copy)
            if written is None or decode(written) == given:
                return
            if now != given:
                new = _new_lines(now if given is None else given, decode(written))
                written = "\n".join([*now.splitlines(), *new, ""]).encode()
            files.remove(self.workspace / NOTES)
            files.write_atomically(self.saved, written)
            self.sync()

    def for_copy(self, folder: Path) -> "SlotNotes":
        return SlotNotes(self, folder, decode(self._read(folder) or b""))

    def _read(self, folder: Path) -> bytes | None:
        if not os.path.isfile(path := folder / NOTES) or path.is_symlink():
            return None
        files.unlock(path)
        return self.mask.raw(files.read_start(path, _SIZE_LIMIT))


@dataclass
class SlotNotes:
    shared: Notes
    folder: Path
    _given: str

    def add_from(self, copy: Path) -> None:
        self.shared.add_from(copy, self._given)

    def sync(self) -> str:
        self.shared.add_from(self.folder, self._given)
        self._given = self.shared.sync()
        _put(self.folder / NOTES, self._given.encode())
        return self._given


def _new_lines(before: str, after: str) -> list[str]:
    if after.startswith(before):
        return after.removeprefix(before).splitlines()
    lines = after.splitlines()
    edits = difflib.SequenceMatcher(None, before.splitlines(), lines).get_opcodes()
    return [
        line for kind, _, _, start, end in edits if kind != "equal" for line in lines[start:end]
    ]


def _put(path: Path, notes: bytes) -> None:
    if notes:
        files.remove(path)
        files.write_atomically(path, notes, sync=False)
