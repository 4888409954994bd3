"""The loop: measure a baseline, then propose, measure and keep or discard until a limit."""

import time
from dataclasses import dataclass

from saggar.engine import limits, noise, once
from saggar.engine.ending import Ending
from saggar.engine.graph import Results, TaskResult, first_required_failure
from saggar.engine.history import HistoryFile, score_text
from saggar.engine.incumbent import Incumbent
from saggar.engine.iteration import Escalated, Iteration
from saggar.engine.judge import Judge
from saggar.engine.log import RunState
from saggar.engine.pack_copy import warn_of_changes
from saggar.engine.reading import Decision, Reading
from saggar.engine.replay import Replay
from saggar.engine.tasks import TRANSIENT, Tasks
from saggar.engine.workspace import ESCALATION, RESULTS
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.jsondata import Json
from saggar.system.text import gist

FAILED_TURNS_TO_STALL = 3
_PAUSE_AFTER_TRANSIENT_FAILURE = 5.0


@dataclass
class Loop:
    pack: Pack
    incumbent: Incumbent
    judge: Judge
    tasks: Tasks

    def __post_init__(self) -> None:
        self._workspace = self.incumbent.workspace
        self._history = HistoryFile(self._workspace.folder / RESULTS)
        self._progress = self.tasks.context.progress
        self._failed_turns = 0

    @property
    def _state(self) -> RunState:
        return self.tasks.log.state

    def run(self) -> Ending:
        files.remove(self._workspace.folder / ESCALATION)
        if not self._state.rows:
            self._measure_baseline()
        self._history.update(self._state.rows)
        while not (ending := self._limit_reached() or self._iterate()):
            self._history.update(self._state.rows)
        if ending.outcome in ("finished", "solved", "budget") and self._state.kept:
            self._run_epilogue()
        return ending

    def _measure_baseline(self) -> None:
        self._progress.phase("baseline")
        skip = self.judge.table.skip_baseline
        confirm, reading = self.judge.table.confirm, Reading()
        if not skip:
            runs, commits = confirm.runs if confirm else 1, self._state.commits
            reading = noise.median_reading(
                self.judge.measure_repeatedly("The baseline", commits, runs)
            )
        self.incumbent.advance(self._state.commits, 0)
        reason = "not measured" if skip else ""
        self._settle(0, "baseline", reason, reading, commits=self._state.commits)

    def _limit_reached(self) -> Ending | None:
        if self._state.solved and self._state.limits["early_stop"]:
            return Ending("solved")
        if self._state.iteration >= self._state.limits["iterations"]:
            return Ending("finished")
        if spent := limits.exhausted(self.tasks.log):
            return Ending("budget", spent)
        return None

    def _iterate(self) -> Ending | None:
        number = self._state.iteration + 1
        world = self.incumbent.world
        iteration = Iteration(self.pack, self._workspace, world, self.judge, self.tasks)
        try:
            results = iteration.run(number)
        except Escalated as escalation:
            self.incumbent.abandon_work()
            return Ending("escalated", str(escalation))
        finally:
            warn_of_changes(self.pack, self.incumbent.folder, self.tasks.context)
        failed = first_required_failure(self.pack.plan.stage("iteration"), results)
        if failed and results[failed].unmeasured:
            self.incumbent.abandon_work()
            if results[failed].unmeasured == "budget":
                return Ending("budget", results[failed].reason)
            return self._count_failed_turn(results[failed])
        self._failed_turns = 0
        self._decide(number, iteration, results, failed)
        return None

    def _count_failed_turn(self, result: TaskResult) -> Ending | None:
        reason = result.reason
        self._failed_turns += 1
        if self._failed_turns == FAILED_TURNS_TO_STALL:
            return Ending("stalled", f"{self._failed_turns} turns failed in a row. Last: {reason}")
        self._progress.warn(f"The turn failed, and uses no iteration: {gist(reason, 300)}")
        if result.unmeasured in TRANSIENT:
            time.sleep(_PAUSE_AFTER_TRANSIENT_FAILURE * self._failed_turns)
        return None

    def _decide(
        self, number: int, iteration: Iteration, results: Results, failed: str | None
    ) -> None:
        tasks = {task.name: task for task in self.pack.plan.tasks}
        result = tasks[self.pack.plan.result or ""]
        reading = iteration.readings.get(result.reads_from or "", Reading())
        if culprit := failed or (not results[result.name].passed and result.name):
            prefix = "" if tasks[culprit].op in ("apply", "measure") else f"{culprit}: "
            decision = Decision(False, prefix + results[culprit].reason)
        else:
            decision = iteration.decisions[result.name]
        candidate = iteration.candidate or self._workspace.snapshot()
        facts: Json = {
            "change": iteration.change,
            "touched": self.tasks.context.mask.data(sorted(iteration.touched)),
            "diff": self.incumbent.save_diff(candidate, f"{number}.diff"),
        }
        if decision.keep and self.judge.table.confirm and not reading.solved:
            replay = Replay(iteration, results, result.reads_from or "", self.incumbent)
            decision, reading, facts["confirm"] = self._confirm(decision, reading, replay)
        if not decision.keep:
            self._settle(number, "discard", decision.reason, reading, **facts)
            self.incumbent.restore()
            return
        message = self._commit_message(number, iteration.change, reading)
        commits = self._workspace.commit(candidate, self._state.commits, message)
        self.incumbent.advance(commits, number)
        self._settle(number, "keep", decision.reason, reading, commits=commits, **facts)

    def _confirm(
        self, decision: Decision, reading: Reading, replay: Replay
    ) -> tuple[Decision, Reading, Json]:
        assert self.judge.table.confirm
        if self._state.best["score"] is not None:
            return noise.confirm(reading, replay.read, self.judge.table)
        # Under skip_baseline the first keep stands for the baseline, so it too is a median.
        again = [replay.read(True) for _ in range(self.judge.table.confirm.runs - 1)]
        return decision, noise.median_reading([*again, reading]), {}

    def _settle(
        self, number: int, decision: str, reason: str, reading: Reading, **facts: object
    ) -> None:
        row = {
            "iter": number,
            "decision": decision,
            "score": reading.score,
            "tiebreak": reading.tiebreak,
            "note": reading.note,
            "detail": reading.detail,
            "reason": gist(self.tasks.context.mask.text(reason), 1000),
            "change": "",
            "touched": [],
            **facts,
        }
        self.tasks.log.append("row", row=row, solved=reading.solved)
        self._progress.row(row)

    def _commit_message(self, number: int, change: str, reading: Reading) -> str:
        before, after = score_text(self._state.best["score"]), score_text(reading.score)
        subject = f"Iteration {number}: {self.judge.table.objective} {before} -> {after}"
        return "\n\n".join(filter(None, [subject, change, reading.note])) + "\n"

    def _run_epilogue(self) -> None:
        if epilogue := self.pack.plan.stage("epilogue"):
            once.run_advice(epilogue, self.tasks)
            self._workspace.reset(self._state.commits)
