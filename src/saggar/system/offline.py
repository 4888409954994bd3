"""Running a stranger's program with none of the user's variables, home folder or network."""

import contextlib
import functools
import os
import socket
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from saggar.system import process

_PORT = 18080


def clean_environment(scratch: Path) -> dict[str, str]:
    """The home is beside the temp folder: codex will not run commands from a home inside it."""
    for name in ("home", "tmp"):
        (scratch / name).mkdir(exist_ok=True)
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "NO_COLOR": "1",
        # Narrow help cuts long flags short.
        "COLUMNS": "200",
    }


@functools.cache
def available() -> bool:
    argv = [*_wrapper(-1), "/bin/sh", "-c", ":"]
    return sys.platform == "linux" and process.run(argv, cwd=Path("/"), env={}, timeout=None).ok


def prefix() -> list[str]:
    """Put before a command, this cuts it off from the network, where the system allows."""
    return _wrapper(-1) if available() else []


@dataclass(frozen=True)
class Loopback:
    """A port that one command can reach, and nothing else where the system allows."""

    port: int
    prefix: list[str]
    descriptors: list[int]
    listener: Callable[[], socket.socket | None]
    """Waits for the command to start; None if it never did. The caller closes the socket."""


@contextlib.contextmanager
def loopback(*, cut_off: bool) -> Iterator[Loopback]:
    if not (cut_off and available()):
        server = socket.create_server(("127.0.0.1", 0))
        yield Loopback(server.getsockname()[1], [], [], lambda: server)
        return
    ours, theirs = socket.socketpair()

    def receive() -> socket.socket | None:
        with ours:
            descriptors = socket.recv_fds(ours, 1, 1)[1]
        return socket.socket(fileno=descriptors[0]) if descriptors else None

    with theirs:
        yield Loopback(_PORT, _wrapper(theirs.fileno()), [theirs.fileno()], receive)


def _wrapper(channel: int) -> list[str]:
    script = Path(__file__).with_name("_offline_exec.py")
    return [sys.executable, "-I", "-S", str(script), str(channel), str(_PORT)]
