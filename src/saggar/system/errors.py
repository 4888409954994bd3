"""The errors that a user is meant to read. Each carries its exit code."""


class SaggarError(Exception):
    """saggar could not finish. This is never a verdict on the user's work."""

    exit_code = 3

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}\n{advice}" if advice else cause)
        self.cause = cause
        """For a caller that has advice of its own."""


class Refused(SaggarError):
    """The input was refused."""

    exit_code = 2


class Failed(SaggarError):
    """Something was checked, and the verdict is negative."""

    exit_code = 1
