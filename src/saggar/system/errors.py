"""The errors that a user is meant to read. Each carries its exit code."""


class SaggarError(Exception):
    """saggar could not finish. This is never a verdict on the user's work."""

    exit_code = 3


class Refused(SaggarError):
    """The input was refused."""

    exit_code = 2


class Failed(SaggarError):
    """Something was checked, and the verdict is negative."""

    exit_code = 1
