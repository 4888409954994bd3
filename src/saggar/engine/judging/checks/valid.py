"""It must build, pass the tests and the required tasks, and give a reading."""

from saggar.engine.judging import zero
from saggar.engine.judging.contest import Contest
from saggar.engine.record.candidate import CheckResult
from saggar.engine.record.measured import Reading


def valid(contest: Contest) -> CheckResult:
    reading = contest.candidate.first_reading()
    if reading.valid and not reading.fault and _has_crashed(contest):
        fault = "the benchmark printed a traceback, and for the baseline it did not"
        reading = Reading(fault=fault, failed_task="measure")
    data = {"reading": reading, "failed_task": reading.failed_task}
    return CheckResult("fail" if reading.fault else "pass", reading.fault or "", data)


def _has_crashed(contest: Contest) -> bool:
    """A benchmark that catches the error reports the time up to it. A count is still true."""
    table, top = contest.terms.table, contest.terms.folder.path
    ours, baselines = contest.row.evidence, contest.archive.baseline.evidence
    if contest.why != "try" or (table.direction == "higher" and not table.metric):
        return False
    if zero.is_count(table) or not (ours and baselines and zero.has_traceback(top / ours)):
        return False
    return zero.has_traceback(top / baselines) is False
