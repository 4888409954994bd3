"""A result as the body of a pull request, for a maintainer who has only the repository."""

import html
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from saggar.engine.record.candidate import LONGEST_CHANGE
from saggar.engine.record.case_table import case_lines
from saggar.engine.record.measured import OWN_UNITS
from saggar.engine.record.result import Change, Result
from saggar.report import checked, wording
from saggar.report.history import History
from saggar.report.local_paths import LocalPaths
from saggar.report.measure import Measure, percent_span
from saggar.report.subjects import Subject, shortened, subject
from saggar.report.wording import movement
from saggar.system.durations import format_duration
from saggar.system.text import (
    counted,
    ends,
    fenced,
    listed,
    markdown_code,
    markdown_prose,
    markdown_table,
    one_line,
    printable,
)

_MOST_LISTED, _MOST_CASES = 20, 40
_SIZE, _QUOTED, _COMMANDS = 64_000, 25_000, 5_000
"""GitHub takes a body of up to 65,536 characters."""


def render(history: History, published: Collection[str] | None = None) -> str:
    """`published` are the files that the pack lets it quote now, which may be fewer by then."""
    body = _Body(history, history.result, published)
    sections = (body.cases(), body.costs(), body.checks(), body.commands(), body.footer())
    opening, rest = _joined(*body.opening()), _joined(*(each for s in sections for each in s))
    return _joined(opening, *body.changes(_SIZE - len(opening) - len(rest)), rest) + "\n"


def subject_of(change: Change, paths: LocalPaths) -> Subject:
    """A person's own words stay as they are."""
    words = change.words
    if change.row and len(words) == LONGEST_CHANGE:
        if (change.row.rationale or "").startswith(words.removesuffix("...")):
            return Subject(subject(paths(words)).short)
        # It was cut wherever the limit fell.
        words = re.sub(r"[,;:.]? \S*\.\.\.$", "...", words)
    words = one_line(paths(words), 2000)
    if change.kind == "edit":
        return Subject(short := shortened(words), words if short != words else "")
    return subject(words)


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


@dataclass(frozen=True)
class _Body:
    history: History
    result: Result
    published: Collection[str] | None

    @cached_property
    def _paths(self) -> LocalPaths:
        return LocalPaths.of(self.history)

    @cached_property
    def _measure(self) -> Measure:
        return Measure.of(self.history)

    def _text(self, words: str, limit: int = 1500) -> str:
        return markdown_prose(one_line(self._paths(words), limit))

    def _code(self, words: str) -> str:
        return markdown_prose(markdown_code(self._paths(words), 120))

    def opening(self) -> Iterator[str]:
        result, verdict = self.result, self.result.verdict
        if not result.changes:
            yield "No change was kept." if self.history.state.archive.candidates else ""
            return
        went = self._text(self._measure.as_verified(result).went(result.figures))
        if verdict and verdict.after:
            went += f", in {counted(verdict.pairs, 'pair')} of readings from new checkouts"
        if (gain := self._measure.gain(result)) and verdict and verdict.interval:
            before = abs(result.figures.before.score or 1)
            span = percent_span(*(each / before for each in verdict.interval))
            steady = verdict.interval[0] == verdict.interval[1]
            spread = "the same in every pair" if steady else f"95% interval {span}"
            yield f"**{self._text(gain)}** ({spread}). {went}."
        elif verdict:
            failed = {each["name"] for each in verdict.checks if each["status"] != "pass"}
            # What a hidden command printed is not for others.
            is_hidden = not verdict.holds and failed & {"same", "holdout"}
            said = "It failed a check on inputs that are private." if is_hidden else verdict.reason
            yield "**This did not pass verification.** " * (not verdict.holds) + self._text(said)
            yield f"{went}."
        elif self.history.start.gate:
            yield f"{went}."
        else:
            yield f"**The gain is not verified.** {went}, going by readings taken along the way."

    def changes(self, room: int) -> Iterator[str]:
        changes = self.result.changes
        if changes:
            yield "### What changed, and why"
        if len(changes) > 1 and self.result.figures.after.valid:
            yield "The figure of each is over the code before it, as read when it was made."
        for number, each in enumerate(changes, 1):
            mark = f"{number}. " if len(changes) > 1 else ""
            item = mark + f"\n\n{' ' * len(mark)}".join(filter(None, self._change(each)))
            if (room := room - len(item) - 2) < 0:
                yield f"And {len(changes) - number + 1:,} more, which the commits describe."
                return
            yield item

    def _change(self, each: Change) -> Iterator[str]:
        short, whole = subject_of(each, self._paths)
        (measure, figures), effect = self._measure.as_read(each), ""
        if figures and figures.after.valid and len(self.result.changes) > 1:
            scores = movement(figures.before.score, figures.after.score, measure.unit)
            if each.is_remade:
                scores = f"{wording.percent_of(figures)}, on an earlier version of this code"
            effect = f": {self._text(f'{measure.noun} {scores}')}"
        yield f"**{self._text(short) or 'A change without a description'}**{effect}"
        yield self._text(whole)
        yield self._text(each.row.rationale or "") if each.row else ""
        yield {
            "near miss": "It was not kept by itself, but a later change builds on it.",
            "edit": "A person made this change.",
        }.get(each.kind, "")
        if each.suspect:
            yield f"**Read this one with care.** It is suspect, as {self._text(each.suspect)}."

    def cases(self) -> Iterator[str]:
        (before, after), changes = self.result.figures, self.result.cases
        if not (changes and after.cases):
            return
        lines, more = case_lines(after, changes, _MOST_CASES)
        olds = {each.name: each.value for each in case_lines(before, {}, len(before.cases))[0]}
        rows = [
            (self._code(name), *(self._text(e, 40) for e in (olds.get(name, ""), value)), change)
            for name, value, change in lines
        ]
        has_intervals = any(len(set(each["interval"] or ())) > 1 for each in changes.values())
        yield "### Cases"
        heads = ("Case", "Before", "After", "Change" + " (95% interval)" * has_intervals)
        yield markdown_table(heads, rows)
        if more:
            yield f"The other {counted(more, 'case')} lie between the best and the worst of these."
        if focus := (self.history.start.reproduction or {}).get("focus"):
            yield f"The overall figure is of {listed([*map(self._code, focus)], 10)} only."

    def costs(self) -> Iterator[str]:
        before, after = self.result.figures
        if not self.result.changes:
            return
        shared = [name for name in after.metrics if name in before.metrics]
        if "peak_mb" in shared and self._measure.metric != "peak_mb":
            old, new = (round(each.metrics["peak_mb"], 1) for each in (before, after))
            went = f"stayed at {new} MiB" if old == new else f"went {movement(old, new, 'MiB')}"
            yield "### Memory"
            yield f"The peak of the benchmark's largest process {went}."
        rows = [
            (self._code(name), self._text(movement(before.metrics[name], after.metrics[name], u)))
            for name, u in after.all_units.items()
            if name in shared and name not in (*OWN_UNITS, self._measure.metric) and not after.cases
        ]
        if rows:
            yield "### Other figures of the benchmark"
            yield markdown_table(("Metric", "Went"), rows[:_MOST_LISTED])

    def checks(self) -> Iterator[str]:
        tolerance = (self.history.start.reproduction or {}).get("tolerance")
        lines = checked.lines(self.result, self._text, tolerance) if self.result.changes else []
        for heading, wanted in (("What was checked", True), ("What was not checked", False)):
            if items := [f"- {each.words}" for each in lines if each.was_checked is wanted]:
                yield from (f"### {heading}", "\n".join(items))
        if tasks := list(self.history.state.tasks.items())[:_MOST_LISTED]:
            rows = [(self._text(name, 60), task["status"]) for name, task in tasks]
            yield markdown_table(("Task", "Status"), rows)

    def commands(self) -> Iterator[str]:
        how, verdict = self.history.start.reproduction, self.result.verdict
        machine = verdict and verdict.machine
        if self.result.changes and (how or machine):
            yield "### To reproduce it"
        if machine:
            facts = f"{machine['cpu']}, {counted(machine['cores'] or 1, 'core')}, {machine['os']}"
            yield f"It was measured on {self._text(facts)}."
        if not (how and self.result.changes):
            return
        yield from self._files(how["files"])
        yield "Run this at the top of the repository, with the changes and without them:"
        steps = [(key, how[key]) for key in ("prepare", "test", "benchmark") if how.get(key)]
        script = "\n".join(f"# {key.title()}\n" + "\n".join(lines) for key, lines in steps)
        yield fenced(ends(printable(self._paths(script)), _COMMANDS), "sh")
        if (metric := self._measure.metric) in OWN_UNITS:
            yield f"The figure is the {self._measure.noun} that the whole benchmark command takes."
        elif not self.result.figures.after.cases:
            yield f"The figure is the {self._code(metric)} that the benchmark reports."

    def _files(self, files: dict[str, str | None]) -> Iterator[str]:
        blocks, private, room = [], [], _QUOTED
        for name, text in files.items():
            is_allowed = text is not None and (self.published is None or name in self.published)
            title = f"<code>{html.escape(one_line(name, 200))}</code>"
            code = fenced(printable(self._paths(text or "")), "python" * name.endswith(".py"))
            block = f"<details>\n<summary>{title}</summary>\n\n{code}\n\n</details>"
            if is_allowed and len(block) <= room:
                blocks.append(block)
                room -= len(block)
            else:
                private.append(self._code(name))
        if private:
            verb = "is" if len(private) == 1 else "are"
            yield f"This needs {listed(private, 10)}, which {verb} not in the repository."
        if blocks:
            yield "First save what follows under its name, since the repository lacks it."
        yield from blocks

    def footer(self) -> Iterator[str]:
        state, start, result = self.history.state, self.history.start, self.result
        facts = [self.history.outcome, format_duration(state.elapsed)]
        facts.append(wording.spend(state.cost_usd, state.unpriced_turns, state.cost_estimated))
        facts += dict.fromkeys(f"{each['adapter']} {each['version']}" for each in state.admissions)
        ran = f"Run by saggar {start.saggar} on {start.time[:10]} ({'; '.join(facts)})."
        if state.archive.candidates:
            kept = f"Kept {len(result.labels)} of {counted(result.tried, 'change')}."
            ran = f"{ran} {kept}"
        yield "---" if result.changes else ""
        if any(each.kind != "edit" for each in result.changes):
            ran = f"A coding agent wrote the code and the reasons. {ran}"
        yield self._text(ran)
