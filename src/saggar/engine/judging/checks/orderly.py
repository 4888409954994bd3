"""A reading may print no more readings than the baseline's, and leave no process at work."""

from saggar.engine.judging.contest import Contest
from saggar.engine.record.candidate import CheckResult
from saggar.engine.record.measured import Reading
from saggar.system.text import listed

_SECOND_LOOKS = 2
_SERIES = 3
"""So many values of a metric are progress, of which faster code may well print more."""


def orderly(contest: Contest) -> CheckResult:
    pairs, theirs = contest.pairs(), _standard(contest)
    if not theirs:
        return CheckResult("skipped")
    for look in range(_SECOND_LOOKS + 1):
        ours = pairs.ours or [contest.row.reading]
        found = _left_running(ours, theirs) or _printed_more(contest, ours, theirs)
        if not found.stops:
            if look and not pairs.theirs:
                contest.forget()
            return found
        if look < _SECOND_LOOKS:
            # The baseline may do the same now and then, and a daemon may be started only once.
            theirs += _afresh(contest)
            pairs.reading(True, min(len(pairs.ours) + 1, 2))
    invalid = {"reading": Reading(fault=found.reason), "failed_task": "measure"}
    return CheckResult("fail", found.reason, invalid)


def _standard(contest: Contest) -> list[Reading]:
    known = contest.terms.habits.setdefault(repr(contest.original.commits), [])
    if not known:
        known += contest.readings_of(contest.original)
    if not known and contest.why == "verify":
        known += _afresh(contest)
    elif not known and (first := contest.archive.first_reading):
        known.append(first)
    return known


def _afresh(contest: Contest) -> list[Reading]:
    return [reading] if (reading := contest.original.read()).valid else []


def _left_running(ours: list[Reading], theirs: list[Reading]) -> CheckResult | None:
    leaving = [each.left_running for each in ours if each.left_running]
    if len(leaving) < min(len(ours), 2) or any(each.left_running for each in theirs):
        return None
    return CheckResult(
        "fail",
        f"the benchmark left {listed(leaving[-1])} running, and at the baseline it left nothing. "
        "All work must end before the benchmark does",
    )


def _printed_more(contest: Contest, ours: list[Reading], theirs: list[Reading]) -> CheckResult:
    table, found = contest.terms.table, CheckResult("pass")
    for name in dict.fromkeys([None, *(name for each in ours for name in each.limit_counts)]):
        most, usual = max(_counts(ours, name)), _counts(theirs, name)
        if most > max(usual):
            what = f"values of {name}" if name else "readings"
            told = f"the judge printed {most} {what}, and {max(usual)} at the baseline"
            is_series = (name or (table.metric and not table.cases)) and max(usual) >= _SERIES
            if not is_series and min(usual) == max(usual):
                return CheckResult("fail", told)
            found = CheckResult("warn", told)
    return found


def _counts(readings: list[Reading], name: str | None) -> list[int]:
    return [each.limit_counts.get(name, 1) if name else each.count for each in readings]
