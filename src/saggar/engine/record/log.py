"""The run's log: its events, one a line."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from saggar.engine.record.events import KINDS, Event, TaskEnded
from saggar.engine.record.progress import Progress
from saggar.engine.record.state import RunState
from saggar.system import jsonl
from saggar.system.errors import Refused, SaggarError
from saggar.system.masking import Mask

VERSION = 1
AnyEvent = TypeVar("AnyEvent", bound=Event)


def read_events(path: Path) -> Iterator[tuple[Event, float]]:
    for number, record in enumerate(jsonl.read(path), 1):
        if record.get("v") != VERSION:
            raise Refused(
                f"{path}:{number}: this record has version {record.get('v')!r}, and this saggar "
                f"reads version {VERSION}. Upgrade saggar, or give another --state-dir."
            )
        try:
            if kind := KINDS.get(record["kind"]):
                yield kind.from_json(record), record["elapsed"]
        except (KeyError, TypeError) as error:
            raise SaggarError(f"{path}:{number}: this record is damaged: {error!r}") from None


def read_state(path: Path) -> RunState:
    state = RunState()
    for event, elapsed in read_events(path):
        state.apply(event, elapsed)
    return state


class RunLog:
    def __init__(self, path: Path, mask: Mask, progress: Progress) -> None:
        self.path = path
        self.state = read_state(path)
        self._mask = mask
        self._progress = progress
        self._origin = time.monotonic() - self.state.elapsed
        self._lock = threading.Lock()

    @property
    def elapsed(self) -> float:
        """Seconds of running, over all resumes."""
        return time.monotonic() - self._origin

    def limit_reached(self) -> str | None:
        return self.state.limits.reached(self.state.spent_usd, self.elapsed)

    def append(self, event: AnyEvent) -> AnyEvent:
        """Returns the event as it was written, which is masked."""
        event = event.masked(self._mask)
        # An iteration's tasks count only once its row is written, and that syncs them too.
        provisional = isinstance(event, TaskEnded) and event.iter is not None
        with self._lock:
            elapsed = round(self.elapsed, 3)
            record = {"v": VERSION, "kind": event.kind, **event.as_json(), "elapsed": elapsed}
            jsonl.append(self.path, record, sync=not provisional)
            self.state.apply(event, elapsed)
            self._progress.event(event)
        return event

    def reread(self) -> None:
        """After an interrupt, which can fall between writing an event and folding it."""
        vars(self.state).update(vars(read_state(self.path)))
