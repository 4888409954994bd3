"""For `verify`, the whole confidence interval of the gain must lie above zero."""

from saggar.engine.judging.comparison import Comparison
from saggar.engine.judging.contest import Contest
from saggar.engine.record.candidate import CheckResult


def gain(contest: Contest) -> CheckResult:
    found = Comparison.of(contest)
    if found.other_fault:
        return CheckResult("pass", "the best is valid, and the baseline is not")
    if found.is_gain:
        how = ", in the tiebreak" if found.tiebreak_gain and not found.is_newly_solved else ""
        return CheckResult("pass", f"the gain holds{how}")
    if found.is_loss:
        return CheckResult("fail", "the gain is not there: the best is worse than the baseline")
    if found.is_steady:
        return CheckResult(
            "fail",
            "the gain is not there: both read the same. The run's score may have come from "
            "something that no commit holds, such as a file that git ignores",
        )
    return CheckResult("fail", "the gain cannot be told from noise")
