"""Taking a measurement."""

from dataclasses import dataclass, replace

from saggar.engine.host.context import Context
from saggar.engine.host.shell import HostShell, Ran
from saggar.engine.judging.reading import EXAMPLE, Reading, parse_reading
from saggar.engine.record.log import RunState
from saggar.engine.workspace.checkout import Commits, Workspace
from saggar.pack import manifest
from saggar.pack.model import Pack
from saggar.system.errors import Failed
from saggar.system.jsondata import is_number, number_text


@dataclass(frozen=True)
class Judge:
    table: manifest.Judge
    shell: HostShell
    workspace: Workspace

    @classmethod
    def of(cls, pack: Pack, context: Context, workspace: Workspace) -> "Judge":
        assert pack.manifest.judge
        return cls(pack.manifest.judge, HostShell(context, pack.host_envs["judge"]), workspace)

    def measure(self, state: RunState) -> Reading:
        self.workspace.frozen.put_back()
        line = b""

        def keep_last_candidate(lines: bytes) -> None:
            nonlocal line
            if (start := (b"\n" + lines).rfind(b"\n{")) >= 0:
                line = lines[start : lines.index(b"\n", start)]

        ran = self.shell.run(
            self.table.measure_cmd,
            cwd=self.workspace.folder,
            variables=_variables(state),
            timeout=self.table.timeout,
            on_stdout=keep_last_candidate,
        )
        reading = parse_reading(line, self.shell.context.mask)
        if ran.failure:
            last_words = ran.output.rpartition("\n")[2]
            reading = Reading(note=reading.note or last_words, fault=f"the judge {ran.failure}")
        elif not line:
            reading = Reading(fault=f"the judge printed no line such as {EXAMPLE}")
        return replace(reading, output=ran.output)

    def measure_untouched(self, what: str) -> Reading:
        """Measure a tree that no agent has changed: an invalid reading is the pack's fault."""
        reading = self.measure(RunState())
        if not reading.valid:
            self.shell.suggest_variables(
                self.table.measure_cmd, self.workspace.folder, reading.output
            )
            printed = f"Its output ended:\n{reading.output}" if reading.output else "It was silent."
            raise Failed(
                f"{what} is invalid: {reading.fault}.\n"
                f"[judge].measure_cmd is `{self.table.measure_cmd}`. {printed}"
            )
        return reading

    def measure_repeatedly(self, what: str, commits: Commits, runs: int) -> list[Reading]:
        readings = [self.measure_untouched(what)]
        while len(readings) < runs:
            self.workspace.reset(commits)
            readings.append(self.measure_untouched(what))
        return readings

    def stage(self, command: str) -> Ran:
        folder = self.workspace.folder
        return self.shell.run(command, cwd=folder, variables={}, timeout=self.table.timeout)


def _variables(state: RunState) -> dict[str, str]:
    detail = state.baseline.get("detail")
    values = {
        "CRUCIBLE_BASELINE_SCORE": state.baseline.get("score"),
        "CRUCIBLE_BEST_SCORE": state.best.get("score"),
        "CRUCIBLE_BASELINE_TOTAL": detail.get("total") if isinstance(detail, dict) else None,
    }
    return {name: number_text(value) for name, value in values.items() if is_number(value)}
