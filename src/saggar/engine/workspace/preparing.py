"""Giving a new checkout what no commit holds: the files of `copy`, and what prepare_cmd makes."""

import json
import os
from pathlib import Path

from saggar.engine.host.context import Context
from saggar.engine.host.shell import Command, run_shell
from saggar.engine.record.candidate import Commits
from saggar.engine.record.evidence import Evidence
from saggar.engine.workspace import copying
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.dot_git import PREPARED
from saggar.pack.host_env import inherited
from saggar.pack.model import Component, Pack
from saggar.system import files
from saggar.system.errors import Failed


def prepare(
    pack: Pack,
    checkout: Checkout,
    commits: Commits,
    context: Context,
    evidence: Evidence,
    *,
    is_room: bool = False,
) -> bool:
    """Returns whether there was anything to do, which leaves the checkout at `commits`."""
    was_needed = False
    for component in pack.components:
        folder = checkout.folder / component.place
        recipe = [str(folder), component.prepare_cmd, list(component.copied)]
        sign = folder / ".git" / PREPARED
        earlier = json.loads(files.read_start(sign, 1 << 24) or b"{}")
        is_whole = all(os.path.lexists(folder / path) for path in earlier.get("made", []))
        if (is_whole and earlier.get("recipe") == recipe) or not any(recipe[1:]):
            continue
        was_needed = True
        checkout.reset(commits)
        # A virtual environment that was made elsewhere would install into that other place.
        for path in earlier.get("made", []):
            files.remove_with_empty_folders(folder, path)
        before = checkout.untracked(component.place)
        context.progress.phase("prepare")
        try:
            if is_room and component.copied:
                copying.from_snapshot(pack, component, folder, context.scratch)
            else:
                copying.from_source(pack, component, folder)
            _run(component, folder, context, evidence)
        except BaseException:
            for path in checkout.untracked(component.place) - before:
                files.remove(folder / path)
            checkout.reset(commits)
            raise
        made = sorted(checkout.untracked(component.place) - before)
        files.write_atomically(
            sign, json.dumps({"version": 1, "recipe": recipe, "made": made}).encode()
        )
        checkout.ignore(component.place, made)
        if edited := checkout.changed(new_files=False):
            context.warn_once(
                f"prepare_cmd changed {edited[0]}, which git tracks. That is undone, so that it "
                "does not reach your code as the agent's work."
            )
        checkout.reset(commits)
    return was_needed


def _run(component: Component, folder: Path, context: Context, evidence: Evidence) -> None:
    if component.prepare_cmd:
        command = Command("prepare_cmd", component.prepare_cmd, folder, evidence)
        ran = run_shell(context, command, inherited(context.environ))
        if ran.failure:
            raise Failed(f"{ran.explain('[workspace].prepare_cmd')}\n{evidence.whereabouts}")
