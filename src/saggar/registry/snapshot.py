"""A pack's folder as bytes, and as a folder again."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from saggar.engine.workspace.source import Source
from saggar.pack.load import load_pack
from saggar.pack.model import STATE_FOLDER, Pack
from saggar.system import files
from saggar.system.errors import Refused
from saggar.system.jsondata import digest

_SIZE_LIMIT = 256 << 20


@dataclass(frozen=True)
class Listing:
    """Paths start at the folder above the pack's, so that a composite's domains fit."""

    manifest: str
    blobs: dict[str, str]
    links: dict[str, str]
    executables: list[str]
    repositories: dict[str, str]
    """For each component whose [repo].path is not part of the pack, where that is."""
    version: int = 1

    def encode(self) -> bytes:
        return json.dumps(asdict(self), sort_keys=True).encode()


def capture(pack: Pack) -> tuple[Listing, dict[str, bytes]]:
    root = pack.folder.parent
    folders = {pack.folder, *(component.folder for component in pack.components)}
    without = [pack.workspace, *(component.own_workspace for component in pack.components)]
    without += [folder / STATE_FOLDER for folder in folders]
    paths = {Path(os.path.normpath(pack.folder / name)) for name in pack.files}
    paths |= {file.source for file in pack.injects.values()}
    repositories = _repositories(pack, folders)
    without += [
        Path(each) for each in repositories.values() if Path(each).is_relative_to(pack.folder)
    ]
    others = {path for f in folders for path in Source.at(f, os.environ, without).files()} - paths
    links = {path for path in others if path.is_symlink()}
    paths = {path for path in paths | others if links.isdisjoint([path, *path.parents])}
    if outside := [path for path in paths if not path.is_relative_to(root)]:
        raise Refused(
            f"The pack reads {outside[0]}, which cannot be stored. Move it into the pack."
        )
    if sum(path.stat().st_size for path in paths) > _SIZE_LIMIT:
        raise Refused(f"{pack.folder} holds over 256 MiB. Give the pack a folder of its own.")
    contents = {str(path.relative_to(root)): path.read_bytes() for path in paths}
    listing = Listing(
        manifest=str(pack.path.relative_to(root)),
        blobs={name: digest(data) for name, data in contents.items()},
        links={str(path.relative_to(root)): os.readlink(path) for path in links},
        executables=sorted(name for name in contents if (root / name).stat().st_mode & 0o100),
        repositories=repositories,
    )
    return listing, {digest(data): data for data in contents.values()}


def _repositories(pack: Pack, folders: set[Path]) -> dict[str, str]:
    """A repository is stored as a location, unless it is the pack's own folder."""
    found = {}
    for component in pack.components:
        if not (component.repo and (source := component.source_folder)):
            continue
        is_inner_repository = source not in folders and (source / ".git").exists()
        if is_inner_repository or not any(map(source.is_relative_to, folders)):
            found[component.place] = str(source)
        elif component.repo.ref:
            raise Refused(
                "The registry stores the pack's files without their history. Remove [repo].ref."
            )
    return found


def restore(listing: Listing, blob: Callable[[str], bytes], root: Path) -> Pack:
    """Put the stored files in `root`, beside the workspace and state of earlier runs."""
    for name, wanted in listing.blobs.items():
        path, data = root / name, blob(wanted)
        files.make_real_folders(root, Path(name).parent)
        if path.is_symlink() or not path.is_file() or path.read_bytes() != data:
            files.remove(path)
            files.write_atomically(path, data, sync=False)
        path.chmod(0o755 if name in listing.executables else 0o644)
    for name, target in listing.links.items():
        files.make_real_folders(root, Path(name).parent)
        if not ((root / name).is_symlink() and os.readlink(root / name) == target):
            files.remove(root / name)
            (root / name).symlink_to(target)
    pack = load_pack(root / listing.manifest)
    # Other additions may be what setup_cmd made, and the pack does not read them.
    read = [pack.folder / "STEER.md", *(file.source for file in pack.injects.values())]
    stored = {root / name for name in (*listing.blobs, *listing.links)}
    if added := [p for p in read if os.path.lexists(p) and stored.isdisjoint([p, *p.parents])]:
        for path in added:
            files.remove(path)
        pack = load_pack(root / listing.manifest)
    return pack.as_a_copy(listing.repositories)
