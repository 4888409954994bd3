"""What an agent is asked to try."""

from collections.abc import Sequence
from dataclasses import dataclass

from saggar.engine.record.candidate import Candidate


@dataclass(frozen=True)
class Brief:
    parent: Candidate
    hint: str = ""
    shown: Sequence[Candidate] = ()
    """Other candidates, whose diffs are worth reading."""
    continues: bool = False
    """The workspace holds the edits of a turn that was cut short."""
