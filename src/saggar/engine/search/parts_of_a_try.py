"""A try less some of its files, or less some of the near misses that it carries."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from saggar.engine.record.candidate import Candidate, Commits, Trees
from saggar.engine.record.result import Change
from saggar.engine.search import without
from saggar.engine.search.night import Night
from saggar.pack.scripts import is_source

Part = str | Change
"""A path, or a near miss."""

# No language takes it for code or for data.
_RUIN = b"<<<<<<< \"'( nothing should read this\n"
_DEFINITION = re.compile(
    r"\b(?:def|class|func|fn|function|struct|enum|trait|type|interface)\s+(?:\([^)]*\)\s*)?(\w+)"
    r"|^-(?:\w[\w*&:<>, ]*[ *&])?(\w+)\s*[=(:]",
    re.MULTILINE,
)


@dataclass
class Parts:
    night: Night
    row: Candidate

    def __post_init__(self) -> None:
        archive, self._checkout = self.night.state.archive, self.night.best.checkout
        sources, gone = archive.sources(self.row), self.row.emptied or ()
        line = self.night.runs.present.changes(archive.line_of(*sources))
        self._under = [each for each in line if each.label not in gone]
        held = set(self.night.runs.present.changes())
        self.near_misses = [c for c in self._under if c.kind == "near miss" and c not in held]
        self._parent = sources[-1].commits or self.night.state.commits
        self._own = self.row.alone or self.row.commits or {}

    @cached_property
    def own_paths(self) -> list[str]:
        return self._between(self._parent, self._own)

    @cached_property
    def paths(self) -> list[str]:
        carried = (path for each in self.near_misses for path in self.paths_of(each))
        return list(dict.fromkeys([*self.own_paths, *carried]))

    def paths_of(self, change: Change) -> list[str]:
        return self._between(self._parent | change.before, self._parent | change.after)

    def less(self, parts: Collection[Part]) -> Candidate | None:
        """None where the rest cannot do without them, or the try's own change would be nothing."""
        checkout, paths = self._checkout, {each for each in parts if isinstance(each, str)}
        idle = [c for c in self.near_misses if c in parts or paths.issuperset(self.paths_of(c))]
        under = [each for each in self._under if each not in idle]
        carried = {p for c in self.near_misses if c not in idle for p in self.paths_of(c)}
        own = checkout.mixed(self._trees(self._own), self._trees(self._parent), paths - carried)
        if own == self._trees(self._parent):
            return None
        with contextlib.suppress(without.Entangled):
            if paths & carried:
                rest = without.of(self.night, [c for c in under if c not in self.near_misses])
                own = checkout.mixed(own, self._trees(rest.version.commits), paths & carried)
            message = f"Try {self.row.label}\n\n{self.row.change}\n"
            row = replace(self.row, commits=checkout.commit(own, self._parent, message), trees=own)
            if idle or row.alone:
                emptied = [*(row.emptied or ()), *(each.label for each in idle)]
                row = replace(row, alone=row.commits, emptied=emptied or None)
                whole = without.of(self.night, [*under, *self.night.runs.present.made_by(row)])
                row = replace(row, commits=whole.version.commits)
            assert row.commits
            named = [*(f"try {each.label}" for each in idle), *sorted(paths)]
            return replace(row, trees=self._trees(row.commits), left_out=named)
        return None

    def ruined(self, row: Candidate, paths: Collection[str]) -> Commits:
        """With nonsense in these files."""
        assert row.trees and row.commits
        trees = self._checkout.filled(row.trees, paths, _RUIN)
        return self._checkout.commit(trees, row.commits, "With some files ruined\n")

    def follows_the_rest(self, path: str) -> bool:
        """Whether its old lines use a definition that another file changes. Without its edit the
        program may then be broken where no test looks."""
        if not is_source(path):
            return False
        others = (lines for each, lines in self._removed.items() if each != path)
        names = {a or b for lines in others for a, b in _DEFINITION.findall(lines)}
        own = {a or b for a, b in _DEFINITION.findall(self._removed[path])}
        return not (names - own).isdisjoint(re.findall(r"\w+", self._removed[path]))

    @cached_property
    def _removed(self) -> dict[str, str]:
        sides = self._trees(self.night.state.commits), self.row.trees or {}
        return {p: self._checkout.lines_removed(*sides, p) for p in filter(is_source, self.paths)}

    def _between(self, old: Commits, new: Commits) -> list[str]:
        return self._checkout.paths_changed(self._trees(old), self._trees(new))

    def _trees(self, commits: Commits) -> Trees:
        return self._checkout.trees(commits)
