"""The messages of landed commits, and the title of their pull request."""

import re
import textwrap
from dataclasses import dataclass

from saggar.engine.record.case_table import plain_changes
from saggar.engine.record.drift import carried
from saggar.engine.record.result import Change, Figures, Result
from saggar.report.history import History
from saggar.report.local_paths import LocalPaths
from saggar.report.markdown import subject_of
from saggar.report.measure import Measure, pairs_of
from saggar.report.subjects import WIDTH, shortened
from saggar.report.wording import percent_of
from saggar.system.jsondata import Json
from saggar.system.text import counted, inert, one_line

_MOST_CASES = 3
# At the start of a line, git or a forge would take it for a trailer, a comment, a mail's header,
# a patch or a command.
_ACTS = r"""[^\w`"'(]|[\w-]+ ?:|BREAKING|diff -|From .*\d:\d\d"""
_SUBJECT_ACTS = re.compile(r"""(?i)[^\w`"'(.]|re ?:|(?:fixup|squash|amend)!""")
_SCISSORS = re.compile(">(?=[8%])|[8%](?=<)")
"""Among dashes, `git am` can drop all that comes before them."""
_TIE = "\0"
"""A space at which no line is broken."""


@dataclass(frozen=True)
class Messages:
    result: Result
    measure: Measure
    paths: LocalPaths

    @classmethod
    def of_run(cls, history: History) -> "Messages":
        return cls(history.result, Measure.of(history), LocalPaths.of(history))

    def of(self, change: Change) -> str:
        told = self._told(change)
        # Git looks for trailers in the last paragraph, so that is never an agent's.
        figures = self._figures(change) or "It was not measured by itself." * bool(told)
        return _message(self._subject(change), *map(_filled, [*told, figures]))

    def of_removal(self, gone: list[Change]) -> str:
        what = f'"{self._subject(gone[0], WIDTH - 11)}"'
        opening = (
            "The following had been landed. Since then it was dropped, or a better try undid it."
        )
        what = what if len(gone) == 1 else counted(len(gone), "change")
        return _message(f"Take out {what}", _filled(opening), self._list(gone))

    def of_all(self, gone: list[Change], new: list[Change]) -> str:
        if not new:
            return self.of_removal(gone)
        if len(new) == 1 and not gone:
            return self.of(new[0])
        items = (
            _filled(" ".join([f"{self._subject(e)}.", *self._told(e), self._figures(e)]), "- ")
            for e in new
        )
        taken_out = f"It also takes out the following.\n\n{self._list(gone)}" if gone else ""
        return _message(self._headline(new, WIDTH), *items, taken_out, _filled(self._total(new)))

    def title(self, changes: list[Change]) -> str:
        gain = one_line(self._inert(self.measure.gain(self.result)), 80)
        headline = self._headline(changes, WIDTH + 20)
        return f"{headline} ({gain})" if gain else headline

    def _headline(self, changes: list[Change], width: int) -> str:
        """It names the change that gained most."""
        main = max(changes, key=lambda e: (e.kind == "keep", self.result.gain(e.figures) or 0))
        more = f", and {counted(len(changes) - 1, 'more change')}" * (len(changes) > 1)
        return self._subject(main, min(WIDTH, width - len(more))) + more

    def _subject(self, change: Change, width: int = WIDTH) -> str:
        line = self._inert(subject_of(change, self.paths).short)
        line = line or f"Improve the benchmark's {self._inert(self.measure.noun)}"
        return (
            f'"{shortened(line, width - 2)}"'
            if _SUBJECT_ACTS.match(line)
            else shortened(line, width)
        )

    def _told(self, change: Change) -> list[str]:
        short, whole = subject_of(change, self.paths)
        whole = whole or ("" if self._inert(short) in self._subject(change) else short)
        reason = change.row.rationale if change.row else None
        return list(filter(None, map(self._inert, [whole, reason or ""])))

    def _figures(self, change: Change) -> str:
        (measure, figures), confirm, parts = self.measure.as_read(change), pairs_of(change), []
        if change.is_remade and [change] == self.result.changes:
            parts.append(self._went_in_all())
        elif figures and change.is_remade:
            moved = f"{self._inert(measure.noun)} by {percent_of(figures)}"
            parts.append(f"On an earlier version of this code, it changed the benchmark's {moved}.")
        elif figures and change.row:
            pairs = len(confirm.get("incumbent", ()))
            parts.append(self._went(measure, figures, pairs, confirm.get("cases")))
        if change.kind == "near miss":
            parts.append("It was not kept by itself, but a later change builds on it.")
        if change.suspect:
            parts.append(f"The gain is suspect, as {self._inert(change.suspect)}.")
        return " ".join(parts)

    def _total(self, changes: list[Change]) -> str:
        if changes == self.result.changes:
            went = self._went_in_all()
        elif figures := _chained(changes):
            went = self._went(self.measure, figures)
        else:
            return "They were not measured together."
        return f"In all, {went[:1].lower()}{went[1:]}"

    def _went_in_all(self) -> str:
        result, verdict = self.result, self.result.verdict
        pairs = verdict.pairs if verdict and verdict.after else 0
        return self._went(self.measure.as_verified(result), result.figures, pairs, result.cases)

    def _went(
        self, measure: Measure, figures: Figures, pairs: int = 0, cases: Json | None = None
    ) -> str:
        went = measure.went(figures) + f", in {counted(pairs, 'pair')} of readings" * bool(pairs)
        cases = cases or plain_changes(*figures)
        moved = {
            name: each["change"]
            for name, each in cases.items()
            if round(each["change"], 3) and _is_clear(each["interval"])
        }
        most = sorted(moved, key=lambda name: -abs(moved[name]))[:_MOST_CASES]
        if most and len(cases) > 1:
            named = ", ".join(f"{one_line(self.paths(n), 100)} ({moved[n]:+.1%})" for n in most)
            went += f". Of {counted(len(cases), 'case')}, the most changed: {named}"
        return f"{self._inert(went)}."

    def _list(self, changes: list[Change]) -> str:
        return "\n".join(_filled(f"{self._subject(each)}.", "- ") for each in changes)

    def _inert(self, words: str) -> str:
        return inert(self.paths(words))


def _is_clear(interval: list[float] | None) -> bool:
    return not interval or interval[0] * interval[1] > 0


def _chained(changes: list[Change]) -> Figures | None:
    if not all(each.row and not each.is_remade for each in changes):
        return None
    whole = None
    for step in filter(None, (each.figures for each in changes)):
        before = carried(whole.before, whole.after, step.before) if whole else step.before
        whole = Figures(before, step.after)
    return whole


def _message(subject: str, *paragraphs: str) -> str:
    return "\n\n".join(filter(None, [subject, *paragraphs])) + "\n"


def _filled(text: str, bullet: str = "") -> str:
    """No line of it begins with words that would act."""
    text = _SCISSORS.sub(r"\g<0> ", text) if "--" in text else text
    text = f'"{text}"' if re.match(_ACTS, text) else text
    return textwrap.fill(
        re.sub(f" (?={_ACTS})", _TIE, text),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    ).replace(_TIE, " ")
