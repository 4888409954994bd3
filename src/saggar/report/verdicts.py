"""Whether a result holds, and which checks say so, short enough for a page's first screen."""

from dataclasses import replace

from saggar.engine.record import landings
from saggar.engine.record.candidate import CheckResult
from saggar.engine.record.result import Result
from saggar.report.history import History
from saggar.report.measure import Measure, percent_span

_PASSED = {
    "valid": "a valid reading",
    "afresh": "valid in new checkouts",
    "orderly": "nothing left running",
    "secrets": "no secret added",
    "limits": "within the limits",
    "better": "beat the best",
    "tests": "tests",
    "clock": "no slower by the clock",
    "cases": "no case is worse",
    "full_check": "the slower tests",
    "scripts": "the reviews' scripts",
    "holdout": "the holdout",
    "same": "the same output",
    "calls": "replayed calls",
    "first_pass": "the first pass",
    "review": "the review",
    "gain": "a gain beyond noise",
}
_WITH_COUNTS = ("tests", "calls")


def headline(history: History) -> str:
    result = history.result
    if not result.verdict:
        return "Not verified yet"
    if not result.verdict.holds:
        return "It did not pass verification"
    gain = Measure.of(history).gain(result)
    return f"Verified: {gain}" if gain else "Verified"


def fate(history: History) -> str:
    """Of the result's changes."""
    result = history.result
    if history.hints.is_archived:
        return "was kept"
    if landings.have(history.folder, result):
        return "has landed"
    return "would land" if result.verdict and not result.verdict.holds else "will land"


def interval(result: Result) -> str:
    ends, before = result.verdict and result.verdict.interval, result.figures.before.score
    if not (ends and before and ends[0] != ends[1]):
        return ""
    return f"The gain's 95% interval is {percent_span(*(each / abs(before) for each in ends))}."


def checks(result: Result) -> tuple[str, list[CheckResult]]:
    """Whose they are, and each that gave an answer, with a few words as its reason."""
    rows = [each.row for each in result.changes if each.row and each.kind == "keep"]
    if result.verdict:
        source, found = "Checks", [CheckResult(**each) for each in result.verdict.checks]
    elif rows:
        source, found = "Checks of the last keep", list(rows[-1].checks)
    else:
        return "", []
    return source, [
        replace(each, reason=_in_words(each))
        for each in found
        if each.stops or (each.status == "pass" and each.name in _PASSED)
    ]


def _in_words(check: CheckResult) -> str:
    if check.stops:
        return f"{check.name.replace('_', ' ')} failed"
    counts = check.reason if check.name in _WITH_COUNTS else ""
    return ": ".join(filter(None, [_PASSED[check.name], counts]))
