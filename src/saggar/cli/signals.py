"""Process-wide settings, which the command line may make and a library may not."""

import signal

from saggar.system import process_tree


def own_the_process() -> None:
    process_tree.adopt_orphans()
    # Both end a run as Ctrl-C does. Under nohup a hang-up is ignored, and stays so.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
