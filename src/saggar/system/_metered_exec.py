"""Runs a command, and writes its exit code and what it used to a descriptor.

It is a program of its own because a process's peak memory starts at its parent's size, so the
parent must be small. Keep its imports few.
"""

import _socket
import os
import signal
import sys
import time

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def start(argv: list[str], stdin: int) -> int:
    if not (child := os.fork()):
        os.dup2(stdin, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    return child


def become_guardian(*, confined: bool) -> None:
    """Only what is waited for is counted, and bubblewrap never waits for its own first child."""
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if confined:
        prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def reap(*, confined: bool) -> None:
    """A sandbox's processes end with it. Others may go on, and are saggar's to stop."""
    try:
        while os.waitpid(-1, 0 if confined else os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return


def main(report: int, confined: bool, locale: str, argv: list[str]) -> None:
    os.set_inheritable(report, False)
    # Python sets this variable when it starts in the C locale.
    os.environ.pop("LC_CTYPE", None)
    os.environ.update({"LC_CTYPE": locale} if locale else {})
    ours, theirs = _socket.socketpair()
    child = start(argv, theirs.fileno())
    theirs.close()
    # A script may end its helpers with `kill 0`, and survive that itself.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform == "linux":
        become_guardian(confined=confined)
    import resource

    # This fails if saggar has died already, and the command then never starts.
    os.write(report, b" ")
    is_ready = ours.recv(1)
    started = time.perf_counter()
    if is_ready:
        ours.send(b"\n")
    while (ended := os.wait())[0] != child:
        pass
    wall = time.perf_counter() - started
    reap(confined=confined)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    code, cpu = os.waitstatus_to_exitcode(ended[1]), used.ru_utime + used.ru_stime
    os.write(report, f"{code} {wall:.6f} {cpu:.6f} {peak:.2f}".encode())


if __name__ == "__main__":
    main(int(sys.argv[1]), bool(sys.argv[2]), sys.argv[3], sys.argv[4:])
    os._exit(0)
