"""A run as a reader wants it, from its state folder alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from saggar.engine.record.events import Started, TaskEnded
from saggar.engine.record.log import read_events, read_state
from saggar.engine.record.objective import Objective
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.pack.model import STATE_FOLDER
from saggar.system.errors import Refused
from saggar.system.jsondata import Json


def state_beside(pack: Path) -> Path:
    """The manifest is not read, so a run can be looked at whatever has become of that."""
    return (pack.parent if pack.is_file() else pack) / STATE_FOLDER


def no_run(folder: Path) -> Refused:
    return Refused(
        f"There is no run in {folder}. Start one, name its pack, or give its --state-dir."
    )


@dataclass(frozen=True)
class History:
    folder: StateFolder
    state: RunState
    start: Started

    @classmethod
    def read(cls, folder: Path) -> "History":
        """Takes no lock, so it works during a run."""
        state = read_state(StateFolder(folder).log)
        if not state.start:
            raise no_run(folder)
        return cls(StateFolder(folder.resolve()), state, state.start)

    @property
    def outcome(self) -> str:
        return self.state.end.outcome if self.state.end else "running or killed"

    @cached_property
    def task_results(self) -> dict[int | None, dict[str, TaskEnded]]:
        """By iteration. They are all that a run without evidence has of its judge's output."""
        found: dict[int | None, dict[str, TaskEnded]] = {}
        for event, _ in read_events(self.folder.log):
            if isinstance(event, TaskEnded):
                found.setdefault(event.iter, {})[event.task] = event
        return found

    def _by_agent(self) -> list[Json]:
        """A keep's gain is in the score's own unit, over the best before it."""
        archive, objective = self.state.archive, Objective(self.start.direction or "")
        names = [*(each.agent for each in archive.candidates if each.agent), *self.state.spent_by]
        tally: dict[str, Json] = {
            name: {
                "agent": name,
                "tries": 0,
                "kept": 0,
                "gain": 0.0,
                "cost_usd": self.state.spent_by.get(name),
            }
            for name in names
        }
        best = archive.baseline
        for each in archive.candidates:
            own, before = (
                tally.get(each.agent or "", {"tries": 0, "kept": 0, "gain": 0}),
                each.compared_with(best),
            )
            own["tries"] += 1
            if each.decision == "keep":
                own["kept"], best = own["kept"] + 1, each
                if before is not None and each.score is not None:
                    own["gain"] += objective.cost(before) - objective.cost(each.score)
        return list(tally.values())

    def as_json(self) -> Json:
        state, end = self.state, self.state.end
        started = ("name", "time", "saggar", "edition", "goal", "objective", "direction")
        return {key: getattr(self.start, key) for key in (*started, "disclosure")} | {
            "outcome": end and end.outcome,
            "reason": end.reason if end else "",
            "baseline": state.archive.baseline.score,
            "best": state.archive.best.score,
            "kept": len(state.archive.kept),
            "dropped": [each.label for each in state.archive.dropped],
            "suspect": [each.label for each in state.archive.kept if each.suspect],
            "cost_usd": state.cost_usd,
            "cost_estimated": state.cost_estimated,
            "unpriced_turns": state.unpriced_turns,
            "elapsed": state.elapsed,
            "agents": state.admissions,
            "by_agent": self._by_agent(),
            "rows": [each.as_row() for each in state.archive.candidates],
            "abandoned": [each.as_json() for each in state.abandoned.values()],
            "tasks": state.tasks,
        }
