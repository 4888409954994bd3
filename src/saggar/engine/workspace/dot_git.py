"""The workspace's own `.git`: a copy of the truth for agents and people, who may wreck it."""

import functools
import glob
import os
import shutil
from dataclasses import replace
from pathlib import Path

from saggar.engine.record.commits import MARKER
from saggar.system import files
from saggar.system.git import Git, GitError
from saggar.system.watch import Watch

BRANCH = "saggar"
UNVERSIONED_LIST = "saggar-unversioned"
CONVERSIONS = "saggar-conversions"
PREPARED = "saggar-prepared.json"
SETTINGS = (
    "config",
    "info/exclude",
    "shallow",
    "objects/info/alternates",
    MARKER,
    UNVERSIONED_LIST,
    CONVERSIONS,
    PREPARED,
)
SHARED_REFS = ("refs/heads", "refs/tags", "refs/remotes")
"""Every checkout has these, since tags give some builds their version."""
_REF = f"refs/heads/{BRANCH}"
_UNFINISHED_BUSINESS = frozenset(
    {
        *("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"),
        *("sequencer", "index.lock", "HEAD.lock", "commondir", "config.worktree"),
        *(f"{_REF}.lock", "reftable/tables.list.lock"),
    }
)
NO_PROGRAMS = {
    "GIT_CONFIG_COUNT": "2",
    "GIT_CONFIG_KEY_0": "core.hooksPath",
    "GIT_CONFIG_VALUE_0": os.devnull,
    "GIT_CONFIG_KEY_1": "core.fsmonitor",
    "GIT_CONFIG_VALUE_1": "false",
    "GIT_ALLOW_PROTOCOL": "none",
}


def refs_git(folder: Path, watch: Watch | None = None) -> Git:
    """For refs and objects only: a command that reads the work tree could run a filter."""
    return Git.sealed(folder, watch, GIT_DIR=str(folder / ".git"), **NO_PROGRAMS)


class DotGit:
    def __init__(self, folder: Path, store: Path, store_git: Git) -> None:
        self._path = folder / ".git"
        self._store = store
        self._store_git = store_git
        self._git = refs_git(folder, store_git.watch)

    def remove_remotes(self) -> None:
        """A push would reach the user's repository. The branches that came from there stay."""
        modules = (head.with_name("config") for head in self._path.glob("modules/**/HEAD"))
        for config in (self._path / "config", self._store / "settings/config", *modules):
            if b"remote" in files.read_start(config, 1 << 20):
                edit = functools.partial(self._store_git.ask, "config", f"--file={config}")
                keys = edit("--name-only", "--get-regexp", r"^(remote\.|branch\..*remote$)") or ""
                for section in {key.rpartition(".")[0] for key in keys.splitlines()}:
                    edit("--remove-section", section)

    def remember_settings(self) -> None:
        self.remove_remotes()
        hooks = [f"hooks/{path.name}" for path in self._path.glob("hooks/*")]
        for name in (*SETTINGS, *hooks):
            if (self._path / name).is_file():
                (self._store / "settings" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self._path / name, self._store / "settings" / name)

    def point_at(self, commit: str, branch: str) -> None:
        """Leave HEAD at `commit`, with the store's index, and the settings that the run found.

        The branch goes to `branch`. Where the two differ, HEAD is detached.
        """
        # A new one lacks what a person kept there, such as a stash, so that comes last.
        for remedy in (files.unlock, files.remove):
            try:
                return self._mend(commit, branch)
            except GitError:
                remedy(self._path)
        return self._mend(commit, branch)

    def note_head(self) -> list[str]:
        """HEAD's commit and branch, for `return_to`. The index is kept too."""
        files.remove(self._store / "noted-index")
        if (self._path / "index").is_file():
            files.link_or_copy(self._path / "index", self._store / "noted-index")
        return (self._git.ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD") or "").split()

    def return_to(self, head: list[str]) -> None:
        """Take back what has been staged, committed or checked out, as far as there is a `.git`."""
        if not (head and files.is_real_folder(self._path)):
            return
        commit, branch = head
        files.remove(self._path / "index.lock")
        self._git.ask("update-ref", "--no-deref", branch, commit)
        if branch != "HEAD":
            self._git.ask("symbolic-ref", "HEAD", branch)
        if (self._store / "noted-index").exists():
            files.remove(self._path / "index")
            shutil.copy2(self._store / "noted-index", self._path / "index")

    def _mend(self, commit: str, branch: str) -> None:
        if not files.is_real_folder(self._path):
            self.create(commit)
        for path in (self._path / name for name in _UNFINISHED_BUSINESS):
            if os.path.lexists(path) and path.parent.resolve() == path.parent:
                files.remove(path)
        self._restore_settings()
        head = _REF if commit == branch else "HEAD"
        asked = (f"{_REF}^{{commit}}", "HEAD^{commit}", "--symbolic-full-name", "HEAD")
        found = (self._git.ask("rev-parse", *asked) or "").split()
        if found != [branch, commit, head]:
            if found[:2] != [branch, commit]:
                self._fetch(commit, f"+{branch}:{_REF}")
            if head == "HEAD":
                self._git("update-ref", "--no-deref", "HEAD", commit)
            elif found[2:] != [_REF]:
                self._git("symbolic-ref", "HEAD", _REF)
        files.remove(self._path / "index")
        # With the store's age, git reads the files that are too young to trust.
        shutil.copy2(self._store / "index", self._path / "index")

    def create(self, commit: str) -> None:
        """Anew, but for the git folders of submodules."""
        for path in (
            list(self._path.iterdir()) if files.is_real_folder(self._path) else [self._path]
        ):
            if path.name != "modules":
                files.remove(path)
        config = f"--file={self._store}/settings/config"
        refs = self._store_git.ask("config", config, "extensions.refStorage") or "files"
        git = replace(self._git, env={**self._git.env, "GIT_DEFAULT_REF_FORMAT": refs})
        git("init", "--template=", f"--object-format={object_format(commit)}", "-b", BRANCH)
        link_objects(self._store, self._path)
        listing = ("for-each-ref", "--format=create %(refname) %(objectname)", *SHARED_REFS)
        git("update-ref", "--stdin", stdin=self._store_git.raw(*listing))

    def _fetch(self, *refspecs: str) -> None:
        git = replace(self._git, env={**self._git.env, "GIT_ALLOW_PROTOCOL": "file"})
        alone = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
        git("fetch", "-q", "--update-head-ok", *alone, str(self._store), *refspecs)

    def _restore_settings(self) -> None:
        saved, hooks = self._store / "settings", f"{self._path}/hooks"
        if os.path.islink(hooks):
            os.unlink(hooks)
        names = [f"hooks/{name}" for name in glob.glob("*", root_dir=hooks, include_hidden=True)]
        for name in (*SETTINGS, *names):
            if _content(f"{self._path}/{name}") != _content(f"{saved}/{name}"):
                files.make_real_folders(self._path, Path(name).parent)
                files.remove(self._path / name)
                if (saved / name).exists():
                    shutil.copy(saved / name, self._path / name)


def link_objects(source: Path, target: Path) -> None:
    """From one git folder to a new one. Packing them would fail in a partial clone."""
    shutil.copytree(
        source / "objects",
        target / "objects",
        # Git may be writing an object for another slot, under a name that is about to vanish.
        ignore=shutil.ignore_patterns("tmp_*", "*.tmp"),
        copy_function=files.link_or_copy,
        dirs_exist_ok=True,
    )


def object_format(commit: str) -> str:
    return "sha256" if len(commit) == 64 else "sha1"


def _content(path: str | Path) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return None
