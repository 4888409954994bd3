"""The noise gate: a candidate is compared with the best by fresh readings of both, in pairs."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from saggar.engine.judging.metrics import median_metrics
from saggar.engine.judging.sequential import Finding, PairedTest
from saggar.engine.record.candidate import Reading
from saggar.engine.record.noise_pool import NoisePool
from saggar.engine.record.objective import Decision, Objective
from saggar.pack.manifest import Confirm
from saggar.system.jsondata import Json
from saggar.system.text import counted

Read = Callable[[bool], Reading]
"""`read(True)` measures the candidate, and `read(False)` the best."""

_FALSE_ALARMS = 0.05
_LEAST_PAIRS_FOR_A_LOSS = 8


def median_reading(readings: Sequence[Reading]) -> Reading:
    scores = [each.score for each in readings if each.score is not None]
    tiebreaks = [each.tiebreak for each in readings if each.tiebreak is not None]
    return replace(
        readings[-1],
        score=statistics.median(scores),
        tiebreak=statistics.median(tiebreaks) if tiebreaks else None,
        metrics=median_metrics(readings),
        solved=all(each.solved for each in readings),
    )


def confirm(
    first: Reading, read: Read, table: Confirm, objective: Objective, pool: NoisePool
) -> tuple[Decision, Reading, Json]:
    """The verdict, the candidate's median reading, and the row's `confirm`.

    `first` is the candidate's half of the first pair. A keep ends on a reading of the candidate.
    """
    test, turns = _test(table), _turns()
    fresh: dict[bool, list[Reading]] = {next(turns): [first], False: []}
    ours, theirs, finding = fresh[True], fresh[False], None
    while finding is None:
        is_candidate = next(turns)
        if (reading := read(is_candidate)).fault:
            side = "candidate" if is_candidate else "incumbent"
            reason = f"not confirmed: on a fresh reading of the {side}, {reading.fault}"
            return Decision(False, reason), first, {}
        fresh[is_candidate].append(reading)
        # Where the judge is known to read wildly at times, one pair settles nothing.
        if len(ours) == len(theirs) >= (2 if pool.has_outliers else 1):
            finding = _look(test, ours, theirs, objective, pool.deviation)
    evidence = {
        "candidate": [each.score for each in ours],
        "incumbent": [each.score for each in theirs],
        "p": finding.p,
    }
    reading = median_reading(ours)
    reason = _reason(finding, reading, median_reading(theirs), len(ours), objective)
    return Decision(finding.is_gain, reason), reading, evidence


def smallest_gain(deviation: float, table: Confirm) -> float:
    """The gain that is kept about four times in five, where readings have this deviation."""
    return math.sqrt(2) * deviation * _test(table).smallest_gain


def is_worse(read: Read, table: Confirm | None, objective: Objective) -> bool:
    """Whether the candidate is worse than the best beyond noise. Readings must be valid."""
    if table is None:
        return objective.rank(read(False)) < objective.rank(read(True))
    test = PairedTest(max(2 * table.runs, _LEAST_PAIRS_FOR_A_LOSS), 2 * _FALSE_ALARMS)
    fresh: dict[bool, list[Reading]] = {True: [], False: []}
    turns, finding = _turns(), None
    while finding is None:
        for is_candidate in (next(turns), next(turns)):
            fresh[is_candidate].append(read(is_candidate))
        finding = _look(test, fresh[False], fresh[True], objective, None)
    return finding.is_gain


def _test(table: Confirm) -> PairedTest:
    return PairedTest(2 * table.runs, table.alpha)


def _turns() -> Iterator[bool]:
    """Each side leads in turn, so that a drifting machine favours neither."""
    while True:
        yield from (True, False, False, True)


def _look(
    test: PairedTest,
    ours: list[Reading],
    theirs: list[Reading],
    objective: Objective,
    noise: float | None,
) -> Finding | None:
    """Where the scores of every pair are equal, the test is on the tiebreak."""
    (a, our_ties), (b, their_ties) = _costs(ours, objective), _costs(theirs, objective)
    if a == b and our_ties != their_ties:
        a, b, noise = our_ties, their_ties, None
    if not all(abs(y - x) < math.inf for x, y in zip(a, b, strict=True)):
        # A missing tiebreak is worse than any other, though by no amount.
        a, b, noise = [(x > y) - (x < y) for x, y in zip(a, b, strict=True)], [0] * len(b), 0
    if noise is None:
        # With no pool, it takes a second pair to see any noise.
        noise = NoisePool.of(a, b).deviation
    return None if noise is None else test.look(a, b, noise)


def _costs(readings: list[Reading], objective: Objective) -> tuple[list[float], list[float]]:
    scores, tiebreaks = zip(*map(objective.rank, readings), strict=True)
    return list(scores), list(tiebreaks)


def _reason(
    finding: Finding, ours: Reading, theirs: Reading, pairs: int, objective: Objective
) -> str:
    """It gives the best's fresh score, since the one in the best's own row may be out of date."""
    is_ahead, verdict = replace(objective, limits=()).decide(replace(ours, solved=False), theirs)
    if is_ahead != finding.is_gain:
        verdict = "not clearly better than the best" if is_ahead else "better than the best"
    odds = f", p = {finding.p:.2g}" if finding.p < 1 else ""
    return f"{verdict} (the best now reads {theirs.score:.6g}; {counted(pairs, 'pair')}{odds})"
