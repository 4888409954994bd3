"""Taking a measurement."""

from dataclasses import dataclass, replace

from saggar.engine.host.context import Context
from saggar.engine.host.shell import Command, HostShell, Ran
from saggar.engine.judging.reading import EXAMPLE, parse_reading
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Commits, Reading
from saggar.engine.record.evidence import Evidence
from saggar.engine.workspace.checkout import Checkout
from saggar.pack import manifest
from saggar.pack.model import Pack
from saggar.system.errors import Failed
from saggar.system.jsondata import is_number, number_text


@dataclass(frozen=True)
class Judge:
    table: manifest.Judge
    shell: HostShell

    @classmethod
    def of(cls, pack: Pack, context: Context) -> "Judge":
        assert pack.manifest.judge
        return cls(pack.manifest.judge, HostShell(context, pack.host_envs["judge"]))

    def measure(
        self, checkout: Checkout, evidence: Evidence, archive: Archive, task: str = "measure"
    ) -> Reading:
        checkout.frozen.put_back()
        line = b""

        def keep_last_candidate(lines: bytes) -> None:
            nonlocal line
            if (start := (b"\n" + lines).rfind(b"\n{")) >= 0:
                line = lines[start : lines.index(b"\n", start)]

        table, variables = self.table, _variables(archive)
        command = Command(task, table.measure_cmd, checkout.folder, evidence, table.timeout)
        ran = self.shell.run(replace(command, variables=variables, on_stdout=keep_last_candidate))
        reading = parse_reading(line)
        if ran.failure:
            last_words = ran.output.rpartition("\n")[2]
            reading = Reading(note=reading.note or last_words, fault=f"the judge {ran.failure}")
        elif not line:
            reading = Reading(fault=f"the judge printed no line such as {EXAMPLE}")
        return replace(reading, output=ran.output).masked(self.shell.context.mask)

    def measure_untouched(self, what: str, checkout: Checkout, evidence: Evidence) -> Reading:
        """Measure a tree that no agent has changed: an invalid reading is the pack's fault."""
        reading = self.measure(checkout, evidence, Archive())
        if not reading.valid:
            self.shell.suggest_variables(self.table.measure_cmd, checkout.folder, reading.output)
            printed = f"Its output ended:\n{reading.output}\n{evidence.whereabouts}"
            raise Failed(
                f"{what} is invalid: {reading.fault}.\n[judge].measure_cmd is "
                f"`{self.table.measure_cmd}`. {printed if reading.output else 'It was silent.'}"
            )
        return reading

    def measure_repeatedly(
        self, what: str, checkout: Checkout, commits: Commits, evidence: Evidence, runs: int
    ) -> list[Reading]:
        readings = [self.measure_untouched(what, checkout, evidence)]
        while len(readings) < runs:
            checkout.reset(commits)
            readings.append(self.measure_untouched(what, checkout, evidence))
        return readings

    def stage(self, name: str, command: str, checkout: Checkout, evidence: Evidence) -> Ran:
        return self.shell.run(Command(name, command, checkout.folder, evidence, self.table.timeout))


def _variables(archive: Archive) -> dict[str, str]:
    detail = archive.baseline.reading.detail
    values = {
        "CRUCIBLE_BASELINE_SCORE": archive.baseline.score,
        "CRUCIBLE_BEST_SCORE": archive.best.score,
        "CRUCIBLE_BASELINE_TOTAL": detail.get("total") if isinstance(detail, dict) else None,
    }
    return {name: number_text(value) for name, value in values.items() if is_number(value)}
