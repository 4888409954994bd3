"""The code that `--repo` names, and which of its files a workspace would get."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.workspace.source import Source
from saggar.system import files
from saggar.system.errors import Refused
from saggar.system.git import Git

_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


@dataclass(frozen=True)
class Code:
    table: dict[str, str]
    """The manifest's [repo]."""
    folder: Path
    paths: frozenset[str]
    """The files that a workspace would have."""
    uncommitted: frozenset[str]
    """New or changed files that git does not ignore, and that a clone would lack."""

    def has(self, path: str) -> bool:
        """As a file or a folder."""
        return path in self.paths or any(each.startswith(f"{path}/") for each in self.paths)


@contextlib.contextmanager
def opened(repo: str | None, pack: Path) -> Iterator[Code]:
    if repo is None and Git.as_user(Path(), os.environ).ask("rev-parse", "--git-dir") is None:
        raise Refused("This folder is in no git repository. Say where the code is, with --repo.")
    folder = Path(os.path.expanduser(repo or "."))
    if folder.is_dir():
        yield _survey(folder.resolve(), {"path": os.path.relpath(folder.resolve(), pack.resolve())})
    elif repo and _URL.match(repo):
        with files.scratch_folder() as scratch:
            git = Git.as_user(scratch, os.environ)
            if said := git.complaint("clone", "-q", "--depth=1", "--template=", "--", repo, "."):
                raise Refused(f"--repo {repo} cannot be cloned. Git says:\n{said}")
            yield _survey(scratch, {"url": repo})
    else:
        raise Refused(f"--repo {repo} is not a folder. Give the code's folder, or a git URL.")


def _survey(folder: Path, table: dict[str, str]) -> Code:
    source = Source.at(folder, os.environ, ())
    paths, uncommitted = source.files(), []
    if source.head():
        uncommitted = source.uncommitted()
        committed = source.git("ls-tree", "-rz", "--name-only", "HEAD").split("\0")[:-1]
        new = set(uncommitted) - {folder / name for name in committed}
        paths = [*(folder / name for name in committed), *(set(paths) - new)]
    if not paths:
        raise Refused(f"{table.get('url', folder)} has no files to improve. Check --repo.")
    names = (frozenset(str(p.relative_to(folder)) for p in each) for each in (paths, uncommitted))
    return Code(table, folder, *names)
