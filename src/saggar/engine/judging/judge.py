"""Taking a measurement."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from saggar.engine.host.context import Context
from saggar.engine.host.shell import Command, HostShell, Ran
from saggar.engine.judging import instructions, readers, tallies, zero
from saggar.engine.judging.metric_file import MetricFile
from saggar.engine.judging.metrics import Metrics, printed_names
from saggar.engine.judging.reading import EXAMPLE, parse_reading
from saggar.engine.judging.scanner import Scanner
from saggar.engine.judging.suite import Suite
from saggar.engine.judging.timing import COUNTED, INSTRUCTIONS
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Commits
from saggar.engine.record.evidence import CHECK_STEP, Evidence
from saggar.engine.record.measured import Case, Reading
from saggar.engine.record.objective import Objective
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.clean_room import NoRoom, Room
from saggar.pack import manifest
from saggar.pack.model import Pack
from saggar.system.errors import Failed
from saggar.system.jsondata import is_number, number_text

_SUITE_MIB = 64


@dataclass(frozen=True)
class Judge:
    table: manifest.Judge
    shell: HostShell
    onlooker: Callable[[list[str]], None] | None = None
    """Is shown the ends of stdout and stderr, each time that measure_cmd succeeds."""
    _cases: dict[str, Case] = field(default_factory=dict, init=False, compare=False)
    """Those of the first valid reading, where no archive has one."""
    _units: dict[str, str] = field(default_factory=dict, init=False, compare=False)
    """Those that each metric was first read in, for readings that no archive has a match for."""
    durations: list[float] = field(default_factory=list, init=False, compare=False)
    """In seconds, of the readings that `measure_repeatedly` took."""

    @classmethod
    def of(cls, pack: Pack, context: Context) -> "Judge":
        assert pack.manifest.judge
        if cases := pack.manifest.judge.cases:
            readers.named(cases)
        return cls(pack.manifest.judge, HostShell(context, pack.host_envs["judge"]))

    def measure(
        self,
        checkout: Checkout,
        evidence: Evidence,
        archive: Archive,
        task: str = "measure",
    ) -> Reading:
        if failed := self.check(checkout, evidence, archive):
            return failed
        table = self.table
        # check_cmd may build in a frozen folder. It may not change the judge.
        checkout.frozen.put_back(keep_new=bool(table.check_cmd))
        file = MetricFile(checkout.folder, table.metric_file) if table.metric_file else None
        try:
            if file:
                file.remove()
        except ValueError as error:
            return Reading(fault=str(error))
        names = [] if file else printed_names(table)
        streams = [Scanner(names, strict=table.prints_its_score)]
        streams += [Scanner(names)] if table.has_metrics and not file else []
        command = self._command(task, table.measure_cmd, checkout, evidence, archive)
        scanners = [*streams, None, None] if self._scans else [None, None]
        endings = [zero.Ending(each, _SUITE_MIB if table.cases else 1) for each in scanners[:2]]
        taps = [ending.feed for ending in endings]
        ran = self.shell.run(
            replace(command, taps=taps, metered=table.has_metrics, is_a_reading=True)
        )
        streams = [stream.finish() for stream in streams]
        if table.metric == INSTRUCTIONS and not (file or ran.failure or table.cases):
            try:
                self._count(command, streams)
            except ValueError as error:
                return Reading(fault=str(error), output=ran.output)
        reading = self._read(ran, streams, endings, file, evidence, archive)
        if ran.failure:
            fault = f"the judge {ran.failure}"
            if table.cases and (case := self._suite(archive).failure([e.text() for e in endings])):
                fault += f", and {case}"
            reading = Reading(note=reading.note or ran.output.rpartition("\n")[2], fault=fault)
        elif false := zero.why_false(reading, table, archive.best.reading, endings):
            reading = Reading(note=reading.note or ran.output.rpartition("\n")[2], fault=false)
        if self.onlooker and not ran.failure:
            self.onlooker([each.text() for each in endings])
        self._units.update(reading.all_units | self._units)
        reading = replace(reading, activity=ran.activity, left_running=ran.left_running)
        self._cases.update(self._cases or reading.cases)
        reading = replace(reading, output=ran.output, tests=checkout.tests)
        return reading.masked(self.shell.context.mask)

    def _count(self, command: Command, streams: list[Scanner]) -> None:
        """Unless the judge prints its own. A second run leaves the first one's times true."""
        if not any(INSTRUCTIONS in each.values for each in streams):
            counting = replace(command, name=INSTRUCTIONS, text=instructions.counting(command.text))
            count = instructions.count_in(self.shell.run(counting))
            streams[0].values[INSTRUCTIONS] = f"{count} {COUNTED}"

    def check(self, checkout: Checkout, evidence: Evidence, archive: Archive) -> Reading | None:
        """Run check_cmd, unless it has passed. Its failure gives an invalid reading."""
        if checkout.is_built or not (text := self.table.check_cmd):
            return None
        checkout.frozen.put_back()
        command = self._command(CHECK_STEP, text, checkout, evidence, archive)
        ran, tests = tallies.run(self.shell, command)
        if not ran.failure:
            checkout.keep_build(tests)
            return None
        last_words = ran.output.rpartition("\n")[2]
        return Reading(note=last_words, fault=f"check_cmd {ran.failure}", output=ran.output)

    def measure_untouched(self, what: str, checkout: Checkout, evidence: Evidence) -> Reading:
        """Measure a tree that no agent has changed: an invalid reading is the pack's fault."""
        failed = self.check(checkout, evidence, Archive())
        reading = failed or self.measure(checkout, evidence, Archive())
        if not reading.valid:
            key = "check_cmd" if failed else "measure_cmd"
            command = getattr(self.table, key)
            self.shell.suggest_variables(command, checkout.folder, reading.output)
            printed = f"Its output ended:\n{reading.output}\n{evidence.whereabouts}"
            raise Failed(
                f"{what} is invalid: {reading.fault}.\n[judge].{key} is "
                f"`{command}`. {printed if reading.output else 'It was silent.'}"
            )
        return reading

    def measure_repeatedly(
        self, what: str, room: Room | NoRoom, commits: Commits, evidence: Evidence, runs: int
    ) -> list[Reading]:
        readings = []
        for number in range(1, runs + 1):
            checkout = room.enter(commits) if number == 1 else room.return_to(commits)
            self.shell.context.progress.phase(f"reading {number} of {runs}")
            began = time.monotonic()
            readings.append(self.measure_untouched(what, checkout, evidence))
            self.durations.append(time.monotonic() - began)
        self._require_limits_to_apply(what, readings)
        return readings

    def stage(self, name: str, command: str, checkout: Checkout, evidence: Evidence) -> Ran:
        return self.shell.run(Command(name, command, checkout.folder, evidence, self.table.timeout))

    def _command(
        self, name: str, text: str, checkout: Checkout, evidence: Evidence, archive: Archive
    ) -> Command:
        return Command(
            name, text, checkout.folder, evidence, self.table.timeout, _variables(archive)
        )

    @property
    def _scans(self) -> bool:
        """A harness prints no reading, and its words are no metrics unless a limit names one."""
        return self.table.cases in (None, "lines") or bool(printed_names(self.table))

    def _suite(self, archive: Archive) -> Suite:
        first = (archive.first_reading or Reading()).cases or self._cases
        return Suite(self.table, first, self.shell.context.mask)

    def _read(
        self,
        ran: Ran,
        streams: list[Scanner],
        endings: list[zero.Ending],
        file: MetricFile | None,
        evidence: Evidence,
        archive: Archive,
    ) -> Reading:
        table, sources = self.table, streams
        try:
            written = file.take(evidence) if file else ""
        except ValueError as error:
            return Reading(fault=str(error))
        if file:
            sources = [Scanner(printed_names(table)).finish(written if self._scans else "")]
        holder = sources[0] if sources[0].reading or table.prints_its_score else streams[0]
        if holder.reading:
            reading = parse_reading(holder.reading, scored=table.prints_its_score)
        elif not table.prints_its_score:
            reading = Reading(score=0)
        else:
            lack = f"{file.name} holds no reading" if file else "the judge printed no line"
            return Reading(fault=f"{lack} such as {EXAMPLE}, and [judge].metric is not set")
        reading = replace(reading, count=max(holder.readings, 1))
        if not (reading.valid and ran.usage and table.has_metrics):
            return reading
        units = self._units | (archive.first_reading or Reading()).all_units
        metrics = Metrics(table, sources, ran.usage, units, self.shell.context.mask)
        if not table.cases:
            return metrics.added_to(reading)
        if not (file or all(each.is_whole for each in endings)):
            return Reading(fault=f"the judge printed over {_SUITE_MIB} MiB, so cases may be lost")
        texts = [written] if file else [each.text() for each in endings]
        return self._suite(archive).added_to(metrics.added_to(reading), texts)

    def _require_limits_to_apply(self, what: str, readings: list[Reading]) -> None:
        for reading in readings:
            if absent := [e.metric for e in self.table.limit if e.metric not in reading.metrics]:
                raise Failed(
                    f"{what} has no {absent[0]}, which [[judge.limit]] names. Have the judge "
                    f"print it, or name one of {', '.join(reading.metrics)}. {reading.note}".strip()
                )
        if breach := Objective.of(self.table).breach(readings[0], readings[0]):
            self.shell.context.warn_once(
                f"{what} breaks a limit: {breach}. Only a change that mends that can be kept."
            )


def _variables(archive: Archive) -> dict[str, str]:
    detail = archive.baseline.reading.detail
    values = {
        "CRUCIBLE_BASELINE_SCORE": archive.baseline.score,
        "CRUCIBLE_BEST_SCORE": archive.best.score,
        "CRUCIBLE_BASELINE_TOTAL": detail.get("total") if isinstance(detail, dict) else None,
    }
    return {name: number_text(value) for name, value in values.items() if is_number(value)}
