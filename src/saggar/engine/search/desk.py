"""Taking turns at the judge, so that no reading disturbs another and the best holds still."""

import contextlib
import queue
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from saggar.engine.workflow.iteration import Iteration
from saggar.engine.workspace.clean_room import Room
from saggar.system import process

Token = TypeVar("Token")


class Desk:
    def __init__(self, places: Sequence[tuple[Room, Room] | None]) -> None:
        """There is a place for each reading that may be taken at once, with its clean rooms."""
        # The place that was used last comes first, so that no room is prepared without need.
        self._places: queue.Queue[tuple[Room, Room] | None] = queue.LifoQueue()
        for place in reversed(places):
            self._places.put(place)
        self._pen: queue.Queue[None] = queue.Queue()
        self._pen.put(None)

    @contextlib.contextmanager
    def measuring(self, iteration: Iteration) -> Iterator[None]:
        if rooms := _wait_for(self._places):
            iteration.bench = replace(iteration.bench, room=rooms[0], rivals_room=rooms[1])
        yield
        # Not after an error: the world may still hold that try, so no other is measured in it.
        self._places.put(rooms)

    @contextlib.contextmanager
    def settling(self) -> Iterator[None]:
        _wait_for(self._pen)
        try:
            yield
        finally:
            self._pen.put(None)


def _wait_for(tokens: queue.Queue[Token]) -> Token:
    while True:
        process.raise_if_cancelled()
        with contextlib.suppress(queue.Empty):
            return tokens.get(timeout=0.25)
