"""All of a run's settled candidates. The best is one of them."""

from collections import Counter
from dataclasses import dataclass, field, replace

from saggar.engine.record.candidate import Candidate, Label, Trees
from saggar.engine.record.case_table import plain_changes
from saggar.engine.record.drift import carried
from saggar.engine.record.line import Line
from saggar.engine.record.measured import Reading
from saggar.engine.record.noise_pool import NoisePool
from saggar.system.jsondata import Json


@dataclass
class Archive:
    candidates: list[Candidate] = field(default_factory=list)
    """In the order that they were settled, from the baseline on."""
    keeps: list[Candidate] = field(default_factory=list)
    """Each row that became the best. The nth has the world's nth snapshot."""
    line: Line = field(default_factory=Line)
    """The best's."""
    revised: dict[str, int] = field(default_factory=dict)
    """For those that have left it or come back, how many rows there were by then."""
    has_varied: bool = False
    """The best has read otherwise than it did before."""
    discards: list[Candidate] = field(default_factory=list)
    solution: Reading | None = None
    """That of the last keep that was solved."""
    iteration: int = 0
    """How many are settled."""
    first_gap: int = 1
    """The lowest that is not."""
    tries_since_keep: int = 0
    parents: list[Candidate] = field(default_factory=list)
    """Those that a try may start from, oldest first."""
    to_redo: list[Candidate] = field(default_factory=list)
    """Wins that lost a race and could not be merged."""
    _children: Counter[Label] = field(default_factory=Counter)
    first_reading: Reading | None = None
    """The baseline's, or else the first valid one. Later ones are converted to its units."""
    pool: NoisePool = field(default_factory=NoisePool)
    cpu_pool: NoisePool = field(default_factory=NoisePool)
    """For a timing that is decided by CPU time."""
    _by_label: dict[str, Candidate] = field(default_factory=dict)
    _rivals: dict[Label, Candidate] = field(default_factory=dict)
    """The best at the time of each."""
    _returns_to: dict[Label, Candidate] = field(default_factory=dict)
    _levels: dict[Label, Reading] = field(default_factory=dict)
    _by_trees: dict[tuple[str, ...], Candidate] = field(default_factory=dict)

    def add(self, candidate: Candidate) -> None:
        if candidate.dropped and not candidate.checks:
            candidate = self._as_a_revert(candidate)
        self._rivals[candidate.label] = best = self.best
        self._levels[candidate.label] = self.level(candidate)
        fresh = (candidate.confirm or {}).get("incumbent", ())
        self.has_varied |= any(score != best.score for score in fresh)
        self.candidates.append(candidate)
        self._by_label[str(candidate.label)] = candidate
        self._count(candidate)
        if candidate.decision == "keep":
            self._keep(candidate)
        elif candidate.decision == "discard":
            self.discards.append(candidate)
        if candidate.dropped:
            self.solution = None
        if candidate.decision != "discard" and candidate.reading.solved:
            self.solution = candidate.reading
        series, is_kept = candidate.confirm or {}, candidate.decision != "discard"
        own = {"candidate": candidate.readings} if candidate.readings else {}
        self.pool.add(series | own, is_kept=is_kept)
        self.cpu_pool.add(series.get("cpu", {}), is_kept=is_kept)
        if candidate.edit:
            # A person may have mended more than files, so earlier readings no longer stand.
            self._by_trees.clear()
        if candidate.edit or candidate.dropped:
            self.parents, self.to_redo = [], []
        if candidate.may_be_parent:
            self.parents.append(candidate)
        self.note_reading(candidate)

    def _keep(self, candidate: Candidate) -> None:
        sources = self.sources(candidate)
        is_a_step = len(sources) == 1 and sources[0] is self.best and not candidate.dropped
        before = set[str]() if is_a_step else set(self.line.held)
        if sources[0] is not self.best:
            self.line = Line()
        self.line.follow(candidate, self.sources)
        if not is_a_step:
            self.revised |= dict.fromkeys(before ^ self.line.held.keys(), len(self.candidates))
        self.keeps.append(candidate)

    def _as_a_revert(self, drop: Candidate) -> Candidate:
        """A drop from before rows had checks undid all that its keep had done to the best."""
        keep = self._by_label[str(drop.dropped)]
        self._returns_to[drop.label] = before = self._rivals[keep.label]
        brought = self.line_of(keep).held.keys() - self.line_of(before).held.keys()
        others = [self._by_label[name].label for name in sorted(brought - {str(keep.label)})]
        return replace(drop, emptied=others or None)

    def sources(self, candidate: Candidate) -> list[Candidate]:
        """What it builds on: the best that it was merged with, if any, and then its parent."""
        if candidate.decision.startswith("baseline"):
            return []
        merged = None if candidate.merged_with is None else self.get(candidate.merged_with)
        merged = merged or self._returns_to.get(candidate.label)
        # The first release wrote no parent, and always started from the best.
        parent = None if candidate.parent is None else self.get(candidate.parent)
        return [*filter(None, [merged]), parent or self.best_before(candidate)]

    def line_of(self, *candidates: Candidate) -> Line:
        line = Line()
        for each in candidates:
            line.follow(each, self.sources)
        return line

    def level(self, candidate: Candidate) -> Reading:
        """As it would have read beside the baseline, going by each pair on the way.

        Stored readings are from different times, so only these may be set against each other.
        """
        if self.get(candidate.label) is candidate:
            return self._levels[candidate.label]
        best = self._levels.get(self.best.label, self.best.reading)
        return carried(candidate.reading, candidate.rival(self.best), best)

    def is_comparable(self, candidate: Candidate) -> bool:
        """A discard that got no pair has only its own time, which matters once readings vary."""
        return candidate.decision != "discard" or bool(candidate.confirm) or not self.has_varied

    def beside(self, candidate: Candidate, other: Candidate) -> Reading:
        """`other`, as it would have read at the time of `candidate`."""
        best = self.best_before(candidate)
        if other is best or other is candidate:
            return candidate.rival(best) if other is best else candidate.reading
        if candidate.decision.startswith("baseline"):
            return self.level(other)
        return carried(self.level(other), self.level(best), candidate.rival(best))

    def best_before(self, candidate: Candidate) -> Candidate:
        return self._rivals.get(candidate.label, self.best)

    def case_changes(self, candidate: Candidate) -> Json:
        """Beside the best at the time."""
        found: Json = (candidate.confirm or {}).get("cases", {})
        is_known = self.is_comparable(candidate) and not candidate.decision.startswith("baseline")
        if found or not is_known:
            return found
        return plain_changes(self._rivals[candidate.label].reading, candidate.reading)

    def _count(self, candidate: Candidate) -> None:
        if candidate.label == candidate.iter != 0:
            self.iteration += 1
            self.tries_since_keep += 1
        if candidate.decision != "discard":
            self.tries_since_keep = 0
        while self.get(self.first_gap):
            self.first_gap += 1
        labels = candidate.undoes or ([] if candidate.redo is None else [candidate.redo])
        lost = [self._by_label[str(label)] for label in labels]
        self.to_redo = [each for each in self.to_redo if each.label != candidate.redoes] + lost

    def count_child(self, parent: Label) -> None:
        self._children[parent] += 1

    def children(self, parent: Candidate) -> int:
        """The tries that were sent out from it, whatever came of them."""
        return self._children[parent.label]

    def note_reading(self, candidate: Candidate) -> None:
        if candidate.reading.valid and not self.first_reading:
            self.first_reading = candidate.reading
        if candidate.trees and candidate.reading.valid and candidate.same_as is None:
            self._by_trees[_key(candidate.trees)] = candidate

    def measured(self, trees: Trees) -> Candidate | None:
        """The candidate that had these files and a valid reading."""
        return self._by_trees.get(_key(trees))

    def get(self, label: Label) -> Candidate | None:
        return self._by_label.get(str(label))

    @property
    def kept(self) -> list[Candidate]:
        """The keeps that the best is made of."""
        return [each for each in self.line.held.values() if each.decision == "keep"]

    @property
    def undone(self) -> list[Candidate]:
        """The keeps that the best lacks, though nobody dropped them."""
        known = {*self.line.held, *(str(each.dropped) for each in self.drops)}
        return [each for each in self.keeps if not (each.dropped or str(each.label) in known)]

    def revised_since(self, count: int) -> list[Candidate]:
        """Those of the first rows that have since left the best, or come back."""
        names = {name for name, then in self.revised.items() if then > count}
        return [each for each in self.candidates[:count] if str(each.label) in names]

    @property
    def drops(self) -> list[Candidate]:
        return [each for each in self.keeps if each.dropped]

    @property
    def tried(self) -> int:
        return sum(not each.dropped for each in self.candidates[1:])

    @property
    def noise(self) -> float | None:
        """The pooled standard deviation of a reading, once there are repeated ones."""
        return self.pool.deviation

    @property
    def baseline(self) -> Candidate:
        """Until there is one, a candidate without a score."""
        return self.candidates[0] if self.candidates else Candidate(0, decision="baseline")

    @property
    def best(self) -> Candidate:
        return self.keeps[-1] if self.keeps else self.baseline


def _key(trees: Trees) -> tuple[str, ...]:
    return tuple(tree for _, tree in sorted(trees.items()))
