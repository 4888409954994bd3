"""Putting the kept changes on a branch, by git's objects alone: no index or file is touched."""

import contextlib
import itertools
import re
from dataclasses import dataclass
from functools import cached_property

from saggar.deliver.destination import Destination
from saggar.deliver.lineage import Lineage
from saggar.deliver.messages import Messages
from saggar.deliver.overlay import Overlay, differences
from saggar.deliver.replay import Conflict, replay
from saggar.engine.host.context import Context
from saggar.engine.record import landings
from saggar.engine.record.landings import Landing
from saggar.system.errors import Refused
from saggar.system.text import counted, listed


@dataclass(frozen=True)
class Draft:
    """A branch whose commits are made, and that no ref names yet."""

    name: str
    old_tip: str | None
    tip: str
    commits: list[str]
    """Those that are new."""
    is_home: bool


@dataclass(frozen=True)
class Brancher:
    lineage: Lineage
    to: Destination
    messages: Messages
    context: Context

    @cached_property
    def landings(self) -> list[Landing]:
        return landings.read(self.lineage.history.folder, self.lineage.place)

    def draft(self, name: str | None, *, squash: bool) -> Draft:
        name = self._require_usable(name) if name else self._default_name()
        old_tip = self.to.tip(name)
        last, is_home = self._last_landing(old_tip)
        parent, steps = last.commit, self._steps(last, squash)
        if steps:
            self.to.require_identity()
        if steps and is_home and (source := self.to.source):
            parent, steps = self._after_squash(last, steps, source.contains(parent, self._target))
        if squash and not is_home:
            self._tell_of_unsquashed(name, last, len(steps))
        commits = []
        for tree, message in steps:
            commits.append(parent := self.to.commit(tree, parent, message))
        return Draft(name, old_tip, parent, commits, is_home and not commits)

    def publish(self, draft: Draft) -> None:
        """The record comes first, so that after a kill the branch is still known as saggar's."""
        landing = Landing(self.lineage.head, draft.tip)
        if landing not in self.landings:
            landings.add(self.lineage.history.folder, self.lineage.place, landing)
        if draft.tip != draft.old_tip:
            ref = f"refs/heads/{draft.name}"
            self.to.git("update-ref", "-m", "saggar land", ref, draft.tip, draft.old_tip or "")

    @property
    def _target(self) -> str:
        return self.to.ref or "HEAD"

    def _default_name(self) -> str:
        stem = "saggar-" + (
            re.sub(r"\W+", "-", self.lineage.history.start.name).strip("-") or "run"
        )
        if self.lineage.place != ".":
            # A composite's components may share a repository.
            stem += "-" + re.sub(r"\W+", "-", self.lineage.place)
        names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        return next(name for name in names if not (self.to.clash(name) or self._objection(name)))

    def _require_usable(self, name: str) -> str:
        if self.to.git.ask("check-ref-format", "--branch", name) != name:
            raise Refused(f"--branch is {name!r}, which git does not take as a branch's name.")
        if other := self.to.clash(name):
            raise Refused(
                f"{self.to.git.folder} has a branch {other}, so git cannot make one named {name}. "
                "Give another --branch."
            )
        if objection := self._objection(name):
            raise Refused(
                f"The branch {name} in {self.to.git.folder} {objection}, so saggar leaves it as "
                "it is. Give another --branch."
            )
        return name

    def _objection(self, name: str) -> str | None:
        if self.to.is_checked_out(name):
            return "is checked out"
        if self.to.is_held(name):
            return "is being rebased or bisected"
        if (tip := self.to.tip(name)) is None:
            return None
        own = [each for each in self.landings if each.commit == tip]
        made_here = self.to.git.ask("reflog", "-1", "--format=%gs", f"refs/heads/{name}", "--")
        if not own or (made_here and made_here != "saggar land"):
            return "exists, and is not as `land` left it"
        if any(each.at in self.lineage.changes for each in own) or self._is_home(tip):
            return None
        return "holds unmerged work from another workspace"

    def _is_home(self, commit: str) -> bool:
        return bool(self.to.source and self.to.source.has_merged(commit, self._target))

    def _last_landing(self, tip: str | None) -> tuple[Landing, bool]:
        """The newest work that is on the branch or in the source already, and which of the two."""
        source, git = self.to.source, self.to.git
        pulled = set()
        if source and not self.to.prefix:
            since = git.ask("rev-list", f"{self.to.start}..{self._target}", "--") or ""
            pulled = set(since.split())
        for at in reversed(self.lineage.changes):
            found = [each for each in reversed(self.landings) if each.at == at]
            if at in pulled:
                return Landing(at, at), True
            if home := next((each for each in found if self._is_home(each.commit)), None):
                return home, True
            if own := next((each for each in found if each.commit == tip), None):
                return own, False
        return Landing(self.lineage.base, self.to.start), False

    def _steps(self, last: Landing, squash: bool) -> list[tuple[str, str]]:
        """The tree and the message of each new commit."""
        lineage, messages = self.lineage, self.messages
        landed, standing = lineage.standing(last.at), lineage.standing(lineage.head)
        gone = [each for each in landed if each not in standing]
        new = standing[len(landed) - len(gone) :]
        if not (gone or new):
            return []
        first, *trees = lineage.trees()[len(landed) - len(gone) :]
        wanted = [(first, messages.of_removal(gone))] if gone else []
        wanted += zip(trees, map(messages.of, new), strict=True)
        if squash:
            score = lineage.history.state.archive.best.score
            wanted = [(wanted[-1][0], messages.of_all(gone, new, score))]
        overlay = Overlay(
            lineage.store.git, self.to.git, self.context.scratch / "index", self.to.prefix
        )
        if last.at == lineage.base:
            self._tell_of_set_up(overlay)
        steps, old, tree = [], last.at, self._tree(last.commit)
        for each, message in wanted:
            before, tree, old = tree, overlay.tree(tree, old, each), each
            steps += [(tree, message)] if tree != before else []
        return steps

    def _after_squash(
        self, last: Landing, steps: list[tuple[str, str]], is_ancestor: bool
    ) -> tuple[str, list[tuple[str, str]]]:
        """Git cannot tell that squashed commits are merged, so new ones go on the source's tip."""
        with contextlib.suppress(Conflict):
            if not is_ancestor:
                tip = self.to.git("rev-parse", f"{self._target}^{{commit}}")
                moved, before, onto = [], self._tree(last.commit), self._tree(tip)
                for tree, message in steps:
                    onto, before = replay(self.to.git, before, tree, onto), tree
                    moved.append((onto, message))
                return tip, moved
        return last.commit, steps

    def _tell_of_unsquashed(self, name: str, last: Landing, new: int) -> None:
        earlier, _ = self.to.unmerged(last.commit)
        if earlier and len(earlier) + new > 1:
            self.context.progress.warn(
                f"--squash does not rewrite the {counted(len(earlier), 'commit')} that {name} has "
                "already. For one commit of everything, give a new --branch."
            )

    def _tell_of_set_up(self, overlay: Overlay) -> None:
        lineage, to, progress = self.lineage, self.to, self.context.progress
        store, prefix = lineage.store, to.prefix or ""
        touched = set(store.paths_changed(lineage.base, lineage.head))
        if to.prefix:
            # Only the files that land are compared, since each has to pass through the filters.
            as_set_up = overlay.tree(self._tree(to.start), lineage.head, lineage.base)
            made = [e.path.removeprefix(prefix) for e in differences(to.git, to.start, as_set_up)]
            tracked = to.git("ls-tree", "-r", "-z", "--name-only", f"{to.start}:{prefix}")
            made += sorted(set(store.paths(lineage.base)) - {*tracked.split("\0"), *made})
        else:
            made = store.paths_changed(to.start, lineage.base)
        if whole := [path for path in made if path in touched]:
            progress.warn(
                f"The run began with other contents in {listed(whole)} than {to.start[:12]} has, "
                "from a seed, set-up or uncommitted work. Keeps changed that, so it lands whole."
            )
        if left := [path for path in made if path not in touched]:
            progress.warn(
                f"The run began with {listed(left)}, from a seed, set-up or uncommitted work. No "
                "keep changed that, so it is left out. Add it yourself if the kept code needs it."
            )

    def _tree(self, commit: str) -> str:
        return self.to.git("rev-parse", f"{commit}^{{tree}}")
