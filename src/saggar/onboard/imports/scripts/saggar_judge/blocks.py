"""The rule that only text between EVOLVE-BLOCK markers may change."""

from __future__ import annotations

import codecs
import re
from itertools import zip_longest

# In any language's comment, alone or after code. A line that names both only talks of them.
_MARKER = re.compile(
    rb"^\W*EVOLVE-BLOCK-(START|END)\b(?!.*EVOLVE-BLOCK)"
    rb"|^(?:(?!EVOLVE-BLOCK).)*(?:#|//)\s*EVOLVE-BLOCK-(START|END)\s*$"
)


def has_blocks(program: bytes) -> bool:
    return any(map(_MARKER.match, program.splitlines()))


def fixed_lines(program: bytes) -> list[tuple[int, bytes]]:
    """The markers and all outside them, numbered. ValueError if the markers do not pair up."""
    fixed = []
    opened: list[int] = []
    for number, line in enumerate(program.removeprefix(codecs.BOM_UTF8).rstrip().splitlines(), 1):
        marker = _MARKER.match(line)
        if marker or not opened:
            fixed.append((number, line))
        if marker and b"START" in marker.groups():
            opened.append(number)
        elif marker and opened:
            opened.pop()
        elif marker:
            raise ValueError(f"the EVOLVE-BLOCK-END on line {number} has no START")
    if opened:
        raise ValueError(f"the EVOLVE-BLOCK-START on line {opened[-1]} has no END")
    return fixed


def trespass(original: bytes, candidate: bytes) -> str | None:
    """The first change outside the blocks, in words."""
    if not has_blocks(original):
        return None
    try:
        pairs = zip_longest(fixed_lines(original), fixed_lines(candidate), fillvalue=(0, None))
    except ValueError as error:
        return str(error)
    for (_, wanted), (number, found) in pairs:
        if found is None:
            return f"it ends before {_quoted(wanted)}"
        if wanted != found:
            return f"line {number} is {_quoted(found)}, where the original has {_quoted(wanted)}"
    return None


def _quoted(line: bytes | None) -> str:
    return "ended" if line is None else repr(line[:100].decode(errors="replace"))
