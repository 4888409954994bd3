"""The run's log, and the state that is folded from it."""

import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from saggar.system import jsonl
from saggar.system.errors import Refused, SaggarError
from saggar.system.jsondata import Json

VERSION = 1


@dataclass
class RunState:
    start: Json = field(default_factory=dict)
    limits: Json = field(default_factory=dict)
    overrides: Json = field(default_factory=dict)
    conversations: dict[str, Json] = field(default_factory=dict)
    admissions: list[Json] = field(default_factory=list)
    wide: dict[int, Json] = field(default_factory=dict)
    rows: list[Json] = field(default_factory=list)
    best: Json = field(default_factory=dict)
    """The row of the last keep, or of the baseline."""
    iteration: int = 0
    """The last one that is settled."""
    kept: int = 0
    solved: bool = False
    spent_usd: float = 0.0
    turns: int = 0
    unpriced_turns: int = 0
    elapsed: float = 0.0
    once: dict[str, Json] = field(default_factory=dict)
    """Results of tasks that run once: a playbook's, or the epilogue's on the present best."""
    shutdown: Json = field(default_factory=dict)
    """Empty while the run goes on, and after a kill."""

    def apply(self, record: Json) -> None:
        kind = record["kind"]
        self.elapsed = record["elapsed"]
        self.shutdown = record if kind == "shutdown" else {}
        if kind in ("start", "recovery"):
            self.start = self.start or record
            self.limits, self.overrides = record["limits"], record["overrides"]
        elif kind == "row":
            self._settle(record["row"], record["solved"])
        elif kind == "budget":
            self.turns += 1
            self.unpriced_turns += record["cost_usd"] is None
            self.spent_usd += record["cost_usd"] or 0.0
            if record.get("session"):
                self.conversations[record["session"]] = record["conversation"]
        elif kind == "wide":
            self.wide.setdefault(record["slot"], {}).update(record)
        elif kind == "admission":
            facts = {key: record[key] for key in record.keys() - {"v", "kind", "elapsed"}}
            self.admissions += [] if facts in self.admissions else [facts]
        elif kind == "task_result" and record["iter"] is None:
            self.once[record["task"]] = record

    def _settle(self, row: Json, solved: bool) -> None:
        self.rows.append(row)
        self.iteration = row["iter"]
        if row["decision"] != "discard":
            self.best, self.solved, self.once = row, solved, {}
            self.kept += row["decision"] == "keep"

    @property
    def baseline(self) -> Json:
        return self.rows[0] if self.rows else {}

    @property
    def commits(self) -> dict[str, str]:
        commits: dict[str, str] = (self.best or self.start)["commits"]
        return commits

    @property
    def cost_usd(self) -> float | None:
        """What turns reported. None where there were turns and none reported a cost."""
        return None if 0 < self.turns == self.unpriced_turns else round(self.spent_usd, 8)

    @property
    def unfinished(self) -> bool:
        outcome = self.shutdown.get("outcome")
        if outcome == "error":
            return bool(self.rows)
        return bool(self.start) and outcome in (None, "stopped", "stalled")


def read_state(path: Path) -> RunState:
    state = RunState()
    for number, record in enumerate(jsonl.read(path), 1):
        if record.get("v") != VERSION:
            raise Refused(
                f"{path}:{number}: this record has version {record.get('v')!r}, and this saggar "
                f"reads version {VERSION}. Upgrade saggar, or give another --state-dir."
            )
        try:
            state.apply(record)
        except (KeyError, TypeError) as error:
            raise SaggarError(f"{path}:{number}: this record is damaged: {error!r}") from None
    return state


class RunLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.state = read_state(path)
        self._origin = time.monotonic() - self.state.elapsed
        self._lock = threading.Lock()

    @property
    def elapsed(self) -> float:
        """Seconds of running, over all resumes."""
        return time.monotonic() - self._origin

    def append(self, kind: str, **fields: object) -> Json:
        record = {"v": VERSION, "kind": kind, **fields, "elapsed": round(self.elapsed, 3)}
        # An iteration's tasks count only once its row is written, and that syncs them too.
        provisional = kind == "task_result" and fields["iter"] is not None
        with self._lock:
            jsonl.append(self.path, record, sync=not provisional)
            self.state.apply(record)
        return record

    def reread(self) -> None:
        """After an interrupt, which can fall between writing a record and folding it."""
        vars(self.state).update(vars(read_state(self.path)))
