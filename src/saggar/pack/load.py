"""Reading a pack from its folder."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from saggar.pack import editions, graph_rules, scripts
from saggar.pack.document import Document, read_text
from saggar.pack.injects import InjectedFile, read_inject
from saggar.pack.manifest import Manifest
from saggar.pack.model import MANIFEST_NAME, STATE_FOLDER, Component, Pack
from saggar.pack.plan import Plan, default_loop
from saggar.pack.problems import Problem
from saggar.pack.toml_lines import Location
from saggar.system.errors import Refused
from saggar.system.jsondata import digest

HOST_TABLES = ("judge", "world", "workflow")


def load_pack(path: str | os.PathLike[str] = ".") -> Pack:
    """Read the pack in a folder or manifest file. Raises Refused, with every fault found."""
    reader = _Reader(find_manifest(Path(path)))
    manifest = reader.manifest
    workspace = reader.workspace()
    plan = reader.plan()
    goal = reader.text(("agent", "goal_file"), manifest.agent.goal_file) or manifest.agent.goal
    method = reader.text(("agent", "method_prompt"), manifest.agent.method_prompt)
    components = (reader.component(".", workspace),)
    reader.problems += _missing_tables(manifest, plan)
    reader.document.refuse_if(reader.problems)
    pack = Pack(
        path=reader.folder / reader.document.path.name,
        manifest=manifest,
        edition=reader.edition,
        plan=plan,
        plan_source={"file": reader.document.path.name, "digest": digest(reader.document.raw)},
        workspace=workspace,
        components=components,
        goal=goal or "",
        method=method,
        files=reader.files,
    )
    reader.document.refuse_if(scripts.unrunnable(pack))
    for command in itertools.chain(*pack.host_commands.values()):
        for name in scripts.run_in_place(pack, command):
            reader.files[name] = (pack.folder / name).read_bytes()
    return pack


def find_manifest(path: Path) -> Path:
    manifest = path / MANIFEST_NAME if path.is_dir() else path
    if not manifest.exists():
        raise Refused(
            f"{manifest.absolute()} does not exist. "
            "Give a pack's folder or manifest, or make a pack with `saggar init`."
        )
    return manifest


class _Reader:
    """Follows a manifest to the files that it names, noting problems on the way."""

    def __init__(self, path: Path) -> None:
        self.document = Document.read(path)
        self.edition = self.document.edition()
        self.manifest, self.problems = self.document.salvage(Manifest, self._beyond_edition())
        self.folder = path.parent.resolve()
        self.files = {path.name: self.document.raw}

    def _beyond_edition(self) -> Iterator[Problem]:
        needed = editions.FIRST_WITH_DECLARED_ENV.number
        for name in HOST_TABLES:
            table = self.document.data.get(name)
            if not self.edition.declared_env and isinstance(table, dict) and "env" in table:
                yield Problem(
                    (name, "env"),
                    f"needs edition {needed}: in edition {self.edition.number} commands inherit "
                    f"every variable. Put `edition = {needed}` at the top of the file, "
                    "or remove the list.",
                )

    def text(self, key: Location, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            self.files[os.path.normpath(name)], text = read_text(self.folder / name)
        except ValueError as error:
            self.problems.append(Problem(key, f"names {name!r}, which {error}"))
            return None
        return text

    def workspace(self) -> Path:
        folder = Path(os.path.realpath(self.folder / self.manifest.workspace.dir))
        if self.folder.is_relative_to(folder) or folder.is_relative_to(self.folder / STATE_FOLDER):
            self.problems.append(
                Problem(
                    ("workspace", "dir"),
                    "overlaps the pack or its state, and saggar resets the workspace. "
                    'Name a folder of its own, such as "workspace".',
                )
            )
        return folder

    def plan(self) -> Plan:
        workflow = self.manifest.workflow
        tasks = workflow.task
        if not tasks and workflow.type == "autoresearch":
            tasks = list(default_loop())
        decides = [task.name for task in tasks if task.op == "decide"]
        result = workflow.result or (decides[0] if len(decides) == 1 else None)
        plan = Plan(self.edition, workflow.type, tuple(tasks), result)
        for problem in graph_rules.problems_in(plan):
            self.problems.append(Problem(("workflow", *problem.location), problem.message))
        return plan

    def component(self, place: str, workspace: Path) -> Component:
        table = self.manifest.workspace
        injects: dict[str, InjectedFile] = {}
        without = (workspace, self.folder / table.dir, self.folder / STATE_FOLDER)
        for index, inject in enumerate(table.inject):
            try:
                injects |= {file.target: file for file in read_inject(inject, self.folder, without)}
            except ValueError as error:
                self.problems.append(Problem(("workspace", "inject", index), str(error)))
        for file in injects.values():
            if file.frozen:
                self.files[str(file.source.relative_to(self.folder))] = file.data
        component = Component(
            place, self.folder, self.manifest.repo, table.setup_cmd, tuple(injects.values())
        )
        if (source := component.source_folder) and source.is_relative_to(workspace):
            self.problems.append(
                Problem(
                    ("repo", "path"),
                    "is in the workspace, which saggar resets. Name another [workspace].dir.",
                )
            )
        return component


def _missing_tables(manifest: Manifest, plan: Plan) -> Iterator[Problem]:
    if plan.is_loop and manifest.judge is None:
        yield Problem(("judge",), "is missing. Add a [judge] table with measure_cmd and direction.")
    if plan.type != "playbook" and not (manifest.repo or manifest.workspace.setup_cmd):
        yield Problem(("repo",), 'is missing. Add a [repo] table; path = "." is this folder.')
    if not plan.is_loop and manifest.world.commands:
        yield Problem(("world",), f"has hooks, which a {plan.type} never runs. Remove them.")
