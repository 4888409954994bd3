"""Another tool's task as it lies on disk, and what the user asked for beside it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from saggar.pack.document import read_text
from saggar.system.errors import Refused

Found = TypeVar("Found")


@dataclass(frozen=True)
class Task:
    source: Path
    pack: Path
    named: Path | None
    """A file that the user gave in place of the folder, which settles a choice."""
    goal: str | None
    prepare: str | None
    metric: str | None
    direction: str | None
    environ: Mapping[str, str] = field(repr=False)

    def files(self, *patterns: str) -> list[Path]:
        """Those of the first pattern that has any, or the one that the user named."""
        groups = [sorted(filter(Path.is_file, self.source.glob(each))) for each in patterns]
        if self.named and any(self.named in group for group in groups):
            return [self.named]
        return next(filter(None, groups), [])

    def agreed(self, what: str, found: Mapping[Path, Found]) -> Found | None:
        """What all these files say, unless they differ."""
        values = list(found.values())
        if any(each != values[0] for each in values):
            raise self.ambiguous(what, list(found))
        return next(iter(values), None)

    def ambiguous(self, what: str, paths: Sequence[Path]) -> Refused:
        names = ", ".join(os.path.relpath(path, self.source) for path in paths)
        return Refused(
            f"{self.source} has more than one {what}: {names}. "
            f"Name the one to use, as in --from {paths[0]}."
        )


def text_of(path: Path) -> str:
    try:
        return read_text(path)[1]
    except ValueError as error:
        raise Refused(f"{path} {error}") from None
