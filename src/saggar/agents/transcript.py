"""A turn's stdout, as a person would read it."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator

from saggar.agents.adapter import Adapter, Fragment, Line, Report
from saggar.system.jsondata import Json, parse_object

_WORDS = ("said", "error")


class _Plain(Fragment):
    """A line that is no event. It joins its like, and no streamed piece."""


def readable(adapter: Adapter | None, stdout: str) -> list[Line]:
    """Nothing is shortened or made safe to print. A stretch of plain text is one `said` entry."""
    lines: list[Line] = []
    for line in _joined(each for each in _told(adapter, stdout) if isinstance(each.text, str)):
        text = line.text.lstrip("\n").rstrip()
        # A result repeats the last message, and knows better whether that was an error.
        if lines and lines[-1].text == text and lines[-1].kind in _WORDS and line.kind in _WORDS:
            lines.pop()
        if text:
            lines.append(Line(line.kind, text))
    return lines


def _told(adapter: Adapter | None, stdout: str) -> Iterator[Line]:
    hear, narrate = (adapter.hear, adapter.narrate) if adapter else (None, None)
    report = Report()
    # Not splitlines, which also splits at characters that a JSON string may hold unescaped.
    for text in stdout.split("\n"):
        event = _event(text) if hear or narrate else None
        if event is None:
            yield Line("said", _Plain(text + "\n"))
            continue
        # An event of a new shape must not cost the rest of the transcript.
        with contextlib.suppress(Exception):
            if narrate:
                yield from narrate(event)
            elif hear:
                hear(event, report)
    yield Line("said", report.text)
    yield Line("error", report.error or "")


def _event(text: str) -> Json | None:
    try:
        return parse_object(text) if text.startswith("{") else None
    except ValueError:
        return None


def _joined(lines: Iterable[Line]) -> Iterator[Line]:
    for (kind, marker), run in itertools.groupby(lines, lambda line: (line.kind, type(line.text))):
        if issubclass(marker, Fragment):
            yield Line(kind, "".join(line.text for line in run))
        else:
            yield from run
