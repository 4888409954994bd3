"""A run as a reader wants it, from its state folder alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from saggar.engine.record.events import Started, TaskEnded
from saggar.engine.record.hints import Hints
from saggar.engine.record.log import read_events, read_state
from saggar.engine.record.objective import Objective
from saggar.engine.record.result import Result
from saggar.engine.record.runs import Runs
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.pack.model import STATE_FOLDER
from saggar.system.errors import Refused
from saggar.system.jsondata import Json


def state_beside(pack: Path) -> Path:
    """The manifest is not read, so a run can be looked at whatever has become of that."""
    return (pack.parent if pack.is_file() else pack) / STATE_FOLDER


def no_run(folder: Path) -> Refused:
    if folder.name == STATE_FOLDER and not folder.parent.exists():
        return Refused(f"There is no run in {folder.parent}, which does not exist. Check the path.")
    return Refused(
        f"There is no run in {folder}. Start one, name its pack, or give its --state-dir."
    )


@dataclass(frozen=True)
class History:
    folder: StateFolder
    state: RunState
    start: Started
    runs: Runs

    @classmethod
    def read(cls, folder: Path) -> "History":
        """Takes no lock, so it works during a run."""
        state = read_state(StateFolder(folder).log)
        if not state.start:
            raise no_run(folder)
        found = StateFolder(folder.resolve())
        return cls(found, state, state.start, Runs(found, state))

    @cached_property
    def result(self) -> Result:
        return self.runs.result

    @property
    def hints(self) -> Hints:
        return Hints.of(self.folder.path, self.start)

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
        """A change's gain is in the score's own unit, over what it was made on."""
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
        for each in archive.candidates:
            tally.get(each.agent or "", {"tries": 0})["tries"] += 1
        for row in archive.line.held.values():
            before = archive.beside(row, archive.sources(row)[0]).score
            if own := tally.get(row.agent or ""):
                own["kept"] += row.decision == "keep"
                if before is not None and row.score is not None:
                    own["gain"] += objective.cost(before) - objective.cost(row.score)
        return list(tally.values())

    def as_json(self) -> Json:
        state, end = self.state, self.state.end
        started = ("name", "time", "saggar", "edition", "goal", "objective", "direction")
        return {key: getattr(self.start, key) for key in (*started, "disclosure")} | {
            "outcome": end and end.outcome,
            "reason": end.reason if end else "",
            "baseline": state.archive.baseline.score,
            "best": state.archive.best.score,
            "gain": self.result.gain(self.runs.figures),
            "result": self.result.as_json(),
            "kept": len(state.archive.kept),
            "dropped": [each.dropped for each in state.archive.drops],
            "suspect": self.result.suspects,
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
