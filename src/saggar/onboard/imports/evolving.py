"""What OpenEvolve's and ShinkaEvolve's tasks share: one program, and an evaluator in Python."""

import glob
import json
import math
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from saggar.onboard.draft import Draft
from saggar.onboard.imports.scripts.saggar_judge import blocks
from saggar.onboard.imports.scripts.saggar_judge.trial import ORIGINALS
from saggar.onboard.imports.task import Task
from saggar.pack.model import MANIFEST_NAME
from saggar.system.errors import Refused
from saggar.system.jsondata import Json

_SCORE = "combined_score"
_SCRIPTS = Path(__file__).parent / "scripts"
_SHARED = ("__init__", "blocks", "child", "reading", "trial")
_LITTER = ("__pycache__", "openevolve_output")
# A virtual environment, a pack, and what each tool's runs leave, private metrics included.
_SIGNS = ("pyvenv.cfg", MANIFEST_NAME, "best_program_info.json", "correct.json")
_DATABASES = ("programs.sqlite*", "evolution_db.sqlite*")
_SPARE_SECONDS = 60


@dataclass(frozen=True)
class Evolving:
    task: Task
    judge: str
    """The module of saggar_judge that reads the evaluator."""
    evaluator: Path
    program: Path
    message: str
    """What the task tells its own models."""
    settings: dict[str, Any]
    """For task.json. `timeout` is for one step."""
    steps: int = 1

    def draft(self) -> Draft:
        task, name = self.task, self.program.name
        if task.metric in (None, _SCORE) and task.direction == "lower":
            raise Refused(f"A higher {_SCORE} is better. Drop --direction, or give --metric too.")
        if task.metric not in (None, _SCORE) and not task.direction:
            raise Refused(f"--metric {task.metric} needs --direction lower or --direction higher.")
        entries = sorted(task.source.iterdir())
        left_out = [each for each in entries if self._is_left_out(each)]
        python = "python3" if shutil.which("python3", path=task.environ.get("PATH")) else None
        workspace = {
            "setup_cmd": self._setup_cmd([each for each in entries if each not in left_out]),
            "editable": ["/" + glob.escape(name)],
            "inject": [{"src": "judge", "dst": ".saggar"}],
            "prepare_cmd": task.prepare,
        }
        judge = {
            "measure_cmd": shlex.join(
                [python or sys.executable, "-I", "-B", ".saggar/run.py", self.judge]
            ),
            "metric": task.metric or _SCORE,
            "direction": task.direction or "higher",
            # The script's own clock comes first, since it can say where the time went.
            "timeout": math.ceil(self.steps * self.settings["timeout"]) + _SPARE_SECONDS,
            "clean_room": True,
        }
        tables: dict[str, Json] = {
            "repo": {"path": os.path.relpath(task.source, task.pack)},
            "workspace": workspace,
            "agent": {"goal": self._goal()},
            "judge": judge,
        }
        return Draft(tables, self._files(), self._notes(left_out))

    def _has_blocks(self) -> bool:
        try:
            text = self.program.read_bytes()
            blocks.fixed_lines(text)
        except (OSError, ValueError) as error:
            raise Refused(f"{self.program} cannot be used: {error}. Correct it.") from None
        return blocks.has_blocks(text)

    def _goal(self) -> str:
        name = self.program.name
        rule = f"Change only {name}. It is scored by {self.evaluator.name}."
        if self._has_blocks():
            rule += (
                " Change only the text between its EVOLVE-BLOCK-START and EVOLVE-BLOCK-END lines."
                " A change to those lines, or outside them, makes the try invalid."
            )
        return f"{self.task.goal or self.message or 'Improve the score.'}\n\n{rule}"

    def _is_left_out(self, entry: Path) -> bool:
        if entry.name.startswith(".") or entry.name in _LITTER or not entry.exists():
            return True
        if self.task.pack.is_relative_to(entry) or _is_sign(entry):
            return True
        if entry.name == "metrics.json":
            return entry.with_name("correct.json").exists()
        return any(_is_sign(Path(name)) for _, _, names in os.walk(entry) for name in names)

    def _setup_cmd(self, entries: list[Path]) -> str:
        """A clone would lack what is uncommitted or ignored, and a plain copy leave nothing out."""
        source = os.path.relpath(self.task.source, self.task.pack)
        paths = shlex.join(f"{source}/{each.name}" for each in entries)
        program, originals = shlex.quote(f"workspace/{self.program.name}"), f"workspace/{ORIGINALS}"
        return f"mkdir -p {originals} && cp -RL -- {paths} workspace && cp {program} {originals}"

    def _own_python(self) -> str | None:
        """The task's own environment, unless the user is making another."""
        found = [] if self.task.prepare else self.task.files(".venv/bin/python", "venv/bin/python")
        return str(found[0]) if found else None

    def _files(self) -> dict[str, bytes]:
        modules = (*_SHARED, self.judge, f"{self.judge}_child")
        paths = [_SCRIPTS / "run.py", *(_SCRIPTS / f"saggar_judge/{each}.py" for each in modules)]
        paths += sorted(_SCRIPTS.glob(f"{self.judge}/*.py"))
        names = {"program": self.program.name, "evaluator": self.evaluator.name}
        settings = json.dumps(names | {"python": self._own_python()} | self.settings, indent=2)
        scripts = {f"judge/{path.relative_to(_SCRIPTS)}": path.read_bytes() for path in paths}
        return scripts | {"judge/task.json": f"{settings}\n".encode()}

    def _notes(self, left_out: list[Path]) -> list[str]:
        notes = []
        if not self._has_blocks():
            notes.append(f"{self.program.name} has no EVOLVE-BLOCK, so all of it may change.")
        if not (self.task.goal or self.message):
            notes.append("The task has no system message. Write [agent].goal, or give --goal.")
        shown = [p.name for p in left_out if p.name[0] != "." and p.name != "__pycache__"]
        if shown := [name for name in shown if self.task.source / name != self.task.pack]:
            notes.append(
                f"Left out of the workspace, as results or environments: {', '.join(shown)}. "
                "If the evaluator needs one, add it to [workspace].setup_cmd."
            )
        if python := self._own_python():
            notes.append(f"The evaluator runs under the task's own {python}.")
        return notes


def find_program(task: Task, evaluator: Path, usual: str) -> Path:
    programs = task.files(usual, "initial*.*", "init_program.*")
    programs = [each for each in programs if each.suffix not in (".bak", ".orig", ".pyc")]
    if not programs:
        raise Refused(f"{task.source} has {evaluator.name}, but no {usual} for it to score.")
    if len(programs) > 1:
        raise task.ambiguous("program", programs)
    return programs[0]


def _is_sign(path: Path) -> bool:
    return path.name in _SIGNS or any(map(path.match, _DATABASES))
