"""Reading a pack, single or composite, from its folder."""

import itertools
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from saggar.pack import graph_rules, scripts
from saggar.pack.manifest import Manifest
from saggar.pack.model import MANIFEST_NAME, STATE_FOLDER, Component, Pack
from saggar.pack.plan import Plan
from saggar.pack.problems import Problem
from saggar.pack.reader import Reader
from saggar.system.errors import Refused
from saggar.system.text import suggestion

_MOST_PUBLISHED = 20_000
"""Bytes. The whole body of a pull request may have 65,536 characters."""


def load_pack(
    path: str | os.PathLike[str] = ".",
    *,
    params: Mapping[str, str] | None = None,
    variant: str | None = None,
) -> Pack:
    """Read the pack in a folder or manifest file. Raises Refused, with every fault found.

    `params` are text, as for --param. Without those that it requires, a pack loads but cannot run.
    """
    reader = Reader(find_manifest(Path(path)), variant)
    manifest = reader.manifest
    plan = reader.plan(params or {})
    components = tuple(_domains(reader)) if manifest.composite else (reader.component("."),)
    own_injects = (
        reader.injects(("workspace",), manifest.workspace.inject) if manifest.composite else ()
    )
    holdout = manifest.judge.holdout if manifest.judge else None
    holdout_injects = reader.injects(("judge", "holdout"), holdout.inject) if holdout else ()
    same = manifest.judge.same if manifest.judge else None
    same_injects = reader.injects(("judge", "same"), same.inject) if same else ()
    judging = frozenset(os.path.relpath(file, reader.folder) for file in reader.files)
    goal = reader.text(("agent", "goal_file"), manifest.agent.goal_file) or manifest.agent.goal
    method = reader.text(("agent", "method_prompt"), manifest.agent.method_prompt)
    reader.problems += _composite_problems(manifest)
    reader.problems += _missing_tables(manifest, plan)
    reader.problems += _unread_limits(manifest, plan)
    reader.problems += _rounds_in_the_world(manifest, plan)
    reader.problems += _overlaps(reader, components)
    reader.document.refuse_if(reader.problems)
    files = {os.path.relpath(file, reader.folder): data for file, data in reader.files.items()}
    pack = Pack(
        path=reader.folder / reader.document.path.name,
        manifest=manifest,
        edition=reader.edition,
        plan=plan,
        plan_source=reader.plan_source,
        workspace=reader.workspace,
        components=components,
        own_injects=own_injects,
        goal=goal or "",
        method=method,
        files=files,
        files_that_judge=judging,
        holdout_injects=holdout_injects,
        same_injects=same_injects,
        variant=variant,
    )
    reader.document.refuse_if(
        [*scripts.unrunnable(pack), *_clean_room_problems(pack), *_unpublishable(pack)]
    )
    for command in itertools.chain(*pack.host_commands.values()):
        for name in scripts.run_in_place(pack, command):
            files[name] = (pack.folder / name).read_bytes()
    return pack


def reloaded(pack: Pack, params: Mapping[str, str], variant: str | None) -> Pack:
    if (params, variant) == (pack.plan.params.supplied, pack.variant):
        return pack
    again = replace(
        load_pack(pack.path, params=params, variant=variant), registered=pack.registered
    )
    # The registry points its copy's components at the user's own repositories.
    return replace(again, components=pack.components) if variant == pack.variant else again


def find_manifest(path: Path) -> Path:
    manifest = path / MANIFEST_NAME if path.is_dir() else path
    if not manifest.exists():
        raise Refused(
            f"{manifest.absolute()} does not exist. "
            "Give a pack's folder or manifest, or make a pack with `saggar init`."
        )
    return manifest


def _domains(composite: Reader) -> Iterator[Component]:
    """Of a domain, only [repo] and [workspace] count."""
    for index, table in enumerate(composite.manifest.component):
        siblings = composite.folder.parent
        path = siblings / table.domain / MANIFEST_NAME
        if not path.is_file():
            hint = suggestion(table.domain, os.listdir(siblings)) or " Name a pack beside this one."
            problem = Problem(("component", index, "domain"), f"leads to no {path}.{hint}")
            composite.problems.append(problem)
            continue
        domain = Reader(path)
        component = domain.component(table.workspace_dir or table.domain)
        if not (component.repo or component.setup_cmd):
            domain.problems.append(Problem(("repo",), "is missing, and a component needs it."))
        domain.document.refuse_if(domain.problems)
        composite.files |= domain.files
        yield component


def _composite_problems(manifest: Manifest) -> Iterator[Problem]:
    if manifest.composite is None:
        if manifest.component:
            yield Problem(("component",), 'needs a [composite] table. Add one, with name = "...".')
        return
    if len(manifest.component) < 2:
        yield Problem(("composite",), "needs two or more [[component]] tables. Add them.")
    table = manifest.workspace
    own = {"setup_cmd": table.setup_cmd, "prepare_cmd": table.prepare_cmd, "copy": table.copied}
    for key in [("repo",)] * bool(manifest.repo) + [("workspace", k) for k in own if own[k]]:
        yield Problem(key, "has no place in a composite. Move it to a component's own pack.")
    if not all(inject.frozen for inject in manifest.workspace.inject):
        yield Problem(("workspace", "inject"), "must be frozen here. Move seeds to a component.")
    places = [PurePosixPath(each.workspace_dir or each.domain) for each in manifest.component]
    for index, place in enumerate(places):
        if place in places[:index]:
            yield Problem(("component", index), f"shares the folder {place}. Set workspace_dir.")


def _missing_tables(manifest: Manifest, plan: Plan) -> Iterator[Problem]:
    if manifest.is_task_lane:
        for table in sorted({"search", "composite"} & manifest.model_fields_set):
            yield Problem((table,), "needs a [judge], and this pack has none. Add one.")
    elif plan.is_loop and manifest.judge is None:
        yield Problem(("judge",), "is missing. Add a [judge] table with measure_cmd and direction.")
    has_code = manifest.repo or manifest.workspace.setup_cmd or manifest.component
    if plan.type != "playbook" and not has_code:
        yield Problem(("repo",), 'is missing. Add a [repo] table; path = "." is this folder.')
    search = manifest.search
    if not plan.is_loop and (search.wide or search.agents):
        yield Problem(("search",), f"is for a loop, and this is a {plan.type}. Remove it.")
    if search.agents and manifest.agent.backend == "command":
        yield Problem(
            ("search", "agents"), 'names agent CLIs, and [agent] has backend = "command".'
        )
    if manifest.judge and manifest.judge.parallel > 1 and manifest.world.commands:
        yield Problem(("judge", "parallel"), "must be 1, since [world] holds one try at a time.")
    if not plan.is_loop and manifest.world.commands:
        yield Problem(("world",), f"has hooks, which a {plan.type} never runs. Remove them.")


def _unread_limits(manifest: Manifest, plan: Plan) -> Iterator[Problem]:
    decided_on = {task.reads_from for task in plan.tasks if task.name == plan.result}
    graded = [task.name for task in plan.tasks if task.op == "grade" and task.name in decided_on]
    if graded and manifest.judge and manifest.judge.limit:
        yield Problem(
            ("judge", "limit"),
            f"needs metrics, and the reading of the grade task {graded[0]} has none. "
            "Decide on a measure task, or use an evaluate task with a threshold.",
        )


def _rounds_in_the_world(manifest: Manifest, plan: Plan) -> Iterator[Problem]:
    is_sound = manifest.world.apply_cmd and not graph_rules.problems_in(plan)
    if is_sound and any(task.op == "apply" for _, body in plan.bodies for task in body):
        yield Problem(
            ("world", "apply_cmd"),
            "acts on a finished try, and the workflow would repeat apply for drafts. "
            "Put the task that sends a change back before apply.",
        )


def _clean_room_problems(pack: Pack) -> Iterator[Problem]:
    judge = pack.manifest.judge
    if judge and judge.cache and not judge.has_room:
        yield Problem(("judge", "cache"), "is for a clean room. Add clean_room = true.")
    shown = {file.source for file in pack.injects.values()}
    for file in pack.hidden_injects:
        if file.source in shown or not file.frozen:
            name = os.path.relpath(file.source, pack.folder)
            message = f"has {name}, which the agent would see. Inject it here alone, and frozen."
            table = "holdout" if file in pack.holdout_injects else "same"
            yield Problem(("judge", table, "inject"), message)
    if pack.has_editable and not pack.plan.is_loop:
        yield Problem(
            ("workspace", "editable"), f"is for a loop, and this is a {pack.plan.type}. Remove it."
        )


def _unpublishable(pack: Pack) -> Iterator[Problem]:
    known = [os.path.relpath(file.source, pack.folder) for file in pack.injects.values()]
    for index, name in enumerate(pack.manifest.judge.publish if pack.manifest.judge else []):
        key, found = ("judge", "publish", index), pack.injected_from(name).values()
        source = os.path.normpath(pack.folder / name)
        if any(file.source.is_relative_to(source) for file in pack.hidden_injects):
            yield Problem(key, f"{name!r} is hidden, and so is never published. Remove it.")
        elif not found:
            hint = suggestion(name, known) or " Name a file as that key does."
            yield Problem(key, f"{name!r} is no file of [workspace].inject.{hint}")
        elif not all(_is_text(file.data) for file in found):
            yield Problem(key, f"{name!r} is not UTF-8 text, so it cannot be quoted. Remove it.")
    if (size := sum(len(file.data) for file in pack.published.values())) > _MOST_PUBLISHED:
        yield Problem(
            ("judge", "publish"),
            f"has {size:,} bytes, and a pull request has room for {_MOST_PUBLISHED:,}. "
            "Name fewer files, or commit them to the repository.",
        )


def can_publish(texts: Collection[bytes]) -> bool:
    return all(map(_is_text, texts)) and sum(map(len, texts)) <= _MOST_PUBLISHED


def _is_text(data: bytes) -> bool:
    return b"\0" not in data and data.decode(errors="ignore").encode() == data


def _overlaps(reader: Reader, components: tuple[Component, ...]) -> Iterator[Problem]:
    folders = [
        reader.folder,
        *(c.folder for c in components),
        *(c.source_folder for c in components),
    ]
    inside = [path for path in folders if path and path.is_relative_to(reader.workspace)]
    if inside or reader.workspace.is_relative_to(reader.folder / STATE_FOLDER):
        yield Problem(
            ("workspace", "dir"),
            "overlaps the pack, its state or its source, and saggar resets the workspace. "
            'Name a folder of its own, such as "workspace".',
        )
