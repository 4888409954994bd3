"""Reading two sides in turn. Only readings that were taken side by side are compared."""

import itertools
import time
from collections.abc import Callable, Iterator

from saggar.engine.record.measured import Reading

Read = Callable[[bool], Reading]
"""`read(True)` measures our side, and `read(False)` theirs."""


class Invalid(Exception):
    def __init__(self, reading: Reading, is_ours: bool) -> None:
        self.reading, self.is_ours = reading, is_ours


class Pairs:
    """Each check that goes through them gets the pairs so far before any new one is taken."""

    def __init__(
        self, read: Read, first: Reading | None = None, now: Callable[[], float] = time.monotonic
    ) -> None:
        """`first` is a reading of our side that has just been taken."""
        self._read, self._now = read, now
        self.ours: list[Reading] = [first] if first else []
        self.theirs: list[Reading] = []
        self.seconds: list[float] = []
        """How long each reading took."""

    def __iter__(self) -> Iterator[tuple[list[Reading], list[Reading]]]:
        """Both sides' readings, one pair more each time. Raises Invalid."""
        for count in itertools.count(1):
            # Each side leads in turn, so that a drifting machine favours neither.
            for is_ours in (True, False) if count % 2 else (False, True):
                self.reading(is_ours, count)
            yield self.ours[:count], self.theirs[:count]

    def reading(self, is_ours: bool, number: int) -> Reading:
        taken = self.ours if is_ours else self.theirs
        if len(taken) < number:
            began = self._now()
            taken.append(self._read(is_ours))
            self.seconds.append(self._now() - began)
        if (found := taken[number - 1]).fault or not found.valid:
            raise Invalid(found, is_ours)
        return found

    def afresh(self) -> tuple[Reading, Reading]:
        """A pair that owes nothing to those before. Its reading of our side opens the next ones."""
        self.ours, self.theirs = [], []
        theirs, ours = self.reading(False, 1), self.reading(True, 1)
        self.theirs = []
        return ours, theirs

    @property
    def are_from_one_machine(self) -> bool:
        return len({each.machine for each in (*self.ours, *self.theirs)}) <= 1
