"""The command that brings kept commits into the user's own code."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.record.landings import Landing
from saggar.engine.workspace.dot_git import BRANCH
from saggar.engine.workspace.source import Source
from saggar.system.git import Git

DROP = "Drop "
"""How the subject of a commit that takes a keep out begins."""


@dataclass(frozen=True)
class WayHome:
    workspace: Path
    git: Git
    """For the workspace's commits."""
    base: str
    """The commit that set-up ended at."""
    head: str
    source: Source | None
    ref: str | None
    landings: list[Landing]

    def is_home(self, commit: str) -> bool:
        """Whether the source has the work up to this commit."""
        source = self.source
        if commit == self.base or source is None:
            return commit == self.base
        ref = self.ref or "HEAD"
        if source.contains(commit, ref):
            return True
        if any(each.at == commit and source.has_merged(each.commit, ref) for each in self.landings):
            return True
        log = self.git("log", "--format=%H %s", f"{self.base}..{commit}").split("\n")
        subjects = (line.partition(" ") for line in log)
        drops = [name for name, _, subject in subjects if subject.startswith(DROP)]
        # A source that still has a dropped keep has all the rest too, and is yet behind.
        if any(self._applies(source, f"{drop}^", drop) for drop in drops):
            return False
        return self._applies(source, self.base, commit, "-R") is not False

    def last_home(self) -> str:
        """The newest commit whose work the source has."""
        commits = self.git("rev-list", f"{self.base}..{self.head}").split()
        return next(filter(self.is_home, commits), self.base)

    def by_commits(self) -> str:
        """It never merges one of the user's branches into another."""
        source, there = self.source, shlex.quote(str(self.workspace))
        git = f"git -C {shlex.quote(str(source.folder))}" if source else "git"
        pull = f"{git} pull --no-rebase --no-edit {there} {BRANCH}"
        as_new_branch = f"{git} fetch {there} {BRANCH}:{BRANCH}-{self.head[:7]}"
        if source is None:
            return as_new_branch if self.ref else pull
        branch = f"refs/heads/{self.ref}"
        tip = source.git.ask("rev-parse", "--verify", branch) if self.ref else None
        if tip and source.git.ask("symbolic-ref", "HEAD") != branch:
            is_behind = self.git.ask("merge-base", "--is-ancestor", tip, self.head)
            is_free = f"branch {branch}\n" not in source.git("worktree", "list", "--porcelain")
            onto = f"{git} fetch {there} {shlex.quote(f'{BRANCH}:{self.ref}')}"
            return onto if is_behind == "" and is_free else as_new_branch
        cloned = source.git.ask("rev-parse", "--verify", f"{self.base}^{{commit}}")
        start = cloned or self.git("rev-parse", f"{self.base}^")
        return pull if source.contains(start, "HEAD") else as_new_branch

    def by_patch(self, *, source_changed: bool) -> str | None:
        """From the last keep that has been brought home. None where all have."""
        start = self.last_home() if source_changed else self.base
        if not self.git("diff-tree", start, self.head):
            return None
        there = shlex.quote(str(self.workspace))
        return f"git -C {there} diff-tree -p --binary {start[:12]} {BRANCH} | {self.apply_command}"

    @property
    def apply_command(self) -> str:
        place = ["-C", str(self.source.folder)] if self.source else []
        return shlex.join(["git", *place, "apply", *self._directory()])

    def _applies(self, source: Source, old: str, new: str, *flags: str) -> bool | None:
        """Whether the patch between two commits fits the source. None where it is empty."""
        if not (patch := self.git.raw("diff-tree", "-p", "--binary", old, new)):
            return None
        fits = source.git.ask("apply", *flags, "--check", *self._directory(), stdin=patch)
        return fits is not None

    def _directory(self) -> list[str]:
        """Inside a repository, `git apply` reads a patch's paths from the top."""
        prefix = self.source and self.source.git.ask("rev-parse", "--show-prefix")
        return [f"--directory={prefix}"] if prefix else []
