"""One run of the evaluator: in a child process, in a folder that is then deleted."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import blocks
from .reading import Invalid, print_invalid

ORIGINALS = ".original"
_HOME = Path(__file__).parent.parent
_OUTPUT_SIZE = 1 << 16
_COPIED = 1 << 20


def judge(read: Callable[[Trial], None]) -> None:
    """`read` prints a valid reading, or raises Invalid."""
    # So that the folder goes when saggar stops a measurement, too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder).resolve())
        try:
            trial.lay_out()
            read(trial)
        except Invalid as fault:
            print_invalid(trial.tidy(fault.note), trial.tidy(fault.evidence), trial.python)


def read_settings() -> Any:
    return json.loads((_HOME / "task.json").read_bytes())


class Trial:
    def __init__(self, folder: Path) -> None:
        self.settings = read_settings()
        self.program = Path(self.settings["program"])
        self.task, self.results = folder / "task", folder / "results"
        self.candidate = folder / f"candidate{self.program.suffix}"
        self._output, self._crash = folder / "output", folder / "crash"
        prepared = Path(".venv/bin/python").absolute()
        self.python: str = (
            str(prepared) if prepared.exists() else self.settings["python"] or sys.executable
        )

    def lay_out(self) -> None:
        """An evaluator may compare with the first program by name, so that name keeps its text."""
        if self.program.is_symlink() or not self.program.is_file():
            raise Invalid(f"{self.program} must stay a file.")
        original, text = Path(ORIGINALS, self.program), self.program.read_bytes()
        if fault := blocks.trespass(original.read_bytes(), text):
            raise Invalid(f"{self.program} changed outside its EVOLVE-BLOCK markers: {fault}.")
        self.candidate.write_bytes(text)
        self.task.mkdir()
        self.results.mkdir()
        shutil.copy(original, self.task)
        for entry in Path().iterdir():
            if entry.name.startswith("."):
                (self.task / entry).symlink_to(entry.absolute())
            elif entry != self.program:
                _mirror(entry, self.task / entry)

    def run(self, module: str, *, keep_output: bool) -> None:
        if not shutil.which(self.python):
            raise Invalid(f"{self.python} is gone. Name another python in the pack's task.json.")
        path = os.pathsep.join([os.path.dirname(self.python), os.environ.get("PATH", os.defpath)])
        arguments = [_HOME / "run.py", module, self.candidate, self.results, self._crash]
        # A file, since a process that the evaluator leaves running would hold a pipe open.
        with open(self._output if keep_output else os.devnull, "wb") as output:
            code = subprocess.call(
                [self.python, "-B", "-u", *map(str, arguments)],
                cwd=self.task,
                env={**os.environ, "PATH": path},
                stdout=output,
                stderr=output,
            )
        if not code:
            return
        crash = _end_of(self._crash).strip()
        if crash.startswith("Timeout"):
            cause = f"timed out after {self.settings['timeout']:g} seconds"
        elif crash.startswith("Traceback"):
            cause = "raised " + crash.splitlines()[-1]
        else:
            cause = f"exited {code}" if code > 0 else f"was killed by signal {-code}"
        raise Invalid(f"The evaluator {cause}", f"{self.output}\n{crash}")

    @property
    def output(self) -> str:
        return self.tidy(_end_of(self._output))

    def result(self, name: str) -> dict[str, Any]:
        try:
            found = json.loads((self.results / name).read_bytes())
        except FileNotFoundError:
            raise Invalid(f"The evaluator ended without writing {name}.", self.output) from None
        except ValueError:
            found = None
        if not isinstance(found, dict):
            raise Invalid(f"The evaluator's {name} is not a JSON object.", self.output)
        return found

    def tidy(self, text: str) -> str:
        """With files named as the agent knows them."""
        return text.replace(str(self.candidate), str(self.program)).replace(f"{self.task}/", "")


def _mirror(source: Path, target: Path) -> None:
    """Through a link, what the evaluator writes would stay in the checkout, and `__file__` would
    lead back to it. So only what is slow to copy is linked."""
    if source.is_symlink() or (source / "pyvenv.cfg").exists() or source.stat().st_size > _COPIED:
        target.symlink_to(source.absolute())
    elif source.is_dir():
        target.mkdir()
        for entry in source.iterdir():
            _mirror(entry, target / entry.name)
    else:
        shutil.copy2(source, target)


def _end_of(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _OUTPUT_SIZE, 0))
        return file.read().decode(errors="replace")
