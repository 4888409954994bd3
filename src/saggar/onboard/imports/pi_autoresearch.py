"""pi-autoresearch's sessions: a benchmark, checks and a prompt, inside the code that they tune."""

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from saggar.onboard.draft import Draft
from saggar.onboard.imports.task import Task, text_of
from saggar.system.errors import Refused
from saggar.system.git import Git
from saggar.system.jsondata import Json, parse_object

NAME = "pi-autoresearch"
FORM = ".auto/measure.sh or autoresearch.sh"
_TIMEOUT = 600
_PRIMARY = re.compile(r"^\W*Primary(?: metric)?[*_ ]*:[*`\s]*([\w.]*\w)(.*)", re.I | re.MULTILINE)
_BETTER = re.compile(r"(?<![/\w])(lower|higher) is better", re.IGNORECASE)
_PRINTED = re.compile(r"METRIC +([\w.]+)=")


class _Layout(NamedTuple):
    pattern: str
    measure: str
    checks: str
    prompt: str
    log: str
    config: str


_PRESENT = _Layout(
    ".auto",
    *(f".auto/{n}" for n in ("measure.sh", "checks.sh", "prompt.md", "log.jsonl", "config.json")),
)
_OLDER = _Layout(
    *(f"autoresearch.{n}" for n in ("*", "sh", "checks.sh", "md", "jsonl", "config.json"))
)


def find(task: Task) -> Path | None:
    task = replace(task, source=_working_folder(task.source))
    return next(iter(task.files(_PRESENT.measure, _OLDER.measure)), None)


def draft(task: Task, script: Path) -> Draft:
    layout = _OLDER if script.name == _OLDER.measure else _PRESENT
    source = _working_folder(task.source)
    prompt = text_of(source / layout.prompt).strip() if (source / layout.prompt).exists() else ""
    session = _session(source / layout.log)
    metric, direction = _objective(task, session, prompt, script)
    goal = task.goal or prompt or str(session.get("name") or f"Improve {metric}.")
    edited = _edited(Git.as_user(source, task.environ), layout.pattern)
    workspace = {
        "editable": ["*", f"!/{layout.pattern}"],
        # They are often ignored or untracked, and then no clone or commit has them.
        "copy": sorted(each.name for each in source.glob(layout.pattern)),
        "inject": [{"src": f"edited/{name}", "dst": name} for name in edited],
        "prepare_cmd": task.prepare,
    }
    judge = {
        "check_cmd": f"bash {layout.checks}" if (source / layout.checks).is_file() else None,
        "measure_cmd": f"bash {layout.measure}",
        "metric": metric,
        "direction": direction,
        "timeout": _TIMEOUT,
        "clean_room": True,
    }
    rule = (
        f"Leave {layout.pattern} as it is. saggar measures, logs, keeps and undoes each try, so "
        "pass over any instruction above to loop, to commit or to call experiment tools."
    )
    tables: dict[str, Json] = {
        "repo": {"path": os.path.relpath(source, task.pack)},
        "workspace": workspace,
        "agent": {"goal": f"{goal}\n\n{rule}"},
        "judge": judge,
    }
    notes = [
        f"The agent may change all but {layout.pattern}. If the benchmark or the tests lie "
        "elsewhere, narrow [workspace].editable."
    ]
    if not judge["check_cmd"]:
        notes.append(f"There is no {layout.checks}, so only the benchmark can reject a change.")
    if edited:
        notes.append(f"The pack has its own copy of what is uncommitted: {', '.join(edited)}.")
    return Draft(tables, {f"edited/{name}": (source / name).read_bytes() for name in edited}, notes)


def _working_folder(source: Path) -> Path:
    for path in (source / layout.config for layout in (_PRESENT, _OLDER)):
        if not path.is_file():
            continue
        try:
            folder = parse_object(text_of(path)).get("workingDir") or "."
        except ValueError as error:
            raise Refused(f"{path} is not a JSON object: {error}. Correct it.") from None
        if not (isinstance(folder, str) and (source / folder).is_dir()):
            raise Refused(f"{path}: workingDir is {folder!r}, which is not a folder. Correct it.")
        return (source / folder).resolve()
    return source


def _session(log: Path) -> Json:
    """The last `config` line, since a session starts again when its target changes."""
    session: Json = {}
    for line in log.read_text("utf-8-sig", "replace").split("\n") if log.is_file() else ():
        with contextlib.suppress(ValueError):
            if (entry := parse_object(line)).get("type") == "config":
                session = entry
    return session


def _objective(task: Task, session: Json, prompt: str, script: Path) -> tuple[str, str]:
    printed = list(dict.fromkeys(_PRINTED.findall(text_of(script))))
    directions: dict[str, str | None] = {}
    if isinstance(name := session.get("metricName"), str):
        directions[name] = "higher" if session.get("bestDirection") == "higher" else "lower"
    if primary := _PRIMARY.search(prompt):
        better = _BETTER.search(primary[2])
        directions.setdefault(primary[1], better[1].lower() if better else None)
    metric = task.metric or next(iter(directions), printed[0] if len(printed) == 1 else None)
    if not metric:
        seen = f" {script.name} prints {', '.join(printed)}." if printed else ""
        raise Refused(
            f"Neither the log nor the prompt beside {script} names the metric.{seen} "
            "Give --metric NAME and --direction."
        )
    if not (direction := task.direction or directions.get(metric)):
        raise Refused(
            f"Neither the log nor the prompt beside {script} says which way {metric} is better. "
            "Give --direction lower or --direction higher."
        )
    return metric, direction


def _edited(git: Git, pattern: str) -> list[str]:
    """Tracked files that a clone would have in an older form. Only the top is ever cloned."""
    if git.ask("rev-parse", "--show-prefix") != "":
        return []
    options = ("--name-only", "-z", "--no-renames", "--diff-filter=M")
    return (git.ask("diff-index", *options, "HEAD", "--", pattern) or "").split("\0")[:-1]
