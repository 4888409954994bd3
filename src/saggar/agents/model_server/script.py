"""What the scripted model says."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from saggar.agents.adapter import ToolCall

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50
Reply = ToolCall | str


@dataclass(frozen=True)
class Step:
    """One turn: an action, then an answer."""

    cue: str
    """Words of the turn's prompt, which JSON does not escape."""
    action: Reply
    answer: str


@dataclass
class Script:
    """CLIs also ask for titles and summaries, so a reply follows the request and not a count."""

    steps: Sequence[Step]
    status: int = 200
    """Any other makes every request fail."""
    requests: list[str] = field(default_factory=list)
    _acted: set[str] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def reply(self, request: str, tools: Sequence[str]) -> Reply:
        with self._lock:
            self.requests.append(request)
            step = max(self.steps, key=lambda step: request.rfind(step.cue))
            if step.cue not in request:
                return "ok"
            if isinstance(step.action, str):
                return f"{step.action}\n{step.answer}"
            if step.cue in self._acted or step.action.name not in tools:
                return step.answer
            self._acted.add(step.cue)
            return step.action
