"""Carrying changed files from the workspace's trees into a tree of another repository."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from saggar.system.git import Git

_GONE, _LINK, _SUBMODULE = "000000", "120000", "160000"


class Entry(NamedTuple):
    mode: str
    name: str
    path: str


def differences(git: Git, old: str, new: str) -> Iterator[Entry]:
    """Each path that differs, as `new` has it."""
    fields = git("diff-tree", "-r", "-z", old, new).split("\0")[:-1]
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, name, _ = facts.split()
        yield Entry(mode, name, path)


@dataclass(frozen=True)
class Overlay:
    store: Git
    target: Git
    index: Path
    """A scratch file, in place of the target's own."""
    prefix: str | None = None
    """For a copy of a folder, its path in the target. A copy's commits hold files as they were on
    disk, so they have yet to pass through the target's filters and line-end rules."""

    def tree(self, onto: str, old: str, new: str) -> str:
        """The target's tree `onto`, with each file that differs from `old` as it is in `new`."""
        git = Git(self.target.folder, {**self.target.env, "GIT_INDEX_FILE": str(self.index)})
        git("-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", onto)
        lines = []
        for mode, name, path in differences(self.store, old, new):
            path = (self.prefix or "") + path
            if mode == _GONE:
                name = "0" * len(onto)
            elif mode != _SUBMODULE:
                how = f"--path={path}" if self.prefix and mode != _LINK else "--no-filters"
                content = self.store.raw("cat-file", "blob", name)
                name = git("hash-object", "-w", "--stdin", how, stdin=content)
            lines.append(f"{mode} {name}\t{path}\0")
        listing = os.fsencode("".join(lines))
        git("-c", "core.splitIndex=false", "update-index", "-z", "--index-info", stdin=listing)
        return git("write-tree")
