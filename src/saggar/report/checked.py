"""What the checks have shown of a result, and what none of them looked at."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from saggar.engine.judging.checks.calls import NOT_SEALED
from saggar.engine.record.candidate import Candidate, CheckResult
from saggar.engine.record.result import Result
from saggar.system.text import counted

Quote = Callable[[str], str]

_PASSED = {
    "full_check": "The slower tests pass too.",
    "same": "A script that makes up inputs printed the same before and after.",
    "holdout": "The gain was checked on a second benchmark, which the agent never saw.",
}


class Line(NamedTuple):
    was_checked: bool
    words: str


def lines(result: Result, quote: Quote, tolerance: str | None) -> list[Line]:
    """None for a run that has no record of its checks. `quote` is for a check's own words."""
    rows = [each.row for each in result.changes if each.row and each.kind == "keep"]
    told = [CheckResult(**each) for each in result.verdict.checks] if result.verdict else []
    is_whole = any(each.name == "gain" for each in told)
    last = Candidate(0, checks=tuple(told)) if is_whole or not rows else rows[-1]
    if last.check("valid").status != "pass":
        return []
    found = [*_tests(last, quote), *_behaviour(last, quote)]
    if last.check("cases").status == "pass" and (count := len(result.figures.after.cases)) > 1:
        bar = f"clearly worse by more than {tolerance or 'a set tolerance'}"
        found.append(Line(True, f"Each of the {count:,} cases was compared, and none is {bar}."))
    found += _gain(last, result, quote)
    found += [Line(True, v) for name, v in _PASSED.items() if last.check(name).status == "pass"]
    if (limits := last.check("limits")).status == "pass":
        bounds = f": {quote(limits.reason)}" * bool(limits.reason)
        found.append(Line(True, f"It is within the limits that were set{bounds}."))
    found += _review(rows, len(result.changes))
    if not is_whole:
        doubt = "The result as a whole. The checks above ran when the last change was kept."
        found.insert(0, Line(False, doubt))
    return found


def _tests(row: Candidate, quote: Quote) -> Iterator[Line]:
    names, tests = {each.name for each in row.checks}, row.check("tests")
    if tests.status == "pass":
        count = quote(tests.reason) or "they pass"
        yield Line(True, f"Tests: {count}, and none that passed before is lost.")
    elif "tests" in names:
        yield Line(True, "The test command succeeds.")
        yield Line(False, "How many tests ran, since that command printed no count.")
    elif "full_check" not in names:
        yield Line(False, "Tests. There was no test command besides the benchmark.")


def _behaviour(row: Candidate, quote: Quote) -> Iterator[Line]:
    calls = row.check("calls")
    if calls.status == "pass":
        agreed, *gaps = calls.reason.split(", and ")
        varied = "" if NOT_SEALED in gaps else ", and variations of them,"
        what = f"The calls that the tests and the benchmark make{varied}"
        yield Line(True, f"{what} were replayed on the old code and the new: {quote(agreed)}.")
        for gap in gaps:
            if gap.startswith("none ran "):
                places = quote(gap.removeprefix("none ran "))
                yield Line(False, f"Changed lines that no replayed call ran: {places}.")
            elif gap[:1].isdigit():
                yield Line(False, f"Some of the calls: {quote(gap)}.")
            else:
                yield Line(False, f"Calls besides the recorded ones: {quote(gap)}.")
    elif row.check("same").status != "pass":
        why = f": {quote(calls.reason)}" if calls.reason else ""
        yield Line(False, f"That the old code and the new agree on other inputs{why}.")
    if (scripts := row.check("scripts")).status == "pass":
        yield Line(True, f"Attempts to show a difference found none: {quote(scripts.reason)}.")


def _gain(row: Candidate, result: Result, quote: Quote) -> Iterator[Line]:
    first = row.check("first_pass")
    if first.status == "pass":
        how = "The benchmark's calls were timed once each, in a new process"
        yield Line(True, f"{how}: {quote(first.reason)}.")
    elif first.reason:
        yield Line(False, f"That the gain shows without repeated calls: {quote(first.reason)}.")
    if row.check("holdout").status != "pass":
        yield Line(False, "The gain on a benchmark that the agent never saw.")
    if "peak_mb" not in result.figures.after.metrics:
        yield Line(False, "Peak memory.")


def _review(rows: list[Candidate], changes: int) -> Iterator[Line]:
    read = sum(row.check("review").status == "pass" for row in rows)
    if read:
        some = f"{read} of {counted(changes, 'change')}" if changes > 1 else "the change"
        yield Line(True, f"A separate turn of an agent reviewed {some}, and had no veto.")
    if read < changes:
        rest = f" of the other {counted(changes - read, 'change')}" if read else ""
        yield Line(False, f"The code itself: the run had no review{rest}.")
