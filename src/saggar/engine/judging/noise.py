"""The noise gate: a candidate that reads better is measured afresh against the incumbent."""

import itertools
import math
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

from saggar.engine.judging.metrics import median_metrics
from saggar.engine.record.candidate import Reading
from saggar.engine.record.objective import Decision, Objective
from saggar.pack.manifest import Confirm
from saggar.system.jsondata import Json

_MOST_SPLITS = 200_000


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


def deviation(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return statistics.stdev(known) if len(known) > 1 else None


def confirm(
    first: Reading, read: Callable[[bool], Reading], table: Confirm, objective: Objective
) -> tuple[Decision, Reading, Json]:
    """`read(True)` measures the candidate and `read(False)` the incumbent.

    `first` was picked for being good, so it takes no part. The candidate is measured last.
    """
    fresh: dict[bool, list[Reading]] = {True: [], False: []}
    for pairs_left in reversed(range(table.runs)):
        # Each side leads in turn, so that a drifting machine favours neither.
        for is_candidate in (True, False) if pairs_left % 2 else (False, True):
            reading = read(is_candidate)
            if reading.fault:
                side = "candidate" if is_candidate else "incumbent"
                reason = f"not confirmed: on a fresh reading of the {side}, {reading.fault}"
                return Decision(False, reason), first, {}
            fresh[is_candidate].append(reading)
    p = _p_value(fresh[True], fresh[False], objective)
    evidence = {
        "candidate": [each.score for each in fresh[True]],
        "incumbent": [each.score for each in fresh[False]],
        "p": p,
    }
    keep = p <= table.alpha
    reason = f"{'confirmed' if keep else 'not confirmed'} by fresh readings (p = {p:.2g})"
    return Decision(keep, reason), median_reading(fresh[True]), evidence


def _p_value(candidate: list[Reading], incumbent: list[Reading], objective: Objective) -> float:
    scores, tiebreaks = zip(*map(objective.rank, candidate + incumbent), strict=True)
    values = list(tiebreaks if len(set(scores)) == 1 else scores)
    if math.inf in values:
        values = [float(value == math.inf) for value in values]
    return chance_of_so_low(values, len(candidate))


def chance_of_so_low(values: list[float], count: int) -> float:
    """A one-sided permutation test: the share of choices that sum as low as the first `count`."""
    observed = math.fsum(values[:count])
    if (splits := math.comb(len(values), count)) <= _MOST_SPLITS:
        sums = map(math.fsum, itertools.combinations(values, count))
        return sum(total <= observed for total in sums) / splits
    generator = random.Random(0)
    sums = map(math.fsum, (generator.sample(values, count) for _ in range(_MOST_SPLITS)))
    return (1 + sum(total <= observed for total in sums)) / (1 + _MOST_SPLITS)
