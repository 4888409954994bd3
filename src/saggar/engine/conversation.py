"""Turns outside any run: one conversation with a pack's agent, in the pack's workspace."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from saggar.engine import parts
from saggar.engine.host.confinement import Confinement
from saggar.engine.host.context import open_context
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.limits import Limits
from saggar.engine.record.log import RunLog
from saggar.engine.record.progress import Progress
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.turns.admissions import Admissions, NotAdmitted
from saggar.engine.turns.agents import Agents
from saggar.engine.turns.own_sandbox import what_is_open
from saggar.engine.turns.turn import Assignment
from saggar.engine.turns.waits import Waits
from saggar.engine.workflow.halves import Halves
from saggar.engine.workspace.checkout import TASK_RESULT
from saggar.engine.workspace.setup import set_up
from saggar.pack import secrets
from saggar.pack.document import SIZE_LIMIT
from saggar.pack.model import Pack
from saggar.pack.task import Task
from saggar.system import files
from saggar.system.errors import Failed

# A person is waiting.
_LONGEST_WAIT = 600.0


@dataclass(frozen=True)
class Conversation:
    folder: Path
    task: Task
    waits: Waits
    evidence: Evidence

    @property
    def state(self) -> RunState:
        return self.waits.turns.log.state

    def ask(self, prompt: str) -> bytes:
        """What the agent wrote as its result. Raises Failed where the turn fails."""
        context = self.waits.turns.context
        if spent := self.waits.turns.log.limit_reached():
            raise Failed(f"The {self.task.name} cannot go on, since {spent}.")
        files.remove(self.folder / TASK_RESULT)
        context.progress.phase("the agent's turn")
        try:
            turn = self.waits.take(Assignment(self.task, prompt, self.folder, self.evidence, {}))
        except Failed as failure:
            # Its own advice names flags that only a run has.
            advice = f"The {self.task.name} ends here. Begin it again later."
            raise Failed(failure.cause, advice) from None
        if turn.outcome != "done":
            raise Failed(
                f"The agent's turn failed ({turn.outcome}): {context.mask.text(turn.text)}"
            )
        return files.read_start(self.folder / TASK_RESULT, SIZE_LIMIT)


@contextlib.contextmanager
def conversation(
    pack: Pack, name: str, progress: Progress, max_cost: float | None
) -> Iterator[Conversation]:
    """The turns are guarded, as a run's are."""
    folder, agents = StateFolder.of(pack, None), Agents(pack.plan, pack.manifest.agent)
    limits = Limits(max_wait=_LONGEST_WAIT).with_flags(max_cost=max_cost)
    cost_limit = None if max_cost is None else "--max-cost"
    agents.require_capable(cost_limit=cost_limit)
    confinement = Confinement.of(pack, folder)
    for warning in what_is_open(confinement, agents):
        progress.warn(warning)
    admissions = Admissions(agents, progress, cost_limit=cost_limit)
    try:
        admissions.admit_all()
    except NotAdmitted as refusal:
        raise Failed(refusal.cause, "Or name another with --agent, or give --agent-cmd.") from None
    admissions.settle_payers()
    with (
        folder.held(pack),
        open_context(folder.scratch, progress, secrets.of(pack), confinement) as context,
    ):
        set_up(pack, folder, context)
        log = RunLog(folder.log, context.mask, progress)
        log.state.limits = limits
        task = Halves(pack.plan).propose
        own = {"name": name, "kind": "agent", "op": None}
        task = task.model_copy(update=own | {"session": "talk" if agents.remembers(task) else None})
        waits = parts.runner(context, log, admissions, None).waits
        yield Conversation(pack.workspace, task, waits, Evidence(folder.evidence, context.mask))
