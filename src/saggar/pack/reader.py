"""Following one manifest to the files that it names, noting problems on the way."""

import os
from collections.abc import Iterator
from pathlib import Path

from saggar.pack import editions, graph_rules, starlark_file
from saggar.pack.document import Document, read_text
from saggar.pack.injects import InjectedFile, read_inject
from saggar.pack.manifest import Inject, Manifest, Workflow
from saggar.pack.model import STATE_FOLDER, Component
from saggar.pack.plan import Plan, default_loop
from saggar.pack.problems import Problem
from saggar.pack.toml_lines import Location
from saggar.system.errors import Refused
from saggar.system.jsondata import digest

HOST_TABLES = ("judge", "world", "workflow")


class Reader:
    def __init__(self, path: Path) -> None:
        self.document = Document.read(path)
        self.edition = self.document.edition()
        self.manifest, self.problems = self.document.salvage(Manifest, self._beyond_edition())
        self.folder = path.parent.resolve()
        self.workspace = Path(os.path.realpath(self.folder / self.manifest.workspace.dir))
        self.files = {self.folder / path.name: self.document.raw}
        self.plan_source = {"file": path.name, "digest": digest(self.document.raw)}

    def _beyond_edition(self) -> Iterator[Problem]:
        needed = editions.FIRST_WITH_DECLARED_ENV.number
        if "sandbox" in self.document.data and not self.edition.declared_env:
            fix = "Raise the edition with `saggar migrate`, and then add the table."
            yield Problem(("sandbox",), f"needs edition {needed}. {fix}")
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
        path = Path(os.path.normpath(self.folder / name))
        try:
            self.files[path], text = read_text(path)
        except ValueError as error:
            self.problems.append(Problem(key, f"names {name!r}, which {error}"))
            return None
        return text

    def plan(self) -> Plan:
        table = self.manifest.workflow
        if table.file:
            return self._starlark_plan(table, table.file)
        plan = self._plan_of(table)
        for problem in graph_rules.problems_in(plan):
            self.problems.append(Problem(("workflow", *problem.location), problem.message))
        return plan

    def injects(self, key: Location, entries: list[Inject]) -> tuple[InjectedFile, ...]:
        injects: dict[str, InjectedFile] = {}
        named = self.folder / self.manifest.workspace.dir
        without = (self.workspace, named, self.folder / STATE_FOLDER)
        for index, inject in enumerate(entries):
            try:
                injects |= {file.target: file for file in read_inject(inject, self.folder, without)}
            except ValueError as error:
                self.problems.append(Problem((*key, "inject", index), str(error)))
        self.files |= {file.source: file.data for file in injects.values() if file.frozen}
        return tuple(injects.values())

    def component(self, place: str) -> Component:
        repo, table = self.manifest.repo, self.manifest.workspace
        if table.copied and not (repo and repo.path):
            self.problems.append(
                Problem(("workspace", "copy"), "needs a [repo].path to copy from. Use prepare_cmd.")
            )
        return Component(
            place,
            self.folder,
            self.workspace,
            repo,
            table.setup_cmd,
            self.injects(("workspace",), table.inject),
            tuple(table.editable) if table.editable else None,
            table.prepare_cmd,
            tuple(table.copied),
        )

    def _plan_of(self, workflow: Workflow) -> Plan:
        tasks = workflow.task
        if not tasks and workflow.type == "autoresearch":
            tasks = list(default_loop())
        decides = [task.name for task in tasks if task.op == "decide"]
        result = workflow.result or (decides[0] if len(decides) == 1 else None)
        return Plan(self.edition, workflow.type, tuple(tasks), result)

    def _starlark_plan(self, table: Workflow, name: str) -> Plan:
        source = self.text(("workflow", "file"), name)
        if source is None:
            raise self.document.refusal(self.problems)
        path = self.document.path.parent / name
        evaluated = starlark_file.evaluate(path, source, self.folder)
        for prompt in evaluated.prompt_files:
            self.text(("workflow", "file"), prompt)
        self.plan_source = {"file": name, "digest": digest(source.encode())}
        stated = table.model_dump(include={"type", "result"}, exclude_unset=True)
        for key, value in stated.items():
            if evaluated.workflow.get(key, value) != value:
                message = f"is {value!r}, and {name} says {evaluated.workflow[key]!r}. Remove one."
                self.problems.append(Problem(("workflow", key), message))
        plan = self._plan_of(Document(path, b"", stated | evaluated.workflow).validate(Workflow))
        if problems := graph_rules.problems_in(plan):
            raise Refused("\n".join(_in_starlark(each, plan, path, source) for each in problems))
        return plan


def _in_starlark(problem: Problem, plan: Plan, path: Path, source: str) -> str:
    match problem.location:
        case ("task", int(index), key):
            name = plan.tasks[index].name
            return f"{path}:{starlark_file.line_of(source, name)}: {name}: {key} {problem.message}"
    return f"{path}:{starlark_file.line_of(source, None)}: {problem.key} {problem.message}"
