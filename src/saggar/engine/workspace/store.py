"""saggar's own git folder for one repository, which holds every candidate as a commit.

It has its own objects, index and configuration, so nothing that an agent does to the workspace's
`.git` can lose a commit or make saggar's git run a program.
"""

import functools
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from saggar.engine.record.candidate import Label
from saggar.engine.workspace.dot_git import (
    CONVERSIONS,
    NO_PROGRAMS,
    SHARED_REFS,
    link_objects,
    object_format,
    refs_git,
)
from saggar.system import files
from saggar.system.git import Git
from saggar.system.watch import Watch

# That cache misses a file made within a second of a scan, once the index has been rewritten.
_NO_UNTRACKED_CACHE = b"[core]\nuntrackedCache = false\n"


class Store:
    def __init__(self, path: Path, watch: Watch) -> None:
        self.path = path
        self.git = Git.sealed(path, watch, GIT_DIR=str(path), **NO_PROGRAMS)
        self._trees: dict[str, str] = {}
        # A clean room asks for those of the same few trees at each reading.
        self.paths = functools.lru_cache(4)(self._paths)

    def create(self, dot_git: Path, head: str) -> None:
        files.remove(self.path)
        files.make_private_folder(self.path.parent)
        self.path.mkdir()
        # Refs in plain files can be copied to a store that has no objects yet.
        Git.sealed(self.path, GIT_DEFAULT_REF_FORMAT="files")(
            "init", "--bare", "--template=", f"--object-format={object_format(head)}"
        )
        link_objects(dot_git, self.path)
        with (self.path / "config").open("ab") as config:
            config.write(_NO_UNTRACKED_CACHE + files.read_start(dot_git / CONVERSIONS, 1 << 20))
        (self.path / "info").mkdir(exist_ok=True)
        # Its index spares hashing every file.
        for name in ("index", "shallow", "info/exclude"):
            if (dot_git / name).is_file():
                shutil.copy2(dot_git / name, self.path / name)
        listing = ("for-each-ref", "--format=%(objectname) %(refname)", *SHARED_REFS)
        (self.path / "packed-refs").write_bytes(refs_git(dot_git.parent).raw(*listing))
        self._point("HEAD", head)

    def share(self, path: Path, head: str) -> None:
        """Make a store with the same objects and an index of its own, for another checkout."""
        (path / "refs").mkdir(parents=True)
        (path / "objects").symlink_to(self.path / "objects")
        (path / "HEAD").write_bytes(f"{head}\n".encode())
        for name in ("info", "settings"):
            shutil.copytree(self.path / name, path / name)
        for name in ("config", "shallow", "packed-refs"):
            if (self.path / name).is_file():
                shutil.copy(self.path / name, path)

    def empty_copy(self, path: Path, head: str) -> None:
        """For another machine, which gets the objects by `pack`."""
        self.share(path, head)
        (path / "objects").unlink()
        (path / "objects").mkdir()

    def pack(self, commit: str, known: Sequence[str]) -> bytes:
        """The objects that `known` lacks. A first pack has those of the branches and tags too."""
        revisions = [commit, *(f"^{each}" for each in known)]
        if not known:
            revisions += self.git("for-each-ref", "--format=%(objectname)", *SHARED_REFS).split()
        listing = "".join(f"{each}\n" for each in revisions).encode()
        # A partial clone lacks the files of its history.
        flags = ("-q", "--revs", "--stdout", "--missing=allow-any")
        return self.git.raw("pack-objects", *flags, stdin=listing)

    def take_in(self, pack: bytes) -> None:
        """Later packs are small, and git slows down with every pack that it has to open."""
        is_first = not (self.path / "objects/pack").exists()
        self.git(*(("index-pack", "--stdin") if is_first else ("unpack-objects", "-q")), stdin=pack)

    def _paths(self, tree: str) -> tuple[str, ...]:
        return tuple(self.git("ls-tree", "-r", "-z", "--name-only", tree).split("\0")[:-1])

    def fetch(self, folder: Path, head: str, known: str) -> None:
        """Take in the commits that a person has made in a checkout."""
        revisions = f"{head}\n^{known}\n".encode()
        pack = refs_git(folder).raw("pack-objects", "-q", "--revs", "--stdout", stdin=revisions)
        self.git("unpack-objects", "-q", stdin=pack)

    def commit(self, tree: str, parent: str, message: str) -> str:
        text = message.replace("\0", "").encode(errors="replace")
        commit = self.git("commit-tree", tree, "-p", parent, stdin=text)
        self._trees[commit] = tree
        return commit

    def name(self, label: Label, commit: str) -> None:
        self._point(f"refs/candidates/{label}", commit)

    def set_head(self, commit: str) -> None:
        if files.read_start(self.path / "HEAD", 100) != f"{commit}\n".encode():
            self._point("HEAD", commit)

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self.git("rev-parse", "--verify", f"{commit}^{{tree}}")
        return self._trees[commit]

    def paths_changed(self, old: str, new: str) -> list[str]:
        listed = self._without_index("diff-tree", "-r", "--name-only", "-z", old, new)
        return listed.split("\0")[:-1]

    def entries_changed(self, old: str, new: str) -> bytes:
        """As `git update-index --index-info` takes them."""
        listed = self._without_index.raw("diff-tree", "-r", "-z", old, new)
        return re.sub(rb":\d+ (\d+) \w+ (\w+) \w\0([^\0]+\0)", rb"\1 \2\t\3", listed)

    def edited(self, tree: str, entries: Sequence[bytes]) -> str:
        """By entries such as those."""
        if not entries:
            return tree
        with files.scratch_folder() as scratch:
            git = replace(self.git, env={**self.git.env, "GIT_INDEX_FILE": str(scratch / "index")})
            git("read-tree", tree)
            git("update-index", "-z", "--index-info", stdin=b"\0".join([*entries, b""]))
            return git("write-tree")

    def write_patch(self, old: str, new: str, output: Path, prefix: str = "") -> None:
        sides = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        self._without_index("diff-tree", "-p", "--binary", *sides, f"--output={output}", old, new)

    @property
    def _without_index(self) -> Git:
        """A diff needs none, and reading a large one would take longer than the diff."""
        return replace(self.git, env={**self.git.env, "GIT_INDEX_FILE": "none"})

    def _point(self, ref: str, commit: str) -> None:
        # A kill can leave the lock.
        files.remove(self.path / f"{ref}.lock")
        self.git("update-ref", "--no-deref", ref, commit)
