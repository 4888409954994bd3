"""Judging a try against a best that may have moved on since it went out.

If it beat its parent, both wins count: they are merged, or the loser is to be made again.
"""

import contextlib
from dataclasses import replace

from saggar.engine.judging import checks
from saggar.engine.judging.checks.limits import limits
from saggar.engine.record.candidate import Candidate, CheckResult
from saggar.engine.search import trim
from saggar.engine.search.night import Night
from saggar.engine.workflow.lab import Seat
from saggar.engine.workflow.maker import Try
from saggar.engine.workflow.walk import NoVerdict
from saggar.engine.workspace import replay


def judge(night: Night, seat: Seat, made: Try) -> Candidate:
    """On a try that has been screened, while the best holds still."""
    contest, brief, archive = seat.contest(made), made.attempt.brief, night.state.archive
    own, best = checks.screen(contest, limits), archive.best
    if own.has_failed or (brief.best or best) is best:
        return trim.judge(night, seat, made, contest)
    if best.reading.solved and night.state.limits.early_stop:
        return own.checked(CheckResult("fail", "the run was solved meanwhile", name="better"))
    rank = contest.terms.objective.rank
    has_won = rank(own.reading) < rank(brief.parent.reading)
    # A noisy reading cannot tell that against the parent's older one, so the merge decides.
    if not (has_won or contest.terms.is_noisy):
        return trim.judge(night, seat, made, contest)
    merge = _merged(night, made.having(own))
    if merge and merge.trees in (own.trees, best.trees):
        return trim.judge(night, seat, made, contest)
    if merge and (ruled := _judge_merge(night, seat, made, merge)):
        return ruled
    if merge:
        contest.forget()
    own = trim.judge(night, seat, made, contest)
    if own.decision == "keep":
        before = archive.line_of(brief.best or brief.parent).held
        undone = [each.label for each in archive.kept if str(each.label) not in before]
        return replace(own, redo=best.label, undoes=undone)
    return replace(own, redo=own.label) if has_won and not own.was_turned_down else own


def _merged(night: Night, made: Try) -> Candidate | None:
    """The best, with the try's change and any that it builds on. None on a conflict."""
    own, checkout, archive = made.row, made.slot.checkout, night.state.archive
    run, best = night.runs.present, night.state.commits
    held = run.changes()
    wanted = run.changes(archive.line_of(archive.best, made.attempt.brief.parent))
    if wanted[: len(held)] != held:
        return None
    changes = [*wanted[len(held) :], *run.made_by(own)]
    try:
        steps = [checkout.trees(best), *replay.in_turn(checkout, changes, checkout.trees(best))]
    except replay.Conflict:
        return None
    emptied = [c.label for n, c in enumerate(changes[:-1]) if c.after and steps[n] == steps[n + 1]]
    message = f"Try {own.label}, merged with {archive.best.label}\n"
    return replace(
        own,
        commits=checkout.commit(steps[-1], best, message),
        trees=steps[-1],
        merged_with=archive.best.label,
        alone=own.commits,
        emptied=emptied or None,
        checks=own.checks[: own.checks.index(own.check("valid"))],
    )


def _judge_merge(night: Night, seat: Seat, made: Try, merge: Candidate) -> Candidate | None:
    """None where the two changes are invalid together, or may do better apart."""
    own, archive, terms = made.row, night.state.archive, night.lab.terms
    if terms.pack.manifest.world.commands:
        night.best.restore()
    contest = seat.contest(night.maker.remade(made, merge))
    with (
        contextlib.suppress(NoVerdict),
        made.attempt.evidence.about(f"merged with {merge.merged_with}"),
    ):
        checks.screen(contest)
    if contest.row.check("valid").status != "pass" or checks.screen(contest, limits).has_failed:
        return None
    rank, best = terms.objective.rank, archive.best.reading
    if min(rank(own.reading), rank(best)) < rank(contest.row.reading) and not terms.is_noisy:
        return None
    merge = trim.judge(night, seat, made, contest)
    # A review's verdict is on the try's own change, which gets no second hearing.
    is_final = merge.decision == "keep" or merge.check("review").status != "skipped"
    if not is_final and terms.objective.decide(own.reading, best, archive.solution).keep:
        return None
    checkout = made.slot.checkout
    alone = merge.alone or {}
    checkout.commit(checkout.trees(alone), alone, "", f"{own.label}-alone")
    checkout.commit(merge.trees or {}, merge.commits or {}, "", own.label)
    return merge
