"""What can be measured of a run: its baseline, its best, and the best without one keep."""

from dataclasses import dataclass

from saggar.deliver.replay import Conflict, replay
from saggar.engine.parts import Parts
from saggar.engine.record.candidate import Candidate, Commits
from saggar.system.text import listed


@dataclass(frozen=True)
class Side:
    commits: Commits
    snapshot: int
    """The world to start from."""
    needs_apply: bool = False
    """That world lacks some of its keeps."""
    is_baseline: bool = False


class Entangled(Exception):
    """A keep cannot be taken out alone. The message says why."""


def baseline(parts: Parts) -> Side:
    assert parts.log.state.start
    return Side(parts.log.state.start.commits, 0, is_baseline=True)


def best(parts: Parts) -> Side:
    return Side(parts.log.state.commits, len(parts.log.state.archive.keeps))


def without(parts: Parts, keep: Candidate) -> Side:
    """From before the first keep that is out, with the later ones replayed."""
    state, checkout = parts.log.state, parts.best.checkout
    keeps = state.archive.keeps
    staying = {each.label for each in state.archive.undropped} - {keep.label}
    bests = [baseline(parts).commits, *(each.commits or {} for each in keeps)]
    first_out = next(n for n, each in enumerate(keeps) if each.label not in staying)
    later = [n for n in range(first_out, len(keeps)) if keeps[n].label in staying]
    if later and parts.best.world.is_the_agents:
        raise Entangled(
            f"the turn of keep {keeps[later[0]].label} changed the world itself, and there is no "
            "apply_cmd to do that again"
        )
    trees = checkout.trees(bests[first_out])
    for n in later:
        before, after = checkout.trees(bests[n]), checkout.trees(bests[n + 1])
        for place, tree in trees.items():
            try:
                trees[place] = replay(checkout.git(place), before[place], after[place], tree)
            except Conflict as conflict:
                paths = [path if place == "." else f"{place}/{path}" for path in conflict.paths]
                raise Entangled(
                    f"keep {keeps[n].label} builds on it, and conflicts in {listed(paths)}"
                ) from None
    commits = checkout.commit(trees, state.commits, f"Without keep {keep.label}\n")
    return Side(commits, first_out, needs_apply=bool(later))
