"""The process that the evaluator, and so the candidate, runs in."""

from __future__ import annotations

import faulthandler
import os
import sys
import traceback
from typing import Any, NoReturn

from .trial import read_settings


class Child:
    """As a context it ends the process, before any atexit hook or thread can rewrite a result."""

    def __init__(self) -> None:
        self.settings = read_settings()
        self.candidate, self.results, crash = sys.argv[2:]
        self.evaluator = os.path.abspath(self.settings["evaluator"])
        self._crash = os.open(crash, os.O_WRONLY | os.O_CREAT)

    def __enter__(self) -> Child:
        sys.argv[:] = [self.evaluator]
        sys.path.insert(0, os.getcwd())
        faulthandler.enable(self._crash)
        self.restart_clock()
        return self

    def restart_clock(self) -> None:
        """Unlike a signal's handler, this fires inside C code too, and says where it was."""
        faulthandler.dump_traceback_later(self.settings["timeout"], exit=True, file=self._crash)

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> NoReturn:
        try:
            if error:
                text = "".join(traceback.format_exception(kind, error, trace))
                os.write(self._crash, text.encode(errors="replace"))
        finally:
            os._exit(1 if error else 0)
