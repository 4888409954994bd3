"""Versions as CLIs print them."""

import re

from packaging.version import InvalidVersion, Version

from saggar.system.text import printable

_VERSION = re.compile(
    r"(?<![\w./])v?(\d{1,20}(?:\.\d{1,20})+(?:-?(?:a|b|rc)\d{1,20}|\.(?:dev|post)\d{1,20})?"
    r"(?:-[0-9A-Za-z]+(?:[.-][0-9A-Za-z]+)*)?)"
)
# Lines about the runtime, or about another release than the one that is running.
_NOISE = re.compile(
    r"\b(warn(ing)?|error|notice|deprecat\w*|update|upgrade|available|requires?)\b|\wWarning\b"
    r"|^\s*(\(node:|\(Use `node|node(\.js)? |now using|python |npm |at )",
    re.IGNORECASE,
)


def read_version(*outputs: str) -> str | None:
    for output in outputs:
        for line in printable(output).splitlines():
            found = _VERSION.search(line[:500])
            if found and not _NOISE.search(line[: found.start()]):
                return found[1]
    return None


def order(version: str) -> tuple[Version, int, tuple[tuple[int, int | str], ...]]:
    """A sort key for both npm's and PyPI's schemes. In npm's, any suffix is a pre-release."""
    release, _, suffix = version.partition("+")[0].partition("-")
    try:
        number = Version(release)
    except InvalidVersion:
        number = Version("0")
    parts = re.findall(r"[0-9]{1,20}|[^0-9.-]+", suffix)
    return number, not suffix, tuple((0, int(p)) if p.isdigit() else (1, p) for p in parts)


def is_prerelease(version: str) -> bool:
    number, final, _ = order(version)
    return number.is_prerelease or not final
