"""The changes that one repository of the workspace has had since set-up, over all of its runs."""

import contextlib
from dataclasses import dataclass
from functools import cached_property

from saggar.deliver.replay import replay
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.log import read_state
from saggar.engine.record.state import RunState
from saggar.engine.workspace.checkout import FOUND_EDITS
from saggar.engine.workspace.store import Store
from saggar.report.history import History
from saggar.system.errors import SaggarError
from saggar.system.text import listed


@dataclass(frozen=True)
class Change:
    commit: str
    parent: str
    summary: str
    row: Candidate | None = None
    """None for a commit that a person made between runs."""
    before: float | None = None
    """The score that the row improved on."""
    undoes: tuple[str, ...] = ()
    """For a drop, the commits of its keep."""


@dataclass(frozen=True)
class Lineage:
    history: History
    place: str
    store: Store
    base: str
    """The commit that set-up ended at."""

    @property
    def head(self) -> str:
        return self.history.state.commits[self.place]

    @cached_property
    def changes(self) -> dict[str, Change]:
        """By commit, oldest first."""
        span = f"{self.base}..{self.head}"
        log = self.store.git("log", "--first-parent", "--reverse", "-z", "--format=%H %s", span)
        changes, parent = {}, self.base
        for commit, _, subject in (line.partition(" ") for line in log.split("\0") if line):
            if subject == FOUND_EDITS:
                subject = f"Edit {listed(self.store.paths_changed(parent, commit))}"
            changes[commit], parent = Change(commit, parent, subject), commit
        for state in self._runs():
            self._name(changes, state)
        return changes

    def standing(self, at: str) -> list[Change]:
        """Those that the commit `at` is made of: with no drop, and nothing that one took out."""
        commits = [self.base, *self.changes]
        so_far = [self.changes[commit] for commit in commits[1 : commits.index(at) + 1]]
        gone = {commit for each in so_far for commit in each.undoes}
        return [e for e in so_far if e.commit not in gone and not (e.row and e.row.dropped)]

    def trees(self) -> list[str]:
        """Set-up's tree, and that after each change that stands."""
        tree_of = self.store.tree_of
        trees = [tree_of(self.base)]
        for each in self.standing(self.head)[:-1]:
            trees.append(
                replay(self.store.git, tree_of(each.parent), tree_of(each.commit), trees[-1])
            )
        return [*trees, tree_of(self.head)] if self.standing(self.head) else trees

    def _runs(self) -> list[RunState]:
        runs = [self.history.state]
        for run in self.history.folder.archived_runs():
            # Without its log, a run's commits still land, under their own subjects.
            with contextlib.suppress(SaggarError):
                runs.append(read_state(run.log))
        return runs

    def _name(self, changes: dict[str, Change], state: RunState) -> None:
        order, archive, spans = [self.base, *changes], state.archive, {}
        for previous, row in zip([archive.baseline, *archive.keeps], archive.keeps, strict=False):
            old, new = ((each.commits or {}).get(self.place, "") for each in (previous, row))
            if old != new and new in changes and old in order:
                # A person's edit may be several commits, which have subjects of their own.
                spans[row.label] = tuple(order[order.index(old) + 1 : order.index(new) + 1])
                summary = changes[new].summary if row.edit else row.change
                undoes = spans.get(row.dropped or "", ())
                score = row.compared_with(previous)
                changes[new] = Change(new, changes[new].parent, summary, row, score, undoes)
