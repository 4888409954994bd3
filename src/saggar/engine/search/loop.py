"""The loop: measure a baseline, then propose, judge and settle until a limit."""

import random
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace

from saggar.engine.record.candidate import Candidate
from saggar.engine.record.events import Ending
from saggar.engine.search.referee import Referee
from saggar.engine.search.strategy import Strategy
from saggar.engine.search.wide import WideRound
from saggar.engine.turns.brief import Brief
from saggar.engine.turns.results_file import ResultsFile
from saggar.engine.workflow.iteration import RIVAL, Escalated, Iteration
from saggar.engine.workflow.playbook import Playbook
from saggar.engine.workflow.result import TaskResult, stand_in
from saggar.engine.workspace.checkout import ESCALATION, RESULTS
from saggar.system import files
from saggar.system.errors import Failed
from saggar.system.text import gist

FAILED_TURNS_TO_STALL = 3
INVALID_READINGS_TO_DOUBT = 5
_BY_HAND = "Edited by a person"


@dataclass
class Loop:
    referee: Referee
    strategy: Strategy
    wide: WideRound
    epilogue: Playbook
    after_step: Callable[[], None]

    def __post_init__(self) -> None:
        self._bench, self._best = self.referee.bench, self.referee.best
        self._state, self._archive = self._bench.state, self._bench.state.archive
        self._context = self._bench.graphs.context
        self._progress = self._context.progress
        self._failed_turns = self._invalid_readings = 0

    def run(self) -> Ending:
        checkout = self._bench.checkout
        files.remove(checkout.folder / ESCALATION)
        results_file = ResultsFile(checkout.folder / RESULTS)
        if not self._archive.candidates:
            self._progress.phase("baseline")
            self.referee.settle_baseline()
        ending = None
        while ending is None:
            results_file.update(self._archive.candidates)
            self._best.notes.sync()
            try:
                ending = self._step()
            except Escalated as escalation:
                self._best.abandon_work(f"The agent asked for a person: {escalation}")
                ending = Ending("escalated", str(escalation))
            self.after_step()
        if self._archive.keeps and ending.outcome in ("finished", "solved", "budget"):
            self.epilogue.run_epilogue({})
            checkout.reset(self._state.commits)
        return ending

    def _step(self) -> Ending | None:
        limits, spent = self._state.limits, self._best.log.limit_reached()
        if self._state.edit:
            return self._take_edit()
        if self._archive.best.reading.solved and limits.early_stop:
            return Ending("solved")
        if self.wide.unsettled and not spent:
            self._context.stop_if_asked()
            self.wide.run()
            return None
        if limits.iterations is not None and self._archive.iteration >= limits.iterations:
            return Ending("finished")
        if limits.patience and self._archive.tries_since_keep >= limits.patience:
            return Ending("finished", f"none of the last {limits.patience} tries was kept")
        self._context.stop_if_asked()
        return Ending("budget", spent) if spent else self._iterate()

    def _iterate(self) -> Ending | None:
        number = self._archive.iteration + 1
        brief = self.strategy(self._archive, self._bench.objective, random.Random(number))
        if carried := self._state.carried:
            self._bench.checkout.restore(self._bench.checkout.trees(carried))
            brief = replace(brief, continues=True)
        iteration = self.referee.begin(Candidate(number), brief)
        candidate = self.referee.rule(iteration)
        if failure := _unmeasured(iteration):
            return self._after_unmeasured(failure)
        self._failed_turns = 0
        self.referee.settle(candidate)
        if candidate.decision == "discard":
            self._best.restore()
        if candidate.reading.valid:
            self._invalid_readings = 0
        elif candidate.failed_task:
            self._invalid_readings += 1
            if self._invalid_readings % INVALID_READINGS_TO_DOUBT == 0:
                self._require_working_judge(iteration)
        return None

    def _require_working_judge(self, last: Iteration) -> None:
        """Every change would fail a judge whose server is down or whose disk is full."""
        if not self._archive.best.reading.valid:
            return
        self._progress.phase("measure the best again")
        self._bench.rivals_room.vacate()
        reading = self.referee.read_again(last, RIVAL)
        if reading.fault:
            printed = f" Its output ended:\n{reading.output}" if reading.output else ""
            raise Failed(
                f"The judge is broken. After {self._invalid_readings} invalid readings in a row, "
                f"it fails on the best too: {reading.fault}.{printed}\n{last.evidence.whereabouts}"
                " Mend the cause, and then go on with --resume."
            )
        self._best.restore()

    def _take_edit(self) -> Ending | None:
        """A person's edit is judged like a proposal, and kept if it is valid."""
        checkout, commits = self._bench.checkout, self._state.edit or {}
        number = 1 + sum(bool(each.edit) for each in self._archive.keeps)
        edit = Candidate(
            self._archive.iteration, "edit", edit=number, trees=checkout.trees(commits)
        )
        iteration = self.referee.begin(replace(edit, change=_BY_HAND), Brief(self._archive.best))
        for task in self._bench.halves.authors:
            result = stand_in(task, {"change": _BY_HAND})
            found = self._bench.graphs.runner.inputs.collected(task, result, checkout.folder)
            iteration.given[task.name] = found if found.passed else result
        candidate = self.referee.rule(iteration)
        if failure := _unmeasured(iteration):
            return self._after_unmeasured(failure)
        if candidate.decision != "keep":
            saved = self._best.set_aside(edit.label, f"Invalid edits: {candidate.why}", None)
            undo = [
                shlex.join(
                    ["git", "-C", str(checkout.folder / place), "reset", "--hard", commit[:12]]
                )
                for place, commit in self._state.commits.items()
                if commit != commits[place]
            ]
            show = f" See `saggar show {saved.label}`." if saved else ""
            raise Failed(
                f"The edits in {checkout.folder} are invalid: {candidate.why}.{show}\nThey are "
                f"still there. Mend them, or undo them with `{' && '.join(undo)}`. Then resume."
            )
        self.wide.give_up("a person's edit came first")
        self.referee.settle(candidate)
        return None

    def _after_unmeasured(self, result: TaskResult) -> Ending | None:
        files.unlock(self._bench.checkout.folder)
        saved = self._best.abandon_work(result.reason)
        if result.unmeasured == "budget":
            return Ending("budget", result.reason)
        self._failed_turns += 1
        show = f" See `saggar show {saved.label}`." if saved else ""
        if self._failed_turns == FAILED_TURNS_TO_STALL:
            reason = (
                f"{FAILED_TURNS_TO_STALL} turns failed in a row.{show} The last: {result.reason}"
            )
            return Ending("stalled", reason)
        reason = gist(saved.reason if saved else result.reason, 300)
        self._progress.warn(f"The turn failed, and uses no iteration.{show} {reason}")
        return None


def _unmeasured(iteration: Iteration) -> TaskResult | None:
    result = iteration.results.get(iteration.culprit or "")
    return result if result and result.unmeasured else None
