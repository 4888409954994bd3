"""Stopping and steering a run from another process."""

import contextlib
import os
import signal
import time
from pathlib import Path

from saggar.engine.record.live import doing
from saggar.engine.record.state_folder import StateFolder
from saggar.pack.document import SIZE_LIMIT, read_text
from saggar.pack.model import STEER_NAME
from saggar.system import files
from saggar.system.errors import Refused
from saggar.system.watch import Watch


def stop(folder: StateFolder, *, now: bool) -> int:
    """Returns once the run has ended, with how many processes a dead one had left running."""
    was_told = False
    while run := doing(folder):
        if not now:
            folder.stop_request.touch()
        elif run.pid and not was_told:
            with contextlib.suppress(ProcessLookupError):
                os.kill(run.pid, signal.SIGTERM)
            was_told = True
        time.sleep(0.05)
    if not (ledger := folder.scratch / "processes").exists():
        return 0
    with (
        contextlib.suppress(BlockingIOError),
        files.locked(folder.path, wait=False),
        contextlib.closing(Watch(ledger)) as watch,
    ):
        return watch.orphans_stopped
    return 0


def steer(pack_folder: Path, text: str) -> Path:
    path = pack_folder / STEER_NAME
    if not text.strip():
        raise Refused("The text is empty, so nothing was added.")
    try:
        earlier = read_text(path)[1].rstrip() if path.exists() else ""
    except ValueError as error:
        raise Refused(f"{path} {error}") from None
    data = f"{earlier}\n\n{text.strip()}\n".lstrip("\n").encode(errors="replace")
    if len(data) > SIZE_LIMIT:
        raise Refused(f"{path} would be larger than the limit of 1 MiB. Shorten it.")
    files.write_atomically(path.resolve(), data)
    return path
