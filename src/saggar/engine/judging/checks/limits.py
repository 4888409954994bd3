"""Each limited metric must be within its bounds, and not too far above the baseline's."""

from saggar.engine.judging.contest import Contest
from saggar.engine.judging.noise import median_reading
from saggar.engine.record.candidate import CheckResult


def limits(contest: Contest) -> CheckResult:
    reading, objective = contest.row.reading, contest.terms.objective
    # Beside itself it can break only a fixed bound.
    breach = objective.breach(reading, reading)
    if not breach and any(limit.within for limit in objective.limits):
        breach = _over_the_baseline(contest)
    if breach:
        return CheckResult("fail", breach)
    bounds = objective.limits_in_words(contest.archive.first_reading or reading)
    return CheckResult("pass", "; ".join(bounds))


def _over_the_baseline(contest: Contest) -> str | None:
    """The pairs with each best tell how the baseline would read now. In doubt, it is read."""
    row, terms, archive = contest.row, contest.terms, contest.archive
    stored, objective = archive.baseline.reading, terms.objective
    breach = objective.breach(row.reading, archive.beside(row, archive.baseline))
    is_settled = not breach or terms.table.confirm is False
    if not stored.valid or (is_settled and contest.why != "verify"):
        return breach
    most = contest.runs or terms.gate.runs
    names = [limit.metric for limit in objective.limits if limit.within]
    for ours, theirs in (pairs := contest.pairs(rival=contest.baseline)):
        is_steady = all(theirs[-1].metrics.get(name) == stored.metrics.get(name) for name in names)
        if len(ours) >= len(pairs.theirs) and (is_steady or len(ours) >= most):
            break
    return objective.breach(median_reading(ours), median_reading(theirs))
