"""Holding the workspace and the world at the best that the log records."""

import os
from dataclasses import dataclass

from saggar.engine.record.candidate import Commits, Label, Trees
from saggar.engine.record.events import Abandoned
from saggar.engine.record.log import RunLog
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.turns.notes import Notes
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.world import World
from saggar.system import files


@dataclass(frozen=True)
class Best:
    checkout: Checkout
    world: World
    notes: Notes
    log: RunLog
    folder: StateFolder

    def advance(self, commits: Commits, keep: int) -> None:
        """Make these commits ready to be that keep. They are once its row is in the log."""
        self.checkout.reset(commits)
        self.world.snapshot(str(keep))
        if self.world.pack.manifest.world.snapshot_cmd:
            self.checkout.reset(commits)

    def restore(self) -> None:
        """A person's edit that has no row yet stays in the workspace."""
        state = self.log.state
        self.checkout.reset(state.commits)
        if state.archive.candidates and self.world.restore(str(len(state.archive.keeps))):
            # What a hook leaves behind would pass for the agent's next change.
            self.checkout.reset(state.commits)
        if state.edit:
            self.checkout.reset(state.edit)

    def abandon_work(self, reason: str) -> Abandoned | None:
        """Restore the best, first saving the files and the evidence that no row accounts for."""
        state, trees = self.log.state, self.checkout.snapshot()
        self.notes.sync()
        logged = [
            step.candidate.trees for step in state.wide.values() if not state.archive.iteration
        ]
        is_logged = trees in logged or (state.edit and trees == self.checkout.trees(state.edit))
        saved = self.set_aside(state.archive.iteration + 1, reason, None if is_logged else trees)
        for name in os.listdir(self.folder.evidence) if self.folder.evidence.exists() else ():
            if self._is_unaccounted(name):
                self.set_aside(name, reason, None)
        self.restore()
        return saved

    def set_aside(self, was: Label, reason: str, trees: Trees | None) -> Abandoned | None:
        """Keep a try that got no verdict under a label of its own, so that its own is free."""
        state, evidence = self.log.state, self.folder.evidence / str(was)
        name = self.folder.unused(f"diffs/{was}-abandoned-{{}}.diff").name
        diff = self.save_diff(trees, name) if trees else None
        if not (diff or evidence.exists()):
            return None
        label, commits = f"f{len(state.abandoned) + 1}", None
        if diff and trees:
            commits = self.checkout.commit(trees, state.commits, f"Abandoned try {was}\n", label)
        carried = state.was_cut_short and was == state.archive.iteration + 1
        event = Abandoned(
            label=label, was=was, reason=reason, diff=diff, commits=commits, carried=carried
        )
        event = self.log.append(event)
        if evidence.exists():
            files.remove(self.folder.evidence / label)
            evidence.rename(self.folder.evidence / label)
        return event

    def save_diff(self, trees: Trees, name: str) -> str | None:
        """Returns its path from the state folder, or None where nothing differs from the best."""
        best = self.checkout.trees(self.log.state.commits)
        if trees == best:
            return None
        self.checkout.save_diff(best, trees, self.folder.diffs / name)
        return f"{self.folder.diffs.name}/{name}"

    def _is_unaccounted(self, name: str) -> bool:
        state = self.log.state
        if name[0] == "w" and name[1:].isdigit():
            return int(name[1:]) not in state.wide
        return name.removeprefix("e").isdigit() and name != "0" and state.archive.get(name) is None
