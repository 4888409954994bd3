"""A run's progress: a line for each row, and under them what is happening now."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from rich.live import Live
from rich.text import Text

from saggar.cli import output, questions
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.events import (
    Asked,
    Event,
    HandedOver,
    Reported,
    Settled,
    TaskEnded,
    Waiting,
)
from saggar.engine.record.hints import Hints
from saggar.engine.record.progress import Progress, current_slot
from saggar.engine.record.state import RunState
from saggar.report import glance
from saggar.report.wording import score_of
from saggar.system.text import gist, one_line

STYLES = {"keep": "green", "pass": "green", "fail": "red", "baseline": "cyan"}
# A pipe gets a line for a phase that lasts, and then one now and then.
_FIRST_LINE_AFTER, _NEXT_LINE_AFTER = 1.0, 60.0


def showing_progress() -> contextlib.AbstractContextManager["View"]:
    return showing(View())


@contextlib.contextmanager
def showing(view: "View", *, may_redraw: bool = True) -> Iterator["View"]:
    console, ended = output.console(stderr=True), threading.Event()
    if may_redraw and console.is_terminal and not console.is_dumb_terminal:
        with Live(
            get_renderable=view.status,
            console=console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as view.live:
            yield view
        return

    def tell() -> None:
        while not ended.wait(0.25):
            view.tell_if_due()

    view.is_piped = True
    (teller := threading.Thread(target=tell, daemon=True)).start()
    try:
        yield view
    finally:
        ended.set()
        teller.join()


def decision_part(candidate: Candidate) -> tuple[str, str]:
    word = "drop" if candidate.dropped else candidate.decision
    return word, STYLES.get(candidate.decision, "")


def row_parts(state: RunState, candidate: Candidate, hints: Hints | None) -> list[output.Part]:
    details = "; ".join(filter(None, [candidate.change, candidate.why]))
    show = hints and candidate.failed_task and hints("show", candidate.label, "--judge")
    word, style = decision_part(candidate)
    return [
        f"{candidate.label:>4}  ",
        (f"{word.partition('-')[0]:<8}", style or "dim"),
        f"  {score_of(state, candidate):>10}",
        (f"  {one_line(details, 400)}" if details else "", "yellow" if candidate.suspect else ""),
        (f" (see `{show}`)" if show else "", "dim"),
    ]


def task_parts(task: TaskEnded) -> list[output.Part]:
    reason = gist(task.reason, 400)
    return [
        (f"{task.status:<10}", STYLES.get(task.status, "dim")),
        one_line(task.task, 400),
        reason and f": {reason}",
    ]


def report_part(report: Reported) -> output.Part:
    colours = {"good": "green", "warning": "yellow", "danger": "red"}
    return report.text, colours.get(report.severity or "", "")


class View(Progress):
    def __init__(self, elapsed: float = 0, on_sound: Callable[[], None] | None = None) -> None:
        """`on_sound` is called once the run is set up and has its baseline."""
        self.state = RunState()
        self.is_piped = False
        self.live: Live | None = None
        self.hints: Hints | None = None
        self._keyboard: questions.Keyboard | None = None
        self._has_stdout = False
        self._on_sound = on_sound
        self._phase, self._activity = "start", ""
        self.slots: dict[str, dict[str, str]] = {}
        self._origin = time.monotonic() - elapsed
        self._due = time.monotonic() + _NEXT_LINE_AFTER
        self._next_due: dict[tuple[str, int], float] = {}
        """By phase and try, since each of many readings enters the same phases again."""

    def attend(self, hints: Hints | None, *, as_json: bool) -> None:
        """Makes it the view of a run's own process, which takes answers and prints reports."""
        self.hints, self._has_stdout = hints, not as_json
        self._keyboard = questions.Keyboard()

    @property
    def can_ask(self) -> bool:
        return (
            bool(self._keyboard and not self._keyboard.is_closed) and questions.is_at_a_terminal()
        )

    def ask(self, asked: Asked, name: str) -> list[str] | None:
        if not (self.can_ask and self._keyboard):
            return None
        # A redraw would wipe what is being typed.
        if self.live:
            self.live.stop()
        return self._keyboard.poll(asked, name)

    def begin(self, state: RunState) -> None:
        self.state = state
        self._origin = time.monotonic() - state.elapsed
        if state.archive.candidates or (state.start and state.start.type != "autoresearch"):
            self._prove_sound()

    def phase(self, name: str) -> None:
        self.slots = self.slots | {str(current_slot()): {"phase": name, "activity": ""}}
        if name != self._phase:
            self._phase, self._activity = name, ""
            told = self._next_due.get((name, self.state.archive.iteration), 0)
            self._due = max(told, time.monotonic() + _FIRST_LINE_AFTER)
            if self.is_piped and not self.state.start:
                self._tell()

    def activity(self, text: str) -> None:
        self._activity = text
        self.slots.get(str(current_slot()), {})["activity"] = text

    def row(self, candidate: Candidate) -> None:
        output.say(*row_parts(self.state, candidate, self.hints), stderr=True)

    def event(self, event: Event) -> None:
        if isinstance(event, TaskEnded) and not self.state.asked and self._keyboard:
            self._keyboard.end_prompt()
            if self.live:
                self.live.start()
        match event:
            case Asked():
                questions.show(event, None if self.can_ask else self.hints)
            case Reported():
                self._report(event)
            case Settled(candidate=candidate):
                self.row(candidate)
                self._prove_sound()
            case TaskEnded(iter=None):
                output.say(*task_parts(event), stderr=True)
            case Waiting():
                output.say((glance.wait(event), "yellow"), stderr=True)
            case HandedOver(to=to, own=own):
                why = "again" if to == own else f"while {own} cannot"
                output.note(f"{to} takes the turns {why}.")

    def note(self, message: str) -> None:
        output.note(message)

    def warn(self, message: str) -> None:
        output.warn(message)

    def tell_if_due(self) -> None:
        if time.monotonic() >= self._due and not (self.state.waiting or self.state.asked):
            self._tell()

    def status(self) -> Text:
        elapsed, waiting = time.monotonic() - self._origin, self.state.waiting
        bars = [(bar, STYLES.get(kind, "dim")) for bar, kind in glance.chart(self.state.archive)]
        lines = [
            output.text((glance.headline(self.state, self._phase, elapsed), "bold")),
            output.text((glance.wait(waiting), "yellow") if waiting else ""),
            *map(output.text, glance.slots(self.state, self.slots)),
            output.text(*bars, "  " * bool(bars), glance.limits_used(self.state, elapsed)),
        ]
        return Text("\n", no_wrap=True, overflow="ellipsis").join(filter(None, lines))

    def _report(self, report: Reported) -> None:
        if self.live:
            self.live.stop()
        output.say(report_part(report), stderr=not self._has_stdout)

    def _prove_sound(self) -> None:
        on_sound, self._on_sound = self._on_sound, None
        if on_sound:
            on_sound()

    def _tell(self) -> None:
        self._due = time.monotonic() + _NEXT_LINE_AFTER
        self._next_due[self._phase, self.state.archive.iteration] = self._due
        line = glance.headline(self.state, self._phase, time.monotonic() - self._origin)
        output.note(f"      ... {' | '.join(filter(None, [line, self._activity]))}")
