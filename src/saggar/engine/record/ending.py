"""How a run ends."""

from typing import Literal, NamedTuple

Outcome = Literal["finished", "solved", "budget", "stopped", "escalated", "stalled", "error"]


class Ending(NamedTuple):
    outcome: Outcome
    reason: str = ""
