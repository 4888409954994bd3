"""The noise gate: a candidate is compared with the best by fresh readings of both, in pairs."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from saggar.engine.judging import cases, student, timing
from saggar.engine.judging.metrics import median_metrics
from saggar.engine.judging.pairs import Pairs
from saggar.engine.judging.sequential import Finding, PairedTest
from saggar.engine.record.archive import Archive
from saggar.engine.record.measured import Reading
from saggar.engine.record.noise_pool import WILD, NoisePool
from saggar.engine.record.objective import SOLVED, TOO_SMALL, Decision, Objective, are_equal
from saggar.pack.manifest import Confirm
from saggar.system.jsondata import Json
from saggar.system.text import counted

Setting = Confirm | Literal[False] | None
"""That of [judge].confirm."""

_FALSE_ALARMS = 0.05
_MOST_PAIRS = 200
_SEEMS_ENOUGH = 0.1
_UNDECIDED = "could not tell it from the best"
_LEAST_PAIRS_FOR_A_LOSS = 8


class Ruling(NamedTuple):
    decision: Decision
    reading: Reading
    """The candidate's median."""
    confirm: Json | None


def median_reading(readings: Sequence[Reading]) -> Reading:
    scores = [each.score for each in readings if each.score is not None]
    tiebreaks = [each.tiebreak for each in readings if each.tiebreak is not None]
    return replace(
        readings[-1],
        score=statistics.median(scores),
        tiebreak=statistics.median(tiebreaks) if tiebreaks else None,
        metrics=median_metrics(readings),
        cases={
            name: case._replace(value=statistics.median(e.cases[name].value for e in readings))
            for name, case in readings[-1].cases.items()
            if all(name in each.cases for each in readings)
        },
        solved=all(each.solved for each in readings),
    )


def as_a_baseline(readings: Sequence[Reading]) -> Json:
    """A starting point's fields."""
    scores = [each.score for each in readings]
    fields: Json = {
        "reading": median_reading(readings),
        "readings": scores if len(scores) > 1 else None,
    }
    if len(readings) > 1 and timing.is_cpu_bound(readings):
        fields["confirm"] = {"cpu": {"candidate": _scores(timing.by_cpu(readings))}}
    return fields


def evidence(ours: Sequence[Reading], theirs: Sequence[Reading]) -> Json:
    """A row's `confirm`."""
    found: Json = {"candidate": _scores(ours), "incumbent": _scores(theirs)}
    if timing.is_cpu_bound(ours, theirs):
        cpu = (_scores(timing.by_cpu(side)) for side in (ours, theirs))
        found["cpu"] = dict(zip(found, cpu, strict=True))
    changes = {name: each.as_json() for name, each in cases.changes(ours, theirs).items()}
    return found | {
        k: v for k, v in {"metrics": median_metrics(theirs), "cases": changes}.items() if v
    }


def rule(
    first: Reading,
    pairs: Pairs,
    table: Setting,
    objective: Objective,
    archive: Archive,
    seconds: float = 0,
) -> Ruling:
    """On a candidate with this first reading. A keep ends on a reading of the candidate.

    One that is hard to tell from the best may have up to `seconds` of readings.
    """
    best = archive.best.reading
    plain = objective.decide(first, best, archive.solution)
    is_solved, is_gated = plain.reason == SOLVED, bool(table or archive.has_varied)
    if table is False or not (plain.keep or is_gated):
        return Ruling(plain, first, None)
    if is_solved or not is_gated:
        ours, theirs = pairs.afresh()
        as_before = [*map(objective.rank, (ours, theirs))] == [*map(objective.rank, (first, best))]
        if ours.solved if is_solved else as_before:
            return Ruling(plain, ours, evidence([ours], [theirs]))
    return confirm(pairs, table or Confirm(), objective, archive, seconds)


def confirm(
    pairs: Pairs, table: Confirm, objective: Objective, archive: Archive, seconds: float = 0
) -> Ruling:
    test = _test(table)
    for ours, theirs in pairs:
        if len(ours) <= 2:
            # A side's first reading may have had to build it.
            test = _test(table, seconds / 2 / max(min(pairs.seconds, default=0), 1e-3))
            test = replace(test, has_time=3 * sum(pairs.seconds[:1]) < seconds)
        is_by_cpu, sides, pool = timing.is_cpu_bound(ours, theirs), (ours, theirs), archive.pool
        if is_by_cpu:
            sides, pool = (timing.by_cpu(ours), timing.by_cpu(theirs)), archive.cpu_pool
        is_late = len(ours) >= test.most_pairs and sum(pairs.seconds) >= seconds
        # Where the judge is known to read wildly at times, one pair settles nothing.
        is_enough = len(ours) > 1 or not pool.has_outliers
        if is_enough and (finding := _look(test, *sides, objective, pool.deviation, is_late)):
            break
    assert finding
    keep, verdict = _verdict(finding, *sides, objective, pool.deviation)
    odds = f", p = {finding.p:.2g}" if finding.p < 1 else ""
    if table.alpha < finding.p <= _SEEMS_ENOUGH:
        odds += f", where a keep needs {table.alpha:g}"
    # The score in the best's own row may be out of date.
    now = f"the best now reads {median_reading(theirs).score:.6g}"
    if is_by_cpu:
        now = "in CPU time, {:.4g} s against {:.4g}".format(*(_mean(side) for side in sides))
    decision = Decision(keep, f"{verdict} ({now}; {counted(len(ours), 'pair')}{odds})")
    return Ruling(decision, median_reading(ours), evidence(ours, theirs) | {"p": finding.p})


def smallest_gain(deviation: float, table: Confirm) -> float:
    """The gain that is kept about four times in five, where readings have this deviation."""
    return math.sqrt(2) * deviation * _test(table).smallest_gain


def visible_gain(archive: Archive, table: Setting) -> float:
    """The smallest, in the score's unit. It is 0 unless the judge is known to be noisy."""
    best, deviation = archive.best.reading, archive.pool.deviation
    if archive.cpu_pool.steps and (cpu := best.metrics.get(timing.CPU)):
        deviation = (archive.cpu_pool.deviation or 0) * (best.score or 0) / cpu
    return smallest_gain(deviation or 0, table or Confirm())


def in_words(gain: float, of: float | None) -> str:
    return f"{float(f'{gain / abs(of) * 100:.2g}'):g}%" if of else f"{gain:.2g}"


def is_worse(
    pairs: Pairs, table: Setting, objective: Objective, is_noisy: bool, lead: float = 0
) -> bool:
    """Whether the candidate is worse beyond noise than the best would be with this `lead`."""
    runs = (table or Confirm()).runs
    test = PairedTest(max(2 * runs, _LEAST_PAIRS_FOR_A_LOSS), 2 * _FALSE_ALARMS)
    for ours, theirs in pairs:
        if timing.is_cpu_bound(ours, theirs):
            ours, theirs = timing.by_cpu(ours), timing.by_cpu(theirs)
        theirs = [replace(each, score=objective.ahead(each.score or 0, lead)) for each in theirs]
        has_lost = objective.rank(theirs[0]) < objective.rank(ours[0])
        if table is False or not (has_lost or is_noisy):
            return has_lost
        if finding := _look(test, theirs, ours, objective, None):
            break
    return bool(finding and finding.is_gain)


def _test(table: Confirm, affordable: float = 0) -> PairedTest:
    """A few further pairs would cost more of alpha than they gain."""
    usual = 2 * table.runs
    further = int(min(affordable, _MOST_PAIRS) - usual) // 2 * 2
    return PairedTest(usual, table.alpha, further if further >= usual // 2 else 0)


def _scores(readings: Sequence[Reading]) -> list[float]:
    return [each.score for each in readings if each.score is not None]


def _mean(readings: Sequence[Reading]) -> float:
    return statistics.mean(_scores(readings))


def _look(
    test: PairedTest,
    ours: list[Reading],
    theirs: list[Reading],
    objective: Objective,
    noise: float | None,
    is_last: bool = False,
) -> Finding | None:
    """Where the scores of every pair are equal, the test is on the tiebreak."""
    (a, our_ties), (b, their_ties) = _costs(ours, objective), _costs(theirs, objective)
    a = [y if are_equal(x, y) else x for x, y in zip(a, b, strict=True)]
    if a == b and our_ties != their_ties:
        a, b, noise = our_ties, their_ties, None
    if not all(abs(y - x) < math.inf for x, y in zip(a, b, strict=True)):
        # A missing tiebreak is worse than any other, though by no amount.
        a, b, noise = [(x > y) - (x < y) for x, y in zip(a, b, strict=True)], [0] * len(b), 0
    if noise is None:
        # With no pool, it takes a second pair to see any noise.
        noise = NoisePool.of(a, b).deviation
    return None if noise is None else test.look(a, b, noise, is_last=is_last)


def _costs(readings: list[Reading], objective: Objective) -> tuple[list[float], list[float]]:
    scores, tiebreaks = zip(*map(objective.rank, readings), strict=True)
    return list(scores), list(tiebreaks)


def _verdict(
    finding: Finding,
    ours: list[Reading],
    theirs: list[Reading],
    objective: Objective,
    noise: float | None,
) -> Decision:
    own, best = replace(median_reading(ours), solved=False), median_reading(theirs)
    usual, count = replace(objective, min_gain=0).decide(own, best), len(ours)
    if finding.is_gain:
        if objective.min_gain and objective.falls_short(best.score, own.score):
            return Decision(False, TOO_SMALL)
        return usual if usual.keep else Decision(True, "better than the best")
    a, b = _costs(ours, objective)[0], _costs(theirs, objective)[0]
    losses = [x - y for x, y in zip(a, b, strict=True)]
    if not (noise or len({*a}) > 1 or len({*b}) > 1 or usual.keep):
        return usual
    if not all(map(math.isfinite, losses)):
        return Decision(False, _UNDECIDED if usual.keep else usual.reason)
    loss = math.fsum(each / count for each in losses)
    if usual.keep and loss > 0 and sum(each < 0 for each in losses) >= 2 * count / 3 > 3:
        return Decision(False, "mostly better than the best, but worse in the mean")
    # One pair shows no spread of its own, and the machine may have got busy.
    margin = WILD * (noise or 0)
    if count > 1:
        error = statistics.stdev(losses) / math.sqrt(count)
        margin = student.critical(_FALSE_ALARMS, max(count - 1, 2)) * error
    return Decision(False, "worse than the best" if loss > margin else _UNDECIDED)
