"""The run's rows as a Markdown table, for agents to read."""

from collections.abc import Sequence
from pathlib import Path

from saggar.system import files
from saggar.system.jsondata import Json, number_text
from saggar.system.text import markdown_row, markdown_table, one_line

_HEADER = markdown_table(("iter", "decision", "score", "change", "why"), []) + "\n"


def score_text(score: float | None) -> str:
    return "none" if score is None else number_text(score)


def label(row: Json) -> str:
    return f"w{row['slot']}" if "slot" in row else str(row["iter"])


def why(row: Json) -> str:
    touched = row["touched"] and f"frozen files put back: {', '.join(row['touched'])}"
    return "; ".join(filter(None, [row["reason"], row["note"], touched]))


def table(rows: Sequence[Json]) -> str:
    return _HEADER + "".join(map(_line, rows))


class HistoryFile:
    """Appended to, so that a long run does not slow down; rewritten if anyone else touched it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written = 0
        self._stamp: tuple[int, ...] | None = None

    def update(self, rows: Sequence[Json]) -> None:
        if self._stamp and self._stamp == files.stamp(self._path):
            with self._path.open("ab") as file:
                file.write("".join(map(_line, rows[self._written :])).encode())
        else:
            files.remove(self._path)
            files.write_atomically(self._path, table(rows).encode(), sync=False)
        self._written, self._stamp = len(rows), files.stamp(self._path)


def _line(row: Json) -> str:
    cells = (label(row), row["decision"], score_text(row["score"]), row["change"], why(row))
    return markdown_row(one_line(cell, 400) for cell in cells) + "\n"
