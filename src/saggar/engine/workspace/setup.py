"""Making the workspace, and telling one that saggar made from anyone else's folder."""

import json
import os
import shlex
import shutil
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from saggar.engine.host.context import Context
from saggar.engine.record import landings
from saggar.engine.record.commits import MARKER
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.hints import Hints
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.workspace import conversions, frozen
from saggar.engine.workspace.checkout import strays, unlock_repositories
from saggar.engine.workspace.contents import Contents
from saggar.engine.workspace.dot_git import BRANCH, NO_PROGRAMS, refs_git
from saggar.engine.workspace.source import Source, hide_from_enclosing_repository
from saggar.engine.workspace.way_home import WayHome
from saggar.engine.workspace.work_tree import WorkTree
from saggar.pack.injects import InjectedFile
from saggar.pack.model import STATE_FOLDER, Component, Pack
from saggar.system import files
from saggar.system.errors import Failed, Refused
from saggar.system.git import Git, GitError
from saggar.system.jsondata import digest

_TRIVIAL_BYTES = 16
"""A file shorter than this can equal another by chance."""


@dataclass(frozen=True)
class Marker:
    """Kept in the `.git` of each repository that saggar set up."""

    recipe: str
    """A digest of what it was made from."""
    base: str
    """The commit that set-up ended at."""
    cloned: bool
    origin: str | None = None
    """The commit that the source had checked out."""
    version: int = 1

    @classmethod
    def read(cls, folder: Path) -> "Marker | None":
        return cls.at(folder / ".git" / MARKER)

    @classmethod
    def at(cls, path: Path) -> "Marker | None":
        try:
            data = json.loads(path.read_bytes())
            return cls(data["recipe"], data["base"], data["cloned"], data.get("origin"))
        except (OSError, ValueError, KeyError, TypeError):
            return None


def set_up(pack: Pack, state: StateFolder, context: Context) -> None:
    """Make each repository of the workspace that is missing or out of date."""
    unlock_repositories(pack, pack.workspace)
    if pack.manifest.composite:
        _claim_top(pack, state, context)
    for component in pack.components:
        setup = Setup(pack, component, state, context)
        setup.ensure()
        setup.require_holdout_unseen()
    hide_from_enclosing_repository(pack.workspace, context.environ)


def _claim_top(pack: Pack, state: StateFolder, context: Context) -> None:
    """An empty repository at a composite's top keeps an agent's git from finding the user's."""
    top, sign = pack.workspace, pack.workspace / ".git" / "saggar-composite"
    is_ours = sign.exists() or any(Marker.read(top / each.place) for each in pack.components)
    if (
        not is_ours
        and top.exists()
        and (top.is_file() or any(top.glob("[!.]*")) or Marker.read(top))
    ):
        raise _not_ours(top)
    files.write_atomically(sign, b"")
    Git.sealed(top)("init", "--template=")
    if found := list(strays(pack, top)):
        archive = state.unused("archive/strays-{}")
        for path in found:
            (archive / path.relative_to(top)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, archive / path.relative_to(top))
        context.progress.note(f"Files outside every component have been moved to {archive}.")


def _not_ours(folder: Path) -> Refused:
    return Refused(
        f"The workspace {folder} holds files that saggar did not put there, and a run would "
        "overwrite them. Move them away, or name another [workspace].dir."
    )


@dataclass(frozen=True)
class Setup:
    pack: Pack
    component: Component
    state: StateFolder
    context: Context

    @property
    def folder(self) -> Path:
        return self.pack.workspace / self.component.place

    @cached_property
    def source(self) -> Source | None:
        folder = self.component.source_folder
        if folder is None or not folder.is_dir():
            return None
        held_out = [file.source for file in self.pack.hidden_injects]
        # A copied virtual environment's pip would install into the original.
        found = folder.glob("*/pyvenv.cfg") if self.component.prepare_cmd else ()
        without = [*self._run_folders, *held_out, *(path.parent for path in found)]
        return Source.at(folder, self.context.environ, without)

    @property
    def _run_folders(self) -> list[Path]:
        packs = (self.pack.folder, self.component.folder)
        states = [self.state, *(StateFolder(folder / STATE_FOLDER) for folder in packs)]
        workspaces = [self.pack.workspace, self.component.own_workspace]
        return [*workspaces, *(state.path for state in states if state.is_ours)]

    def ensure(self) -> None:
        under_way = self.state.path / f"setting-up-{self.folder.name}"
        marker = Marker.read(self.folder)
        if marker and not self._replaceable(marker):
            under_way.unlink(missing_ok=True)
            return
        if self.folder.is_file() or (self.folder.exists() and any(self.folder.iterdir())):
            if not (marker or under_way.exists()):
                raise _not_ours(self.folder)
            self._set_aside()
        under_way.touch()
        files.remove(self.folder)
        try:
            self._make()
        except (Failed, Refused):
            files.remove(self.folder)
            under_way.unlink()
            raise
        under_way.unlink()

    def command_to_fetch(self) -> str | None:
        """The command that brings the kept commits into the user's own code."""
        marker = Marker.read(self.folder)
        if marker is None or (way := self._way_home(marker)).head == marker.base:
            return None
        way = self.for_the_user(way)
        if marker.cloned:
            return way.by_commits()
        return way.by_patch(source_changed=marker.recipe != self._recipe())

    def last_home(self) -> str | None:
        """The newest commit whose work the source has taken in, if it has any."""
        marker = Marker.read(self.folder)
        if marker is None or marker.recipe == self._recipe():
            return None
        return home if (home := self._way_home(marker).last_home()) != marker.base else None

    def _way_home(self, marker: Marker) -> WayHome:
        head = refs_git(self.folder).ask("rev-parse", "--verify", "HEAD") or marker.base
        return self.way_home(refs_git(self.folder), marker.base, head)

    def way_home(self, git: Git, base: str, head: str) -> WayHome:
        ref = self.component.repo.ref if self.component.repo else None
        landed = landings.read(self.state, self.component.place)
        return WayHome(self.folder, git, base, head, self.source, ref, landed)

    def for_the_user(self, way: WayHome) -> WayHome:
        """Its commands must not lead into a registry's copy."""
        return replace(way, source=None) if self.component.source_is_a_copy else way

    def _recipe(self) -> str:
        repo, source = self.component.repo, self.source
        seeds = [(file.target, digest(file.data)) for file in self._seeds()]
        version = source.version(repo.ref) if source and repo else None
        origin = repo and (repo.path, repo.url, repo.ref)
        return digest(ascii([origin, self.component.setup_cmd, version, seeds]).encode())

    def _seeds(self) -> list[InjectedFile]:
        return [file for file in self.component.injects if not file.frozen]

    def _replaceable(self, marker: Marker) -> bool:
        """Out of date, and holding no commit that the user's own code lacks."""
        if marker.recipe == self._recipe():
            return False
        if (way := self._way_home(marker)).is_home(way.head):
            return True
        away = shlex.join(["mv", str(self.folder), str(self._archive)])
        land = Hints.of_pack(self.pack, self.state.path)("land")
        take = f"merge what `{land}` makes of it" if self.pack.plan.is_loop else "fetch it"
        self.context.progress.warn(
            f"The source has changed since {self.folder} was set up, but that holds kept work "
            f"which the source lacks, so saggar goes on with it. If you want that work, {take}. "
            "If you have picked all that you want, stop any run, do "
            f"`{away}`, and run again with --fresh: that starts from the source."
        )
        return False

    @property
    def _archive(self) -> Path:
        return self.state.unused(f"archive/{self.folder.name}-{{}}")

    def _set_aside(self) -> None:
        """Ignored files may be the user's, so an old workspace is never deleted."""
        archive = self._archive
        archive.parent.mkdir(exist_ok=True)
        shutil.move(self.folder, archive)
        self.context.progress.note(f"The workspace was out of date. The old one is in {archive}.")

    def _make(self) -> None:
        self.context.progress.phase("set up")
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            evidence = Evidence(self.state.evidence / "setup", self.context.mask)
            Contents(
                self.pack,
                self.component,
                self.folder,
                self.source,
                self._run_folders,
                self.context,
                evidence,
            ).fill()
            for file in self._seeds():
                frozen.require_no_folder_at(self.folder, file.target)
                frozen.place(self.folder, file.target, file)
            cloned = refs_git(self.folder).ask("rev-parse", "--verify", "HEAD")
            base = self._commit_all()
            self._inherit_ignore_rules()
        except GitError as error:
            if "No space left" in str(error):
                raise
            message = self.context.mask.text(str(error))
            raise Failed(f"The workspace could not be set up from [repo]: {message}") from None
        origin = self.source.git.ask("rev-parse", "--verify", "HEAD") if self.source else None
        if cloned and cloned != origin and (source := self.source):
            cloned = source.git.ask("rev-parse", "--verify", f"{cloned}^{{commit}}")
        marker = Marker(self._recipe(), base, bool(cloned), origin)
        files.write_atomically(self.folder / ".git" / MARKER, json.dumps(asdict(marker)).encode())

    def _commit_all(self) -> str:
        """No agent has been here yet, so git may read the work tree."""
        git, source = Git.sealed(self.folder, self.context.watch, **NO_PROGRAMS), self.source
        is_copy = not (self.folder / ".git").exists()
        if is_copy:
            git("init", "--template=", f"--initial-branch={BRANCH}")
        else:
            git = git.including(conversions.note(self.folder, self.context.environ, None))
        if is_copy and source and source.listed() and not self.component.setup_cmd:
            # Only what the source tracks or shows has been copied.
            git("add", "--all", "--force")
        elif changed := "\0".join(WorkTree(git).changes()):
            git("add", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=os.fsencode(changed))
        if git.ask("diff-index", "--cached", "--quiet", "HEAD", "--") is None:
            tree, parent = git("write-tree"), git.ask("rev-parse", "--verify", "HEAD")
            parents = ["-p", parent] if parent else []
            git(
                "update-ref",
                "HEAD",
                git("commit-tree", tree, *parents, "-m", "Set up the workspace"),
            )
        git("update-ref", f"refs/heads/{BRANCH}", "HEAD")
        return git("rev-parse", "HEAD")

    def _inherit_ignore_rules(self) -> None:
        rules = source.ignore_rules() if (source := self.source) else []
        if (judge := self.pack.manifest.judge) and judge.has_room:
            # Bytecode can do what its source does not say.
            rules += ["__pycache__/", "*.pyc"]
        path = self.folder / ".git/info/exclude"
        lines = os.fsencode("".join(f"{rule}\n" for rule in rules))
        files.write_atomically(path, lines + files.read_start(path, 1 << 20), sync=False)

    def require_holdout_unseen(self) -> None:
        source = self.component.source_folder
        for file in self.pack.hidden_injects:
            whose = "holdout's" if file in self.pack.holdout_injects else "hidden file"
            if (
                source
                and file.source.is_relative_to(source)
                and (self.folder / file.source.relative_to(source)).exists()
            ):
                raise Refused(
                    f"The {whose} {file.source} is part of the source, so the agent would see "
                    "it. Keep it out of the repository, or move the pack beside it."
                )
            if self._is_in_history(file):
                raise Refused(
                    f"The git history of {self.folder} holds a copy of the {whose} "
                    f"{file.source}, which the agent could read. Give it contents that were "
                    "never committed."
                )

    def _is_in_history(self, file: InjectedFile) -> bool:
        """One that the checkout has at the same path, such as a shared helper, is no secret."""
        in_the_open = files.read_start(self.pack.workspace / file.target, len(file.data) + 1)
        if len(file.data.strip()) < _TRIVIAL_BYTES or in_the_open == file.data:
            return False
        git = refs_git(self.folder)
        return git.ask("cat-file", "-e", git("hash-object", "--stdin", stdin=file.data)) is not None
