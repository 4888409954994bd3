"""Following the files in which a CLI records a conversation as it goes."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from saggar.system.jsondata import Json, parse_object


@dataclass
class Journal:
    began: float = field(default_factory=time.time)
    """Older records are those of a conversation's earlier turns."""
    _read: dict[Path, int] = field(default_factory=dict)

    def news(self, paths: Iterable[Path]) -> Iterator[Json]:
        for path in paths:
            for line in self._new_lines(path):
                with contextlib.suppress(ValueError, LookupError, TypeError):
                    record = parse_object(line)
                    if datetime.fromisoformat(record["timestamp"]).timestamp() >= self.began:
                        yield record

    def _new_lines(self, path: Path) -> list[bytes]:
        with contextlib.suppress(OSError):
            if path.is_file() and path.stat().st_mtime >= self.began:
                with path.open("rb") as file:
                    file.seek(self._read.get(path, 0))
                    *lines, unfinished = file.read().split(b"\n")
                    self._read[path] = file.tell() - len(unfinished)
                    return lines
        return []
