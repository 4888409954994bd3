"""The repositories that an agent works in, kept and discarded together."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from saggar.engine.host.context import Context
from saggar.engine.workspace.frozen import Frozen, require_no_folder_at
from saggar.engine.workspace.repository import Repository
from saggar.pack.model import Pack
from saggar.system import files

RESULTS = "RESULTS.md"
ESCALATION = "ESCALATION.json"
TASK_RESULT = "PLAN_TASK_RESULT.json"
_ENGINE_FILES = (RESULTS, ESCALATION, TASK_RESULT)

Trees = dict[str, str]
"""A git tree for each repository, by its place in the workspace."""
Commits = dict[str, str]


def strays(pack: Pack, top: Path) -> Iterator[Path]:
    """What lies in a composite's workspace outside every component, where no commit can hold it."""
    if pack.manifest.composite and files.is_real_folder(top):
        names = [*(each.place for each in pack.components), *pack.injects, *_ENGINE_FILES, ".git"]
        known = {top / name for name in names}
        parents = {parent for path in known for parent in path.parents}
        for folder in sorted(each for each in parents if each.is_relative_to(top)):
            if files.is_real_folder(folder) and known.isdisjoint([folder, *folder.parents]):
                yield from set(folder.iterdir()) - known - parents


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
        self._pack = pack
        self._injects = pack.injects
        self._stores = stores
        self._context = context
        unversioned = [PurePosixPath(path) for path in self.frozen.files]
        unversioned += map(PurePosixPath, _ENGINE_FILES)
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
        for repository in self._repositories.values() if save_changes else ():
            repository.require_on_branch()
        files.remove(self._stores)
        seeds = {self.folder / path for path, file in self._injects.items() if not file.frozen}
        commits = {place: each.adopt(seeds) for place, each in self._repositories.items()}
        self.frozen = Frozen(self.folder, self._injects, None)
        for path in self.frozen.files if save_changes else ():
            require_no_folder_at(self.folder, path)
        if save_changes and (found := self.snapshot()) != self.trees(commits):
            commits = self.commit(found, commits, "Save changes found in the workspace")
            self._context.progress.note("Committed the changes that were found in the workspace.")
        self.reset(commits)
        return commits

    def put_back_frozen(self) -> list[str]:
        """Also undoes edits to the repositories' own files in frozen folders."""
        touched = self.frozen.put_back()
        for place, repository in self._repositories.items() if self.frozen.residents else ():
            own = {os.path.relpath(path, place): path for path in self.frozen.residents}
            touched += [own[path] for path in repository.revert(own.__contains__)]
        return touched

    def changed(self, *, new_files: bool) -> list[str]:
        return [
            path for r in self._repositories.values() for path in r.changed(new_files=new_files)
        ]

    def snapshot(self) -> Trees:
        self._remove_strays()
        return {place: each.snapshot() for place, each in self._repositories.items()}

    def snapshot_of(self, copy: Path) -> Trees:
        """Of a copy that was made while the workspace was as last restored."""
        return {place: each.snapshot_of(copy / place) for place, each in self._repositories.items()}

    def restore(self, trees: Trees) -> None:
        self._remove_strays()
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

    def _remove_strays(self) -> None:
        """Left in place, they would count in a reading and be in no keep."""
        files.make_real_folders(self.folder.parent, Path(self.folder.name))
        for path in list(strays(self._pack, self.folder)):
            files.remove(path)
            if path.name != "__pycache__":
                self._context.warn_once(f"{path.name} is outside every component, and was removed.")
