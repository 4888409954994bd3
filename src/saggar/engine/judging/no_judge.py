"""The task lane's judge, which measures nothing."""

from dataclasses import dataclass

from saggar.engine.host.context import Context
from saggar.engine.host.shell import HostShell
from saggar.engine.judging.judge import Judge
from saggar.engine.record.archive import Archive
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Decision, Objective
from saggar.engine.workspace.checkout import Checkout
from saggar.pack import manifest
from saggar.pack.host_env import HostEnv
from saggar.pack.model import Pack


class NoJudge(Judge):
    @classmethod
    def of(cls, pack: Pack, context: Context) -> Judge:
        table = manifest.Judge(
            measure_cmd=":", direction="lower", skip_baseline=True, confirm=False
        )
        return cls(table, HostShell(context, HostEnv("[judge]", inherits=False)))

    def measure(
        self, checkout: Checkout, evidence: Evidence, archive: Archive, task: str = "measure"
    ) -> Reading:
        return Reading()


@dataclass(frozen=True)
class KeepEverything(Objective):
    def decide(self, reading: Reading, best: Reading, solution: Reading | None = None) -> Decision:
        return Decision(not reading.fault, reading.fault or "not measured")
