"""A script: enter a network namespace that has only loopback, then become the given command.

Usage: CHANNEL PORT COMMAND... With a CHANNEL other than -1, it listens on PORT in there and sends
the socket back over that descriptor, so that a server outside can answer the command.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1


def _enter() -> None:
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    user, group = os.geteuid(), os.getegid()
    if unshare(_CLONE_NEWNET) != 0:
        if unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "no network namespace")
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _main(channel: str, port: str, *command: str) -> None:
    _enter()
    if channel != "-1":
        with (
            socket.socket(fileno=int(channel)) as parent,
            socket.create_server(("127.0.0.1", int(port))) as listener,
        ):
            socket.send_fds(parent, [b"."], [listener.fileno()])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except OSError as error:
        sys.stderr.write(f"cannot start: {error.strerror}\n")
        sys.exit(126)
