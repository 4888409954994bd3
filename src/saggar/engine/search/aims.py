"""Sharing out the hot spots and the cases among the tries."""

from collections import Counter
from collections.abc import Sequence

from saggar.engine.record.profile import Profile
from saggar.engine.record.state import RunState

_LEAST_SHARE, _MOST_SPOTS = 0.04, 6
_MISSES_TO_MOVE_ON = 3


def choices(profile: Profile | None, cases: Sequence[str]) -> list[str]:
    """The most promising comes first."""
    spots = profile.spots[:_MOST_SPOTS] if profile else []
    # Few benchmarks time an import.
    spots = [e for e in spots if e.own >= _LEAST_SHARE and not e.name.startswith("<module>")]
    names = [f"the function {spot.name}" for spot in spots]
    return names + [f"the case {case}" for case in cases if len(cases) > 1]


def next_aim(aims: Sequence[str], state: RunState) -> str | None:
    """One that no try in flight has, and that has not been missed several times since a keep."""
    archive = state.archive
    recent = archive.candidates[len(archive.candidates) - archive.tries_since_keep :]
    misses = Counter(each.aim for each in recent)
    taken = Counter(sent.aim for sent in state.in_flight.values())
    return min(aims, key=lambda aim: (taken[aim], misses[aim] // _MISSES_TO_MOVE_ON), default=None)
