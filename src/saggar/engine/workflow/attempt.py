"""The agent's side of one try: where its turns are taken, and what they have said and done."""

from dataclasses import dataclass, field, replace

from saggar.engine.record.evidence import Evidence
from saggar.engine.turns.brief import Brief
from saggar.engine.workflow.loop_graph import LoopGraph
from saggar.engine.workflow.result import Results, TaskResult
from saggar.engine.workflow.runner import Job
from saggar.engine.workflow.slot import Slot
from saggar.engine.workspace.checkout import Checkout
from saggar.pack.instance import Instance
from saggar.pack.task import Task
from saggar.system import files, process

_MOST_TOUCHED = 100


class Escalated(Exception):
    """The agent asked for a person."""


@dataclass
class Attempt:
    graph: LoopGraph
    brief: Brief
    slot: Slot | None
    """None where there is only measuring to do. A turn that scores then works beside the judge."""
    evidence: Evidence
    holdout_evidence: Evidence
    number: int
    change: str = ""
    touched: list[str] = field(default_factory=list)
    rationale: str | None = None
    seconds: float = 0
    """How long it took to make."""
    is_read_again: bool = False
    has_applied: bool = False
    """The world may hold it."""

    @property
    def description(self) -> str:
        """For the agents in other slots."""
        facts = [self.change or self.evidence.last_words, self.brief.hint or self.brief.aim]
        doing = "; ".join(filter(None, facts)) or "it has only begun"
        return f"Try {self.number}, from try {self.brief.parent.label}: {doing}"

    def cast(self, task: Task) -> Task:
        """For the agent and the conversations of this try's slot."""
        brief, agents = self.brief, self.graph.graphs.agents
        if task.op and (name := brief.agent or next(iter(agents.dealt), None)):
            task = agents.dealt_to(name, task)
        if task.session and brief.session:
            task = task.model_copy(update={"session": f"{task.session}.{brief.session}"})
        elif task.op and not task.session and brief.conversation and agents.remembers(task):
            task = task.model_copy(update={"session": brief.conversation})
        return task

    def job(self, task: Task, results: Results, checkout: Checkout) -> Job:
        prompt, task = "", self.cast(task)
        if task.op and self.slot:
            inputs = self.graph.inputs.size_in_prompt(task, results)
            prompt = self.slot.prompter.for_proposal(self.brief, inputs)
        job = Job(task, results, checkout.folder, checkout.frozen, self.evidence, prompt)
        return replace(job, is_urgent=self.is_read_again)

    def take_turn(
        self, task: Task, results: Results, beside: Checkout, *, may_travel: bool
    ) -> TaskResult:
        """In the slot, since a turn never enters a try's room."""
        slot, graph = self.slot, self.graph
        checkout = slot.checkout if slot else beside
        if slot and slot.is_afar and task.op and may_travel:
            result = self._propose_afar(slot, task.model_copy(update={"session": None}), results)
        else:
            result = graph.graphs.perform(self.job(task, results, checkout))
        if slot:
            slot.prompter.notes.sync()
        # After the last turn, the snapshot's one look at the files does the rest.
        is_last = task.name == graph.halves.last_author and not result.escalation
        put_back = checkout.frozen.put_back if is_last else checkout.put_back_frozen
        if isinstance(task, Instance) and task.round != 1 and result.summary:
            said = dict.fromkeys(filter(None, [self.change, result.summary]))
            result = replace(result, summary="; ".join(said))
        self.heard(result, [] if task.isolation else put_back())
        return result

    def heard(self, result: TaskResult, touched: list[str]) -> None:
        """Take in what a turn did."""
        self.note_touched(touched)
        self.change = result.summary or self.change
        self.rationale = result.rationale or self.rationale
        if result.escalation:
            raise Escalated(result.escalation)

    def note_touched(self, paths: list[str]) -> None:
        self.touched = sorted({*self.touched, *paths})[:_MOST_TOUCHED]

    def _propose_afar(self, slot: Slot, task: Task, results: Results) -> TaskResult:
        graphs = self.graph.graphs
        with files.scratch_folder(graphs.context.scratch) as scratch:
            copy, job = scratch / "workspace", self.job(task, results, slot.checkout)
            try:
                return graphs.executor.in_copy(job, graphs.runner, copy)
            finally:
                # Also when the run ends in a wait, so that the edits so far are saved.
                if copy.exists():
                    slot.prompter.notes.add_from(copy)
                    with process.shielded():
                        with slot.checkout.seen_in(copy) as theirs:
                            touched, trees = theirs.allowed_snapshot()
                        self.note_touched(touched)
                        slot.checkout.restore(trees)
