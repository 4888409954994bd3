"""What earlier tries teach, as sections of a prompt. Each fits the room that it is given."""

import itertools
import json
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from saggar.engine.record import profile_text
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.case_table import case_lines
from saggar.engine.record.drops import Dropped
from saggar.engine.record.evidence import CHECK_STEP, read_steps
from saggar.engine.record.log import RunLog
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.engine.record.profiles import Profiles
from saggar.engine.record.result import Change
from saggar.engine.record.runs import Runs
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.turns import near_misses
from saggar.engine.turns.brief import Brief
from saggar.engine.turns.results_file import HEADER, Lines, line, score_text
from saggar.engine.workspace.checkout import NOTES, RESULTS
from saggar.system.durations import format_duration
from saggar.system.jsondata import Json
from saggar.system.text import counted, decode, ends, fenced, markdown_row, one_line, printable

_RECENT = 20
_TRIES_TO_CHANGE_COURSE = 5
_FAILURES_SHOWN = 3
_FAILURES_SIZE = 12_000
_DIFF_SIZE = 3000
_MOST_ARCHIVED = 500
_LEAST_ROOM = 2000
"""What each section gets, however much those above it want."""
_OVERHEAD = 400
"""For a heading, fences, and the words on where the rest is."""


@dataclass(frozen=True)
class Known:
    """What a run knows beside its log."""

    dropped: list[Dropped]
    smallest_gain: Callable[[], str | None]
    """That the judge can see, in words."""
    profiles: Profiles
    objective: Objective
    tracked: Callable[[], Collection[str]]


@dataclass(frozen=True)
class Lessons:
    log: RunLog
    runs: Runs
    brief: Brief
    notes: str
    archived: list[bytes]
    lines: Lines
    known: Known

    @property
    def folder(self) -> StateFolder:
        return self.runs.present.folder

    def sections(self, wanted: Iterable[str], room: int) -> dict[str, str]:
        """Those at the top are served first."""
        writers: dict[str, Callable[[int], str]] = {
            "BEST": self._best,
            "PROFILE": self._profile,
            "FAILURES": self._failures,
            "NOTES": self._notes,
            "KEEPS": self._keeps,
            "DISCARDS": self._discards,
        }
        names = [name for name in writers if name in wanted]
        least = min(_LEAST_ROOM, room // len(writers))
        sections = {}
        for index, name in enumerate(names, 1):
            share = room - least * (len(names) - index)
            sections[name] = ends(writers[name](max(share - _OVERHEAD, 0)), share)
            room -= _size(sections[name])
        return sections

    def _left(self) -> list[str]:
        state, left = self.log.state, []
        archive, limits = state.archive, state.limits
        if limits.iterations is not None:
            iterations = counted(max(limits.iterations - archive.iteration, 0), "iteration")
            left.append(f"{iterations}, this one included")
        if limits.patience is not None:
            left.append(f"{limits.patience - archive.tries_since_keep} more tries without a keep")
        if self.log.time_left < math.inf:
            left.append(format_duration(max(self.log.time_left, 0)))
        if limits.max_cost is not None:
            left.append(f"${max(limits.max_cost - state.spent_usd, 0):.2f}")
        return [f"Left in this run: {'; '.join(left)}."] if left else []

    def _best(self, room: int) -> str:
        archive, lines = self.log.state.archive, self._left()
        best = archive.best.reading
        if archive.tries_since_keep >= _TRIES_TO_CHANGE_COURSE:
            last = archive.candidates[-min(archive.tries_since_keep, 10) :]
            lines.append(
                f"None of the last {archive.tries_since_keep} tries was kept. Take a different "
                "approach, and not a variation of these:"
            )
            lines += [f"- {one_line(each.change or each.reason, 120)}" for each in reversed(last)]
        if gain := self.known.smallest_gain():
            lines.append(
                f"The judge is noisy. A gain of about {gain} shows in the usual readings. A "
                "smaller one gets more of them, and is often kept too, or else ends as "
                '"could not tell". Several such changes together may show.'
            )
        if best.cases:
            changes = self.runs.result.cases
            lines += _cases("The best's cases, with a rough change so far", best, changes)
        if best.tiebreak is not None:
            lines.append(f"The best's tiebreak is {score_text(best.tiebreak)}.")
        baseline = archive.beside(archive.best, archive.baseline)
        for title, each in {"baseline": baseline, "best": best}.items():
            if each.metrics and (archive.keeps or title == "best"):
                lines.append(f"The {title}'s metrics: {ends(each.metrics_text, room // 5)}.")
        if best.note:
            lines.append(f"The judge's note on the best: {ends(best.note, room // 2)}")
        if best.detail is not None:
            detail = json.dumps(best.detail, ensure_ascii=False)
            shown = ends(detail, room - _size("".join(lines)))
            lines.append(f"Its detail:\n\n{fenced(shown)}")
            lines += [f"All of it is in {self.log.path}."] if shown != detail else []
        return "\n".join(lines)

    def _profile(self, _room: int) -> str:
        archive, profiles = self.log.state.archive, self.known.profiles
        if not (profile := profiles.of(archive.best)):
            return ""
        heading = "Where the time goes, in the best so far"
        if profile.text:
            return _section(heading, [fenced(profile.text)])
        before = profiles.before_the_best(archive)
        tables = {
            f"The code that you may change takes {profile.editable_share:.0%} of it. A function's "
            "own share includes its calls to other code.": profile_text.spot_lines(
                profile.spots, 10
            ),
            "The hottest lines:": profile_text.hottest_lines(profile, 8),
            "Own shares that the last keep moved:": before
            and profile_text.moved(before, profile, 5),
            "In each case:": profile_text.by_case(profile, archive.best.reading.cases, 10),
            "In other code, which you can only call less:": profile_text.spot_lines(
                profile.others, 5
            ),
        }
        parts = [f"{title}\n\n{_block(lines)}" for title, lines in tables.items() if lines]
        return _section(heading, parts)

    def _failures(self, room: int) -> str:
        recent = reversed(self.log.state.archive.candidates[-_RECENT:])
        failed = [each for each in recent if each.failed_task][:_FAILURES_SHOWN]
        room, parts = min(room, _FAILURES_SIZE), []
        for index, candidate in enumerate(failed, 1):
            # The newest gets the most.
            parts.append(self.failure(candidate, room if index == len(failed) else room * 3 // 5))
            room -= _size(parts[-1])
        return _section("What the judge printed for the last invalid tries", parts)

    def failure(self, candidate: Candidate, room: int) -> str:
        folder = self.folder.path / (candidate.evidence or "")
        steps = [step for step in read_steps(folder) if step.kind == "command"]
        own = [step for step in steps if step.task == candidate.failed_task] or steps
        if steps and steps[-1].task == CHECK_STEP:
            own = steps
        # After any other check, the last step is some reading that went well, perhaps the best's.
        if not (candidate.failed_task or candidate.check("tests").stops):
            own = []
        text = ends(f"### {_title(candidate)}\n\n{candidate.why}", 600 if own else room)
        streams = {p: printable(s.text(folder, p)) for s in own[-1:] for p in ("stdout", "stderr")}
        printed = sorted((len(said), part, said) for part, said in streams.items() if said.strip())
        rest = f"\n\nAll of it is in {folder}."
        for index, (_, part, said) in enumerate(printed):
            share = (room - _size(text + rest) - 100) // (len(printed) - index)
            text += f"\n\nOn {part}:\n\n{fenced(ends(said, share))}"
        return text + (rest if printed else "")

    def _notes(self, room: int) -> str:
        shown = ends(printable(self.notes), room)
        rest = f"That is cut short. Read {NOTES} for the rest, and shorten it."
        parts = [fenced(shown), *([rest] if _size(self.notes) > room else [])]
        return _section(f"Your notes, from {NOTES}", parts if self.notes.strip() else [])

    def _near_miss(self, row: Candidate, room: int) -> str:
        """Its diff is whole, or else only in its file."""
        archive, patch = self.log.state.archive, self.brief.patches[row.label]
        reading = archive.beside(archive.best, row)
        facts = [f"### {_title(row)}, which scored {score_text(reading.score)}"]
        if near_misses.is_promising(row, archive, self.known.objective):
            gain = self.known.objective.gain(row.rival(archive.best_before(row)).score, row.score)
            by = f" by {gain:.1%}" if gain else ""
            facts.append(
                f"Promising but undecided: it read better{by}, too little to be kept. So no later "
                "check has seen it, and it may yet be wrong."
            )
        facts += [f"Its approach: {ends(row.approach, 300)}"] if row.approach else []
        facts += [f"Its metrics: {ends(reading.metrics_text, 300)}."] if reading.metrics else []
        if row.reading.cases:
            facts.append("\n".join(_cases("Its cases", row.reading, archive.case_changes(row), 8)))
        path = near_misses.path_of(row.label)
        stale = f"Its patch is {path}, but the code there has changed since."
        facts.append(f"To use it: `git apply {path}`" if patch.applies else stale)
        fits = len(patch.data) <= min(_DIFF_SIZE, room - _size("".join(facts)))
        return "\n\n".join([*facts, *([fenced(printable(decode(patch.data)))] if fits else [])])

    def _keeps(self, room: int) -> str:
        shown = [each for each in self.brief.shown if each.label in self.brief.patches]
        parts = [self._near_miss(each, room // 2 // len(shown)) for each in shown]
        combine = "You may combine these, or build on one: small gains can show together."
        misses = _section("Near misses", [combine, *parts] if parts else [])
        keeps = map(self._line, reversed(self.runs.result.changes))
        table = _table(keeps, room - _size(misses), f"Earlier ones are in {RESULTS}.")
        return "\n\n".join(filter(None, [_section("Kept so far, newest first", table), misses]))

    def _line(self, change: Change) -> bytes:
        row = change.row
        if row and row.label == change.label and change.kind == "keep":
            return self.lines.of(row, 400)
        why = {"near miss": "a later change builds on it", "edit": "by a person"}
        cells = (str(change.label), change.kind, "", change.words, why.get(change.kind, ""))
        return f"{markdown_row(one_line(cell, 400) for cell in cells)}\n".encode(errors="replace")

    def _discards(self, room: int) -> str:
        archive = self.log.state.archive
        out = (
            each for each in reversed(archive.discards) if str(each.label) not in archive.line.held
        )
        own = (self.lines.of(each, 200) for each in out)
        archives = f", and for earlier runs in {self.folder.path / 'archive'}" * bool(self.archived)
        rest = f"The rest are in {RESULTS}{archives}."
        table = _table(itertools.chain(own, self.archived), room, rest)
        return _section("Discarded, newest first", table)


def archived_discards(runs: Runs, warn: Callable[[str], None]) -> list[bytes]:
    """A line for each discard of this pack's earlier runs, newest first."""
    lines = (
        line(each, prefix=f"{run.folder.path.name}: ", width=200).encode(errors="replace")
        for run in runs.archived()
        for each in reversed(run.state.archive.discards)
        if str(each.label) not in run.state.archive.line.held
    )
    found = list(itertools.islice(lines, _MOST_ARCHIVED))
    for error in runs.damage:
        warn(f"An archived run is left out of the prompt: {error}")
    return found


def _cases(title: str, reading: Reading, changes: Json, most: int = 30) -> list[str]:
    lines, left_out = case_lines(reading, changes, most)
    rest = [f"- and {left_out:,} more"] * bool(left_out)
    return [f"{title}:", *(f"- {one_line(str(each), 160)}" for each in lines), *rest]


def _table(lines: Iterable[bytes], room: int, rest: str) -> list[str]:
    shown, after, room = [], [], room - len(HEADER)
    for each in lines:
        if (room := room - len(each)) < 0:
            after = [rest]
            break
        shown.append(each)
    return [HEADER + b"".join(shown).decode().rstrip(), *after] if shown else after


def _block(lines: list[str]) -> str:
    return fenced("\n".join(lines))


def _title(candidate: Candidate) -> str:
    return f"Try {candidate.label}" + (f": {candidate.change}" if candidate.change else "")


def _section(heading: str, parts: list[str]) -> str:
    return "\n\n".join([f"## {heading}", *parts]) if parts else ""


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
