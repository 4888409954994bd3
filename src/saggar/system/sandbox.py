"""Confining commands with bubblewrap."""

import functools
import shutil
from pathlib import Path

from saggar.system import process
from saggar.system.text import one_line


def trouble() -> str | None:
    """Why bubblewrap cannot run here, and how to get it."""
    program = shutil.which("bwrap")
    if program is None:
        return "is not installed. It needs Linux: `apt install bubblewrap`, or your system's like."
    if said := _complaint(program):
        return f"cannot make a sandbox here ({said}). Allow unprivileged user namespaces."
    return None


@functools.cache
def _complaint(program: str) -> str | None:
    argv = [
        program,
        "--unshare-all",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "/bin/sh",
        "-c",
        ":",
    ]
    done = process.run(argv, cwd=Path("/"), env={}, timeout=60)
    return None if done.ok else one_line(done.stderr.decode(errors="replace"), 200) or done.ending
