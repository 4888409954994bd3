"""The wide round, which opens a run: several proposals at once, of which one may be kept.

Each step is logged as it ends, so a resume repeats no turn and no measurement.
"""

import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from saggar.engine.record.candidate import Candidate, CheckResult, Trees
from saggar.engine.record.events import WideStep
from saggar.engine.record.purse import Purse
from saggar.engine.record.state import RunState
from saggar.engine.search import trim
from saggar.engine.search.night import Night
from saggar.engine.turns.brief import Brief
from saggar.engine.workflow.attempt import Escalated
from saggar.engine.workflow.maker import Try
from saggar.engine.workflow.result import Results, SavedResults, TaskResult, out_of_budget
from saggar.engine.workflow.walk import NoVerdict
from saggar.system import files, process
from saggar.system.errors import Failed


def run(night: Night) -> None:
    logged, numbers, world = night.state.wide, _numbers(night.state), night.graph.world
    if unproposed := [_begin(night, number) for number in numbers if number not in logged]:
        _Proposing(night, Purse(night.best.log)).all_of(unproposed)
    for begun in (_begin(night, number) for number in numbers if not logged[number].ruled):
        assert begun.row.trees
        if world.is_the_agents:
            world.restore(f"of-{begun.row.label}")
        night.best.checkout.restore(begun.row.trees)
        row = _judge(night, begun)
        if world.is_the_agents and row.decision == "keep":
            world.snapshot(f"of-{row.label}")
        _log(night, row, begun.walk.results, ruled=True)
        night.best.restore()
    _settle(night, [_row(night, number) for number in numbers])


def give_up(night: Night, reason: str) -> None:
    """End a round that has begun, without a keep."""
    for begun in (_begin(night, n) for n in night.state.wide_left if n in night.state.wide):
        made = night.maker.commit(begun, begun.row.trees) if begun.row.trees else begun
        night.best.settle(_beaten(made.row, reason))


def _numbers(state: RunState) -> range:
    return range(1, state.limits.wide + 1)


def _row(night: Night, number: int) -> Candidate:
    step, table = night.state.wide.get(number), night.briefs.table
    row = step.candidate if step else Candidate(0, "wide", number)
    return replace(row, approach=table.approaches[number - 1])


def _begin(night: Night, number: int) -> Try:
    row, halves = _row(night, number), night.graph.halves
    brief = Brief(night.state.archive.best, row.approach or "")
    begun = night.maker.begin(row, brief, night.workspace)
    if number in night.state.wide:
        proposal = {halves.propose.name: TaskResult("pass", {"change": row.change})}
        begun.walk.given = proposal | _saved(night, number).recall(halves.tasks)
    return begun


def _judge(night: Night, begun: Try) -> Candidate:
    """A turn that fails is a discard, since the round does not wait for another."""
    made = night.maker.make(begun)
    with night.lab.seat(made.slot.checkout) as seat:
        try:
            return made.having(trim.judge(night, seat, made, seat.contest(made))).row
        except NoVerdict as cause:
            return made.row.checked(CheckResult("error", cause.result.reason, name="valid"))


def _saved(night: Night, number: int) -> SavedResults:
    return SavedResults(night.best.folder.private / "wide" / str(number))


def _log(night: Night, row: Candidate, results: Results, *, ruled: bool) -> None:
    for name, result in night.graph.halves.lasting(results).items():
        _saved(night, row.slot or 0).save(name, result)
    night.best.log.append(WideStep(candidate=row, ruled=ruled))


def _beaten(row: Candidate, reason: str) -> Candidate:
    return replace(row.checked(CheckResult("fail", reason, name="better")), decision="discard")


def _settle(night: Night, rows: list[Candidate]) -> None:
    archive, rank = night.state.archive, night.graph.objective.rank
    ranked = sorted(
        (each for each in rows if each.reading.valid and each.same_as is None),
        key=lambda each: (not each.reading.solved, rank(archive.level(each))),
    )
    winner = next((each for each in ranked if each.decision == "keep"), None)
    runners_up = [each for each in ranked[: night.briefs.table.policy_k] if each is not winner]
    left = night.state.wide_left
    # The winner goes last, so that a round with a keep is a finished round.
    for each in sorted((row for row in rows if row.slot in left), key=lambda row: row is winner):
        row = replace(each, runner_up=each in runners_up)
        if each is winner:
            _bring_into_effect(night, each)
        elif winner and each.decision == "keep":
            row = _beaten(row, f"try {winner.label} was better")
        night.best.settle(row)


def _bring_into_effect(night: Night, winner: Candidate) -> None:
    """Others have been built and applied since."""
    assert winner.slot and winner.trees
    made = night.maker.commit(_begin(night, winner.slot), winner.trees)
    with night.lab.seat(made.slot.checkout) as seat:
        if fault := seat.contest(made).candidate.take_effect():
            raise Failed(f"The wide round's winner could not be applied again: {fault}")


@dataclass
class _Proposing:
    """The turns alone are taken at once, each in a copy of the workspace."""

    night: Night
    purse: Purse
    _workspace: threading.Lock = field(default_factory=threading.Lock)
    _notes_given: dict[int | None, str] = field(default_factory=dict)

    def all_of(self, tries: list[Try]) -> None:
        night, graph = self.night, self.night.graph
        tries[0].walk.run(until=graph.halves.propose.name)
        for each in tries:
            each.walk.results = dict(tries[0].walk.results)
        night.context.progress.phase("wide: propose")
        # Where turns change the world itself, each needs it alone.
        at_once = 1 if graph.world.is_the_agents else len(tries)
        with files.scratch_folder(night.context.scratch) as scratch:
            try:
                asks = list(process.in_threads(lambda t: self._one(t, scratch), tries, at_once))
            except (KeyboardInterrupt, Failed) as stop:
                for row in (each.row for each in tries if each.row.slot not in night.state.wide):
                    trees = self._take_back(row, scratch)[1]
                    night.best.set_aside(row.label, str(stop) or "The run was stopped.", trees)
                raise
        night.best.restore()
        if reason := next(filter(None, asks), None):
            raise Escalated(reason)

    def _one(self, begun: Try, scratch: Path) -> str | None:
        """Returns why the agent asks for a person, if it does."""
        night, row, results = self.night, begun.row, begun.walk.results
        graphs, world, best = night.graph.graphs, night.graph.world, night.best
        task = night.graph.halves.propose.model_copy(update={"session": None})
        with self._workspace:
            if begun.walk.is_blocked(task):
                _log(night, _judge(night, begun), {}, ruled=True)
                return None
            self._notes_given[row.slot] = best.notes.sync()
            job, copy = begun.attempt.job(task, results, best.checkout), _copy(scratch, row)
        with self.purse.reserved() as spent:
            result = (
                out_of_budget(spent) if spent else graphs.executor.in_copy(job, graphs.runner, copy)
            )
        with self._workspace:
            touched, trees = self._take_back(row, scratch)
            if world.is_the_agents:
                prepared = best.checkout.snapshot()
                world.snapshot(f"of-{row.label}")
                best.restore()
                best.checkout.restore(prepared)
            if reason := result.escalation:
                best.set_aside(row.label, f"The agent asked for a person: {reason}", trees)
                return reason
            begun.attempt.heard(result, touched)
            row = begun.having(replace(row, trees=trees, change=begun.attempt.change)).row
            row = replace(row, agent=begun.attempt.evidence.agent)
            row = replace(row, rationale=begun.attempt.rationale)
            if not result.passed:
                failed = CheckResult("error", result.reason, name="valid")
                row = night.maker.commit(begun, trees).row.checked(failed)
            _log(night, row, results | {task.name: result}, ruled=not result.passed)
        return None

    def _take_back(self, row: Candidate, scratch: Path) -> tuple[list[str], Trees]:
        """The frozen paths that its turn touched, and the files that it left."""
        best, copy = self.night.best, _copy(scratch, row)
        if not (copy.exists() and (best.folder.evidence / str(row.label)).exists()):
            return [], best.checkout.trees(best.state.commits)
        best.notes.add_from(copy, self._notes_given[row.slot])
        with best.checkout.seen_in(copy) as theirs:
            taken = theirs.allowed_snapshot()
        files.remove(copy)
        return taken


def _copy(scratch: Path, row: Candidate) -> Path:
    return scratch / str(row.slot) / "workspace"
