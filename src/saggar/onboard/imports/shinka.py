"""ShinkaEvolve's tasks: a program, and a script that writes metrics.json and correct.json."""

import ast
import re
from pathlib import Path
from typing import Any

from saggar.onboard.draft import Draft
from saggar.onboard.imports.config import Config, is_seconds
from saggar.onboard.imports.evolving import Evolving, find_program
from saggar.onboard.imports.task import Task, text_of

NAME = "ShinkaEvolve"
FORM = "initial.* and an evaluate.py that takes --results_dir"
_MESSAGE = "task_sys_msg"
_TABLES = re.compile(r"^[\"']?(evo|job)(_config)?[\"']?\s*:", re.MULTILINE)
_CLOCK = re.compile(r"(\d{1,4}):(\d\d):(\d\d)")
# ShinkaEvolve has no limit, but one endless loop must not cost the night.
_TIMEOUT = 3600


def find(task: Task) -> Path | None:
    return next((each for each in task.files("evaluate.py") if _is_script(text_of(each))), None)


def draft(task: Task, evaluator: Path) -> Draft:
    program = find_program(task, evaluator, "initial.*")
    configs = [
        path
        for path in task.files("*.y*ml")
        if path.name.startswith(("shinka", "config"))
        or _TABLES.search(path.read_text("utf-8-sig", "replace"))
    ]
    found = task.agreed("configuration", {path: _read(Config(path)) for path in configs})
    message, settings = found or _read(Config(None))
    if not (message or task.goal):
        launchers = {path: _message_in(path) for path in task.files("run*.py")}
        message = task.agreed(_MESSAGE, {k: v for k, v in launchers.items() if v}) or ""
    made = Evolving(task, "shinka", evaluator, program, message, settings).draft()
    made.notes.append(
        "Private metrics, and all that evaluate.py prints, are withheld from the agent and the "
        "log. The agent can still read evaluate.py and run it."
    )
    return made


def _is_script(code: str) -> bool:
    """Some OpenEvolve evaluators have the same name. They are imported, not run."""
    return "--results_dir" in code or ("results_dir" in code and "__main__" in code)


def _read(config: Config) -> tuple[str, dict[str, Any]]:
    message = config.text(f"evo.{_MESSAGE}") or config.text(f"evo_config.{_MESSAGE}")
    timeout = _TIMEOUT
    arguments: dict[str, Any] = {}
    for table in ("job_config", "job"):
        timeout = _seconds(config.get(f"{table}.time", "a time as hh:mm:ss", _seconds, timeout))
        arguments |= config.arguments(f"{table}.extra_cmd_args")
    return message, {"timeout": timeout, "arguments": arguments}


def _seconds(time: Any) -> int:
    """0 if it is no time. YAML itself reads an unquoted 1:30:00 as seconds."""
    if clock := _CLOCK.fullmatch(str(time)):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
    return int(time) if is_seconds(time) else 0


def _message_in(launcher: Path) -> str:
    """A literal that the script gives as the message, itself or by a name. Nothing is run."""
    try:
        nodes = list(ast.walk(ast.parse(text_of(launcher))))
    except (SyntaxError, ValueError):
        return ""
    named = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    given = [n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == _MESSAGE]
    given += [value for name, value in named.items() if name.lower().endswith(_MESSAGE)]
    for each in given:
        value = named.get(each.id) if isinstance(each, ast.Name) else each
        if isinstance(value, ast.Constant) and isinstance(value.value, str):
            return value.value.strip()
    return ""
