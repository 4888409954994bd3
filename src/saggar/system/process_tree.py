"""Finding and stopping all that a command started."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import psutil

_TERM_GRACE = 2.0
_KILL_GRACE = 5.0
_PR_SET_CHILD_SUBREAPER = 36


@dataclass
class _Orphanage:
    open: bool = False
    running: int = 0
    spared_sessions: set[int] = field(default_factory=set)
    lock: threading.Lock = field(default_factory=threading.Lock)


_orphanage = _Orphanage()


def adopt_orphans() -> None:
    """Have daemons that commands leave behind become our children, so that they can be found.

    Only for a program that starts all its children through `process.run`. Linux only.
    """
    if sys.platform == "linux":
        import ctypes

        _orphanage.open = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


@contextlib.contextmanager
def counted() -> Iterator[None]:
    """Brackets a command. An orphan does not say whose it is, so the last one out stops them."""
    with _orphanage.lock:
        _orphanage.running += 1
    try:
        yield
    finally:
        with _orphanage.lock:
            _orphanage.running -= 1
            if not _orphanage.running and (orphans := _orphans()):
                stop(sessions=sessions_of(orphans) - _orphanage.spared_sessions)
                _reap()


def spare_orphans() -> None:
    with _orphanage.lock:
        _orphanage.spared_sessions |= sessions_of(_orphans())


def group_exists(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


def sessions_of(pids: Iterable[int]) -> set[int]:
    sessions = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            sessions.add(os.getsid(pid))
    return sessions


def stop(*, sessions: set[int]) -> int:
    """Stop the members of these sessions and their descendants. Returns how many there were."""
    sessions = sessions - {os.getsid(0)}
    started = time.monotonic()
    told: set[int] = set()
    while sessions and (alive := _members(sessions)):
        waited = time.monotonic() - started
        if waited > _TERM_GRACE + _KILL_GRACE:
            break
        for pid in alive:
            with contextlib.suppress(OSError):
                if waited > _TERM_GRACE:
                    os.kill(pid, signal.SIGKILL)
                elif pid not in told:
                    os.kill(pid, signal.SIGTERM)
        told |= alive
        time.sleep(0.01)
    return len(told)


def _members(sessions: set[int]) -> set[int]:
    """Also grows `sessions` by those that members began, so they are known once orphaned."""
    table = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                table[pid] = (process.ppid(), os.getsid(pid))
    while True:
        members = {pid for pid, (_, session) in table.items() if session in sessions}
        begun = {session for parent, session in table.values() if parent in members}
        if begun <= sessions:
            return members
        sessions |= begun


def _orphans() -> list[int]:
    if not _orphanage.open:
        return []
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    return [child.pid for child in psutil.Process().children()]


def _reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
