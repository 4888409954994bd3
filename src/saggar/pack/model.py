"""A pack as it was when it was read. Nothing reads its folder again for these."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from saggar.pack.editions import Edition
from saggar.pack.host_env import HostEnv
from saggar.pack.injects import InjectedFile
from saggar.pack.manifest import Manifest, Repo
from saggar.pack.plan import Plan
from saggar.system.jsondata import Json
from saggar.system.patterns import matcher

MANIFEST_NAME = "crucible.toml"
STATE_FOLDER = "state"
STEER_NAME = "STEER.md"


@dataclass(frozen=True)
class Component:
    """One repository of the workspace."""

    place: str
    """Relative to the workspace: "." for a pack's only repository."""
    folder: Path
    """Where its manifest is, and its relative paths start."""
    own_workspace: Path
    """Where that manifest puts its workspace, and so what its `setup_cmd` makes."""
    repo: Repo | None
    setup_cmd: str | None
    injects: tuple[InjectedFile, ...]
    editable: tuple[str, ...] | None = None
    prepare_cmd: str | None = None
    copied: tuple[str, ...] = ()
    guards_prepare: bool = False
    source_is_a_copy: bool = False
    """The source is not the user's own folder, so kept work does not belong there."""

    @property
    def source_folder(self) -> Path | None:
        if self.repo is None or self.repo.path is None:
            return None
        return (self.folder / os.path.expanduser(self.repo.path)).resolve()


@dataclass(frozen=True)
class Pack:
    path: Path
    manifest: Manifest = field(repr=False)
    edition: Edition
    plan: Plan = field(repr=False)
    plan_source: Json = field(repr=False)
    workspace: Path
    components: tuple[Component, ...] = field(repr=False)
    own_injects: tuple[InjectedFile, ...] = field(repr=False)
    """A composite's, beside those of its components."""
    goal: str
    method: str | None = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)
    """All that must hold still during a run, by path from the pack's folder."""
    files_that_judge: frozenset[str] = field(default=frozenset(), repr=False)
    """Those of them that are more than the goal or the prompt's template."""
    holdout_injects: tuple[InjectedFile, ...] = field(default=(), repr=False)
    same_injects: tuple[InjectedFile, ...] = field(default=(), repr=False)
    variant: str | None = None
    registered: tuple[str, str] | None = None
    """For an approved copy: its name in a registry, and the path of that."""

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def own_sources(self) -> dict[str, str]:
        """The folders of the user's that it works on, by their places in the workspace."""
        own = (each for each in self.components if not each.source_is_a_copy)
        return {each.place: str(each.source_folder) for each in own if each.source_folder}

    def as_a_copy(self, own_sources: Mapping[str, str]) -> "Pack":
        """In a folder other than the one from which its paths were written."""
        components = tuple(
            replace(each, repo=each.repo.model_copy(update={"path": own_sources[each.place]}))
            if each.repo and each.place in own_sources
            else replace(each, source_is_a_copy=True)
            for each in self.components
        )
        return replace(self, components=components)

    @property
    def injects(self) -> dict[str, InjectedFile]:
        """By path from the top of the workspace."""
        return {
            str(PurePosixPath(component.place, file.target)): file
            for component in self.components
            for file in component.injects
        } | {file.target: file for file in self.own_injects}

    def injected_from(self, name: str) -> dict[str, InjectedFile]:
        """Those of `injects` that are this file of the pack, or are in this folder of it."""
        source = os.path.normpath(self.folder / name)
        return {to: file for to, file in self.injects.items() if file.source.is_relative_to(source)}

    @property
    def published(self) -> dict[str, InjectedFile]:
        """Those of `injects` that a pull request may quote."""
        names = self.manifest.judge.publish if self.manifest.judge else []
        return {to: file for name in names for to, file in self.injected_from(name).items()}

    @property
    def hidden_injects(self) -> tuple[InjectedFile, ...]:
        return (*self.holdout_injects, *self.same_injects)

    @property
    def metric_files(self) -> list[str]:
        """Paths in the workspace that the judge writes its results to, and no commit holds."""
        judge = self.manifest.judge
        return [judge.metric_file] if judge and judge.metric_file else []

    @property
    def has_prepare_cmd(self) -> bool:
        return any(component.prepare_cmd for component in self.components)

    @property
    def has_editable(self) -> bool:
        return bool(self.manifest.workspace.editable) or any(c.editable for c in self.components)

    def may_edit(self, path: str) -> bool:
        """`path` starts at the top of the workspace. A component's patterns start at its folder."""
        return all(
            matcher(patterns)(path.removeprefix(folder).rstrip("/"))
            for folder, patterns in self._editable
            if path.startswith(folder)
        )

    @cached_property
    def _editable(self) -> list[tuple[str, tuple[str, ...]]]:
        rules = [("", tuple(self.manifest.workspace.editable or ()))]
        rules += [
            (f"{each.place}/", each.editable or ()) for each in self.components if each.place != "."
        ]
        return [(folder, patterns) for folder, patterns in rules if patterns]

    @property
    def host_commands(self) -> dict[str, list[str]]:
        """The commands of each table that has some."""
        judge = self.manifest.judge
        tables = {
            "judge": judge.commands if judge else [],
            "world": self.manifest.world.commands,
            "workflow": self.plan.commands,
        }
        if judge and judge.selftest:
            tables["judge"] += [judge.selftest.good_cmd, judge.selftest.bad_cmd]
        if judge:
            tables["judge"] += judge.hidden_commands
        return {table: commands for table, commands in tables.items() if commands}

    @property
    def host_envs(self) -> dict[str, HostEnv]:
        return {
            table: HostEnv.declared(table, self.declared_for(table), self.edition)
            for table in self.host_commands
        }

    def declared_for(self, table: str) -> list[str]:
        own = getattr(self.manifest, table).env or []
        secrets = (each.env for each in self.manifest.secret if self.edition.declared_env)
        return [*own, *(f"{name}?" for name in secrets if name and name not in own)]
