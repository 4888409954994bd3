"""Taking readings in clean rooms that a Ray worker keeps."""

from dataclasses import dataclass, field, replace
from typing import Any

from saggar.engine.host.context import Context
from saggar.engine.judging.errand import Errand, Outcome
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Commits
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Reading
from saggar.engine.remote.parcel import OF_THE_MACHINE, packed, unpack
from saggar.engine.remote.ray_executor import ATTEMPTS, Lease, Lost, RayExecutor
from saggar.engine.remote.rooms import Outfit, Report
from saggar.engine.workflow.halves import Halves
from saggar.engine.workflow.station import Sitting
from saggar.engine.workspace.checkout import Checkout
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Failed, SaggarError


def tie_to_this_machine(pack: Pack) -> str | None:
    """What a reading needs beside commits and injected files, which are all that travel."""
    judge, halves = pack.manifest.judge, Halves(pack.plan)
    assert judge
    commands = [*judge.commands, *judge.hidden_commands]
    commands += [each.prepare_cmd or "" for each in pack.components]
    ties = {
        "the pack has no [judge].clean_room": not judge.has_room,
        "the holdout's cases do not leave it": judge.holdout,
        "the [world] hooks act here": pack.manifest.world.commands,
        "the workflow has other tasks that work on the try": not halves.only_measures,
        "[workspace].copy takes files from here": any(each.copied for each in pack.components),
        "submodules are checked out from here": any(
            (pack.workspace / each.place / ".gitmodules").exists() for each in pack.components
        ),
        "a command reaches outside the workspace, by ../": any("../" in c for c in commands),
    }
    return next((tie for tie, holds in ties.items() if holds), None)


@dataclass
class RayStation:
    executor: RayExecutor
    number: int
    pack: Pack
    checkout: Checkout
    start: Commits
    context: Context
    moves: int = 0
    _lease: Lease | None = None
    _lost_node: str | None = None
    _known: list[Commits] = field(default_factory=list)
    """Commits whose objects the worker has."""

    def baseline(self, commits: Commits, evidence: Evidence, runs: int) -> list[Reading]:
        readings = self._ask("baseline", commits, evidence, commits, runs)
        return [each.masked(self.context.mask) for each in readings]

    def measure(self, sitting: Sitting, evidence: Evidence, archive: Archive) -> Reading:
        # All that a judge reads of it.
        brief = Archive([archive.baseline], [archive.best], first_reading=archive.first_reading)
        reading: Reading = self._ask("measure", sitting.commits, evidence, sitting, brief)
        return reading.masked(self.context.mask)

    def run(self, sitting: Sitting, evidence: Evidence, errand: Errand) -> Outcome:
        outcome: Outcome = self._ask("run", sitting.commits, evidence, sitting, errand)
        return replace(outcome, output=self.context.mask.text(outcome.output))

    def _ask(self, method: str, commits: Commits, evidence: Evidence, *arguments: object) -> Any:
        for _ in range(ATTEMPTS):
            if self._lease is None:
                self._lease = self.executor.lease(self._outfit(), self.number, self._lost_node)
                self._known = []
            objects = self.checkout.objects(commits, self._known)
            try:
                report = self.executor.ask(self._lease, method, objects, *arguments)
            except Lost as lost:
                self.context.progress.warn(f"The Ray worker for a reading was lost: {lost}")
                self._lost_node, self._lease = self._lease.node, None
                self.moves += 1
            else:
                self._known = [*self._known[-1:], commits]
                return self._deliver(report, evidence)
        raise Failed(
            f"A reading lost its Ray worker {ATTEMPTS} times in a row. Mend the cluster, and then "
            "resume."
        )

    def _outfit(self) -> Outfit:
        pack, environ = self.pack, self.context.environ
        # prepare_cmd gets the whole environment, as it does here.
        if not any(each.prepare_cmd for each in pack.components):
            environ = pack.host_envs["judge"].grant(environ)
        with files.scratch_folder(self.context.scratch) as stores:
            self.checkout.empty_stores(stores, self.start)
            return Outfit(
                pack,
                packed(stores),
                self.start,
                self.checkout.frozen.residents,
                {name: value for name, value in environ.items() if name not in OF_THE_MACHINE},
                self.context.confinement,
            )

    def _deliver(self, report: Report, evidence: Evidence) -> Any:
        mask = self.context.mask
        for warning in report.warnings:
            self.context.warn_once(warning)
        with files.scratch_folder(self.context.scratch) as folder:
            unpack(report.evidence, folder)
            evidence.take_over(folder)
        if isinstance(report.answer, SaggarError):
            said = str(report.answer).replace(str(report.folder), str(evidence.folder))
            raise type(report.answer)(mask.text(f"{said}\nThat was on a Ray worker."))
        return report.answer
