"""Writing rows, and holding the workspace and the world at the best that the log records."""

import os
from dataclasses import dataclass, replace

from saggar.engine.record.candidate import Candidate, Commits, Label, Trees
from saggar.engine.record.events import Abandoned, Settled
from saggar.engine.record.hints import Hints
from saggar.engine.record.log import RunLog
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.turns.notes import Notes
from saggar.engine.turns.results_file import score_text
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.way_home import DROP
from saggar.engine.workspace.world import World
from saggar.system import files


@dataclass(frozen=True)
class Best:
    checkout: Checkout
    world: World
    notes: Notes
    log: RunLog
    folder: StateFolder

    @property
    def state(self) -> RunState:
        return self.log.state

    @property
    def hints(self) -> Hints:
        return Hints.of(self.folder.path, self.state.start)

    def settle(self, row: Candidate) -> None:
        """Write its row. For a keep, the world must be the candidate's."""
        state, row = self.state, row.masked(self.world.context.mask)
        if row.decision == "keep":
            assert row.trees
            onto = state.edit or state.commits
            commits = self.checkout.commit(row.trees, onto, self._message(row), row.label)
            self.advance(commits, len(state.archive.keeps) + 1)
            row = replace(row, commits=commits)
        self.log.append(Settled(candidate=row))

    def advance(self, commits: Commits, keep: int) -> None:
        """Make these commits ready to be that keep. They are once its row is in the log."""
        self.checkout.reset(commits)
        self.world.snapshot(str(keep))
        if self.world.pack.manifest.world.snapshot_cmd:
            self.checkout.reset(commits)

    def restore(self, snapshot: str | None = None) -> bool:
        """The world goes to the best's snapshot, or to this one. Returns whether there is one.

        A person's edit that has no row yet stays in the workspace.
        """
        state = self.log.state
        self.checkout.reset(state.commits)
        snapshot = snapshot or str(len(state.archive.keeps))
        if is_restored := bool(state.archive.candidates) and self.world.restore(snapshot):
            # What a hook leaves behind would pass for the agent's next change.
            self.checkout.reset(state.commits)
        if state.edit:
            self.checkout.reset(state.edit)
        return is_restored

    def abandon_work(self, reason: str) -> Abandoned | None:
        """Restore the best, first saving the files and the evidence that no row accounts for."""
        state, trees = self.log.state, self.checkout.snapshot()
        self.notes.sync()
        logged = [
            step.candidate.trees for step in state.wide.values() if not state.archive.iteration
        ]
        is_logged = trees in logged or (state.edit and trees == self.checkout.trees(state.edit))
        number = min(state.in_flight, default=state.archive.first_gap)
        saved = self.set_aside(number, reason, None if is_logged else trees)
        for name in os.listdir(self.folder.evidence) if self.folder.evidence.exists() else ():
            if self._is_unaccounted(name):
                self.set_aside(name, reason, None)
        self.restore()
        return saved

    def set_aside(
        self, was: Label, reason: str, trees: Trees | None, *, may_carry: bool = True
    ) -> Abandoned | None:
        """Keep a try that got no verdict under a label of its own, so that its own is free."""
        state, evidence = self.log.state, self.folder.evidence / str(was)
        sent = state.in_flight.get(was) if isinstance(was, int) else None
        base = self.commits_of(parent := sent.parent if sent else None)
        name = self.folder.unused(f"diffs/{was}-abandoned-{{}}.diff").name
        diff = self.save_diff(base, trees, name) if trees else None
        if not (diff or sent or evidence.exists()):
            return None
        label, commits = f"f{len(state.abandoned) + 1}", None
        if diff and trees:
            commits = self.checkout.commit(trees, base, f"Abandoned try {was}\n", label)
        event = Abandoned(label=label, was=was, reason=reason, diff=diff, commits=commits)
        carried = may_carry and str(was) in state.cut_short
        # Moved first, since the number is free for another slot once the event is in the log.
        if evidence.exists():
            files.remove(self.folder.evidence / label)
            evidence.rename(self.folder.evidence / label)
        return self.log.append(replace(event, parent=parent, carried=carried))

    def commits_of(self, label: Label | None) -> Commits:
        """Those of the best, where there is no such row."""
        candidate = None if label is None else self.log.state.archive.get(label)
        return (candidate.commits if candidate else None) or self.log.state.commits

    def save_diff(self, base: Commits, trees: Trees, name: str) -> str | None:
        """Returns its path from the state folder, or None where nothing differs."""
        if trees == (old := self.checkout.trees(base)):
            return None
        self.checkout.save_diff(old, trees, self.folder.diffs / name)
        return f"{self.folder.diffs.name}/{name}"

    def _message(self, row: Candidate) -> str:
        """The branch only moves forward, so this commit also has all that the best lacked."""
        start, archive = self.state.start, self.state.archive
        assert start
        step = "Wide round" if row.slot else f"Try {row.iter}"
        step = f"{DROP}{row.dropped}" if row.dropped else step
        scores = f"{score_text(row.rival(archive.best).score)} -> {score_text(row.score)}"
        subject = f"{step}: {'not measured' if start.gate else f'{start.objective} {scores}'}"
        others, sources = [], archive.sources(row)
        if sources != [archive.best]:
            was, now = archive.line.held, archive.line_of(*sources).held
            now = {
                name: each for name, each in now.items() if each.label not in (row.emptied or ())
            }
            others = [f"With try {n}: {each.change}" for n, each in now.items() if n not in was]
            others += [f"Without {n}: {each.change}" for n, each in was.items() if n not in now]
        return "\n\n".join(filter(None, [subject, row.change, row.reading.note, *others])) + "\n"

    def _is_unaccounted(self, name: str) -> bool:
        state = self.log.state
        if name[0] == "w" and name[1:].isdigit():
            return int(name[1:]) not in state.wide
        return name.removeprefix("e").isdigit() and name != "0" and state.archive.get(name) is None
