"""The family tree, laid out in columns and lanes, and folded so that it fits at any size."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate, Label

_STEPS = 8
_MOST_KEEPS = 13
_MOST_BRANCHES = 2
_MOST_NODES = 24


@dataclass(eq=False)
class Node:
    candidate: Candidate
    parent: "Node | None" = None
    skips: bool = False
    """Generations between it and `parent` are folded."""
    merged_from: "Node | None" = None
    """A merged try stands after the best that it joined. This is the one that it started from."""
    children: list["Node"] = field(default_factory=list)
    folded: list[Candidate] = field(default_factory=list)
    """Its descendants that have no node of their own."""
    in_flight: list[Label] = field(default_factory=list)
    leads_to_best: bool = False
    column: int = 0
    lane: int = 0


def tree(archive: Archive, in_flight: Iterable[tuple[Label, Label | None]] = ()) -> list[Node]:
    """Parents come before their children. `in_flight` has each try's label and its parent's."""
    candidates = archive.candidates
    if not candidates:
        return []
    places = {str(each.label): place for place, each in enumerate(candidates)}
    parents = _parents(candidates, places)
    best = places[str(archive.best.label)]
    shown = _shown(candidates, parents, best)
    nodes = [Node(candidates[0])]
    # For each candidate, its own node or the one that it is folded into.
    homes = nodes.copy()
    for place, each in enumerate(candidates[1:], 1):
        home = homes[parents[place]]
        if place in shown:
            node = Node(each, home, parents[place] not in shown, column=home.column + 1)
            if each.merged_with is not None and (first := places.get(str(each.parent), 0)) < place:
                node.merged_from = homes[first] if homes[first] is not home else None
            home.children.append(node)
            nodes.append(home := node)
        else:
            home.folded.append(each)
        homes.append(home)
    for label, parent in in_flight:
        homes[places.get(str(parent), 0)].in_flight.append(label)
    ancestor: Node | None = homes[best]
    while ancestor:
        ancestor.leads_to_best, ancestor = True, ancestor.parent
    _lay_out(nodes[0], 0, {})
    return nodes


def _parents(candidates: Sequence[Candidate], places: dict[str, int]) -> list[int]:
    parents, best = [], 0
    for place, each in enumerate(candidates):
        found = places.get(str(each.parent if each.merged_with is None else each.merged_with))
        # An early release wrote no parent, and always started from the best.
        parents.append(found if found is not None and found < place else best)
        best = best if each.decision == "discard" else place
    return parents


def _milestones(candidates: Sequence[Candidate]) -> list[int]:
    """The baseline, the best as it stood at even steps through the run, and the largest gains."""
    kept = [0, *(n for n, each in enumerate(candidates) if n and each.decision != "discard")]
    steps = (len(candidates) * n / _STEPS for n in range(_STEPS + 1))
    gains = {
        new: abs((candidates[new].score or 0) - (candidates[old].score or 0))
        for old, new in pairwise(kept)
    }
    wanted = [kept[bisect(kept, step) - 1] for step in steps]
    wanted += sorted(gains, key=lambda place: -gains[place])
    return list(dict.fromkeys(wanted))[:_MOST_KEEPS]


def _shown(candidates: Sequence[Candidate], parents: Sequence[int], best: int) -> set[int]:
    """The milestones and every parent; or, where those are too many, the largest side lines."""
    shown = set(_milestones(candidates))
    if len(shown | set(parents)) <= _MOST_NODES:
        return shown | set(parents)
    descendants = [0] * len(candidates)
    for place in range(len(candidates) - 1, 0, -1):
        descendants[parents[place]] += descendants[place] + 1
    line = [best]
    while line[-1]:
        line.append(parents[line[-1]])
    homes, home = {}, 0
    for place in reversed(line):
        homes[place] = home = place if place in shown else home
    heads = [n for n, parent in enumerate(parents) if parent in homes and n not in homes]
    branches: Counter[int] = Counter()
    for head in sorted(heads, key=lambda place: (place not in shown, -descendants[place])):
        branches[home := homes[parents[head]]] += 1
        if descendants[head] and branches[home] <= _MOST_BRANCHES and len(shown) < _MOST_NODES:
            shown.add(head)
    return shown


def _lay_out(first: Node, top: int, taken_from: dict[int, int]) -> None:
    """A line keeps to one lane. Its branches are placed from right to left, so none cross."""
    line = [first]
    while children := line[-1].children:
        line.append(max(children, key=lambda node: (node.leads_to_best, len(node.children))))
    in_the_way = (lane for lane, column in taken_from.items() if column <= line[-1].column)
    lane = max(top, max(in_the_way, default=-1) + 1)
    taken_from[lane] = first.column
    for node in reversed(line):
        node.lane = lane
        for child in node.children:
            if child not in line:
                _lay_out(child, lane + 1, taken_from)
