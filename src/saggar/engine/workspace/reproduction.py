"""What someone who has only the repository needs, to take the run's measurement."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from saggar.engine.workspace.setup import Setup
from saggar.pack import scripts
from saggar.pack.model import Pack
from saggar.system.jsondata import Json
from saggar.system.text import decode


def reproduction(pack: Pack, setups: Sequence[Setup]) -> Json | None:
    """Nothing hidden is in it. Of the `files` that the repository lacks, some have their text."""
    if not (judge := pack.manifest.judge):
        return None
    tracked = dict(pair for setup in setups for pair in _tracked(setup))
    prepare = [_copy(origin, target) for target, origin in tracked.items() if origin != target]
    for each in pack.components:
        if each.prepare_cmd and (command := scripts.unwrapped(each.prepare_cmd)):
            is_top = each.place == "."
            prepare.append(command if is_top else f"(cd {shlex.quote(each.place)}\n{command}\n)")
    published = pack.published
    files = {
        target: decode(file.data) if target in published else None
        for target, file in pack.injects.items()
        if target not in tracked and not _is_the_agents(pack, target)
    }
    for name in scripts.run_in_place(pack, "\n".join(judge.commands)):
        files[os.path.relpath(pack.folder / name, pack.workspace)] = None
    return {
        "prepare": prepare,
        "test": [scripts.unwrapped(e) for e in (judge.check_cmd, judge.full_check_cmd) if e],
        "benchmark": [scripts.unwrapped(judge.measure_cmd)],
        "focus": judge.focus,
        "tolerance": judge.tolerance,
        "files": files,
        "checkouts": [
            str(each)
            for each in (pack.workspace, *(c.source_folder for c in pack.components))
            if each
        ],
    }


def _is_the_agents(pack: Pack, target: str) -> bool:
    """agent_cmd names it, and nothing else does."""
    judge, name = pack.manifest.judge, PurePosixPath(target)
    if not (judge and name.name in (pack.manifest.agent.agent_cmd or "")):
        return False
    others = [*judge.commands, *(each.prepare_cmd or "" for each in pack.components)]
    others += [decode(file.data) for path, file in pack.injects.items() if path != target]
    # Python imports a module without its suffix.
    word = re.escape(name.stem if name.suffix == ".py" else name.name)
    return not any(re.search(rf"(?<![\w-]){word}(?![\w-])", each) for each in others)


def _tracked(setup: Setup) -> Iterator[tuple[str, str]]:
    """For each inject that the repository has, where it goes and where it is."""
    if not (setup.component.injects and (source := setup.source)):
        return
    # Not the index, whose reading would run any monitor that a turn has put in git's settings.
    committed = source.git.ask("ls-tree", "-rz", "--name-only", "HEAD") or ""
    paths, place = set(committed.split("\0")), setup.component.place
    for file in setup.component.injects:
        for path in (file.target, os.path.relpath(file.source, source.folder)):
            with contextlib.suppress(OSError):
                if path in paths and (source.folder / path).read_bytes() == file.data:
                    yield str(PurePosixPath(place, file.target)), str(PurePosixPath(place, path))
                    break


def _copy(origin: str, target: str) -> str:
    folder = os.path.dirname(target)
    return f"mkdir -p {shlex.quote(folder)} && " * bool(folder) + shlex.join(["cp", origin, target])
