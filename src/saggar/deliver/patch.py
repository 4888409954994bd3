"""The kept changes as a patch, for a source that is no repository."""

import os
import shlex
from pathlib import Path

from saggar.deliver.lineage import Lineage
from saggar.engine.workspace.setup import Setup
from saggar.system import files
from saggar.system.git import Git


def write_patch(setup: Setup, lineage: Lineage) -> tuple[Path, str] | None:
    """The file, and the command that applies it. None where the source has it all."""
    store = lineage.store
    way = setup.way_home(store.git, lineage.base, lineage.head)
    start = way.last_home()
    if not (touched := store.paths_changed(start, lineage.head)):
        return None
    seeds = {file.target for file in setup.component.injects if not file.frozen}
    if setup.source and (seeded := seeds.intersection(touched)):
        start = _as_in_source(setup, store.git, start, seeded)
    path = setup.state.landed / f"{setup.folder.name}.patch"
    files.make_private_folder(path.parent)
    store.write_patch(start, lineage.head, path)
    return path, f"{setup.for_the_user(way).apply_command} {shlex.quote(str(path))}"


def _as_in_source(setup: Setup, store: Git, start: str, paths: set[str]) -> str:
    """The source never had the seeds, so for those the patch starts from what it does have."""
    assert setup.source
    places = {
        "GIT_INDEX_FILE": setup.context.scratch / "index",
        "GIT_WORK_TREE": setup.source.folder,
    }
    git = Git(setup.source.folder, {**store.env, **{k: str(v) for k, v in places.items()}})
    git("read-tree", start)
    git("update-index", "--add", "--remove", "-z", "--stdin", stdin=os.fsencode("\0".join(paths)))
    return git("write-tree")
