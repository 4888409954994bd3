"""The user's own code: reading it, and the way back into it. Nothing here changes its files."""

import os
import shlex
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.workspace.dot_git import BRANCH, refs_git
from saggar.system import files
from saggar.system.git import Git, add_excludes
from saggar.system.jsondata import digest


@dataclass(frozen=True)
class Source:
    folder: Path
    git: Git
    without: Collection[Path]
    """The folders that runs write to."""

    @classmethod
    def at(cls, folder: Path, environ: Mapping[str, str], without: Collection[Path]) -> "Source":
        return cls(folder, Git.as_user(folder, environ), without)

    def head(self) -> str | None:
        """None unless the folder is the top of a repository with a commit, which can be cloned."""
        is_top = self.git.ask("rev-parse", "--show-prefix") == ""
        return self.git.ask("rev-parse", "--verify", "HEAD") if is_top else None

    def version(self, ref: str | None) -> str:
        if self.head():
            return self.git.ask("rev-parse", "--verify", "--end-of-options", ref or "HEAD") or ""
        stamps = [(str(p), p.lstat().st_size, p.lstat().st_mtime_ns) for p in self.files()]
        return digest(ascii(stamps).encode())

    def uncommitted(self) -> list[Path]:
        entries = self.git.ask("status", "--porcelain", "-z", "--no-renames", "-uall") or ""
        paths = (self.folder / entry[3:] for entry in entries.split("\0") if entry)
        return [path for path in paths if not self._is_ours(path)]

    def copy_to(self, target: Path) -> None:
        for path in self.files():
            copy = target / path.relative_to(self.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy, follow_symlinks=False)

    def holds(self, workspace: Path, base: str, head: str) -> bool:
        """Whether the work between two of the workspace's commits has been brought home."""
        if base == head or self.git.ask("merge-base", "--is-ancestor", head, "HEAD") is not None:
            return True
        patch = refs_git(workspace).raw("diff-tree", "-p", "--binary", base, head)
        return self.git.ask("apply", "-R", "--check", *self._directory(), stdin=patch) is not None

    def command_to_fetch(self, workspace: Path, base: str, *, cloned: bool) -> str:
        here, there = shlex.quote(str(self.folder)), shlex.quote(str(workspace))
        if cloned:
            return f"git -C {here} pull --no-rebase --no-edit {there} {BRANCH}"
        apply = shlex.join(["git", "-C", str(self.folder), "apply", *self._directory()])
        return f"git -C {there} diff-tree -p --binary {base[:12]} {BRANCH} | {apply}"

    def _directory(self) -> list[str]:
        """Inside a repository, `git apply` reads a patch's paths from the top."""
        prefix = self.git.ask("rev-parse", "--show-prefix")
        return [f"--directory={prefix}"] if prefix else []

    def files(self) -> list[Path]:
        listed = self.git.ask("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        paths = [self.folder / name for name in (listed or "").split("\0") if name]
        paths = paths or list(files.walk(self.folder, without=self.without))
        paths = [path for path in paths if ".git" not in path.relative_to(self.folder).parts]
        return [p for p in paths if not self._is_ours(p) and (p.is_symlink() or p.is_file())]

    def _is_ours(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.without)


def hide_from_enclosing_repository(folder: Path, environ: Mapping[str, str]) -> None:
    """Git does not read a `.gitignore` inside a nested repository, so the rule goes outside."""
    git = Git.as_user(folder.parent, environ)
    exclude_file = git.ask("rev-parse", "--git-path", "info/exclude")
    if exclude_file and git.ask("check-ignore", f"./{folder.name}") is None:
        prefix = git("rev-parse", "--show-prefix")
        if os.access((folder.parent / exclude_file).parent.parent, os.W_OK):
            add_excludes(folder.parent / exclude_file, [f"{prefix}{folder.name}/"])
