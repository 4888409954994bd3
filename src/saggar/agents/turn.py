"""What one turn of an agent yields."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["done", "auth", "rate-limit", "transport", "rejected", "timeout", "crash"]


@dataclass(frozen=True)
class Usage:
    """None is unknown, which is never the same as zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Turn:
    outcome: Outcome
    text: str = ""
    """The agent's answer, or the cause of its failure."""
    usage: Usage = Usage()
