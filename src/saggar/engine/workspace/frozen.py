"""Putting injected files into a workspace, and back again."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from saggar.pack.injects import InjectedFile
from saggar.system import files
from saggar.system.errors import Refused


def require_no_folder_at(root: Path, path: str) -> None:
    if files.is_real_folder(root / path):
        raise Refused(
            f"[workspace].inject would put a file in place of the folder {path}. "
            f'To put it inside, write dst = "{path}/".'
        )


def place(root: Path, path: str, file: InjectedFile) -> None:
    files.make_real_folders(root, Path(path).parent)
    files.remove(root / path)
    files.write_atomically(root / path, file.data, sync=False)
    (root / path).chmod(0o755 if file.executable else 0o644)


class Frozen:
    """A frozen folder also loses new files: one `conftest.py` can rig a test suite."""

    def __init__(
        self, root: Path, injects: Mapping[str, InjectedFile], residents: Collection[str] | None
    ) -> None:
        """`residents` are other files that belong in frozen folders; by default, those there."""
        self._root = root
        self.files = {path: file for path, file in injects.items() if file.frozen}
        self._folders = {
            path.removesuffix(file.target) + file.within
            for path, file in self.files.items()
            if file.within
        }
        self.residents = frozenset(self._strangers() if residents is None else residents)
        self.exempt: frozenset[str] = frozenset()
        """Paths that saggar itself has filled for the moment."""

    def at(self, copy: Path) -> "Frozen":
        """The same files, in a copy of the workspace."""
        return Frozen(copy, self.files, self.residents)

    def put_back(self, *, keep_new: bool = False) -> list[str]:
        """Returns the paths that had been touched."""
        if self.files:
            files.unlock_if_locked(self._root, {os.path.dirname(path) for path in self.files})
        touched = self.altered()
        for path in touched:
            place(self._root, path, self.files[path])
        for path in () if keep_new else self._strangers() - self.residents - self.exempt:
            files.remove(self._root / path)
            if "__pycache__" not in path:
                touched.append(path)
        return sorted(touched)

    def altered(self) -> list[str]:
        return [
            path
            for path, file in self.files.items()
            if not (path in self.exempt or self._intact(path, file))
        ]

    def _intact(self, path: str, file: InjectedFile) -> bool:
        full = self._root / path
        try:
            status = full.lstat()
            return (
                stat.S_ISREG(status.st_mode)
                and bool(status.st_mode & 0o100) == file.executable
                and status.st_size == len(file.data)
                and os.path.realpath(full) == str(full)
                and full.read_bytes() == file.data
            )
        except OSError:
            return False

    def _strangers(self) -> set[str]:
        return set(self._contents()) - self.files.keys()

    def _contents(self) -> Iterator[str]:
        for folder in self._folders:
            if os.path.realpath(self._root / folder) == str(self._root / folder):
                files.unlock(self._root / folder)
            if files.is_real_folder(self._root / folder):
                yield from (str(p.relative_to(self._root)) for p in files.walk(self._root / folder))
