"""The command that brings kept commits into the user's own code."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.workspace.dot_git import BRANCH, refs_git
from saggar.engine.workspace.source import Source


@dataclass(frozen=True)
class WayHome:
    workspace: Path
    base: str
    """The commit that set-up ended at."""
    head: str
    source: Source | None
    ref: str | None

    def is_home(self, commit: str) -> bool:
        """Whether the source has the work up to this commit."""
        source = self.source
        if commit == self.base or source is None:
            return commit == self.base
        if source.contains(commit, self.ref or "HEAD"):
            return True
        patch = refs_git(self.workspace).raw("diff-tree", "-p", "--binary", self.base, commit)
        return source.git.ask("apply", "-R", "--check", *self._directory(), stdin=patch) is not None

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
            is_behind = refs_git(self.workspace).ask("merge-base", "--is-ancestor", tip, self.head)
            is_free = f"branch {branch}\n" not in source.git("worktree", "list", "--porcelain")
            onto = f"{git} fetch {there} {shlex.quote(f'{BRANCH}:{self.ref}')}"
            return onto if is_behind == "" and is_free else as_new_branch
        cloned = source.git.ask("rev-parse", "--verify", f"{self.base}^{{commit}}")
        start = cloned or refs_git(self.workspace)("rev-parse", f"{self.base}^")
        return pull if source.contains(start, "HEAD") else as_new_branch

    def by_patch(self, *, source_changed: bool) -> str | None:
        """From the last keep that has been brought home. None where all have."""
        start = self.base
        if source_changed:
            keeps = refs_git(self.workspace)("rev-list", f"{self.base}..{self.head}").split()
            start = next(filter(self.is_home, keeps), self.base)
        if start == self.head:
            return None
        place = ["-C", str(self.source.folder)] if self.source else []
        apply = shlex.join(["git", *place, "apply", *self._directory()])
        there = shlex.quote(str(self.workspace))
        return f"git -C {there} diff-tree -p --binary {start[:12]} {BRANCH} | {apply}"

    def _directory(self) -> list[str]:
        """Inside a repository, `git apply` reads a patch's paths from the top."""
        prefix = self.source and self.source.git.ask("rev-parse", "--show-prefix")
        return [f"--directory={prefix}"] if prefix else []
