"""The tests that passed on the baseline must still run and pass."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import and_, or_

from saggar.engine.judging.contest import Contest, Side
from saggar.engine.judging.errand import Errand
from saggar.engine.judging.tallies import GO_PACKAGES, in_words
from saggar.engine.record.candidate import CheckResult
from saggar.engine.record.evidence import CHECK_STEP
from saggar.engine.record.measured import Tallies, Tally
from saggar.system.text import counted, listed, one_line

_RUNS, _RUNS_IF_UNSTEADY = 3, 6
_NAMED = 5
_NONE = Tally(0)


def tests(contest: Contest) -> CheckResult:
    found = contest.row.reading.tests
    return CheckResult("skipped") if found is None else compared(contest, CHECK_STEP, found)


def compared(contest: Contest, key: str, first: Tallies) -> CheckResult:
    """A test may skip by itself, so it is lost only if it passes in each of several runs of the
    baseline, and in none of the candidate's."""
    errand = Errand(key, getattr(contest.terms.table, key), is_private=False, counts_tests=True)
    ours, theirs = [first], _known(contest, contest.original, errand)
    if not any(theirs):
        return CheckResult("skipped", f"no count of tests is known for the baseline's {key}")
    # What the best lacks already is not a try's doing.
    is_in_doubt = contest.why == "try" and _loss(ours, theirs)
    best = _known(contest, contest.best, errand) if is_in_doubt else []
    while loss := _loss(ours, [*theirs, *best]):
        is_steady = all(_same(each, theirs[0]) for each in theirs)
        if len(ours) >= (_RUNS if is_steady else _RUNS_IF_UNSTEADY):
            return CheckResult("fail", f"in {key}, {loss}")
        theirs += _run(contest.original, errand)
        ours.append(contest.candidate.run(errand).tests)
    return CheckResult("pass", in_words(first))


def _known(contest: Contest, side: Side, errand: Errand) -> list[Tallies]:
    """No log holds them, so after a resume the command is run once more."""
    known = contest.terms.tallies.setdefault((errand.name, repr(side.commits)), [])
    if not known and errand.name == CHECK_STEP:
        readings = contest.readings_of(side)
        known += [each.tests for each in readings if each.tests is not None][-1:]
    if not known:
        known += _run(side, errand)
    return known


def _run(side: Side, errand: Errand) -> list[Tallies]:
    """One that failed may have stopped early."""
    ran = side.run(errand)
    return [] if ran.failure else [ran.tests]


def _same(one: Tallies, other: Tallies) -> bool:
    return not (_loss([one], [other]) or _loss([other], [one]))


def _loss(ours: list[Tallies], theirs: list[Tallies]) -> str | None:
    for runner in theirs[0]:
        now, before = ([each.get(runner, _NONE) for each in side] for side in (ours, theirs))
        most, least = max(each.count for each in now), min(each.count for each in before)
        what = "package" if runner == GO_PACKAGES else "test"
        if all(each.has_names for each in (*now, *before)) and (lost := [*_lost(now, before)]):
            names = listed([one_line(name, 120) for name in sorted(lost)], _NAMED)
            return f"{counted(len(lost), what)} passed on the baseline and no longer: {names}"
        if most < least:
            return f"{most:,} passed in {runner}, and {least:,} on the baseline"
    return None


def _lost(now: list[Tally], before: list[Tally]) -> Iterator[str]:
    """One that is gone without a word may have moved, or have other parameters."""
    had = reduce(and_, (Counter(each.passed) for each in before))
    has = reduce(or_, (Counter(each.passed) for each in now))
    new = Counter(map(_family, (has - had).elements()))
    unpassed = {name for each in now for name in each.unpassed}
    for name in (had - has).elements():
        if name in unpassed or not new[_family(name)]:
            yield name
        else:
            new[_family(name)] -= 1


def _family(name: str) -> str:
    return re.split(r"::|[. ]", re.sub(r"\[.*\]$|(?<=\w)/[^ :]*$", "", name))[-1]
