"""What a reader of a benchmark harness is, and what readers share. Public as `saggar.reader`."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from saggar.engine.judging.quantities import Quantity, convert
from saggar.engine.record.measured import Case

__all__ = ["Case", "CaseFailed", "Printed", "Reader", "Setup"]

FILE = "saggar-cases.json"
Cases = Iterator[tuple[str, Case]]
# A file would then be written in another folder, or once for each turn of a loop.
_WANDERS = re.compile(r"(?<![\w./-])(cd|pushd|for|while|xargs)\s")
_DECODER = json.JSONDecoder()


class Printed(NamedTuple):
    text: str
    """That of `metric_file`, or else one stream of the output, without colours."""
    metric: str | None = None
    """Only `lines` has one."""
    direction: Literal["lower", "higher"] = "lower"


class Setup(NamedTuple):
    """What `init` writes as `measure_cmd` and `metric_file`."""

    command: str
    file: str | None = None


class CaseFailed(Exception):
    def __init__(self, name: str, why: str = "") -> None:
        self.name, self.why = name, why


@dataclass(frozen=True)
class Reader:
    read: Callable[[Printed], Iterable[tuple[str, Case]]]
    """Gives a case once for each time that it ran, or raises CaseFailed."""
    command: str = "(?!)"
    """A regular expression, by which `init` knows the harness in a command."""
    output: str = "(?!)"
    """The same for its output, where `^` starts any line."""
    set_up: Callable[[str], Setup] = Setup
    """Makes a command report what `read` needs."""
    hoards: bool = False
    """The harness keeps every sample, so faster code makes it use more memory."""


def timed(value: float, unit: str, as_unit: str) -> Case:
    """In a unit that stays the same, where the harness picks one to suit each value."""
    if not (quantity := convert(Quantity(value, unit), as_unit)):
        raise ValueError(f"{value} {unit} is no time")
    return Case(*quantity)


def objects(text: str, opening: str = r'^\{\s*"') -> Iterator[dict[str, Any]]:
    """The JSON objects that start where this pattern does, amid any other text."""
    end = 0
    for found in re.finditer(opening, text, re.MULTILINE):
        if found.start() >= end:
            try:
                data, end = _DECODER.raw_decode(text, found.start())
            except ValueError:
                continue
            yield data


def told_apart(cases: Iterable[tuple[str, str, Case]]) -> Cases:
    """Of a short name, a full name and a case. It has the full one where the short is shared."""
    found, owners = list(cases), defaultdict(set)
    for short, full, _ in found:
        owners[short].add(full)
    return ((short if len(owners[short]) == 1 else full, case) for short, full, case in found)


def numbered(name: str, seen: Counter[str]) -> str:
    """For where a name that comes again is another case, and no repeat."""
    seen[name] += 1
    return f"{name} #{seen[name]}" if seen[name] > 1 else name


def with_flag(command: str, call: str, flag: str, *aliases: str) -> Setup:
    """Has the one `call` in a command write its JSON. Any other command is left as it is."""
    calls = list(re.finditer(call, command))
    if len(calls) != 1 or _WANDERS.search(command):
        return Setup(command)
    end = calls[0].end()
    given = rf"""\s(?:{"|".join([flag, *aliases])})[= ]+('[^']*'|"[^"]*"|[^\s'";&|)]+)"""
    if found := re.search(given, command[end:]):
        path = os.path.normpath(found[1].strip("'\""))
        return Setup(command, None if re.search(r"^(/|~|\.\./|-$)|[$`]", path) else path)
    return Setup(f"{command[:end]} {flag}={FILE}{command[end:]}", FILE)
