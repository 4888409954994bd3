"""Noticing that a pack's files are not what a run began with."""

import contextlib
from pathlib import Path
from urllib.parse import quote

from saggar.engine.host.context import Context
from saggar.engine.record.state_folder import StateFolder
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Refused
from saggar.system.jsondata import digest


def digests(pack: Pack) -> dict[str, str]:
    return {name: digest(data) for name, data in pack.files.items()}


def save(pack: Pack, folder: StateFolder) -> None:
    """So that a person can undo what an agent did to the pack."""
    files.remove(folder.pack_copy)
    for name, data in pack.files.items():
        outside = Path(name).is_absolute() or ".." in Path(name).parts
        copy = folder.pack_copy / (quote(name, safe="") if outside else name)
        files.write_atomically(copy, data, mode=0o600, sync=False)


def changed_on_disk(pack: Pack) -> list[str]:
    return [name for name, data in pack.files.items() if not _holds(pack.folder / name, data)]


def warn_of_changes(pack: Pack, folder: StateFolder, context: Context) -> None:
    if changed := changed_on_disk(pack):
        context.warn_once(
            f"The pack's files changed during the run: {', '.join(changed)}. This run keeps to the "
            f"originals, saved in {folder.pack_copy}. Check the change before you run again."
        )


def require_unchanged(pack: Pack, recorded: dict[str, str], folder: StateFolder) -> None:
    now = digests(pack)
    changes = [
        f"{name} is {'new' if name not in recorded else 'changed' if name in now else 'gone'}"
        for name in sorted(now.keys() | recorded.keys())
        if now.get(name) != recorded.get(name)
    ]
    if changes:
        raise Refused(
            f"The pack has changed since this run began: {', '.join(changes)}. To resume, put back "
            f"the originals from {folder.pack_copy}. To run the changed pack, use --fresh."
        )


def _holds(path: Path, data: bytes) -> bool:
    with contextlib.suppress(OSError):
        return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
    return False
