"""No case may get worse than the best's or the baseline's by more than the tolerance."""

from saggar.engine.judging import cases as each_case
from saggar.engine.judging import noise
from saggar.engine.judging.contest import Contest, Side
from saggar.engine.record.candidate import CheckResult
from saggar.engine.record.measured import Reading
from saggar.system.text import listed

_NAMED = 5


def cases(contest: Contest) -> CheckResult:
    row, archive, data = contest.row, contest.archive, {}
    if not (row.reading.cases and archive.best.reading.valid):
        return CheckResult("skipped")
    whose = "the baseline" if contest.why == "verify" else "the best"
    lost = _lost(contest, contest.best, row.rival(archive.best), is_in_doubt=True)
    if row.confirm and "p" in row.confirm and (pairs := contest.pairs()).theirs:
        # The pairs that this took narrow the intervals.
        taken = noise.evidence(pairs.ours[: len(pairs.theirs)], pairs.theirs[: len(pairs.ours)])
        data = {"confirm": row.confirm | {"cases": taken.get("cases", {})}}
    if not lost and contest.why != "verify" and archive.keeps and archive.baseline.reading.valid:
        baseline = archive.beside(row.checked(CheckResult("pass", data=data)), archive.baseline)
        lost, whose = _lost(contest, contest.baseline, baseline), "the baseline"
    if not lost:
        return CheckResult("pass", data=data)
    worst = sorted(lost, key=lambda name: -abs(lost[name].mean))
    told = listed([f"{name} ({lost[name].mean:+.0%})" for name in worst], _NAMED)
    if contest.why == "verify":
        return CheckResult("fail", f"these cases are worse than in {whose}: {told}", data)
    reason = f"better overall, but worse than {whose} in {told}. Keep the gain, and mend that"
    return CheckResult("fail", reason, data)


def _lost(
    contest: Contest, rival: Side, known: Reading, *, is_in_doubt: bool = False
) -> dict[str, each_case.Change]:
    """`known` is how the rival is thought to read now, which is enough for a steady judge."""
    row, terms = contest.row, contest.terms
    found = each_case.changes([row.reading], [known])
    suspects = {name: each for name, each in found.items() if each.is_worse(terms.tolerance)}
    is_steady = contest.why != "verify" and "p" not in (row.confirm or {})
    if is_steady or not (suspects or is_in_doubt):
        return suspects
    among, most = None if is_in_doubt else suspects, contest.runs or 2 * terms.gate.runs
    return each_case.worse(contest.pairs(rival=rival), terms.tolerance, most, among=among)
