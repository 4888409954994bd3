"""A pair of clean rooms on a worker, which stay prepared from one reading to the next."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from saggar.engine.host.confinement import Confinement
from saggar.engine.host.context import open_context
from saggar.engine.judging import errand as errands
from saggar.engine.judging.errand import Errand, Outcome
from saggar.engine.judging.judge import Judge
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Commits
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Reading
from saggar.engine.record.progress import Progress
from saggar.engine.remote.parcel import OF_THE_MACHINE, packed, require_confinement, unpack
from saggar.engine.workflow.station import Sitting
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.clean_room import Room
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import SaggarError
from saggar.system.masking import secrets_in

Answer = list[Reading] | Reading | Outcome


@dataclass(frozen=True)
class Outfit:
    pack: Pack
    stores: bytes
    baseline: Commits
    residents: Collection[str]
    environ: dict[str, str]
    confinement: Confinement


@dataclass(frozen=True)
class Report:
    answer: Answer | SaggarError
    evidence: bytes
    folder: Path
    """Where the evidence was, which an error may name."""
    warnings: list[str]


class Rooms(Progress):
    def __init__(self, name: str, outfit: Outfit) -> None:
        self._scratch, self._outfit = _scratch(name), outfit
        self._warnings: list[str] = []
        self._stack = contextlib.ExitStack()
        self._rooms: list[Room] = []

    def warn(self, message: str) -> None:
        self._warnings.append(message)

    def baseline(self, objects: dict[str, bytes], commits: Commits, runs: int) -> Report:
        def read(evidence: Evidence) -> list[Reading]:
            room = self._rooms[0]
            return self._judge.measure_repeatedly("The baseline", room, commits, evidence, runs)

        return self._report(objects, read)

    def measure(self, objects: dict[str, bytes], sitting: Sitting, archive: Archive) -> Report:
        def read(evidence: Evidence) -> Reading:
            checkout = self._room(sitting).return_to(sitting.commits)
            return self._judge.measure(checkout, evidence, archive, sitting.task)

        return self._report(objects, read)

    def run(self, objects: dict[str, bytes], sitting: Sitting, errand: Errand) -> Report:
        def run(evidence: Evidence) -> Outcome:
            room = self._room(sitting)
            return errands.run(errand, self._judge, room, room.return_to(sitting.commits), evidence)

        return self._report(objects, run)

    def _room(self, sitting: Sitting) -> Room:
        own, rivals = self._rooms
        if sitting.is_first:
            rivals.vacate()
            own.vacate()
        return rivals if sitting.of_best else own

    def _report(self, objects: dict[str, bytes], work: Callable[[Evidence], Answer]) -> Report:
        folder = self._scratch / "evidence"
        files.make_private_folder(self._scratch)
        files.remove(folder)
        folder.mkdir()
        answer: Answer | SaggarError
        try:
            if not self._rooms:
                self._open(folder)
            self._source.take_in(objects)
            evidence = Evidence(folder, self._judge.shell.context.mask)
            for room in self._rooms:
                room.evidence = evidence
            answer = work(evidence)
        except SaggarError as error:
            answer = error
        warnings, self._warnings = self._warnings, []
        return Report(answer, packed(folder), folder, warnings)

    def _open(self, evidence: Path) -> None:
        outfit = self._outfit
        require_confinement(outfit.confinement, self)
        environ = outfit.environ | {n: os.environ[n] for n in OF_THE_MACHINE if n in os.environ}
        context = self._stack.enter_context(
            open_context(
                self._scratch,
                self,
                secrets_in(outfit.pack.manifest.agent.env),
                outfit.confinement,
                environ,
            )
        )
        pack = replace(outfit.pack, workspace=context.scratch / "pack" / outfit.pack.workspace.name)
        pack.workspace.mkdir(parents=True)
        unpack(outfit.stores, stores := context.scratch / "git")
        self._source = Checkout(pack, pack.workspace, stores, context, outfit.residents)
        self._judge, records = Judge.of(pack, context), Evidence(evidence, context.mask)
        self._rooms = [
            Room(pack, self._source, outfit.baseline, context.scratch / name, context, records)
            for name in ("room-a", "room-b")
        ]


def clear_away(name: str) -> None:
    """Stop what the rooms of this name left running, and remove them."""
    with open_context(_scratch(name), Progress(), {}, None):
        pass
    files.remove(_scratch(name))


def _scratch(name: str) -> Path:
    return Path(tempfile.gettempdir(), name).resolve()
