"""A run's progress: a line for each row, and on a terminal a live status under them."""

import contextlib
import time
from collections.abc import Iterator

from rich.live import Live
from rich.text import Text

from saggar.cli import output
from saggar.engine.record.log import RunState
from saggar.engine.record.progress import Progress
from saggar.engine.turns.results_file import label, why
from saggar.report.wording import against_baseline, score, spend
from saggar.system.durations import format_duration
from saggar.system.jsondata import Json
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


def row_parts(row: Json) -> list[output.Part]:
    decision = row["decision"]
    details = "; ".join(filter(None, [row["change"], why(row)]))
    return [
        f"{label(row):>4}  ",
        (f"{decision:<8}", STYLES.get(decision, "dim")),
        f"  {score(row['score']):>10}",
        f"  {one_line(details, 400)}" if details else "",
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

    def row(self, row: Json) -> None:
        output.say(*row_parts(row), stderr=True)

    def task(self, record: Json) -> None:
        if record["iter"] is None:
            status, reason = record["status"], gist(record["reason"], 400)
            parts = (f"{status:<8}", STYLES.get(status, "dim")), record["task"]
            output.say(*parts, f": {reason}" if reason else "", stderr=True)

    def note(self, message: str) -> None:
        output.note(message)

    def warn(self, message: str) -> None:
        output.warn(message)

    def status(self) -> Text:
        state = self._state
        parts = [self._phase]
        if state.rows:
            total = state.limits["iterations"]
            parts = [
                f"iteration {min(state.iteration + 1, total)}/{total}",
                self._phase,
                against_baseline(state.best["score"], state.baseline["score"]),
                spend(state.cost_usd, state.unpriced_turns),
            ]
        parts.append(format_duration(int(time.monotonic() - self._origin)))
        return output.text((" | ".join(parts), "bold"))
