"""What a run returns."""

from dataclasses import dataclass, field
from pathlib import Path

from saggar.engine.record.candidate import Label
from saggar.engine.record.state import RunState
from saggar.system.jsondata import Json


@dataclass(frozen=True)
class Summary:
    outcome: str
    reason: str
    baseline: float | None
    best: float | None
    kept: int
    cost_usd: float | None
    unpriced_turns: int
    workspace: Path
    rows: list[Json] = field(repr=False)
    tasks: Json = field(repr=False)
    bring_home: list[str]
    scripted: bool = False
    suspect: list[Label] = field(default_factory=list)
    """The keeps that look too good to be true."""
    cost_estimated: bool = False

    @classmethod
    def of(cls, state: RunState, workspace: Path, bring_home: list[str]) -> "Summary":
        assert state.end
        return cls(
            outcome=state.end.outcome,
            reason=state.end.reason,
            baseline=state.archive.baseline.score,
            best=state.archive.best.score,
            kept=len(state.archive.kept),
            cost_usd=state.cost_usd,
            cost_estimated=state.cost_estimated,
            unpriced_turns=state.unpriced_turns,
            workspace=workspace,
            rows=[each.as_row() for each in state.archive.candidates],
            tasks=state.tasks,
            bring_home=bring_home,
            suspect=[each.label for each in state.archive.kept if each.suspect],
        )

    @property
    def ok(self) -> bool:
        """A loop that reaches a limit has a result. A playbook that does is incomplete."""
        return self.outcome in ("finished", "solved") or (
            self.outcome == "budget" and bool(self.rows)
        )

    def as_json(self) -> Json:
        return vars(self) | {"workspace": str(self.workspace)}
