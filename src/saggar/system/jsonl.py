"""Append-only files of one JSON object a line, which survive a kill in mid-write."""

import itertools
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from saggar.system.errors import SaggarError
from saggar.system.jsondata import Json

_BLOCK = 1 << 16


def read(path: Path) -> Iterator[Json]:
    return Reader(path).more()


@dataclass
class Reader:
    path: Path
    count: int = 0
    _offset: int = 0

    def more(self) -> Iterator[Json]:
        """Since the last call. A last line without its newline is unfinished, and is no record."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), file):
                self.count, self._offset = self.count + 1, self._offset + len(line)
                try:
                    record = json.loads(line)
                except ValueError:
                    record = None
                if not isinstance(record, dict):
                    where = f"{self.path}:{self.count}"
                    raise SaggarError(f"{where}: this line is damaged: it is no JSON object.")
                yield record


def append(path: Path, record: Json, *, sync: bool = True) -> None:
    """Add a record, in place of a torn last line if there is one. One writer at a time."""
    line = json.dumps(record, allow_nan=False).encode() + b"\n"
    try:
        with path.open("a+b") as file:
            size = file.tell()
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.truncate(_end_of_last_line(file.fileno(), size))
            file.write(line)
            if sync:
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _end_of_last_line(descriptor: int, end: int) -> int:
    while end:
        start = max(0, end - _BLOCK)
        if (found := os.pread(descriptor, end - start, start).rfind(b"\n")) >= 0:
            return start + found + 1
        end = start
    return 0
