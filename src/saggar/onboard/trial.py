"""Checking a new pack, and fitting its judge to what the check measured."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from saggar.engine.check import NOISY, Findings, check
from saggar.engine.judging.noise import smallest_gain
from saggar.engine.record.progress import Progress
from saggar.onboard.writer import UNMEASURED_TIMEOUT
from saggar.pack.load import load_pack
from saggar.pack.manifest import Confirm
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Refused
from saggar.system.masking import Mask

READINGS = 5
_TIMEOUT_MARGIN = 10
_CONFIRM = """
# Readings vary, so a change that reads better is measured again, in turn with the best so far.
[judge.confirm]
"""


@dataclass(frozen=True)
class Trial:
    pack: Pack
    findings: Findings
    smallest_gain: float | None = None
    """In the score's unit. None where the readings did not vary."""


def try_pack(folder: Path, progress: Progress, *, announce: bool) -> Trial:
    """A failure leaves the pack as it was written. `announce` makes a note of each phase."""
    pack = load_pack(folder)
    try:
        findings = check(pack, None, _Aloud(progress, announce), READINGS)
    except Refused as refusal:
        findings = Findings([], failure=Mask(os.environ).text(str(refusal)))
    findings.warnings = [each for each in findings.warnings if each != NOISY]
    if findings.failure or not findings.spread:
        return Trial(pack, findings)
    document: Any = tomlkit.parse(pack.files[pack.path.name])
    judge, gain = document["judge"], None
    if judge.get("timeout") == UNMEASURED_TIMEOUT:
        judge["timeout"] = f"{math.ceil(findings.longest_seconds * _TIMEOUT_MARGIN / 60) + 1}m"
    text = tomlkit.dumps(document)
    if deviation := findings.spread["stdev"]:
        assert pack.manifest.judge
        gain = smallest_gain(deviation, pack.manifest.judge.confirm or Confirm())
        text += "" if "confirm" in judge else _CONFIRM
    files.write_atomically(pack.path, text.encode())
    return Trial(pack, findings, gain)


@dataclass
class _Aloud(Progress):
    """A first check can take minutes, so each phase leaves a line, on a terminal or not."""

    view: Progress
    announce: bool

    def phase(self, name: str) -> None:
        self.view.phase(name)
        if self.announce and name != "measure":
            self.view.note(f"Checking: {name}")

    def note(self, message: str) -> None:
        self.view.note(message)

    def warn(self, message: str) -> None:
        self.view.warn(message)
