"""Drafting a pack from a repository and the commands that test and time it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from saggar.engine.judging.checks.same import SEED
from saggar.onboard import (
    editable,
    judges_files,
    named,
    profiler,
    reach,
    same_calls,
    suites,
    unnamed,
)
from saggar.onboard.code import Code, opened
from saggar.onboard.draft import Draft
from saggar.onboard.judges_files import is_test_or_benchmark
from saggar.onboard.subjects import subjects_among
from saggar.pack import host_env
from saggar.pack.load import can_publish
from saggar.pack.scan.commands import Scan
from saggar.pack.scripts import is_source
from saggar.system.errors import Refused
from saggar.system.meter import Usage
from saggar.system.patterns import matcher
from saggar.system.text import listed

_PYTHON_IN_THIS_FOLDER = re.compile(r"python[\d.]*( +-\w+)* +-\w*[mc]\b")
AGENTS_FOLDER = "saggar_bench"
_CARGO = re.compile(r"\bcargo +(\+\S+ +)?(bench|build|nextest|run|test)\b")
_QUIET_GO_TEST = re.compile(r"(?<![\w.-])go test(?![^\s;&|])(?![^;&|\n]*\s--?(v|json|C)\b)")


@dataclass(frozen=True)
class Written:
    """What an agent wrote for a pack."""

    files: Mapping[str, bytes]
    holdout_files: Mapping[str, bytes]
    same_files: Mapping[str, bytes]
    prepares: bool = False

    @property
    def all_files(self) -> dict[str, bytes]:
        return {**self.files, **self.holdout_files, **self.same_files}

    def add_to(self, draft: Draft, code: Code) -> None:
        if known := [path for path in self.all_files if code.has(path)]:
            raise Refused(f"List only new files. {listed(known)} is in the repository already.")
        workspace, judge = draft.tables["workspace"], draft.tables["judge"]
        draft.files |= {_in_the_pack(path): data for path, data in self.all_files.items()}
        draft.is_an_agents = True
        workspace |= {"guard_prepare": self.prepares or None, "inject": _injects(self.files)}
        is_quotable = can_publish(self.files.values())
        judge["publish"] = [*map(_in_the_pack, self.files)] if is_quotable else []
        for table, own in {"holdout": self.holdout_files, "same": self.same_files}.items():
            if hidden := [path for path in own if path not in self.files]:
                judge.setdefault(table, {})["inject"] = _injects(hidden)


def _in_the_pack(path: str) -> str:
    """The pack's folder may be the user's own, where a file of an agent's must mean nothing."""
    return path if path.startswith(f"{AGENTS_FOLDER}/") else f"{AGENTS_FOLDER}/_elsewhere/{path}"


def _injects(paths: Iterable[str]) -> list[str | dict[str, str]]:
    return [p if _in_the_pack(p) == p else {"src": _in_the_pack(p), "dst": p} for p in paths]


@dataclass(frozen=True)
class Recipe:
    bench: str
    repo: str | None = None
    edit: Sequence[str] = ()
    prepare: str | None = None
    test: str | None = None
    metric: str | None = None
    direction: str | None = None
    metric_file: str | None = None
    cases: str | None = None
    full_test: str | None = None
    same: str | None = None
    no_same: bool = False
    holdout: str | None = None
    written: Written | None = None


def draft_pack(recipe: Recipe, pack: Path, agent_cmd: str | None = None) -> Draft:
    cases = recipe.cases or (None if recipe.metric else suites.of_command(recipe.bench))
    judge: dict[str, Any] = {
        "check_cmd": _naming_skips(recipe.test),
        "full_check_cmd": _naming_skips(recipe.full_test),
        "measure_cmd": recipe.bench,
        "metric_file": recipe.metric_file,
        "metric": recipe.metric or (None if cases else "wall_seconds"),
        "cases": cases,
        "direction": recipe.direction or "lower",
        "clean_room": True,
    }
    notes = []
    if (judge["check_cmd"], judge["full_check_cmd"]) != (recipe.test, recipe.full_test):
        notes.append("`go test` is run with -v, without which it would hide a test that skips.")
    if cases:
        keys, note = suites.keys_for(cases, recipe.bench, recipe.metric_file)
        judge, notes = judge | keys, [*notes, note]
        recipe = replace(recipe, metric_file=keys["metric_file"])
    with opened(recipe.repo, pack) as code:
        workspace = {"editable": None, "prepare_cmd": recipe.prepare}
        agent = {"goal": _goal(recipe)}
        draft = Draft({"repo": code.table, "workspace": workspace, "agent": agent, "judge": judge})
        draft.notes += notes
        draft.limits_memory = recipe.metric != "peak_mb"
        draft.unread = None if cases or recipe.metric in Usage._fields else recipe.bench
        if recipe.holdout:
            judge["holdout"] = {"measure_cmd": recipe.holdout}
        if recipe.written:
            recipe.written.add_to(draft, code)
        written = recipe.written.all_files if recipe.written else {}
        carrier = named.Carrier(code, pack, draft, bool(recipe.prepare), written=written)
        commands = [each for each in (recipe.test, recipe.full_test, recipe.bench) if each]
        scan = Scan(carrier.places)
        for command in commands:
            scan.command(command, "a command")
        if recipe.same:
            others = [*commands, recipe.prepare or ""]
            shown = {*named.inputs_of(others, code.folder, []), *scan.scripts}
            scan.command(recipe.same, "a command")
            commands.append(recipe.same)
            own = {*named.inputs_of([recipe.same], code.folder, []), *scan.scripts} - shown
            carrier = replace(carrier, hidden=own)
            draft.tables["judge"].setdefault("same", {})["cmd"] = recipe.same
        _declare_variables(scan, draft)
        _guard_the_judge(recipe, commands, scan, carrier, agent_cmd)
        profiler.propose(draft, code.paths)
        if not recipe.no_same:
            same_calls.propose(draft, code.paths, commands)
    if not (recipe.test or recipe.full_test):
        draft.warnings.append(
            "There is no --test, so a change that breaks the code is kept if it scores better, "
            "unless the benchmark fails on it."
        )
    return draft


def _naming_skips(command: str | None) -> str | None:
    return command and _QUIET_GO_TEST.sub("go test -v", command)


def _goal(recipe: Recipe) -> str:
    aim = f"Make `{recipe.bench}` run faster"
    if recipe.metric:
        verb = "Raise" if recipe.direction == "higher" else "Lower"
        aim = f"{verb} {recipe.metric}, as `{recipe.bench}` measures it"
    elif recipe.direction:
        aim = f"Make the cases of `{recipe.bench}` read {recipe.direction}"
    return f"{aim}. Improve the code for all inputs, and break nothing that it does."


def _declare_variables(scan: Scan, draft: Draft) -> None:
    names = sorted(
        scan.reads.keys() & host_env.inherited(os.environ).keys() - {*host_env.BASE, SEED}
    )
    if names:
        draft.tables["judge"]["env"] = [f"{name}?" for name in names]
        draft.notes.append(f"[judge].env passes on {', '.join(names)}, which the commands read.")


def _guard_the_judge(
    recipe: Recipe, commands: list[str], scan: Scan, carrier: named.Carrier, agent_cmd: str | None
) -> None:
    code, draft = carrier.code, carrier.draft
    other_commands = [command for command in (recipe.prepare, agent_cmd) if command]
    outputs = [os.path.normpath(recipe.metric_file)] if recipe.metric_file else []
    outputs += named.outputs_of([*commands, recipe.prepare or ""], code.folder)
    # A committed file is no output, whatever flag comes before it.
    outputs = [path for path in outputs if not code.has(path)]
    for script in (Path(path).resolve() for path in scan.scripts if os.path.isabs(path)):
        if script.is_relative_to(code.folder):
            raise Refused(
                f"A command runs {script}, and so would measure your own tree and never a change. "
                "Commands start at the top of a checkout, "
                f"so write {script.relative_to(code.folder)}."
            )
    scripts = [path for path in scan.scripts if not os.path.isabs(path)]
    inputs = list(dict.fromkeys([*named.inputs_of(commands, code.folder, outputs), *scripts]))
    subjects = subjects_among(inputs, commands, scripts, carrier)
    behind = reach.commands_behind(commands, scripts, carrier)
    obeyed = judges_files.obeyed_in(code.paths, "\n".join(behind.values()))
    judges = [path for path in inputs if path not in subjects]
    patterns = _as_patterns(judges, code)
    chosen = editable.chosen(recipe.edit, code, patterns, obeyed, draft) if recipe.edit else []

    def may_freeze(path: str) -> bool:
        is_subject = matcher(chosen)(path) if chosen else path in subjects
        return path in inputs and (is_test_or_benchmark(path) or not is_subject)

    others = named.inputs_of(other_commands, code.folder, outputs)
    for path in dict.fromkeys([*inputs, *others]):
        carrier.carry(path, may_freeze)
    sources = reach.texts_of(_code_of_the_judge(code, [*inputs, *sorted(scan.seen)]), carrier)
    sources |= reach.texts_of(reach.imported_by_name(sources, code.paths), carrier)
    for path, seeker in unnamed.lacking(behind | sources, code, carrier.pack, outputs):
        carrier.bring(path, seeker)
    workspace = draft.tables["workspace"]
    injected = (e if isinstance(e, str) else e["dst"] for e in workspace.get("inject", ()))
    brought = {*injected, *workspace.get("copy", ())}
    at_hand = [path for path in judges if path in code.paths or path in brought]
    imports = {os.path.dirname(path) for path in at_hand if path.endswith(".py")}
    imports |= {""} if any(map(_PYTHON_IN_THIS_FOLDER.search, commands)) else set()
    if _CARGO.search("\n".join(behind.values())):
        draft.tables["judge"]["cache"] = ["target/"]
    if chosen:
        editable.warn_of_shadows(chosen, imports, draft)
    elif subjects:
        draft.notes.append(
            f"The commands build or check {listed(subjects)}, which the agent may change."
        )
    frozen = list(dict.fromkeys([*patterns, *map(editable.exactly, at_hand)]))
    workspace["editable"] = chosen or editable.all_but_the_judge(
        code, frozen, obeyed, imports, draft
    )


def _as_patterns(paths: list[str], code: Code) -> list[str]:
    """Of folders, only those of inputs: `make -C src` names the code."""
    return [
        editable.exactly(path) + "/" * (path not in code.paths)
        for path in paths
        if path in code.paths or (judges_files.is_data(f"{path}/") and code.has(path))
    ]


def _code_of_the_judge(code: Code, reached: list[str]) -> list[str]:
    """With what `cargo bench` or `./app` would run, though no command names it."""
    likely = (
        path for path in code.paths if is_test_or_benchmark(path) or Path(path).stem == "main"
    )
    return [
        path
        for path in [*reached, *sorted(likely)]
        if is_source(path) and (path in reached or not judges_files.is_data(path))
    ]
