"""The first half of the graph, which ends in a commit."""

import time
import uuid
from dataclasses import dataclass, field, replace

from saggar.engine.record.candidate import Candidate, Trees
from saggar.engine.record.evidence import Evidence
from saggar.engine.turns.brief import Brief
from saggar.engine.workflow.attempt import Attempt
from saggar.engine.workflow.best import Best
from saggar.engine.workflow.loop_graph import LoopGraph
from saggar.engine.workflow.slot import Slot
from saggar.engine.workflow.walk import Walk
from saggar.engine.workspace import seeds
from saggar.engine.workspace.checkout import Checkout
from saggar.system.text import listed

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Try:
    row: Candidate
    slot: Slot
    attempt: Attempt
    walk: Walk

    def having(self, row: Candidate) -> "Try":
        return replace(self, row=replace(row, touched=self.attempt.touched))


@dataclass(frozen=True)
class Maker:
    graph: LoopGraph
    best: Best
    _last: dict[int, Attempt] = field(default_factory=dict)
    """By slot."""

    def send(self, brief: Brief, slot: Slot) -> Try:
        """Begin a numbered try."""
        state = self.graph.state
        touched = slot.lay_out(brief, state)
        self._last.pop(slot.number, None)
        others = [a.description for a in list(self._last.values()) if a.number in state.in_flight]
        session = None if slot.is_workspace else f"slot{slot.number}"
        brief = replace(brief, others=others, session=session)
        brief = replace(brief, patches=slot.hand_out(brief, state))
        if self.graph.pack.manifest.agent.repairs:
            brief = replace(brief, conversation=f"try-{uuid.uuid4().hex[:12]}")
        begun = self.begin(Candidate(brief.number, touched=touched), brief, slot)
        self._last[slot.number] = begun.attempt
        return begun

    def begin(self, row: Candidate, brief: Brief, slot: Slot) -> Try:
        row = replace(
            row,
            evidence=f"{self.best.folder.evidence.name}/{row.label}",
            parent=brief.parent.label,
            aim=brief.aim,
            redoes=brief.redo.label if brief.redo else None,
        )
        folder, mask = self.best.folder, self.graph.context.mask
        kept = (Evidence(top / str(row.label), mask) for top in (folder.evidence, folder.holdout))
        attempt = Attempt(
            self.graph, brief, slot, next(kept), next(kept), row.iter, row.change, row.touched
        )
        attempt.rationale = row.rationale
        return Try(row, slot, attempt, self.walk(attempt, slot.checkout))

    def walk(self, attempt: Attempt, checkout: Checkout) -> Walk:
        graph = self.graph
        is_of_files = not (graph.world.has_hooks or graph.pack.manifest.is_task_lane)
        parent = checkout.trees(attempt.brief.parent.commits or graph.state.commits)
        return Walk(
            attempt,
            checkout,
            lambda at, task: graph.judge.measure(at, attempt.evidence, graph.state.archive, task),
            parent=parent if is_of_files else None,
        )

    def make(self, begun: Try) -> Try:
        """Raises Escalated. What tasks do after this adds nothing to a keep."""
        row, walk, checkout = begun.row, begun.walk, begun.slot.checkout
        began, waited = time.monotonic(), self.graph.state.waited
        walk.draft()
        walk.run(until=self.graph.halves.apply)
        begun.attempt.seconds += time.monotonic() - began - (self.graph.state.waited - waited)
        if not (trees := row.trees if row.edit else None):
            # What a task leaves in a frozen folder is litter, and not the agent's doing.
            checkout.frozen.put_back()
            touched, trees = checkout.allowed_snapshot(self.best.commits_of(row.parent))
            begun.attempt.note_touched(touched)
            begun, trees = self._with_old_seeds(begun, trees)
        walk.trees, walk.is_as_committed = trees, not row.edit
        made = self.commit(begun, trees)
        return made.having(replace(made.row, failed_task=walk.culprit))

    def _with_old_seeds(self, begun: Try, trees: Trees) -> tuple[Try, Trees]:
        checkout, parent = begun.slot.checkout, self.best.commits_of(begun.row.parent)
        is_measured = not self.graph.pack.manifest.is_task_lane
        if is_measured and (told := seeds.put_back(checkout, checkout.trees(parent), trees)):
            return begun.having(replace(begun.row, seeds=told)), checkout.snapshot()
        return begun, trees

    def commit(self, begun: Try, trees: Trees) -> Try:
        """Every candidate is a commit, kept or not."""
        row, attempt, checkout = begun.row, begun.attempt, begun.slot.checkout
        parent, change = self.best.commits_of(row.parent), attempt.change
        if not change and self.graph.pack.manifest.agent.backend != "command":
            paths = checkout.paths_changed(checkout.trees(parent), trees)
            change = f"Changed {listed(paths, _NAMES_SHOWN)}" if paths else ""
        row = replace(row, change=change, rationale=attempt.rationale)
        row = replace(row, agent=attempt.evidence.agent or row.agent)
        row = row.masked(self.graph.context.mask)
        onto = (self.graph.state.edit if row.edit else None) or parent
        commits = checkout.commit(trees, onto, f"Try {row.label}\n\n{row.change}\n", row.label)
        name = f"wide-{row.slot}" if row.slot else row.label
        diff = self.best.save_diff(parent, trees, f"{name}.diff")
        return begun.having(replace(row, commits=commits, trees=trees, diff=diff))

    def trimmed(self, lean: Candidate, whole: Candidate) -> Candidate:
        """Its name and its diff go to the lean one. The whole one stays at hand."""
        checkout, parent = self.best.checkout, self.best.commits_of(lean.parent)
        assert whole.diff and whole.commits and lean.commits
        for label, commits in ((f"{lean.label}-whole", whole.commits), (lean.label, lean.commits)):
            checkout.commit(checkout.trees(commits), commits, "", label)
        path = self.best.folder.path / whole.diff
        path.rename(path.with_stem(f"{path.stem}-whole"))
        self.best.save_diff(parent, checkout.trees(lean.alone or lean.commits), path.name)
        return lean

    def remade(self, made: Try, row: Candidate) -> Try:
        """To judge other commits, such as a merge, as if this try's turns had made them."""
        halves, walk = self.graph.halves, self.walk(made.attempt, made.slot.checkout)
        given = halves.of_the_agent(made.walk.given | made.walk.results)
        walk.given = {name: result for name, result in given.items() if name in halves.before_cut}
        walk.trees = row.trees
        made.slot.checkout.restore(row.trees or {})
        return replace(made, row=row, walk=walk)
