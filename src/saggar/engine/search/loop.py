"""The loop: measure a baseline, then propose, measure and keep or discard until a limit."""

import time
from dataclasses import dataclass

from saggar.engine.pack_changes import warn_of_changes
from saggar.engine.record import limits
from saggar.engine.record.ending import Ending
from saggar.engine.search.referee import Referee
from saggar.engine.search.wide import WideRound
from saggar.engine.turns.results_file import HistoryFile
from saggar.engine.workflow import playbook as once
from saggar.engine.workflow.interpreter import TaskResult, first_required_failure
from saggar.engine.workflow.iteration import Escalated, Iteration
from saggar.engine.workflow.runner import TRANSIENT, Tasks
from saggar.engine.workspace.checkout import ESCALATION, RESULTS
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.text import gist

FAILED_TURNS_TO_STALL = 3
_PAUSE_AFTER_TRANSIENT_FAILURE = 5.0


@dataclass
class Loop:
    pack: Pack
    referee: Referee
    tasks: Tasks

    def __post_init__(self) -> None:
        self._state = self.tasks.log.state
        self._incumbent = self.referee.incumbent
        self._workspace = self._incumbent.workspace
        self._history = HistoryFile(self._workspace.folder / RESULTS)
        self._wide = WideRound(self.pack, self.tasks, self.referee, self._new_iteration)
        self._failed_turns = 0

    def run(self) -> Ending:
        files.remove(self._workspace.folder / ESCALATION)
        if not self._state.rows:
            self.tasks.context.progress.phase("baseline")
            self.referee.settle_baseline()
        ending = None
        while ending is None:
            self._history.update(self._state.rows)
            try:
                ending = self._step()
            except Escalated as escalation:
                self._incumbent.abandon_work()
                ending = Ending("escalated", str(escalation))
            warn_of_changes(self.pack, self._incumbent.folder, self.tasks.context)
        epilogue = self.pack.plan.stage("epilogue")
        if epilogue and self._state.kept and ending.outcome in ("finished", "solved", "budget"):
            once.run_advice(epilogue, self.tasks)
            self._workspace.reset(self._state.commits)
        return ending

    def _step(self) -> Ending | None:
        spent = limits.exhausted(self.tasks.log)
        if self._state.solved and self._state.limits["early_stop"]:
            return Ending("solved")
        if self._wide.unsettled and not spent:
            self._wide.run()
            return None
        if self._state.iteration >= self._state.limits["iterations"]:
            return Ending("finished")
        return Ending("budget", spent) if spent else self._iterate()

    def _iterate(self) -> Ending | None:
        number, iteration = self._state.iteration + 1, self._new_iteration()
        results = iteration.run(number)
        failed = first_required_failure(self.pack.plan.stage("iteration"), results)
        if failed and results[failed].unmeasured:
            self._incumbent.abandon_work()
            return self._after_unmeasured(results[failed])
        self._failed_turns = 0
        ruling = self.referee.rule(iteration, results, number, f"{number}.diff")
        self.referee.settle(ruling)
        if ruling.row["decision"] == "discard":
            self._incumbent.restore()
        return None

    def _new_iteration(self) -> Iteration:
        world, judge = self._incumbent.world, self.referee.judge
        return Iteration(self.pack, self._workspace, world, judge, self.tasks)

    def _after_unmeasured(self, result: TaskResult) -> Ending | None:
        if result.unmeasured == "budget":
            return Ending("budget", result.reason)
        self._failed_turns += 1
        if self._failed_turns == FAILED_TURNS_TO_STALL:
            reason = f"{FAILED_TURNS_TO_STALL} turns failed in a row. The last: {result.reason}"
            return Ending("stalled", reason)
        warning = f"The turn failed, and uses no iteration: {gist(result.reason, 300)}"
        self.tasks.context.progress.warn(warning)
        if result.unmeasured in TRANSIENT:
            time.sleep(_PAUSE_AFTER_TRANSIENT_FAILURE * self._failed_turns)
        return None
