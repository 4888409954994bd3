"""Reading the files that a pack puts into its workspace."""

import glob
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from saggar.pack.fields import inner_path
from saggar.pack.manifest import Inject
from saggar.system.files import walk
from saggar.system.text import suggestion

_LITTER = {".git", "__pycache__", ".DS_Store"}


@dataclass(frozen=True)
class InjectedFile:
    source: Path
    target: str
    """Relative to its repository."""
    data: bytes = field(repr=False)
    executable: bool
    frozen: bool
    within: str | None
    """The injected folder that it came in, if any."""


def read_inject(inject: Inject, pack: Path, without: Collection[Path]) -> list[InjectedFile]:
    """Raises ValueError with the cause. `without` are the folders that runs write to."""
    is_glob = not os.path.lexists(pack / inject.src) and glob.has_magic(inject.src)
    matches = glob.glob(inject.src, root_dir=pack, recursive=True) if is_glob else [inject.src]
    files = []
    for match in sorted(matches):
        source = Path(os.path.normpath(pack / match))
        _check_inside(source, pack)
        if any(source.is_relative_to(folder) for folder in without):
            continue
        target = PurePosixPath(inject.dst or source.relative_to(pack))
        if is_glob and inject.dst:
            target /= source.relative_to(_fixed_part(pack / inject.src))
        elif inject.dst and inject.dst.endswith("/") and not source.is_dir():
            target /= source.name
        within = str(target) if source.is_dir() and target.parts and not is_glob else None
        for path in _files_at(source, without):
            _check_inside(path, pack)
            place = inner_path(str(target / path.relative_to(source)))
            place = path.name if place == "." else place
            files.append(_read(path, place, frozen=inject.frozen, within=within))
    if not files:
        hint = suggestion(inject.src, os.listdir(pack)) or " Paths start at the manifest's folder."
        raise ValueError(f"{inject.src!r} matches no file of the pack.{hint}")
    return files


def _fixed_part(pattern: Path) -> Path:
    return next(parent for parent in pattern.parents if parent.is_dir())


def _files_at(source: Path, without: Collection[Path]) -> Iterator[Path]:
    if source.is_dir():
        for path in walk(source, without=without):
            if _LITTER.isdisjoint(path.relative_to(source).parts):
                yield path
    elif os.path.lexists(source):
        yield source


def _check_inside(path: Path, pack: Path) -> None:
    if not (path.is_relative_to(pack) and Path(os.path.realpath(path)).is_relative_to(pack)):
        raise ValueError(f"{path} leads outside the pack. Copy the file into the pack's folder.")


def _read(path: Path, target: str, *, frozen: bool, within: str | None) -> InjectedFile:
    if not path.is_file():
        raise ValueError(f"{path} is not a regular file, or a link to one. Inject files only.")
    try:
        executable = bool(path.stat().st_mode & 0o100)
        return InjectedFile(path, target, path.read_bytes(), executable, frozen, within)
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
