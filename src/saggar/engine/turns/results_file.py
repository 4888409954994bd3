"""The run's candidates as a Markdown table, for agents to read."""

import functools
from collections.abc import Sequence
from pathlib import Path

from saggar.engine.record.candidate import Candidate
from saggar.system import files
from saggar.system.jsondata import number_text
from saggar.system.text import markdown_row, markdown_table, markdown_text, one_line

HEADER = markdown_table(("iter", "decision", "score", "change", "why"), []) + "\n"


def score_text(score: float | None) -> str:
    return "none" if score is None else number_text(score)


def line(candidate: Candidate, *, prefix: str = "", width: int = 400) -> str:
    cells = (candidate.decision, score_text(candidate.score), candidate.change, candidate.why)
    return _row(width, f"{prefix}{candidate.label}", *cells)


@functools.lru_cache(maxsize=2048)
def _row(width: int, *cells: str) -> str:
    return markdown_row(one_line(cell, width) for cell in cells) + "\n"


def _as_markdown(candidates: Sequence[Candidate]) -> str:
    """People open the file in viewers that would run an agent's HTML."""
    return "".join(map(markdown_text, map(line, candidates)))


def table(candidates: Sequence[Candidate]) -> str:
    return HEADER + "".join(map(line, candidates))


class ResultsFile:
    """Appended to, so that a long run does not slow down; rewritten if anyone else touched it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written = 0
        self._stamp: tuple[int, ...] | None = None

    def update(self, candidates: Sequence[Candidate]) -> None:
        if self._stamp and self._stamp == files.stamp(self._path):
            with self._path.open("ab") as file:
                file.write(_as_markdown(candidates[self._written :]).encode())
        else:
            files.remove(self._path)
            files.write_atomically(
                self._path, (HEADER + _as_markdown(candidates)).encode(), sync=False
            )
        self._written, self._stamp = len(candidates), files.stamp(self._path)
