"""The wide round: several proposals at once, judged one at a time, of which one may be kept."""

import functools
import threading
from dataclasses import dataclass, field, replace

from saggar.engine.record.candidate import Candidate
from saggar.engine.record.events import WideStep
from saggar.engine.search.referee import Referee
from saggar.engine.turns.brief import Brief
from saggar.engine.workflow.iteration import Escalated, Iteration
from saggar.engine.workflow.result import Results, SavedResults, TaskResult
from saggar.pack.manifest import Search
from saggar.system import process
from saggar.system.errors import Failed


@dataclass
class WideRound:
    """Each step is logged as it ends, so a resume repeats no turn and no measurement."""

    table: Search
    referee: Referee
    _store_lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self._bench, self._best = self.referee.bench, self.referee.best
        self._state = self._bench.state
        self._slots = range(1, self._state.limits.wide + 1)

    @property
    def unsettled(self) -> list[int]:
        archive = self._state.archive
        was_given_up = archive.best.edit and any(each.slot for each in archive.candidates)
        is_over = archive.iteration or was_given_up
        return [] if is_over else [slot for slot in self._slots if not archive.get(f"w{slot}")]

    def run(self) -> None:
        logged = self._state.wide
        if unproposed := [slot for slot in self._slots if slot not in logged]:
            self._propose_all(unproposed)
        for slot in self._slots:
            if not logged[slot].ruled:
                self._rule(slot)
        self._settle([self._slot(slot) for slot in self._slots])

    def give_up(self, reason: str) -> None:
        """End a round that has begun, without a keep."""
        for slot in self.unsettled:
            if slot in self._state.wide:
                candidate = self._iteration(slot).candidate
                if candidate.trees:
                    candidate = self.referee.commit(candidate, candidate.trees)
                self.referee.settle(replace(candidate, decision="discard", reason=reason))

    def _slot(self, slot: int) -> Candidate:
        step = self._state.wide.get(slot)
        candidate = step.candidate if step else Candidate(0, "wide", slot)
        return replace(candidate, approach=self.table.approaches[slot - 1])

    def _iteration(self, slot: int) -> Iteration:
        candidate = self._slot(slot)
        iteration = self.referee.begin(
            candidate, Brief(self._state.archive.best, candidate.approach or "")
        )
        if slot in self._state.wide:
            proposal = {
                self._bench.halves.propose.name: TaskResult("pass", {"change": candidate.change})
            }
            iteration.given = proposal | self._saved(slot).recall(self._bench.halves.tasks)
        return iteration

    def _saved(self, slot: int) -> SavedResults:
        return SavedResults(self._best.folder.private / "wide" / str(slot))

    def _log(self, candidate: Candidate, results: Results, *, ruled: bool) -> None:
        for name, result in self._bench.halves.lasting(results).items():
            if result.passed:
                self._saved(candidate.slot or 0).save(name, result)
        self._best.log.append(WideStep(candidate=candidate, ruled=ruled))

    def _propose_all(self, slots: list[int]) -> None:
        iterations = [self._iteration(slot) for slot in slots]
        iterations[0].prepare()
        for iteration in iterations:
            iteration.results = dict(iterations[0].results)
        notes = self._best.notes.sync()
        self._bench.graphs.context.progress.phase("wide: propose")
        if self._bench.world.is_the_agents:
            prepared = self._bench.checkout.snapshot()
            escalations = []
            for iteration in iterations:
                escalations.append(self._propose(iteration, self._best.notes.sync()))
                self._best.restore()
                self._bench.checkout.restore(prepared)
        else:
            propose = functools.partial(self._propose, notes=notes)
            escalations = list(process.in_threads(propose, iterations, len(slots)))
        self._best.restore()
        if reason := next(filter(None, escalations), None):
            raise Escalated(reason)

    def _propose(self, iteration: Iteration, notes: str) -> str | None:
        """Takes the turn in a copy of the workspace. Returns the reason for an escalation."""
        bench, label = self._bench, iteration.candidate.label
        task = bench.halves.propose.model_copy(update={"session": None})
        if iteration.culprit or not all(
            iteration.results[n].passed for n in task.depends_on if task.join == "all"
        ):
            self._log(self.referee.rule(iteration), {}, ruled=True)
            return None
        with self._store_lock:
            job = iteration.job(task, iteration.results)
        with (
            bench.graphs.executor.in_copy(job, bench.graphs.runner) as (result, copy),
            self._store_lock,
        ):
            self._best.notes.add_from(copy, notes)
            # A lost worker sends no copy back.
            is_back = result.passed or any(copy.iterdir())
            touched = bench.checkout.frozen.at(copy).put_back() if is_back else []
            trees = (
                bench.checkout.snapshot_of(copy)
                if is_back
                else bench.checkout.trees(self._state.commits)
            )
            if result.escalation:
                self._best.set_aside(
                    label, f"The agent asked for a person: {result.escalation}", trees
                )
                return result.escalation
            iteration.heard(result, touched)
            candidate = replace(iteration.candidate, trees=trees)
            if not result.passed:
                candidate = replace(self.referee.commit(candidate, trees), reason=result.reason)
            elif bench.world.is_the_agents:
                bench.world.snapshot(f"of-{label}")
            self._log(candidate, iteration.results | {task.name: result}, ruled=not result.passed)
        return None

    def _rule(self, slot: int) -> None:
        iteration, world = self._iteration(slot), self._bench.world
        assert iteration.candidate.trees
        token = f"of-{iteration.candidate.label}"
        if world.is_the_agents:
            world.restore(token)
        self._bench.checkout.restore(iteration.candidate.trees)
        candidate = self.referee.rule(iteration)
        if world.is_the_agents and candidate.decision == "keep":
            world.snapshot(token)
        self._log(candidate, iteration.results, ruled=True)
        self._best.restore()

    def _settle(self, candidates: list[Candidate]) -> None:
        ranked = sorted(
            (each for each in candidates if each.reading.valid and each.same_as is None),
            key=lambda each: (not each.reading.solved, self._bench.objective.rank(each.reading)),
        )
        winner = next((each for each in ranked if each.decision == "keep"), None)
        unsettled = [each for each in candidates if each.slot in self.unsettled]
        # The winner goes last, so that a round with a keep is a finished round.
        for each in sorted(unsettled, key=lambda each: each is winner):
            row = replace(
                each, runner_up=each is not winner and each in ranked[: self.table.policy_k]
            )
            if each is winner:
                self._bring_into_effect(each)
            elif winner and each.decision == "keep":
                row = replace(row, decision="discard", reason=f"proposal {winner.slot} was better")
            self.referee.settle(row)

    def _bring_into_effect(self, winner: Candidate) -> None:
        """Others have been built and applied since."""
        assert winner.slot and winner.trees
        iteration = self._iteration(winner.slot)
        iteration.candidate = self.referee.commit(iteration.candidate, winner.trees)
        if fault := self.referee.read_again(iteration, "effect").fault:
            raise Failed(f"The wide round's winner could not be applied again: {fault}")
        if self._bench.world.is_the_agents:
            self._bench.world.restore(f"of-{winner.label}")
