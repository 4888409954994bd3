"""Ways to show that a judge can be trusted, before a night depends on it."""

import math
import re
import secrets
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from saggar.engine.judging import difference, errand, mutants, tripwires, zero
from saggar.engine.judging.calls import replaying
from saggar.engine.judging.calls.recording import Recorder
from saggar.engine.judging.checks.same import SEED, errand_of
from saggar.engine.judging.holdout import Holdout
from saggar.engine.judging.judge import Judge
from saggar.engine.judging.profiling import Profiling
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Commits
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.engine.record.profile import Profile
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.clean_room import NoRoom, Room
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Failed
from saggar.system.text import listed

_READINGS_FOR_SPREAD = 5
_MUTANTS = 8
_SHARED = (
    "Checkouts must not share what [workspace].prepare_cmd installs. Have it install inside "
    "the checkout, as in `python -m venv .venv && .venv/bin/pip install -e .`, and use that."
)


@dataclass(frozen=True)
class Proofs:
    """Each raises Failed where the judge falls short."""

    pack: Pack
    judge: Judge
    room: Room | NoRoom
    spare: Room
    """One in which nothing has been built."""
    commits: Commits
    evidence: Evidence

    def readings(self, runs: int) -> list[Reading]:
        return self.judge.measure_repeatedly(
            "The reading", self.room, self.commits, self.evidence, runs
        )

    def sees_the_checkout(self, readings: list[Reading]) -> list[str]:
        """With the editable files emptied, the reading must fail or change, and the tests must
        fail. Returns any doubts."""
        self.judge.shell.context.progress.phase("with the editable files emptied")
        checkout = self.room.enter(self.commits)
        editable = set(filter(self.pack.may_edit, checkout.tracked(self.commits)))
        editable -= {*checkout.frozen.files, *checkout.frozen.residents}
        if not editable:
            return ["[workspace].editable matches no file yet, so the agent can only add new ones."]
        if self.pack.has_prepare_cmd:
            # An install that checkouts share leads to the one that was prepared last.
            self.spare.enter(self.commits)
        _empty(checkout, editable)
        failed = self.judge.check(checkout, self.evidence, Archive())
        doubts = [
            self._of_the_reading(self._as_it_is(checkout), readings, editable, bool(failed)),
            self._of_the_tests(editable, bool(failed)),
        ]
        return list(filter(None, doubts))

    def _of_the_tests(self, editable: set[str], failed: bool) -> str | None:
        """A pass may be a linter's, and a failure a build's. So the proof is a test that imports
        the code, and passes though loading this copy of it would fail."""
        if not (command := self.judge.table.check_cmd):
            return None
        checkout = self.room.enter(self.commits)
        tracked = checkout.tracked(self.commits)
        if test := tripwires.importing_test(command, checkout.folder, tracked, editable):
            self.judge.shell.context.progress.phase("with the editable code broken")
            _overwrite(checkout, tripwires.texts(tracked, editable))
            checkout.is_built = False
            if not self.judge.check(checkout, self.evidence, Archive()):
                raise Failed(
                    f"The tests do not see this checkout. {test} imports the editable code, yet "
                    "check_cmd passes with that code broken. It may test another copy, such as an "
                    "installed one, or lose the tests' exit status in a pipe. Have it use this "
                    "copy, as `python -m pytest` does, or `pip install -e .` in prepare_cmd."
                )
        if failed:
            return None
        return (
            "With every editable file emptied, check_cmd still passes, so it may not notice a "
            "change that breaks them. Give it a test that uses them."
        )

    def _of_the_reading(
        self, emptied: Reading, readings: list[Reading], editable: set[str], failed: bool
    ) -> str | None:
        if self._differs(emptied, readings):
            return None
        blind = (
            f"With every editable file emptied, measure_cmd still reads {emptied.score:g}. It may "
            "measure another copy of the code, such as an installed one, or a stale build."
        )
        if emptied.score == 0 and zero.is_count(self.judge.table):
            return f"{blind} But a count of 0 may well be true of both."
        if failed and not (self._names_the_source() or self._reads_elsewhere(editable, readings)):
            return f"{blind} check_cmd failed, so all is well if that is what builds it."
        raise Failed(
            f"The judge does not see this checkout. {blind} Have it use relative paths, install "
            "from the checkout in [workspace].prepare_cmd, and check [workspace].editable."
            + (f" {_SHARED}" if self.pack.has_prepare_cmd else "")
        )

    def _names_the_source(self) -> bool:
        commands = f"{self.judge.table.measure_cmd}\n{self.judge.table.check_cmd}"
        sources = filter(None, (each.source_folder for each in self.pack.components))
        return any(re.search(rf"{re.escape(str(each))}(?![\w.-])", commands) for each in sources)

    def _reads_elsewhere(self, editable: set[str], readings: list[Reading]) -> bool:
        """Whether no build that a failed check_cmd left in place can explain the same reading."""
        spare = self.spare.enter(self.commits)
        _empty(spare, editable)
        if not self.pack.has_prepare_cmd:
            return not self._differs(self._as_it_is(spare), readings)
        # prepare_cmd may have built it. Even so, emptying one checkout must not affect another.
        checkout = self.room.enter(self.commits)
        reading = self.judge.measure(checkout, self.evidence, Archive(), "measure-beside-emptied")
        self.spare.enter(self.commits)
        return self._differs(reading, readings)

    def _as_it_is(self, checkout: Checkout) -> Reading:
        checkout.is_built = True
        return self.judge.measure(checkout, self.evidence, Archive(), "measure-emptied")

    def holdout(self, evidence: Evidence) -> None:
        assert isinstance(self.room, Room)
        self.room.enter(self.commits)
        if fault := Holdout.beside(self.judge).read(self.room, self.commits, evidence).fault:
            raise Failed(f"The holdout's reading is invalid: {fault}. {evidence.whereabouts}")

    def same(self, evidence: Evidence) -> list[str]:
        """It must agree with itself, and should notice when the code is broken. Returns doubts."""
        context, seed = self.judge.shell.context, secrets.randbelow(2**31)
        context.progress.phase("same behaviour")
        command, printed = errand_of(self.pack, seed), evidence.whereabouts
        checkout = self.room.enter(self.commits)
        run = partial(errand.run, command, self.judge, self.room, checkout, evidence)
        first = run()
        if not first.has_run or first.timed_out or re.match("exited 12[67]", first.failure or ""):
            raise Failed(f"[judge.same].cmd {first.failure}:\n{first.output}\n{printed}")
        for again in (run(), run()):
            # As in a run, stderr counts only where it is steady.
            if found := difference.first(first, replace(again, stderr=first.stderr), context.mask):
                raise Failed(
                    f"[judge.same].cmd disagrees with itself on the unchanged code: {found}. Have "
                    f"it print no times or addresses, sort what has no order, and take all its "
                    f"randomness from {SEED}. {printed}"
                )
        doubts = []
        if first.failure:
            doubts.append(f"[judge.same].cmd {first.failure} on the unchanged code. {printed}")
        _empty(checkout, set(filter(self.pack.may_edit, checkout.tracked(self.commits))))
        checkout.is_built = False
        broken = run()
        if broken.has_run and not difference.first(again, broken, context.mask):
            doubts.append(
                "[judge.same].cmd prints the same with every editable file emptied, so it would "
                "notice no change. Have it print what this checkout's code computes."
            )
        return doubts

    def same_notices_faults(self, profile: Profile, evidence: Evidence) -> None:
        """An emptied file stops any program, so these are faults with which it still runs."""
        table, context = self.judge.table, self.judge.shell.context
        context.progress.phase("same behaviour, with small faults in the code")
        same, began = errand_of(self.pack, secrets.randbelow(2**31)), time.monotonic()
        checkout = self.room.enter(self.commits)
        sound, missed = self._run(evidence, same), []
        # A fault may make it hang.
        patient = partial(replace, needs_build=False, timeout=3 * (time.monotonic() - began) + 5)
        for mutant in mutants.near_hot_lines(profile, checkout.folder)[:_MUTANTS]:
            checkout = self.room.enter(self.commits)
            _overwrite(checkout, {mutant.file: mutant.text})
            run = partial(
                errand.run, judge=self.judge, room=self.room, checkout=checkout, evidence=evidence
            )
            # It builds, and whether the tests then pass is no matter.
            run(patient(errand.Errand("build", table.check_cmd or ":")))
            if (faulty := run(patient(same))).failure == sound.failure:
                if faulty.stdout != sound.stdout:
                    return
                missed.append(mutant.words)
        if missed:
            raise Failed(
                "[judge.same].cmd printed the same with each of these faults in the code: "
                f"{listed(missed, _MUTANTS)}. Have it run that code, and print all its results."
            )

    def profile(self, profiler: str | None, reading: Reading) -> Profile:
        """Raises NoProfile."""
        context = self.judge.shell.context
        context.progress.phase("profile")
        checkout, run = self.room.return_to(self.commits), partial(self._run, self.evidence)
        return Profiling(self.pack, checkout, self.commits, reading, run, context.mask).by(profiler)

    def _run(self, evidence: Evidence, each: errand.Errand) -> errand.Outcome:
        return errand.run(each, self.judge, self.room, self.room.return_to(self.commits), evidence)

    def calls(self, folder: StateFolder, evidence: Evidence) -> tuple[str, bool]:
        """What became of the recording, which a run then uses, and whether all is well with it."""
        self.judge.shell.context.progress.phase("recording calls")
        checkout, run = self.room.enter(self.commits), partial(self._run, evidence)
        found = Recorder(self.pack, folder, checkout, self.commits, run).record()
        told, printed = f"[judge.same].calls: {found.summary}", evidence.whereabouts
        if not found.calls:
            return f"{told}. A run will go on, and compare none. {printed}", False
        try:
            is_sealed = replaying.rehearse(run, found)
        except replaying.NotRun as why:
            return f"{told}, but a run could compare none, since {why}. {printed}", False
        if not is_sealed:
            return f"{told}. A run cannot confine them here, so it will not vary them.", False
        return f"{told}.", not found.troubles

    def control(self, name: str) -> list[float]:
        table = self.judge.table
        assert table.selftest
        self.judge.shell.context.progress.phase(f"selftest: {name}")
        checkout, key = self.room.enter(self.commits), f"{name}_cmd"
        ran = self.judge.stage(key, getattr(table.selftest, key), checkout, self.evidence)
        if ran.failure:
            raise Failed(ran.explain(f"[judge.selftest].{key}"))
        runs = max(table.selftest.runs, table.confirm.runs if table.confirm else 1)
        what = f"The selftest's {name} control"
        return [
            self.judge.measure_untouched(what, checkout, self.evidence).score or 0
            for _ in range(runs)
        ]

    def tells_apart(self, good: list[float], bad: list[float], deviation: float) -> None:
        """`deviation` is that of other readings, for controls that have only one each."""
        objective, means = Objective.of(self.judge.table), [*map(statistics.fmean, (good, bad))]
        if len(good) > 1:
            deviation = math.sqrt((statistics.variance(good) + statistics.variance(bad)) / 2)
        spread = 2 * deviation * math.sqrt(2 / len(good))
        if (lead := objective.cost(means[1]) - objective.cost(means[0])) > spread:
            return
        scores = f"the good control scores {means[0]:g} and the bad one {means[1]:g}"
        if abs(lead) <= spread and spread:
            raise Failed(
                f"The selftest failed: {scores}, and noise alone can part them by {spread:.3g}. "
                "Make the controls differ more, or raise [judge.selftest].runs."
            )
        raise Failed(
            f"The selftest failed: {scores}, where {objective.direction} is better. Check the "
            "judge, [judge].direction, and that [judge.selftest] stages changes which this judge "
            "measures."
        )

    def _differs(self, emptied: Reading, readings: list[Reading]) -> bool:
        if emptied.score is None:
            return True
        if all(
            (each.score, each.tiebreak) == (emptied.score, emptied.tiebreak) for each in readings
        ):
            return False
        if len(readings) < _READINGS_FOR_SPREAD:
            readings = [*readings, *self.readings(_READINGS_FOR_SPREAD - len(readings))]
        scores = [each.score or 0 for each in readings]
        centre, deviation = statistics.median(scores), statistics.stdev(scores)
        # A timing moves by more than a few readings show, so a noisy one must move a good deal.
        return not deviation or abs(emptied.score - centre) > max(3 * deviation, abs(centre) / 4)


def _empty(checkout: Checkout, names: set[str]) -> None:
    _overwrite(checkout, dict.fromkeys(names, b""))


def _overwrite(checkout: Checkout, texts: Mapping[str, bytes]) -> None:
    for name, text in texts.items():
        if (path := checkout.folder / name).is_file() and not path.is_symlink():
            files.unlock(path)
            path.write_bytes(text)
