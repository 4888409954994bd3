"""The wide round: several proposals at once, measured one at a time, of which one may be kept."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

from saggar.engine.judging.reading import Reading
from saggar.engine.search.referee import Referee, Ruling
from saggar.engine.turns import prompt as prompts
from saggar.engine.workflow.executor import Job
from saggar.engine.workflow.iteration import Iteration
from saggar.engine.workflow.runner import Tasks
from saggar.pack.model import Pack
from saggar.system import process
from saggar.system.errors import Failed


@dataclass(frozen=True)
class WideRound:
    """Each step is logged as it ends, so a resume repeats no turn and no measurement."""

    pack: Pack
    tasks: Tasks
    referee: Referee
    new_iteration: Callable[[], Iteration]
    _store_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def _slots(self) -> range:
        return range(1, self.tasks.log.state.limits["wide"] + 1)

    @property
    def unsettled(self) -> list[int]:
        state = self.tasks.log.state
        settled = {row.get("slot") for row in state.rows} if not state.iteration else self._slots
        return [slot for slot in self._slots if slot not in settled]

    def run(self) -> None:
        logged = self.tasks.log.state.wide
        self.tasks.context.progress.phase("wide: propose")
        with process.pool(len(self._slots)) as pool:
            list(pool.map(self._propose, [slot for slot in self._slots if slot not in logged]))
        for slot in self._slots:
            if "ruling" not in logged[slot]:
                self.tasks.log.append("wide", slot=slot, ruling=asdict(self._measure(slot)))
                self.referee.incumbent.restore()
        self._settle({slot: Ruling(**logged[slot]["ruling"]) for slot in self._slots})

    def _propose(self, slot: int) -> None:
        proposer = next(task for task in self.pack.plan.tasks if task.op == "propose")
        approach = f"\n## Your approach\n\n{self.pack.manifest.search.approaches[slot - 1]}\n"
        prompt = prompts.for_proposal(self.pack, self.tasks.log, self.tasks.context, approach)
        alone = proposer.model_copy(update={"session": None, "depends_on": [], "inputs": {}})
        workspace = self.referee.incumbent.workspace
        with self.tasks.executor.done(Job(alone, {}, prompt), self.tasks) as (result, copy):
            if result.passed:
                touched = workspace.frozen.at(copy).put_back()
                with self._store_lock:
                    trees = workspace.snapshot_of(copy)
                proposal = {
                    "trees": trees,
                    "touched": self.tasks.context.mask.data(touched),
                    **(result.output or {}),
                }
                self.tasks.log.append("wide", slot=slot, proposal=proposal)
            else:
                row = self.referee.row(0, "discard", result.reason, Reading())
                self.tasks.log.append("wide", slot=slot, ruling=asdict(Ruling(row, False, {})))

    def _measure(self, slot: int) -> Ruling:
        iteration = replace(
            self.new_iteration(), proposal=self.tasks.log.state.wide[slot]["proposal"]
        )
        return self.referee.rule(iteration, iteration.run(0), 0, f"wide-{slot}.diff")

    def _settle(self, rulings: dict[int, Ruling]) -> None:
        search = self.pack.manifest.search
        scored = [slot for slot in rulings if rulings[slot].row["score"] is not None]
        ranked = sorted(scored, key=lambda slot: self._rank(rulings[slot]))
        winner = next((slot for slot in ranked if rulings[slot].row["decision"] == "keep"), None)
        # The winner goes last, so that a round with a keep is a finished round.
        for slot in sorted(self.unsettled, key=lambda slot: slot == winner):
            row = rulings[slot].row | {
                "phase": "wide",
                "slot": slot,
                "approach": self.tasks.context.mask.text(search.approaches[slot - 1]),
                "runner_up": slot != winner and slot in ranked[: search.policy_k],
            }
            if slot == winner:
                self.referee.incumbent.workspace.restore(rulings[slot].trees)
                if failure := self.referee.incumbent.world.apply():
                    raise Failed(f"The wide round's winner could not be applied again: {failure}")
            elif row["decision"] == "keep":
                row |= {"decision": "discard", "reason": f"proposal {winner} was better"}
            self.referee.settle(replace(rulings[slot], row=row))

    def _rank(self, ruling: Ruling) -> tuple[bool, float, float]:
        judge, row = self.referee.judge.table, ruling.row
        signs = {"lower": 1, "higher": -1}
        tie_sign = signs[judge.tiebreak_direction or judge.direction]
        tiebreak = float("inf") if row["tiebreak"] is None else tie_sign * row["tiebreak"]
        return not ruling.solved, signs[judge.direction] * row["score"], tiebreak
