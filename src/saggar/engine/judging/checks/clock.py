"""A gain in CPU time or in instructions must not be a clear loss by the clock."""

from saggar.engine.judging import cases, timing
from saggar.engine.judging.contest import Contest
from saggar.engine.record.candidate import CheckResult
from saggar.engine.record.measured import Case, Reading


def clock(contest: Contest) -> CheckResult:
    terms, pairs = contest.terms, contest.pairs()
    is_by_cpu = pairs.theirs and timing.is_cpu_bound(pairs.ours, pairs.theirs)
    is_counted = contest.row.reading.units.get(timing.INSTRUCTIONS) == timing.COUNTED
    if not (is_by_cpu or is_counted) or terms.table.confirm is False:
        return CheckResult("skipped")
    if not contest.archive.best.reading.valid:
        return CheckResult("skipped")
    # The gate's own pairs will do for CPU time, since on a busy machine more would tell little.
    most = max(len(pairs.theirs) // 2 * 2, 2) if is_by_cpu else 2 * terms.gate.runs
    if lost := cases.worse(pairs, terms.tolerance, most, _time).get(timing.WALL):
        return CheckResult("fail", f"it does less work, but takes {lost.mean:.0%} longer")
    return CheckResult("pass")


def _time(reading: Reading) -> dict[str, Case]:
    return {timing.WALL: Case(reading.metrics[timing.WALL])}
