"""The line on which each key of a TOML document stands, which tomllib does not report."""

import re
import tomllib
from collections.abc import Iterator

Location = tuple[str | int, ...]

_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}'
    r"|'''.*?'{3,5}"
    r'|"(?:\\.|[^"\\])*"'
    r"|'[^']*'"
    r"|#[^\n]*"
    r"|[\[\]{}=\n]",
    re.DOTALL,
)


def key_lines(text: str) -> dict[Location, int]:
    """`text` must be valid TOML. Keys inside an inline value are not listed."""
    lines: dict[Location, int] = {}
    array_ends: dict[Location, int] = {}
    table: Location = ()
    for line, head in _statements(text):
        if head.startswith("["):
            *parents, last = _parts(head.strip("[]"))
            table = ()
            for part in parents:
                table += (part,)
                if table in array_ends:
                    table += (array_ends[table],)
            table += (last,)
            if head.startswith("[["):
                array_ends[table] = array_ends.get(table, -1) + 1
                table += (array_ends[table],)
            location = table
        else:
            location = (*table, *_parts(head))
        for length in range(1, len(location) + 1):
            lines.setdefault(location[:length], line)
    return lines


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each table header, and each key before its `=`, with its line."""
    start, line, depth, head_end = 0, 1, 0, None
    text += "\n"
    for token in _TOKEN.finditer(text):
        mark = token[0]
        depth += (mark in ("[", "{")) - (mark in ("]", "}"))
        if head_end is None and mark[0] in "=#\n":
            head_end = token.start()
        if mark == "\n" and not depth:
            if head := text[start:head_end].strip():
                yield line, head
            line += text.count("\n", start, token.end())
            start, head_end = token.end(), None


def _parts(key: str) -> list[str]:
    parts = []
    value = tomllib.loads(f"{key} = 0")
    while isinstance(value, dict):
        [(part, value)] = value.items()
        parts.append(part)
    return parts


def line_of(location: Location, lines: dict[Location, int]) -> int:
    """Of the key, or of the nearest one that holds it. 0 where there is none."""
    while location and location not in lines:
        location = location[:-1]
    return lines.get(location, 0)
