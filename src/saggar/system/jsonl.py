"""Append-only files of one JSON object a line, which survive a kill in mid-write."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from saggar.system.errors import SaggarError
from saggar.system.jsondata import Json

_BLOCK = 1 << 16


def read(path: Path) -> Iterator[Json]:
    """A last line without its newline was never finished, and is no record."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                record = json.loads(line)
            except ValueError:
                record = None
            if not isinstance(record, dict):
                raise SaggarError(f"{path}:{number}: this line is damaged: it is no JSON object.")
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
