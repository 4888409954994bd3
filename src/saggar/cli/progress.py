"""A run's progress: a line for each row, and on a terminal a live status under them."""

import contextlib
import time
from collections.abc import Iterator

from rich.live import Live
from rich.text import Text

from saggar.cli import output
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.events import Event, Settled, TaskEnded
from saggar.engine.record.progress import Progress
from saggar.engine.record.state import RunState
from saggar.report.wording import against_baseline, score, spend
from saggar.system.durations import format_duration
from saggar.system.text import gist, one_line

STYLES = {"keep": "green", "pass": "green", "fail": "red", "baseline": "cyan"}


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    view = _View()
    console = output.console(stderr=True)
    if not console.is_terminal or console.is_dumb_terminal:
        yield view
        return
    with Live(
        get_renderable=view.status,
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield view


def row_parts(candidate: Candidate) -> list[output.Part]:
    details = "; ".join(filter(None, [candidate.change, candidate.why]))
    return [
        f"{candidate.label:>4}  ",
        (f"{candidate.decision:<8}", STYLES.get(candidate.decision, "dim")),
        f"  {score(candidate.score):>10}",
        (f"  {one_line(details, 400)}" if details else "", "yellow" if candidate.suspect else ""),
        (f" (see `saggar show {candidate.label} --judge`)" if candidate.failed_task else "", "dim"),
    ]


def task_parts(task: TaskEnded) -> list[output.Part]:
    reason = gist(task.reason, 400)
    return [
        (f"{task.status:<8}", STYLES.get(task.status, "dim")),
        task.task,
        reason and f": {reason}",
    ]


class _View(Progress):
    def __init__(self) -> None:
        self._state = RunState()
        self._phase = "start"
        self._origin = time.monotonic()

    def begin(self, state: RunState) -> None:
        self._state = state
        self._origin = time.monotonic() - state.elapsed

    def phase(self, name: str) -> None:
        self._phase = name

    def event(self, event: Event) -> None:
        match event:
            case Settled(candidate=candidate):
                output.say(*row_parts(candidate), stderr=True)
            case TaskEnded(iter=None):
                output.say(*task_parts(event), stderr=True)

    def note(self, message: str) -> None:
        output.note(message)

    def warn(self, message: str) -> None:
        output.warn(message)

    def status(self) -> Text:
        state = self._state
        parts = [self._phase]
        if (archive := state.archive).candidates:
            total = state.limits.iterations
            parts = [
                f"iteration {min(archive.iteration + 1, total)}/{total}",
                self._phase,
                against_baseline(archive.best.score, archive.baseline.score),
                spend(state.cost_usd, state.unpriced_turns),
            ]
        parts.append(format_duration(int(time.monotonic() - self._origin)))
        return output.text((" | ".join(parts), "bold"))
