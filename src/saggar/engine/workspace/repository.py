"""One repository of the workspace, tracked from a git folder that the agent does not work in.

The store has its own objects, index and configuration, so nothing that an agent does to the
workspace's `.git` can lose a commit or make saggar's git run a program.
"""

import contextlib
import os
import shlex
import shutil
from collections.abc import Callable, Collection, Iterable
from copy import copy as shallow_copy
from dataclasses import replace
from pathlib import Path

from saggar.engine.workspace.dot_git import (
    BRANCH,
    NO_PROGRAMS,
    UNVERSIONED_LIST,
    DotGit,
    object_format,
    refs_git,
)
from saggar.system import files
from saggar.system.errors import Refused
from saggar.system.git import Git, add_excludes
from saggar.system.watch import Watch

_UNTRACKED, _DELETED = "?", "D"
# That cache misses a file made within a second of a scan, once the index has been rewritten.
_NO_UNTRACKED_CACHE = "[core]\nuntrackedCache = false\n"


class Repository:
    def __init__(self, folder: Path, store: Path, unversioned: Collection[str], watch: Watch):
        """`unversioned` are paths that saggar writes itself. No snapshot or restore sees them."""
        self.folder = folder
        self._store = store
        self._unversioned = frozenset(unversioned)
        self._git = Git.sealed(
            store, watch, GIT_DIR=str(store), GIT_WORK_TREE=str(folder), **NO_PROGRAMS
        )
        self._git_in_tree = Git(folder, self._git.env, watch)
        self._dot_git = DotGit(folder, store, self._git)
        self._indexed: str | None = None
        self._published: str | None = None
        self._trees: dict[str, str] = {}
        files.remove(store / "index.lock")

    def adopt(self, seeds: Collection[Path]) -> str:
        """Fill the store from the workspace's `.git`, and return its HEAD."""
        dot_git = self.folder / ".git"
        head = refs_git(self.folder).ask("rev-parse", "--verify", "HEAD^{commit}")
        if head is None:
            raise Refused(
                f"The workspace {self.folder} has no commit at HEAD. Check one out there, "
                "or move the folder away to have it set up again."
            )
        former = self._replace_unversioned_list()
        self._store.mkdir(parents=True)
        Git.sealed(self._store, GIT_DEFAULT_REF_FORMAT="files")(
            "init", "--bare", "--template=", f"--object-format={object_format(head)}"
        )
        with (self._store / "config").open("a") as config:
            config.write(_NO_UNTRACKED_CACHE)
        shutil.copytree(
            dot_git / "objects",
            self._store / "objects",
            copy_function=files.link_or_copy,
            dirs_exist_ok=True,
        )
        (self._store / "info").mkdir(exist_ok=True)
        # Its index spares hashing every file, and keeps files that a filter wrote unchanged.
        for name in ("index", "shallow", "info/exclude"):
            if (dot_git / name).is_file():
                shutil.copy2(dot_git / name, self._store / name)
        if self._git.ask("read-tree", "--reset", head) is None:
            files.remove(self._store / "index")
        self._set_head(head)
        self._index(self.tree_of(head))
        nested = [path for path in self._changes() if path.endswith("/")]
        add_excludes(self._store / "info/exclude", nested)
        self.revert(lambda path: path in former and self.folder / path not in seeds)
        self._dot_git.remember_settings()
        return head

    def require_on_branch(self) -> None:
        git = refs_git(self.folder)
        if git.ask("rev-list", "-1", f"HEAD..refs/heads/{BRANCH}", "--"):
            raise Refused(
                f"The workspace's HEAD lacks commits of its branch {BRANCH}, which a run would "
                f"drop. To go on, run: git -C {shlex.quote(str(self.folder))} checkout {BRANCH}"
            )

    def changed(self, *, new_files: bool) -> list[str]:
        """Since the last snapshot or restore."""
        return [path for path, how in self._changes().items() if new_files or how != _UNTRACKED]

    def revert(self, chosen: Callable[[str], bool]) -> list[str]:
        """Undo some of the changes since the last snapshot or restore."""
        changes = {path: how for path, how in self._changes().items() if chosen(path)}
        self._undo(changes)
        return list(changes)

    def snapshot(self) -> str:
        """The tree of the files as they are."""
        changes = self._changes()
        while nested := [path for path in changes if path.endswith("/")]:
            # A repository made inside the workspace would be kept as an empty link to it.
            for path in nested:
                files.remove(self.folder / path / ".git")
            changes = self._changes()
        if changes or self._indexed is None:
            self._indexed = None
            deleted = [path for path, change in changes.items() if change == _DELETED]
            written = [path for path, change in changes.items() if change != _DELETED]
            self._for_paths(deleted, "update-index", "--force-remove")
            self._for_paths(written, "update-index", "--add", "--remove", "--replace")
            self._indexed = self._git("write-tree")
        return self._indexed

    def snapshot_of(self, copy: Path) -> str:
        view = shallow_copy(self)
        with files.scratch_folder(self._store) as scratch:
            shutil.copy2(self._store / "index", scratch / "index")
            elsewhere = {"GIT_WORK_TREE": str(copy), "GIT_INDEX_FILE": str(scratch / "index")}
            view.folder = copy
            view._git = view._git_in_tree = Git(
                copy, {**self._git.env, **elsewhere}, self._git.watch
            )
            return view.snapshot()

    def restore(self, tree: str) -> None:
        """Make the files equal `tree`. Those that `tree` has git ignore are left alone."""
        self._index(tree)
        reverted: set[str] = set()
        while changes := self._changes():
            rules = {path for path in changes if Path(path).name == ".gitignore"} - reverted
            self._undo({path: changes[path] for path in rules} or changes)
            if not rules:
                return
            reverted |= rules

    def commit(self, tree: str, parent: str, message: str) -> str:
        commit = self._git("commit-tree", tree, "-p", parent, stdin=message.encode())
        self._trees[commit] = tree
        return commit

    def publish(self, commit: str) -> None:
        """Point the workspace's HEAD at a commit whose tree the files already equal."""
        earlier, self._published = self._published, None
        if earlier != commit:
            self._set_head(commit)
        # Git replaces an index and never edits one, so a link keeps it for the next discard.
        files.link_or_copy(self._store / "index", self._store / "published-index")
        self._published = commit
        self._dot_git.point_at(commit)

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self._git("rev-parse", f"{commit}^{{tree}}")
        return self._trees[commit]

    def write_diff(self, old: str, new: str, prefix: str, output: Path) -> None:
        sides = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        # It needs no index, and reading a large one would take longer than the diff.
        git = replace(self._git, env={**self._git.env, "GIT_INDEX_FILE": "none"})
        git("diff-tree", "-p", "--binary", *sides, f"--output={output}", old, new)

    def _changes(self) -> dict[str, str]:
        """How the files differ from the index, by path."""
        files.make_real_folders(self.folder.parent, Path(self.folder.name))
        entries = self._git_in_tree(
            "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=all"
        ).split("\0")
        return {
            entry[3:]: entry[1]
            for entry in entries
            if entry and entry[1] != " " and entry[3:] not in self._unversioned
        }

    def _undo(self, changes: dict[str, str]) -> None:
        for path, how in changes.items():
            if how == _UNTRACKED:
                self._delete(path)
        tracked = [path for path, how in changes.items() if how != _UNTRACKED]
        self._for_paths(tracked, "checkout-index", "--force")

    def _replace_unversioned_list(self) -> set[str]:
        """Returns the paths that the last run injected and this one does not."""
        listing = self.folder / ".git" / UNVERSIONED_LIST
        before = os.fsdecode(listing.read_bytes()).split("\0") if listing.exists() else []
        now = sorted(self._unversioned)
        add_excludes(self.folder / ".git/info/exclude", now, instead_of=before)
        files.write_atomically(listing, os.fsencode("\0".join(now)), sync=False)
        return set(before) - self._unversioned

    def _index(self, tree: str) -> None:
        if tree != self._indexed:
            self._indexed = None
            if self._published and tree == self.tree_of(self._published):
                files.link_or_copy(self._store / "published-index", self._store / "index")
            else:
                self._git("read-tree", "--reset", tree)
            self._indexed = tree

    def _for_paths(self, paths: Iterable[str], *command: str) -> None:
        if listing := b"".join(os.fsencode(path) + b"\0" for path in paths):
            self._git_in_tree(*command, "-z", "--stdin", stdin=listing)

    def _delete(self, path: str) -> None:
        files.remove(self.folder / path)
        with contextlib.suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (self.folder / parent).rmdir()

    def _set_head(self, commit: str) -> None:
        files.write_atomically(self._store / "HEAD", f"{commit}\n".encode(), sync=False)
