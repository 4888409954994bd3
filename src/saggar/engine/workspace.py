"""The repositories that an agent works in, kept and discarded together."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath

from saggar.engine.context import Context
from saggar.engine.frozen import Frozen
from saggar.engine.repository import Repository
from saggar.pack.model import Pack
from saggar.system import files

RESULTS = "RESULTS.md"
ESCALATION = "ESCALATION.json"
TASK_RESULT = "PLAN_TASK_RESULT.json"

Trees = dict[str, str]
"""A git tree for each repository, by its place in the workspace."""
Commits = dict[str, str]


class Workspace:
    def __init__(
        self,
        pack: Pack,
        folder: Path,
        stores: Path,
        context: Context,
        residents: Collection[str] | None = None,
    ) -> None:
        self.folder = folder
        self.frozen = Frozen(folder, pack.injects, residents)
        self._stores = stores
        self._context = context
        unversioned = [PurePosixPath(path) for path in self.frozen.files]
        unversioned += map(PurePosixPath, (RESULTS, ESCALATION, TASK_RESULT))
        self._repositories = {
            place: Repository(
                folder / place,
                stores / str(index),
                [
                    str(path.relative_to(place))
                    for path in unversioned
                    if path.is_relative_to(place)
                ],
                context.watch,
            )
            for index, place in enumerate(component.place for component in pack.components)
        }

    def adopt(self, *, save_changes: bool = True) -> Commits:
        """Begin to track the workspace. Changes that nobody committed get a commit of their own."""
        files.remove(self._stores)
        commits = {place: each.adopt() for place, each in self._repositories.items()}
        if save_changes and (found := self.snapshot()) != self.trees(commits):
            commits = self.commit(found, commits, "Save changes found in the workspace")
            self._context.progress.note("Committed the changes that were found in the workspace.")
        self.reset(commits)
        return commits

    def snapshot(self) -> Trees:
        return {place: each.snapshot() for place, each in self._repositories.items()}

    def restore(self, trees: Trees) -> None:
        for place, repository in self._repositories.items():
            repository.restore(trees[place])
        self.frozen.put_back()

    def commit(self, trees: Trees, parents: Commits, message: str) -> Commits:
        """A repository that did not change gets no commit."""
        return {
            place: parents[place]
            if trees[place] == repository.tree_of(parents[place])
            else repository.commit(trees[place], parents[place], message)
            for place, repository in self._repositories.items()
        }

    def reset(self, commits: Commits) -> None:
        """Put the files and HEAD at these commits, whatever was done to either."""
        self.restore(self.trees(commits))
        for place, repository in self._repositories.items():
            repository.publish(commits[place])

    def trees(self, commits: Commits) -> Trees:
        return {place: each.tree_of(commits[place]) for place, each in self._repositories.items()}

    def save_diff(self, old: Trees, new: Trees, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        part = self._context.scratch / "part.diff"
        with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as diff:
            for place, repository in self._repositories.items():
                prefix = "" if place == "." else f"{place}/"
                repository.write_diff(old[place], new[place], prefix, part)
                with part.open(encoding="utf-8", errors="surrogateescape", newline="") as lines:
                    diff.writelines(map(self._context.mask.text, lines))
