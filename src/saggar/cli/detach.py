"""Letting a run go on without the terminal that began it."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from saggar.cli import output
from saggar.system import process_tree


def fork(on_detached: Callable[[int], None]) -> Callable[[Path], None]:
    """Returns in the child only, with the function that lets the parent go.

    Until then the child prints to the terminal, and if it ends the parent exits as it did.
    """
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        os._exit(_attend(child, reading, on_detached))
    os.close(reading)
    os.setsid()
    process_tree.adopt_orphans()

    def let_go(log: Path) -> None:
        with open(os.devnull, "rb") as nothing, log.open("ab") as file:
            for descriptor, target in ((0, nothing), (1, file), (2, file)):
                os.dup2(target.fileno(), descriptor)
        output.console.cache_clear()
        with contextlib.suppress(BrokenPipeError):
            os.write(writing, b".")
        os.close(writing)

    return let_go


def _attend(child: int, pipe: int, on_detached: Callable[[int], None]) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os.kill(child, signal.SIGTERM))
    if os.read(pipe, 1):
        on_detached(child)
        sys.stdout.flush()
        return 0
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 3
