"""What an agent writes for its later self. The state folder keeps it safe from any discard."""

import difflib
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
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def sync(self) -> str:
        """The workspace's notes are saved, or put back if they are gone. Returns them."""
        path, saved = self.workspace / NOTES, files.read_start(self.saved, _SIZE_LIMIT)
        if path.is_file() and not path.is_symlink():
            files.unlock(path)
            if (written := self.mask.raw(files.read_start(path, _SIZE_LIMIT))) != saved:
                files.write_atomically(self.saved, saved := written)
        elif saved:
            files.remove(path)
            files.write_atomically(path, saved, sync=False)
        return decode(saved)

    def add_from(self, copy: Path, before: str) -> None:
        """Add the lines that a turn wrote in a copy of the workspace, whose notes were `before`."""
        theirs = decode(self.mask.raw(files.read_start(copy / NOTES, _SIZE_LIMIT))).splitlines()
        edits = difflib.SequenceMatcher(None, before.splitlines(), theirs).get_opcodes()
        new = [line for how, _, _, i, j in edits if how != "equal" for line in theirs[i:j]]
        with self._lock:
            if new:
                text = "\n".join([*self.sync().splitlines(), *new, ""])
                files.remove(self.workspace / NOTES)
                files.write_atomically(self.saved, text.encode())
                self.sync()
