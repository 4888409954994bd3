"""Filling an empty place in the workspace: by a clone, a copy or the pack's setup_cmd."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.host.context import Context
from saggar.engine.host.shell import Command, run_shell
from saggar.engine.record.evidence import Evidence
from saggar.engine.workspace import cloning
from saggar.engine.workspace.source import Source
from saggar.pack.host_env import inherited
from saggar.pack.model import Component, Pack
from saggar.system import files
from saggar.system.errors import Failed, Refused
from saggar.system.git import Git
from saggar.system.text import counted


@dataclass(frozen=True)
class Contents:
    pack: Pack
    component: Component
    folder: Path
    source: Source | None
    run_folders: list[Path]
    context: Context
    evidence: Evidence

    def fill(self) -> None:
        repo, source = self.component.repo, self.source
        if self.component.setup_cmd:
            self._run_setup_cmd(self.component.setup_cmd)
        elif repo is None:
            self.folder.mkdir()
        elif repo.url:
            self._clone(repo.url, repo.ref, None)
        elif source is None:
            raise Refused(
                f"{self.pack.path}: [repo].path is {repo.path!r}, and "
                f"{self.component.source_folder} is not a folder. Paths start at the manifest's."
            )
        elif source.head():
            self._clone(str(source.folder), repo.ref, source.git)
            self._warn_of_uncommitted(source)
        elif repo.ref:
            raise Failed(
                f"[repo].ref is {repo.ref!r}, but {source.folder} is not the top of a git "
                "repository with commits. Remove ref, or point path at the top."
            )
        else:
            self.folder.mkdir()
            source.copy_to(self.folder)

    def _run_setup_cmd(self, command: str) -> None:
        with self._setup_folder() as folder:
            setup = Command("setup_cmd", command, folder, self.evidence, keep_services=True)
            ran = run_shell(self.context, setup, inherited(self.context.environ))
        if ran.failure:
            raise Failed(f"{ran.explain('[workspace].setup_cmd')}\n{self.evidence.whereabouts}")
        dot_git = self.folder / ".git"
        if not files.is_real_folder(self.folder):
            raise Failed(f"[workspace].setup_cmd must make the folder {self.folder}, and no link.")
        if os.path.lexists(dot_git) and not files.is_real_folder(dot_git):
            raise Failed(
                f"[workspace].setup_cmd made {self.folder} part of another git repository, which "
                "saggar would then change. Have it run `git clone` instead."
            )

    @contextlib.contextmanager
    def _setup_folder(self) -> Iterator[Path]:
        """A domain's command makes the domain's own workspace, which may be in use. So it runs
        in a copy of that pack, beside it so that `../` means the same, and the result is moved."""
        folder, made = self.component.folder, self.component.own_workspace
        if self.component.place == ".":
            yield folder
            return
        if not made.is_relative_to(folder):
            raise Refused(f"As a component with setup_cmd, {folder} needs its workspace inside it.")
        copy = folder.with_name(f".{folder.name}-for-{self.pack.folder.name}")
        files.remove(copy)
        try:
            files.copy_tree(folder, copy, without=self.run_folders)
            yield copy
            if files.is_real_folder(copy / made.relative_to(folder)):
                shutil.move(copy / made.relative_to(folder), self.folder)
        finally:
            files.remove(copy)

    def _clone(self, origin: str, ref: str | None, source: Git | None) -> None:
        user = Git.as_user(self.component.folder, self.context.environ)
        cloning.clone(origin, ref, self.folder, source, user)
        cloning.check_out_submodules(self.folder, source.folder if source else None, self.context)

    def _warn_of_uncommitted(self, source: Source) -> None:
        own = {(self.pack.folder / name).resolve() for name in (*self.pack.files, "STEER.md")}
        own |= {source.folder / file.target for file in self.component.injects}
        copied = [source.folder / pattern for pattern in self.component.copied]
        left = [path for path in source.uncommitted() if path not in own]
        if left := [path for path in left if not any(map(path.is_relative_to, copied))]:
            self.context.progress.warn(
                f"The workspace is a clone, so it lacks uncommitted changes to "
                f"{counted(len(left), 'file')} in {source.folder}, such as "
                f"{left[0].relative_to(source.folder)}. Commit what the run needs."
            )
