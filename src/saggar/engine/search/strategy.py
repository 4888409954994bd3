"""Choosing what to try next: a pure function from the archive to a brief."""

import random
from collections.abc import Callable

from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.objective import Objective
from saggar.engine.turns.brief import Brief

Strategy = Callable[[Archive, Objective, random.Random], Brief]

_RECENT = 20
_NEAR_MISSES = 3
_WIDEST_ROUND = 64


def greedy(archive: Archive, objective: Objective, _generator: random.Random) -> Brief:
    """Always from the best."""
    runners_up = [each for each in archive.candidates[: _WIDEST_ROUND + 1] if each.runner_up]
    return Brief(archive.best, shown=[*runners_up, *near_misses(archive, objective)])


def near_misses(archive: Archive, objective: Objective) -> list[Candidate]:
    """The recent discards that read best. A wide round has named its own."""
    misses = [
        each
        for each in reversed(archive.candidates[-_RECENT:])
        if each.decision == "discard" and each.reading.valid and each.diff
        if each.same_as is None and not (each.slot or each.was_turned_down)
    ]
    return sorted(misses, key=lambda each: objective.rank(each.reading))[:_NEAR_MISSES]
