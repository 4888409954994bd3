"""OpenEvolve's tasks: a program, `evaluate(path)`, and a config.yaml."""

from pathlib import Path
from typing import Any

from saggar.onboard.draft import Draft
from saggar.onboard.imports import shinka
from saggar.onboard.imports.config import Config, is_number, is_seconds, list_of
from saggar.onboard.imports.evolving import Evolving, find_program
from saggar.onboard.imports.task import Task, text_of

NAME = "OpenEvolve"
FORM = "initial_program.* and evaluator.py"
_CONFIGS = ("config.yaml", "config.yml", "*config*.y*ml")


def find(task: Task) -> Path | None:
    found = task.files("evaluator.py", "evaluate.py")
    script = shinka.find(task)
    # Beside ShinkaEvolve's script and program, an evaluator.py is that script's helper.
    is_helper = script and not task.files("initial_program.*") and task.named not in found
    return found[0] if found and found[0] != script and not is_helper else None


def draft(task: Task, evaluator: Path) -> Draft:
    program = find_program(task, evaluator, "initial_program.*")
    is_named = task.named and task.named.suffix in (".yaml", ".yml") and task.named != program
    paths = [task.named] if task.named and is_named else task.files(*_CONFIGS)
    configs = [Config(path) for path in paths]
    found = {path: _read(config) for path, config in zip(paths, configs, strict=True)}
    message, settings = task.agreed("configuration", found) or _read(Config(None))
    steps = 1 + min(len(settings["thresholds"]) + 1, 3)
    made = Evolving(task, "openevolve", evaluator, program, message, settings, steps).draft()
    made.warnings.extend(note for config in configs for note in _warnings(config))
    return made


def _read(config: Config) -> tuple[str, dict[str, Any]]:
    """The defaults are OpenEvolve's."""
    numbers, names = list_of(is_number), list_of(lambda name: isinstance(name, str))
    thresholds = config.get(
        "evaluator.cascade_thresholds", "a list of numbers", numbers, [0.5, 0.75]
    )
    return _message(config), {
        "timeout": config.get("evaluator.timeout", "a number of seconds", is_seconds, 300),
        "thresholds": thresholds if _flag(config, "cascade_evaluation", default=True) else [],
        "features": config.get("database.feature_dimensions", "a list of names", names, []),
        "arguments": config.arguments("evaluator.evaluator_args"),
    }


def _flag(config: Config, key: str, *, default: bool) -> bool:
    found = config.get(f"evaluator.{key}", "true or false", lambda v: type(v) is bool, default)
    return bool(found)


def _message(config: Config) -> str:
    """The key holds either the text or the name of a template."""
    message = config.text("prompt.system_message") or "system_message"
    if config.path and (folder := config.text("prompt.template_dir")):
        for template in (config.path.parent / folder).glob("*.txt"):
            if template.stem == message:
                return text_of(template).strip()
    return "" if message == "system_message" else message


def _warnings(config: Config) -> list[str]:
    notes = []
    if _flag(config, "use_llm_feedback", default=False):
        notes.append("evaluator.use_llm_feedback is ignored: the score is the evaluator's alone.")
    key = config.get("llm.api_key", "text", lambda _: True, "")
    if key and not str(key).startswith("${"):
        notes.append(f"{config.path} holds llm.api_key, and the agent can read its copy.")
    return notes
