"""What an agent is told."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from saggar.engine.host.context import Context
from saggar.engine.record.drops import DROPS_SHOWN
from saggar.engine.record.log import RunLog
from saggar.engine.record.runs import Runs
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.turns import answer, near_misses, results_file, rules
from saggar.engine.turns.brief import Brief
from saggar.engine.turns.lessons import Known, Lessons, archived_discards
from saggar.engine.turns.notes import Notes, SlotNotes
from saggar.engine.turns.results_file import score_text
from saggar.engine.turns.waits import CUT_SHORT
from saggar.engine.workspace.checkout import ESCALATION, NOTES, RESULTS, TASK_RESULT
from saggar.pack import emits
from saggar.pack.document import read_text
from saggar.pack.model import STEER_NAME, Pack
from saggar.pack.task import Task
from saggar.system import files
from saggar.system.text import decode, fenced, one_line, printable

SIZE = 32 * 1024
_LEAST_FOR_LESSONS = 8 * 1024
_RECENT_ROWS = 10
_DIFF_SHOWN = 3000
_FAILURE_SHOWN = 12_000
_REDO_SHOWN = 8000
_OTHERS_SHOWN = 16
_PLACEHOLDER = re.compile(r"\{\{(GOAL|STATUS|STEER|BEST|PROFILE|FAILURES|NOTES|KEEPS|DISCARDS)\}\}")
_OPENING = """\
You are improving the code in this folder, one measured change at a time. Nobody is watching, so
do not ask questions.

## Goal

"""
_UNMEASURED = f"""\
You are working on the code in this folder, one step a turn. Nothing checks your work: whatever you
leave in the files is kept. Nobody is watching, so do not ask questions, and do not commit. Write
what later turns should know in {NOTES}. If you cannot go on without a person, write
{{"reason": "..."}} to {ESCALATION}.

## Goal

"""
_YOUR_TURN = f"""\
## Your turn

Improve the score. A judge then measures your change: it is kept if it is better, and undone if
not. Make it one that a maintainer would merge. It may be several small steps, if each alone would
be too small to see. {RESULTS} lists every try, and why it was or was not kept.

Write what you learn, and what you would try next, in {NOTES}. It is never undone or
committed, and later turns are shown it.

Leave your change in the files; do not commit. Improve the real thing, never the measurement.
If the goal cannot be pursued without a person, write {{"reason": "..."}} to {ESCALATION}."""
_MEND = """\
## Mend your change

Your change is still in this folder, as `git diff` shows, but it failed a check and cannot be kept
as it is. Mend the cause, for every input of that kind and not only this one, and keep the gain. If
that cannot be done, undo the part that is at fault. It is then judged again from the start. Nobody
is watching, so do not ask questions, and do not commit."""


def for_task(task: Task, inputs: str) -> str:
    fields = f", with the fields {', '.join(task.emits)}" if task.emits else ""
    rules = [f"- {n} must be {emits.in_words(kind)}.\n" for n, kind in task.fields.items() if kind]
    rules += [
        f"- Write the file {path} too, as {emits.in_words({'schema': schema})}.\n"
        for path, schema in task.file_schemas.items()
    ]
    if task.revise:
        rules += ['- To send the work back, add "status": "fail" and a "note" that says why.\n']
    return (
        f"{task.prompt}\n{inputs}\n## Result\n\nWhen you are done, write your "
        f"result to {TASK_RESULT} in the current folder, as one JSON object{fields}.\n"
    ) + ("\n" + "".join(rules) if rules else "")


def for_repair(faults: list[str]) -> str:
    listing = "".join(f"- {fault}\n" for fault in faults)
    return (
        f"## Mend your result\n\nYour work is still in this folder, but its result has faults:\n\n"
        f"{listing}\nMend these and nothing else. If a field is at fault, write the whole result "
        f"to {TASK_RESULT} again.\n"
    )


@dataclass(frozen=True)
class Prompter:
    pack: Pack
    log: RunLog
    runs: Runs
    context: Context
    notes: Notes | SlotNotes
    known: Known
    lines: results_file.Lines = field(default_factory=results_file.Lines)

    @property
    def folder(self) -> StateFolder:
        return self.runs.present.folder

    def for_proposal(self, brief: Brief, inputs_size: int) -> str:
        """All but the inputs from earlier tasks."""
        pack, steer = self.pack, "\n\n".join(filter(None, [self._drops(), self._steer()]))
        goal, notes = pack.goal.strip() or "Improve the score.", self.notes.sync()
        lessons = Lessons(self.log, self.runs, brief, notes, self._archived, self.lines, self.known)
        is_a_script = pack.manifest.agent.backend == "command" and pack.method is not None
        ask = "" if is_a_script else answer.ASK
        if brief.failed:
            # A new conversation, as on another agent or machine, knows nothing of the try.
            evidence = lessons.failure(brief.failed, _FAILURE_SHOWN)
            parts = [_MEND, evidence, f"## Goal\n\n{goal}", self._rules(), steer]
            whole = "\nIn them, describe the whole change, and not only this repair.\n"
            return "\n\n".join(filter(None, parts)) + "\n" + (ask and ask + whole)
        ending = self._assignment(brief) + ask
        if pack.method:
            return self._from_template(pack.method, goal, steer, lessons).rstrip() + "\n" + ending
        if pack.manifest.is_task_lane:
            turn = f"This is turn {brief.number}. {RESULTS} lists the earlier ones."
            shown = lessons.sections(["NOTES"], _LEAST_FOR_LESSONS).values()
            parts = [_UNMEASURED + (pack.goal.strip() or "Improve it."), turn, *shown, steer]
            return "\n\n".join(filter(None, parts)) + "\n" + ending
        before = [_OPENING + goal, "## Where things stand\n\n" + "\n".join(self._standing(brief))]
        after = [self._rules(), _YOUR_TURN, steer]
        room = (
            SIZE
            - len("\n\n".join([*before, *after, ending]).encode())
            - inputs_size
            - len(CUT_SHORT)
            - 100
        )
        # A long goal takes up to a quarter of the room. Past that it makes the prompt longer.
        room += max(len(goal.encode()) - SIZE // 4, 0)
        names = ("BEST", "PROFILE", "FAILURES", "NOTES", "KEEPS", "DISCARDS")
        sections = lessons.sections(names, max(room, _LEAST_FOR_LESSONS)).values()
        return "\n\n".join(filter(None, [*before, *sections, *after])) + "\n" + ending

    def _from_template(self, method: str, goal: str, steer: str, lessons: Lessons) -> str:
        wanted = set(_PLACEHOLDER.findall(method))
        parts = {"GOAL": goal, "STEER": steer, **lessons.sections(wanted, SIZE)}
        parts["STATUS"] = self._status(lessons.brief) if "STATUS" in wanted else ""
        prompt = _PLACEHOLDER.sub(lambda found: parts[found[1]], method)
        return prompt + (f"\n\n{steer}" if steer and "STEER" not in wanted else "")

    @cached_property
    def _archived(self) -> list[bytes]:
        return archived_discards(self.runs, self.context.warn_once)

    def _assignment(self, brief: Brief) -> str:
        text = f"\n## Your approach\n\n{brief.hint}\n" if brief.hint else ""
        if brief.aim:
            text += (
                f"\n## Where to start\n\nLook first at {one_line(brief.aim, 400)}. If you see "
                "little gain there, go where you see more.\n"
            )
        text += self._redo(brief) + (CUT_SHORT if brief.edits else "")
        if brief.others:
            others = "".join(f"- {one_line(each, 300)}\n" for each in brief.others[:_OTHERS_SHOWN])
            text += (
                f"\n## Other agents are at work too\n\nTry something else than these.\n\n{others}"
            )
        return text

    def _standing(self, brief: Brief) -> list[str]:
        judge, archive = self.pack.manifest.judge, self.log.state.archive
        if judge is None:
            return [f"This is iteration {brief.number}. Nothing is measured."]
        digits = 4 if self.known.smallest_gain() else 10
        lines = [
            f"This is iteration {brief.number or archive.iteration + 1}. The judge runs "
            f"`{judge.measure_cmd}` and reports {judge.objective}; {judge.direction} is better.",
            f"Best so far: {score_text(archive.best.score, digits)}. Baseline: "
            f"{score_text(archive.beside(archive.best, archive.baseline).score, digits)}.",
        ]
        if archive.has_varied:
            lines.append(
                "The machine's speed varies, so that is how the baseline would read beside the "
                "best. Scores in different rows are from different times."
            )
        if brief.parent.label != (brief.best or archive.best).label:
            lines.append(
                f"This folder does not hold the best, but try {brief.parent.label}, which scored "
                f"{score_text(archive.beside(archive.best, brief.parent).score)}. "
                "Build on it: it may lead further."
            )
        return lines

    @cached_property
    def _reach(self) -> list[str]:
        return list(rules.reach(self.pack, self.known.tracked))

    def _rules(self) -> str:
        judge, state = self.pack.manifest.judge, self.log.state
        if judge is None or state.start is None:
            return ""
        lines = [
            *rules.conditions(judge, state.archive),
            *rules.against_cheats(judge),
            *self._reach,
        ]
        if self.pack.manifest.agent.repairs:
            lines.append("A failed test, a difference or a slower case comes back to you to mend.")
        if judge.same and (commit := state.start.commits.get(".")):
            lines.append(
                "You need not compare behaviour yourself. If you want to, "
                f"`git archive {commit[:12]} | tar -x -C SOME_TEMP_FOLDER` gives the original, "
                "without the frozen files that git does not track."
            )
        return "## What a change must pass\n\n" + "\n".join(f"- {line}" for line in lines)

    def _status(self, brief: Brief) -> str:
        """Packs were written against these words, so they stay as they are."""
        state = self.log.state
        last = state.archive.candidates[-_RECENT_ROWS:]
        recent = [each for each in last if not each.slot or each.decision == "keep"]
        lines, judge = self._standing(brief), self.pack.manifest.judge
        lines += [*rules.conditions(judge, state.archive), *self._reach] if judge else []
        text = "\n".join([*lines, "", results_file.table(recent).rstrip()])
        for each in state.archive.candidates[: len(state.wide) + 1]:
            if each.runner_up and each.diff:
                diff = decode(files.read_start(self.folder.path / each.diff, 4 * _DIFF_SHOWN))
                text += (
                    f"\n\nAnother first attempt scored {score_text(each.score)}, by this "
                    f"approach: {each.approach}\n\n{diff[:_DIFF_SHOWN]}"
                )
        return text

    def _drops(self) -> str:
        lines = [f"- {each}" for each in self.known.dropped[:DROPS_SHOWN]]
        opening = (
            "## Dropped by a person\n\nThese changes were kept, and then a person took them out. "
            "Do not bring them back, in any form, whatever they would score.\n"
        )
        return "\n".join([opening, *lines]) if lines else ""

    def _redo(self, brief: Brief) -> str:
        if not (brief.redo and (patch := brief.patches.get(label := brief.redo.label))):
            return ""
        diff = f"\n{fenced(printable(decode(patch.data)))}\n" * (len(patch.data) <= _REDO_SHOWN)
        return (
            f"\n## A win to make again\n\nTry {label} improved on its parent, but could not be "
            "merged with another win. Make the same improvement here, and keep the other. Its "
            f"patch is {near_misses.path_of(label)}.\n{diff}"
        )

    def _steer(self) -> str:
        path = self.pack.folder / STEER_NAME
        try:
            text = read_text(path)[1].strip() if path.exists() else ""
        except ValueError as error:
            self.context.warn_once(f"{path} is left out of the prompt: it {error}")
            return ""
        return f"## From the operator\n\n{text}" if text else ""
