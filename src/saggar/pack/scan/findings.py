"""What a scan of one piece of code yields."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Reads:
    variable: str
    line: int


@dataclass(frozen=True)
class Runs:
    """Another file. It may also be a program on PATH, or a library, which is not followed."""

    path: str
    line: int
    how: Literal["executes", "sources", "imports"]
    language: str | None = None
    provided: frozenset[str] = frozenset()
    """Variables that the caller sets for it."""


@dataclass(frozen=True)
class Embeds:
    code: str
    line: int
    language: str
    provided: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Opaque:
    what: str
    line: int


Finding = Reads | Runs | Embeds | Opaque
