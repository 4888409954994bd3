"""An exception as a few lines and an exit code."""

import errno
import os
import traceback

from saggar.cli import output
from saggar.system.errors import SaggarError
from saggar.system.masking import Mask


def report(error: Exception, *, debug: bool, as_json: bool) -> int:
    if debug:
        traceback.print_exception(error)
    message = Mask(os.environ).text(_message(error))
    output.error(message)
    if as_json:
        output.json({"error": message})
    return error.exit_code if isinstance(error, SaggarError) else SaggarError.exit_code


def _message(error: Exception) -> str:
    if not isinstance(error, SaggarError | OSError):
        return (
            f"saggar met a bug of its own: {type(error).__name__}: {error}\n"
            "Run the command again with --debug, and report what it prints."
        )
    message = str(error)
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if os.strerror(errno.ENOSPC) in message or "Out of diskspace" in message:
        message += "\nThe disk is full. Free some space; a run then goes on with --resume."
    return message
