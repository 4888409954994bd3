"""A pack's runs, from the archived ones to the present, and the result that they add up to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from saggar.engine.record.candidate import Candidate, Commits, Label
from saggar.engine.record.commits import Branch
from saggar.engine.record.drift import carried
from saggar.engine.record.events import Started, Verified
from saggar.engine.record.hints import Hints
from saggar.engine.record.line import Line
from saggar.engine.record.log import read_state
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.engine.record.result import Change, Figures, Result
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.system.errors import SaggarError


@dataclass(eq=False)
class Run:
    folder: StateFolder
    state: RunState
    number: str = ""
    """That of an archived one."""
    branches: Mapping[str, Branch] = field(default_factory=dict)
    """Those of the present workspace that it worked on."""
    inherited: list[Change] = field(default_factory=list)
    """What its baseline held."""
    _changes: dict[Label, list[Change]] = field(default_factory=dict)

    @property
    def start(self) -> Started:
        assert self.state.start
        return self.state.start

    @property
    def hints(self) -> Hints:
        return Hints.of(self.folder.path, self.start)

    def label(self, own: Label) -> Label:
        """As the present run calls it."""
        return f"{self.number}.{own}" if self.number and "." not in str(own) else own

    def changes(self, line: Line | None = None) -> list[Change]:
        """Since set-up. By default those of its best."""
        line = line or self.state.archive.line
        own = (change for row in line.held.values() for change in self.changes_of(row))
        return [*(each for each in self.inherited if each.label not in line.gone), *own]

    def remade(self) -> Iterator[str]:
        """The changes that came after one that was dropped, and before its drop."""
        archive = self.state.archive
        for drop in archive.drops:
            held = [str(e.label) for e in self.changes(archive.line_of(archive.best_before(drop)))]
            if (gone := str(self.label(drop.dropped or ""))) in held:
                yield from held[held.index(gone) + 1 :]

    def changes_of(self, row: Candidate) -> list[Change]:
        if row.label not in self._changes:
            self._changes[row.label] = list(self.made_by(row))
        return self._changes[row.label]

    def made_by(self, row: Candidate) -> Iterator[Change]:
        archive, label = self.state.archive, self.label(row.label)
        sources = archive.sources(row)
        old = sources[-1 if row.alone else 0].commits or self.start.commits
        new = row.alone or row.commits or old
        places = [place for place in self.branches if old[place] != new[place]]
        under = sources[0]
        while not archive.is_comparable(under):
            under = archive.sources(under)[0]
        figures = (
            Figures(archive.beside(row, under), row.reading) if archive.is_comparable(row) else None
        )
        facts = Change(label, row.change, {}, {}, row, figures, self.folder.path)
        if row.edit:
            made = [c for p in places for c in self.branches[p].by_hand(old[p], new[p], label)]
            for each in made:
                own = figures if each is made[-1] else None
                yield replace(each, row=row, figures=own, run=facts.run)
        # One that changed no file has changed the world, unless nothing was measured.
        elif places or (old == new and row.reading.valid):
            before, after = ({place: side[place] for place in places} for side in (old, new))
            yield replace(facts, before=before, after=after, holds=self._inside(row, sources))

    def _inside(self, row: Candidate, sources: list[Candidate]) -> list[Change]:
        """A merge from before rows had checks does not give its own commits."""
        if row.alone or len(sources) == 1:
            return []
        theirs, own = (self.state.archive.line_of(each).held for each in sources)
        return [
            c for name, each in own.items() if name not in theirs for c in self.changes_of(each)
        ]


class Runs:
    """`state` may go on changing. The archived runs are read once, and only as far as needed."""

    def __init__(self, folder: StateFolder, state: RunState) -> None:
        self._folder, self._state = folder, state
        self._archived: dict[StateFolder, Run | None] = {}
        self.damage: list[str] = []
        """Why some archived run could not be read. Its commits then count as a person's."""

    def archived(self) -> Iterator[Run]:
        """The newest first, whichever workspace they had."""
        for folder in self._folder.archived_runs():
            if folder not in self._archived:
                try:
                    run = Run(folder, read_state(folder.log), folder.path.name.removeprefix("run-"))
                    self._archived[folder] = run if run.state.start else None
                except SaggarError as error:
                    self._archived[folder] = None
                    self.damage.append(str(error))
            yield from filter(None, [self._archived[folder]])

    @cached_property
    def chain(self) -> list[Run]:
        """Those that made the best, oldest first. The last is the present one."""
        present = Run(self._folder, self._state)
        present.branches = branches = {
            place: Branch(place, self._folder.stores / str(index), commit)
            for index, (place, commit) in enumerate(present.start.commits.items())
        }
        runs, at = [present], dict(present.start.commits)
        archived = self.archived()
        while any(at[p] != b.base for p, b in branches.items()) and (run := next(archived, None)):
            run.branches = {p: b for p, b in branches.items() if _has_moved(run, b, at[p])}
            at |= {place: run.start.commits[place] for place in run.branches}
            runs[:0] = [run] if run.branches else []
        changes, at = list[Change](), {place: branch.base for place, branch in branches.items()}
        for run in runs:
            for place, branch in run.branches.items():
                changes += branch.by_hand(at[place], run.start.commits[place])
                at[place] = run.state.commits[place]
            run.inherited = list(changes)
            changes = run.changes()
        return runs

    @property
    def present(self) -> Run:
        return self.chain[-1]

    @property
    def set_up(self) -> Commits:
        return {place: branch.base for place, branch in self.present.branches.items()}

    @property
    def result(self) -> Result:
        present, archive = self.present, self._state.archive
        base, changes, runs = self.set_up, present.changes(), self.chain
        for index, run in reversed(list(enumerate(self.chain[:-1]))):
            held = run.changes() if self._is_home(run) else None
            if held is not None and changes[: len(held)] == held:
                base = self.commits_at(run, run.state.archive.best)
                changes, runs = changes[len(held) :], runs[index + 1 :]
                break
        remade = {label for run in runs for label in run.remade()}
        changes = [replace(e, is_remade=True) if str(e.label) in remade else e for e in changes]
        objective, best = Objective(present.start.direction or ""), self._state.commits
        verdict = self._verdict(base, best, runs)
        estimate = _estimate(runs)
        if not all(each.row for each in changes):
            # No pair was taken across a commit that a person made between runs.
            estimate = Figures(Reading(), archive.best.reading)
        tried = sum(run.state.archive.tried for run in runs) + sum(not c.row for c in changes)
        unit = self._state.unit
        return Result(
            base, best, changes, tried, archive.undone, objective, estimate, verdict, unit
        )

    @property
    def figures(self) -> Figures:
        """Of the present run's own baseline and its best."""
        result = self.result
        return (
            result.figures
            if result.base == self.present.start.commits
            else _estimate([self.present])
        )

    def bests(self) -> Iterator[tuple[Run, int, Candidate]]:
        """Each that there has been, the newest first, with the number of its world's snapshot."""
        for run in reversed(self.chain):
            rows = [run.state.archive.baseline, *run.state.archive.keeps]
            yield from ((run, number, row) for number, row in reversed(list(enumerate(rows))))

    def commits_at(self, run: Run, row: Candidate) -> Commits:
        """For each repository of the present workspace. That run may have had only some."""
        commits = dict(self.set_up)
        for each in self.chain[: self.chain.index(run)]:
            commits |= {place: each.state.commits[place] for place in each.branches}
        return commits | {
            place: (row.commits or run.start.commits)[place] for place in run.branches
        }

    def _is_home(self, run: Run) -> bool:
        home = self.present.start.home or {}
        return all(
            branch.order.get(home.get(place, ""), -1) >= branch.order[run.state.commits[place]]
            for place, branch in run.branches.items()
        )

    def _verdict(self, base: Commits, best: Commits, runs: list[Run]) -> Verified | None:
        """One of an earlier run stands, while neither the commits nor the pack have changed."""
        for run in reversed(runs):
            found = run.state.verdict
            if found and run.start.files == self.present.start.files:
                return found if (found.base, found.best) == (base, best) else None
        return None


def _has_moved(run: Run, branch: Branch, later: str) -> bool:
    """Whether it took this branch further, at some time before the commit `later`."""
    ends = run.start.commits.get(branch.place), run.state.commits.get(branch.place)
    first, last = (branch.order.get(commit or "", -1) for commit in ends)
    return 0 <= first < last <= branch.order.get(later, -1)


def _estimate(runs: list[Run]) -> Figures:
    """A run's baseline is the best of the one before, which ties their readings together."""
    before = runs[-1].state.archive.baseline.reading
    after = runs[-1].state.archive.level(runs[-1].state.archive.best)
    for run in reversed(runs[:-1]):
        archive = run.state.archive
        before = carried(archive.baseline.reading, archive.level(archive.best), before)
    return Figures(before, after)
