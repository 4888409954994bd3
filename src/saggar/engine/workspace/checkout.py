"""The repositories that an agent works in, kept and discarded together."""

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy as shallow_copy
from pathlib import Path, PurePosixPath
from typing import Concatenate, ParamSpec, TypeVar

from saggar.engine.host.context import Context
from saggar.engine.record.candidate import Commits, Label, Trees
from saggar.engine.record.commits import FOUND_EDITS
from saggar.engine.record.measured import Tallies
from saggar.engine.workspace import diffs, leaks
from saggar.engine.workspace.dot_git import BRANCH, PREPARED
from saggar.engine.workspace.frozen import Frozen, require_no_folder_at
from saggar.engine.workspace.repository import Repository
from saggar.engine.workspace.store import Store
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Refused
from saggar.system.git import Git, GitError

RESULTS = "RESULTS.md"
NOTES = "SAGGAR_NOTES.md"
ESCALATION = "ESCALATION.json"
TASK_RESULT = "PLAN_TASK_RESULT.json"
PATCHES = ".saggar-patches"
_ENGINE_FILES = (RESULTS, NOTES, ESCALATION, TASK_RESULT, PATCHES)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def strays(pack: Pack, top: Path) -> Iterator[Path]:
    """What lies in a composite's workspace outside every component, where no commit can hold it."""
    if pack.manifest.composite and files.is_real_folder(top):
        names = [*(each.place for each in pack.components), *pack.injects, *_ENGINE_FILES, ".git"]
        names += pack.metric_files
        known = {top / name for name in names}
        parents = {parent for path in known for parent in path.parents}
        for folder in sorted(each for each in parents if each.is_relative_to(top)):
            if files.is_real_folder(folder) and known.isdisjoint([folder, *folder.parents]):
                yield from set(folder.iterdir()) - known - parents


def _from_top(place: str, path: str) -> str:
    return path if place == "." else f"{place}/{path}"


def unlock_repositories(pack: Pack, top: Path) -> None:
    """A killed turn can leave even their `.git` unreadable."""
    files.unlock_if_locked(top, [component.place for component in pack.components])
    for folder in (top / component.place for component in pack.components):
        if files.is_real_folder(folder):
            files.unlock(folder / ".git")


def _unlocking(
    method: Callable[Concatenate["Checkout", Arguments], Result],
) -> Callable[Concatenate["Checkout", Arguments], Result]:
    """Walking every file in each iteration would be slow, so locks are lifted once one is met."""

    @functools.wraps(method)
    def again_if_locked(
        self: "Checkout", /, *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> Result:
        try:
            self._make_folders()
            return method(self, *arguments, **keywords)
        except (PermissionError, GitError):
            files.unlock(self.folder)
            self._make_folders()
            return method(self, *arguments, **keywords)

    return again_if_locked


class Checkout:
    def __init__(
        self,
        pack: Pack,
        folder: Path,
        stores: Path,
        context: Context,
        residents: Collection[str] | None = None,
    ) -> None:
        unlock_repositories(pack, folder)
        self.folder = folder
        self.frozen = Frozen(folder, pack.injects, residents)
        self.is_built = False
        """check_cmd has passed on its files, and what that built is still there."""
        self.tests: Tallies | None = None
        """What check_cmd counted then."""
        self._generated: dict[str, object] = {}
        """The stamps of the tracked files that check_cmd wrote."""
        self._pack = pack
        self._context = context
        own = (*self.frozen.files, *_ENGINE_FILES, *pack.metric_files)
        unversioned = [PurePosixPath(path) for path in own]
        self._repositories = {
            place: Repository(
                folder / place,
                Store(stores / str(index), context.watch),
                [str(p.relative_to(place)) for p in unversioned if p.is_relative_to(place)],
            )
            for index, place in enumerate(component.place for component in pack.components)
        }
        self._stores = {place: each.store for place, each in self._repositories.items()}

    @_unlocking
    def adopt(self, *, save_changes: bool = True) -> Commits:
        """Begin to track the workspace. Changes that nobody committed get a commit of their own."""
        for repository in self._repositories.values() if save_changes else ():
            repository.require_on_branch()
        # During a run, HEAD may be on a side line.
        commits = self.track("HEAD" if save_changes else f"refs/heads/{BRANCH}")
        for path in self.frozen.files if save_changes else ():
            require_no_folder_at(self.folder, path)
        if save_changes and (found := self.snapshot()) != self.trees(commits):
            commits = self.commit(found, commits, FOUND_EDITS)
            self._context.progress.note("Committed the changes that were found in the workspace.")
        self.reset(commits)
        return commits

    def track(self, revision: str = "HEAD") -> Commits:
        """Fill the stores, and leave the files as they are."""
        injects = self._pack.injects
        seeds = {self.folder / path for path, file in injects.items() if not file.frozen}
        commits = {place: each.adopt(seeds, revision) for place, each in self._repositories.items()}
        self.frozen = Frozen(self.folder, injects, None)
        return commits

    @property
    def is_there(self) -> bool:
        """False once a repository's folder has been deleted or emptied."""
        return all(any((self.folder / place).glob("*")) for place in self._repositories)

    def reopen(self) -> None:
        """Go on tracking it, in a resume."""
        for repository in self._repositories.values():
            repository.reopen()

    def remove_remotes(self) -> None:
        for repository in self._repositories.values():
            repository.dot_git.remove_remotes()

    @_unlocking
    def save_edits(self, known: Commits) -> Commits:
        """Commits for all that a person has done since `known`, their own commits included."""
        for repository in self._repositories.values():
            repository.require_on_branch()
        heads = {
            place: each.take_commits(known[place]) for place, each in self._repositories.items()
        }
        if touched := self.frozen.put_back():
            self._context.warn_once(f"Edits to frozen files are undone: {', '.join(touched)}.")
        trees = self.snapshot()
        frozen = {*self.frozen.residents, *self.frozen.files}
        if edited := frozen.intersection(self.paths_changed(self.trees(known), trees)):
            raise Refused(
                f"{self.folder / min(edited)} is part of the judge and has been edited, so scores "
                "would not compare. Undo that to resume, or start again with --fresh."
            )
        return self.commit(trees, heads, FOUND_EDITS)

    @_unlocking
    def put_back_frozen(self, since: Commits | None = None) -> list[str]:
        """Undo what was done to injects, to frozen folders, to submodules, and outside `editable`.

        That is since the last snapshot or restore, unless commits are given.
        """
        touched = [*self._put_back_submodules(), *self.frozen.put_back()]
        has_submodules = any(each.submodules.paths for each in self._repositories.values())
        if self.frozen.residents or self._pack.has_editable or has_submodules:
            for place, repository in self._repositories.items():
                if since:
                    repository.compare_with(since[place])
                chosen = functools.partial(self._is_frozen, place)
                touched += [_from_top(place, path) for path in repository.revert(chosen)]
        return touched

    @_unlocking
    def allowed_snapshot(self, since: Commits | None = None) -> tuple[list[str], Trees]:
        """The paths that `put_back_frozen` gives, and then the `snapshot`."""
        touched, trees = [*self._put_back_submodules(), *self.frozen.put_back()], {}
        self.is_built = False
        self._remove_strays()
        for place, repository in self._repositories.items():
            if since:
                repository.compare_with(since[place])
            undone, trees[place] = repository.snapshot(functools.partial(self._is_frozen, place))
            touched += [_from_top(place, path) for path in undone]
        self._warn_of_large_files()
        return touched, trees

    def _put_back_submodules(self) -> list[str]:
        return [
            _from_top(place, path)
            for place, repository in self._repositories.items()
            for path in repository.submodules.put_back()
        ]

    def _is_frozen(self, place: str, path: str) -> bool:
        if path == ".gitmodules" and self._repositories[place].submodules.paths:
            return True
        path = _from_top(place, path)
        return path in self.frozen.residents or not self._pack.may_edit(path)

    @_unlocking
    def changed(self, *, new_files: bool) -> list[str]:
        """Since the last snapshot or restore, and apart from the build."""
        return [
            path
            for place, repository in self._repositories.items()
            for path in repository.changed(new_files=new_files)
            if not self._is_as_built(place, path)
        ]

    @_unlocking
    def edits(self, commits: Commits) -> list[str]:
        """The paths that a reset to these commits would undo. It changes none of them."""
        found = [
            _from_top(place, path)
            for place, repository in self._repositories.items()
            for path in repository.edits(commits[place])
        ]
        outside = [str(path.relative_to(self.folder)) for path in strays(self._pack, self.folder)]
        return [*found, *self.frozen.altered(), *outside]

    def git(self, place: str) -> Git:
        """For the objects of one repository."""
        return self._stores[place].git

    @_unlocking
    def keep_build(self, tests: Tallies) -> None:
        """Tracked files that check_cmd wrote belong to the build. Put back, they would be stale,
        and look too new for a tool such as make to write again."""
        self._generated = {
            _from_top(place, path): files.stamp(self.folder / place / path)
            for place, repository in self._repositories.items()
            for path in repository.changed(new_files=False)
        }
        self.is_built, self.tests = True, tests

    def _is_as_built(self, place: str, path: str) -> bool:
        path = _from_top(place, path)
        is_generated = self.is_built and path in self._generated
        return is_generated and self._generated[path] == files.stamp(self.folder / path)

    @_unlocking
    def undo_edits(self, trees: Trees | None = None) -> None:
        """Put tracked files back to `trees`, or to the last snapshot or restore. New files stay."""
        self.is_built &= all(self._is_as_built(".", path) for path in self._generated)
        for place, repository in self._repositories.items():
            spared = functools.partial(self._is_as_built, place)
            repository.restore_tracked(trees[place] if trees else None, spared)

    @_unlocking
    def move_to(self, commits: Commits) -> None:
        """Like a reset, but for files that git does not track, which stay."""
        self.is_built = False
        self.undo_edits(self.trees(commits))
        self.frozen.put_back()
        for place, repository in self._repositories.items():
            repository.publish(commits[place], commits[place])

    def another(self, folder: Path, stores: Path, commits: Commits) -> "Checkout":
        """A new checkout of these commits, which shares nothing with this one but objects."""
        for index, (place, store) in enumerate(self._stores.items()):
            store.share(stores / str(index), commits[place])
            files.remove(stores / str(index) / "settings" / PREPARED)
        checkout = Checkout(self._pack, folder, stores, self._context, self.frozen.residents)
        checkout._make_folders()
        # A filter such as LFS would otherwise find whatever repository lies around it.
        for place, repository in checkout._repositories.items():
            repository.dot_git.create(commits[place])
        checkout.move_to(commits)
        return checkout

    def copied_to(self, folder: Path, stores: Path, commits: Commits) -> "Checkout":
        """Begin to track a copy of this checkout, which is at these commits."""
        for index, (place, store) in enumerate(self._stores.items()):
            store.share(stores / str(index), commits[place])
            self._repositories[place].submodules.share(stores / str(index))
        return Checkout(self._pack, folder, stores, self._context, self.frozen.residents)

    def empty_stores(self, stores: Path, commits: Commits) -> None:
        """For a checkout on another machine, which must then take in the `objects`."""
        for index, (place, store) in enumerate(self._stores.items()):
            store.empty_copy(stores / str(index), commits[place])

    def objects(self, commits: Commits, known: Sequence[Commits]) -> dict[str, bytes]:
        return {
            place: store.pack(commits[place], [each[place] for each in known])
            for place, store in self._stores.items()
        }

    def take_in(self, objects: dict[str, bytes]) -> None:
        for place, pack in objects.items():
            self._stores[place].take_in(pack)

    def tracked(self, commits: Commits) -> set[str]:
        trees = self.trees(commits)
        return {
            _from_top(place, p) for place, s in self._stores.items() for p in s.paths(trees[place])
        }

    @_unlocking
    def untracked(self, place: str) -> set[str]:
        return self._repositories[place].untracked()

    def ignore(self, place: str, paths: Collection[str]) -> None:
        self._repositories[place].ignore(paths)

    @_unlocking
    def snapshot(self) -> Trees:
        self.is_built = False
        self._remove_strays()
        trees = {place: each.snapshot()[1] for place, each in self._repositories.items()}
        self._warn_of_large_files()
        return trees

    def _warn_of_large_files(self) -> None:
        for repository in self._repositories.values():
            while repository.large_files:
                path, size = repository.large_files.popitem()
                self._context.warn_once(
                    f"{path} is large ({size / 1e6:.0f} MB), and a keep would commit it. If it is "
                    "an output, add it to .gitignore or leave it out of [workspace].editable."
                )

    @_unlocking
    def peek(self) -> Trees:
        """A snapshot of work that is never committed, in which a task may have cloned more."""
        return {p: each.snapshot(spare_nested=True)[1] for p, each in self._repositories.items()}

    @_unlocking
    def return_to(self, peeked: Trees, heads: dict[str, list[str]]) -> None:
        for place, repository in self._repositories.items():
            repository.restore(peeked[place], spare_nested=True)
            repository.dot_git.return_to(heads[place])

    def note_heads(self) -> dict[str, list[str]]:
        return {place: each.dot_git.note_head() for place, each in self._repositories.items()}

    @contextlib.contextmanager
    def seen_in(self, copy: Path) -> Iterator["Checkout"]:
        """A copy that was made while this one was as last restored, to take a snapshot of."""
        view = shallow_copy(self)
        view.folder, view.frozen = copy, self.frozen.at(copy)
        with files.scratch_folder(self._context.scratch) as scratch:
            view._repositories = {
                place: each.seen_in(copy / place, scratch / str(index))
                for index, (place, each) in enumerate(self._repositories.items())
            }
            yield view

    @_unlocking
    def restore(self, trees: Trees) -> None:
        self.is_built = False
        self._remove_strays()
        for place, repository in self._repositories.items():
            repository.restore(trees[place])
        self._put_back_submodules()
        self.frozen.put_back()

    @_unlocking
    def reset(self, commits: Commits, branch: Commits | None = None) -> None:
        """Put the files and HEAD at these commits, whatever was done to either."""
        self.restore(self.trees(commits))
        for place, repository in self._repositories.items():
            repository.publish(commits[place], (branch or commits)[place])

    def commit(
        self, trees: Trees, parents: Commits, message: str, label: Label | None = None
    ) -> Commits:
        """A repository that did not change gets no commit."""
        commits = dict(parents)
        for place, store in self._stores.items():
            if trees[place] != store.tree_of(parents[place]):
                commits[place] = store.commit(trees[place], parents[place], message)
            if label is not None:
                store.name(label, commits[place])
        return commits

    def trees(self, commits: Commits) -> Trees:
        return {place: store.tree_of(commits[place]) for place, store in self._stores.items()}

    def paths_changed(self, old: Trees, new: Trees) -> list[str]:
        return [
            _from_top(place, path)
            for place, store in self._stores.items()
            if old[place] != new[place]
            for path in store.paths_changed(old[place], new[place])
        ]

    def mixed(self, trees: Trees, other: Trees, paths: Collection[str]) -> Trees:
        """`trees`, with these paths as `other` has them."""
        found = {}
        for place, store in self._stores.items():
            entries = store.entries_changed(trees[place], other[place]).split(b"\0")[:-1]
            named = ((os.fsdecode(each.partition(b"\t")[2]), each) for each in entries)
            chosen = [each for path, each in named if _from_top(place, path) in paths]
            found[place] = store.edited(trees[place], chosen)
        return found

    def filled(self, trees: Trees, paths: Collection[str], data: bytes) -> Trees:
        """`trees`, with this in the files at these paths."""
        found = {}
        for place, store in self._stores.items():
            entry = f"100644 {store.git('hash-object', '-w', '--stdin', stdin=data)}\t"
            top = _from_top(place, "")
            own = (path.removeprefix(top) for path in paths if path.startswith(top))
            found[place] = store.edited(trees[place], [os.fsencode(entry + path) for path in own])
        return found

    def lines_removed(self, old: Trees, new: Trees, path: str) -> str:
        """Each begins with a minus sign."""
        place = next(place for place in self._stores if path.startswith(_from_top(place, "")))
        sides = old[place], new[place], "--", path.removeprefix(_from_top(place, ""))
        lines = self.git(place)("diff-tree", "-p", "-U0", *sides).partition("\n@@")[2].split("\n")
        return "\n".join(line for line in lines if line.startswith("-"))

    def secrets_added(self, old: Trees, new: Trees) -> list[str]:
        return sorted(
            name
            for place, store in self._stores.items()
            for name in leaks.secrets_added(store.git, old[place], new[place], self._context.mask)
        )

    def save_diff(self, old: Trees, new: Trees, path: Path) -> None:
        with (
            open(path, "wb", opener=functools.partial(os.open, mode=0o600)) as diff,
            files.scratch_folder(self._context.scratch) as scratch,
        ):
            for place, store in self._stores.items():
                if old[place] != new[place]:
                    store.write_patch(old[place], new[place], scratch / "all", _from_top(place, ""))
                    with (scratch / "all").open("rb") as lines:
                        diff.writelines(map(self._context.mask.raw, diffs.capped(lines)))

    def _make_folders(self) -> None:
        files.unlock_if_locked(self.folder)
        for place in self._repositories:
            if not (place == "." and files.is_real_folder(self.folder)):
                files.make_real_folders(self.folder.parent, Path(self.folder.name, place))

    def _remove_strays(self) -> None:
        """Left in place, they would count in a reading and be in no keep."""
        for path in list(strays(self._pack, self.folder)):
            files.remove(path)
            if path.name != "__pycache__":
                self._context.warn_once(f"{path.name} is outside every component, and was removed.")
