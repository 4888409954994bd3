"""Process-wide settings, which the command line may make and a library may not."""

import logging
import signal

from saggar.cli import output
from saggar.system import process_tree


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.add(message)
            output.warn(message)


def own_the_process() -> None:
    logging.getLogger("saggar").addHandler(_Warnings())
    process_tree.adopt_orphans()
    # Both end a run as Ctrl-C does. Under nohup a hang-up is ignored, and stays so.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
