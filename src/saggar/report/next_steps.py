"""What a person can do next with a run, the same on a terminal and on a page."""

from collections.abc import Iterator
from typing import NamedTuple

from saggar.engine.record import landings
from saggar.engine.record.events import Asked
from saggar.engine.record.hints import Hints
from saggar.engine.record.result import Result
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder

_MOST_CHOICES = 6


class Step(NamedTuple):
    words: str
    commands: list[str]


def to_go_on(state: RunState, hints: Hints) -> Iterator[Step]:
    """For a run that is not under way."""
    outcome = state.end and state.end.outcome
    is_broken_off = outcome == "escalated" or (outcome == "error" and state.has_progress)
    is_cut_short = outcome == "budget" and state.cut_short
    if (state.unfinished or is_broken_off or is_cut_short) and not hints.is_archived:
        yield Step("To go on with this run", [hints.resume])


def to_deliver(state: RunState, result: Result, hints: Hints) -> Iterator[Step]:
    """For a run that is not under way."""
    assert state.start
    if hints.is_archived:
        return
    if not state.archive.candidates or (hints.registered and state.start.sources is None):
        if commands := state.end and state.end.bring_home:
            where = "" if commands[0].startswith("git -C") else ", run this in your clone"
            yield Step(f"To bring the kept commits into your own code{where}", commands)
        return
    if not result.changes:
        return
    if landings.have(StateFolder(hints.state), result):
        yield Step("It has landed. If you have not merged it yet, this says how", [hints("land")])
        return
    verdict, label = result.verdict, (result.suspects or result.labels)[-1]
    has_row = any(each.row for each in result.changes if str(each.label) == str(label))
    show = [hints("show", label)] * has_row
    if state.start.gate:
        if show:
            yield Step(f"Nothing was measured. To read a change, such as {label}", show)
    else:
        if not verdict:
            yield Step("To see whether the gain holds up", [hints("verify")])
        elif again := [*to_measure_again(result, hints)]:
            yield from again
        else:
            yield Step("To see what each change does", [hints("verify", "--each")])
        words = f"To read a change, such as {label}, or to take it out"
        yield Step(words, [*show, hints("drop", label)])
    if not verdict or verdict.holds:
        yield Step("To get the kept changes ready to merge into your own code", [hints("land")])


def to_measure_again(result: Result, hints: Hints) -> Iterator[Step]:
    verdict = result.verdict
    if verdict and not verdict.holds and len(set(verdict.interval or ())) > 1:
        more = hints("verify", "--runs", 2 * verdict.pairs)
        yield Step("To measure again, with more readings", [more])


def to_answer(asked: Asked, name: str, hints: Hints) -> Step:
    question, key = asked.questions[name], f"{asked.route}.{name}"
    labels = list(question["options"])
    if question["multiple"] or not 0 < len(labels) <= _MOST_CHOICES:
        example = ",".join(labels[: 1 + question["multiple"]])
        return Step("To answer, for example", [hints("answer", f"{key}={example}")])
    return Step("To answer, run one of these", [hints("answer", f"{key}={e}") for e in labels])
