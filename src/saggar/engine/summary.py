"""What a run returns."""

from dataclasses import dataclass, field
from pathlib import Path

from saggar.engine.record.log import RunState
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

    @classmethod
    def of(cls, state: RunState, workspace: Path, bring_home: list[str]) -> "Summary":
        return cls(
            outcome=state.shutdown["outcome"],
            reason=state.shutdown["reason"],
            baseline=state.baseline.get("score"),
            best=state.best.get("score"),
            kept=state.kept,
            cost_usd=state.cost_usd,
            unpriced_turns=state.unpriced_turns,
            workspace=workspace,
            rows=state.rows,
            tasks=task_results(state),
            bring_home=bring_home,
        )

    @property
    def ok(self) -> bool:
        return self.outcome in ("finished", "solved", "budget")

    def as_json(self) -> Json:
        return vars(self) | {"workspace": str(self.workspace)}


def task_results(state: RunState) -> Json:
    return {
        name: {key: record[key] for key in ("status", "output", "reason")}
        for name, record in state.once.items()
    }
