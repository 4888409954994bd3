"""A run as a reader wants it, from its state folder alone."""

from dataclasses import dataclass
from pathlib import Path

from saggar.engine.record.log import RunState, read_state
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.summary import task_results
from saggar.system.errors import Refused
from saggar.system.jsondata import Json


@dataclass(frozen=True)
class History:
    folder: Path
    state: RunState

    @classmethod
    def read(cls, folder: Path) -> "History":
        """Takes no lock, so it works during a run."""
        state = read_state(StateFolder(folder).log)
        if not state.start:
            raise Refused(f"There is no run in {folder}. Start one, or give its --state-dir.")
        return cls(folder.resolve(), state)

    @property
    def outcome(self) -> str:
        outcome: str = self.state.shutdown.get("outcome", "running or killed")
        return outcome

    def diff(self, row: Json, limit: int) -> tuple[str, bool]:
        """The start of a row's diff, and whether there is more."""
        path = (self.folder / (row.get("diff") or "")).resolve()
        if not (path.is_file() and path.is_relative_to(self.folder)):
            return "", False
        with path.open("rb") as file:
            return file.read(limit).decode(errors="replace"), bool(file.read(1))

    def as_json(self) -> Json:
        state = self.state
        started = ("name", "time", "saggar", "edition", "goal", "objective", "direction")
        return {key: state.start[key] for key in (*started, "disclosure")} | {
            "outcome": state.shutdown.get("outcome"),
            "reason": state.shutdown.get("reason", ""),
            "baseline": state.baseline.get("score"),
            "best": state.best.get("score"),
            "kept": state.kept,
            "cost_usd": state.cost_usd,
            "unpriced_turns": state.unpriced_turns,
            "elapsed": state.elapsed,
            "agents": state.admissions,
            "rows": state.rows,
            "tasks": task_results(state),
        }
