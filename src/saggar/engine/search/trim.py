"""Leaving out of a would-be keep what neither the checks nor the gain need. In doubt it stays."""

import contextlib
import statistics
import time
from dataclasses import dataclass, replace

from saggar.engine.judging import checks, timing
from saggar.engine.judging.checks.better import better
from saggar.engine.judging.comparison import Gain
from saggar.engine.judging.contest import Contest
from saggar.engine.judging.pairs import Invalid, Pairs
from saggar.engine.record.candidate import Candidate, Commits
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import are_equal
from saggar.engine.search.night import Night
from saggar.engine.search.parts_of_a_try import Part, Parts
from saggar.engine.workflow.build import Build
from saggar.engine.workflow.lab import Seat
from saggar.engine.workflow.maker import Try
from saggar.engine.workflow.stage import Version
from saggar.engine.workflow.walk import NoVerdict
from saggar.pack.scripts import is_source

_SECONDS = 30
_MOST_TRIED = 24
_MOST_SOURCES = 200
# These are shares of the whole try's gain.
_MOST_LOST = 0.05
_LEAST_LEFT = 2 / 3
_READINGS, _PAIRS = 3, 6


def judge(night: Night, seat: Seat, made: Try, contest: Contest) -> Candidate:
    """All the checks that are left: on the least that earns the gain, or else on the whole."""
    whole = checks.screen(contest, better)
    if whole.has_failed or not _may_trim(night, contest):
        return checks.judge(contest)
    trimming = _Trimming(night, seat, made, contest)
    if (lean := trimming.lean()) and (ruled := trimming.judged(lean)):
        return ruled
    if trimming.tried:
        contest.forget()
    return checks.judge(contest)


def _may_trim(night: Night, contest: Contest) -> bool:
    """Not where a reading is dear: a pack says so, or it takes a turn or moves the world."""
    table, halves = contest.terms.table, night.graph.halves
    later = (task for task in halves.tasks if task.name not in halves.before_cut)
    is_dear = table.confirm is False or any(task.is_turn or task.asks_person for task in later)
    is_dear |= bool(contest.terms.pack.manifest.world.commands)
    return table.trim and not is_dear and bool(contest.row.diff)


@dataclass
class _Trimming:
    night: Night
    seat: Seat
    made: Try
    contest: Contest
    tried: int = 0

    def __post_init__(self) -> None:
        self._whole, self._objective = self.contest.row, self.contest.terms.objective
        self._parts = Parts(self.night, self._whole)
        figures = self._whole.confirm or {}
        self._is_noisy = self.night.state.archive.has_varied or any(
            len({*figures.get(side, ()), *known}) > 1
            for side, known in (("candidate", ()), ("incumbent", [self.contest.archive.best.score]))
        )

    def lean(self) -> Candidate | None:
        """What is not code goes first, and all at once, since it is seldom needed."""
        parts, deadline = self._parts, time.monotonic() + _SECONDS
        if len(parts.paths) + len(parts.near_misses) < 2:
            return None
        sources = [path for path in parts.paths if is_source(path)]
        groups: list[list[Part]] = [[path for path in parts.paths if not is_source(path)]]
        groups += [[each] for each in reversed(parts.near_misses)]
        groups += [[path] for path in sources if len(sources) <= _MOST_SOURCES]
        idle: list[Part] = []
        lean = None
        while groups and self.tried < _MOST_TRIED and time.monotonic() < deadline:
            group = groups.pop(0)
            if not group or (isinstance(group[0], str) and parts.follows_the_rest(group[0])):
                continue
            row = parts.less([*idle, *group])
            # It may have been undone by a later change, or have gone with another part.
            if row and (row.trees == (lean or self._whole).trees or self._is_as_good(row, group)):
                idle, lean = [*idle, *group], row
            elif half := len(group) // 2:
                groups[:0] = [group[:half], group[half:]]
        return lean

    def judged(self, lean: Candidate) -> Candidate | None:
        """None where the checks or the gain need something that it lacks after all."""
        night, whole, self.tried = self.night, self._whole, self.tried + 1
        unread = whole.checks[: whole.checks.index(whole.check("valid"))]
        lean = replace(lean, checks=unread, confirm=None, reason="")
        contest = self.seat.contest(night.maker.remade(self.made, lean))
        contest.seed = self.contest.seed
        with contextlib.suppress(NoVerdict), self.made.attempt.evidence.about("trimmed"):
            lean = checks.screen(contest, better)
        if lean.check("better").status != "pass":
            return None
        if self._is_noisy and self._gain(lean) < _LEAST_LEFT * self._gain(whole):
            return None
        lean = checks.judge(contest)
        # A review's verdict is on the try's own change, which gets no second hearing.
        is_final = lean.decision == "keep" or lean.check("review").status != "skipped"
        # Nor does a gain that is the benchmark's alone, where the rest would only skip that check.
        rest = night.best.checkout.paths_changed(lean.trees or {}, whole.trees or {})
        is_final |= lean.check("first_pass").stops and not any(p.endswith(".py") for p in rest)
        if not is_final:
            return None
        return night.maker.trimmed(lean, whole)

    def _is_as_good(self, row: Candidate, group: list[Part]) -> bool:
        assert row.commits and self._whole.commits
        self.tried += 1
        self.night.context.progress.phase("leave out what is not needed")
        with contextlib.suppress(Invalid, NoVerdict):
            if not self._is_noisy:
                return self._is_no_worse(self._side(row.commits).read())
            paths = [each for each in group if isinstance(each, str)]
            if paths and self._keeps_the_gain(self._side(self._parts.ruined(row, paths))):
                return True
            return self._loses_nothing(
                self._side(row.commits), self._side(self._whole.commits, is_rival=True)
            )
        return False

    def _is_no_worse(self, reading: Reading) -> bool:
        whole, rank = self._whole.reading, self._objective.rank
        if reading.fault or not reading.valid or reading.solved < whole.solved:
            return False
        return rank(reading) <= rank(whole) or all(map(are_equal, rank(reading), rank(whole)))

    def _keeps_the_gain(self, ruined: Build) -> bool:
        """Noise can hide what a file adds, but one that may hold nonsense adds nothing."""
        best = self._whole.rival(self.contest.archive.best).score
        for _ in range(_READINGS):
            if (reading := ruined.read()).fault or not reading.valid:
                break
            if (self._objective.gain(best, reading.score) or 0) >= self._gain(self._whole) / 2:
                return True
        return False

    def _loses_nothing(self, lean: Build, whole: Build) -> bool:
        """Beyond doubt, and but for a sliver of the gain."""
        gain = self._gain(self._whole)
        pairs = Pairs(lambda is_lean: (lean if is_lean else whole).read())
        for ours, theirs in pairs:
            is_by_cpu = timing.is_cpu_bound(ours, theirs)
            sides = (timing.by_cpu(side) if is_by_cpu else side for side in (theirs, ours))
            gains = [
                self._objective.gain(a.score, b.score) or 0 for a, b in zip(*sides, strict=True)
            ]
            if len(gains) >= _READINGS and Gain.of(gains).low >= -_MOST_LOST * gain:
                return pairs.are_from_one_machine
            if len(gains) == _PAIRS or statistics.mean(gains) < -gain / 2 / len(gains):
                break
        return False

    def _gain(self, row: Candidate) -> float:
        return self._objective.gain(row.rival(self.contest.archive.best).score, row.score) or 0

    def _side(self, commits: Commits, *, is_rival: bool = False) -> Build:
        """Its failures are no part of the try's evidence, from which the agent learns."""
        attempt = self.made.attempt
        attempt = replace(attempt, evidence=attempt.holdout_evidence)
        version = Version(commits, str(len(self.contest.archive.keeps)), needs_apply=True)
        return self.seat.side(attempt, version, self.made.walk, is_rival=is_rival)
