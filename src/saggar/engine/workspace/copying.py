"""Bringing the files of `[workspace].copy` into a checkout."""

import glob
import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from saggar.pack.model import Component, Pack
from saggar.system import files
from saggar.system.errors import Refused


def from_source(pack: Pack, component: Component, folder: Path) -> list[str]:
    """Returns the paths that it copied."""
    source, hidden = component.source_folder, [file.source for file in pack.holdout_injects]
    names = []
    for pattern in component.copied:
        assert source
        is_path = os.path.lexists(source / pattern)
        found = [pattern] if is_path else glob.glob(pattern, root_dir=source, recursive=True)
        if not found:
            raise Refused(f"[workspace].copy has {pattern!r}, which matches nothing in {source}.")
        for name in (each for each in found if source / each not in hidden):
            if folder.is_relative_to(source / name):
                raise Refused(f"[workspace].copy has {pattern!r}, which holds the workspace.")
            _copy(source, name, folder, hidden)
            for path in files.walk(folder / name) if (folder / name).is_dir() else ():
                files.repoint_link(path.relative_to(folder), source, folder)
            names.append(name)
    return names


def from_snapshot(pack: Pack, component: Component, folder: Path, scratch: Path) -> None:
    """The source may change during a run, and rooms with different data would not compare."""
    place = scratch / "copied" / str(pack.components.index(component))
    snapshot, listing = place / "files", place / "names.json"
    place.mkdir(parents=True, exist_ok=True)
    with files.locked(place, wait=True):
        if not listing.exists():
            files.remove(snapshot)
            snapshot.mkdir()
            names = from_source(pack, component, snapshot)
            files.write_atomically(listing, json.dumps(names).encode(), sync=False)
    for name in json.loads(listing.read_bytes()):
        _copy(snapshot, name, folder)


def _copy(source: Path, name: str, folder: Path, hidden: Collection[Path] = ()) -> None:
    files.make_real_folders(folder, Path(name).parent)
    if (source / name).is_dir():
        files.copy_tree(source / name, folder / name, without=hidden)
    else:
        files.remove(folder / name)
        shutil.copy2(source / name, folder / name)
