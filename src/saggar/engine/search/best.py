"""Holding the workspace and the world at the best that the log records."""

from dataclasses import dataclass

from saggar.engine.record.log import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.workspace.checkout import Commits, Trees, Workspace
from saggar.engine.workspace.world import World


@dataclass(frozen=True)
class Incumbent:
    workspace: Workspace
    world: World
    state: RunState
    folder: StateFolder

    def advance(self, commits: Commits, keep: int) -> None:
        """Make these commits ready to be that keep. They are once its row is in the log."""
        self.workspace.reset(commits)
        self.world.snapshot(str(keep))
        if self.world.pack.manifest.world.snapshot_cmd:
            self.workspace.reset(commits)

    def restore(self) -> None:
        self.workspace.reset(self.state.commits)
        if self.state.best and self.world.has_snapshot(str(self.state.kept)):
            self.world.restore(str(self.state.kept))
            # What a hook leaves behind would pass for the agent's next change.
            self.workspace.reset(self.state.commits)

    def abandon_work(self) -> str | None:
        """Restore the best, first saving work that no row accounts for. Returns where."""
        name = self.folder.unused(f"diffs/{self.state.iteration + 1}-abandoned-{{}}.diff").name
        saved = self.save_diff(self.workspace.snapshot(), name)
        self.restore()
        return saved

    def save_diff(self, trees: Trees, name: str) -> str | None:
        """Returns its path from the state folder, or None where nothing differs from the best."""
        best = self.workspace.trees(self.state.commits)
        if trees == best:
            return None
        self.workspace.save_diff(best, trees, self.folder.diffs / name)
        return f"{self.folder.diffs.name}/{name}"
