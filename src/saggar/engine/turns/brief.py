"""What an agent is asked to try."""

from collections.abc import Sequence
from dataclasses import dataclass

from saggar.engine.record.candidate import Candidate, Commits


@dataclass(frozen=True)
class Brief:
    parent: Candidate
    hint: str = ""
    shown: Sequence[Candidate] = ()
    """Other candidates, whose diffs are worth reading."""

    # The engine fills in the rest.
    number: int = 0
    best: Candidate | None = None
    """As it was when the try went out."""
    edits: Commits | None = None
    """Those of a turn that was cut short, to go on from."""
    redo: Candidate | None = None
    """A win that could not be merged with the best, to be made again on it."""
    agent: str | None = None
    session: str | None = None
    """Keeps one slot's conversations apart from another's."""
    others: Sequence[str] = ()
    """What the other slots are trying."""
