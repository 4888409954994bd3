"""Choosing the next call: the recorded ones, and then variations of those that reach the change."""

from __future__ import annotations

import collections
import itertools
import json
import random
import re
from typing import Any, Callable, Iterator, Tuple

from .lines import Lines
from .recipes import Node, dump, subject
from .shrink import reduced
from .vary import Varier

_MOST_BYTES, _MOST_REPEATS = 24 << 20, 300
_SLOW, _TOO_SLOW, _MOST_STOCK = 0.02, 1, 400
_BEFORE_HUGE_NUMBERS = 0.7
_DETAILS = re.compile(r"\d+|(?<=.)(['\"]).*")
Seed = Tuple[Node, float]


class _Function:
    def __init__(self) -> None:
        self.calls: list[Seed] = []
        self.finds: list[Seed] = []
        """Calls that did something new."""
        self.by_line: dict[Any, list[Seed]] = {}
        """For each changed line, some that ran it."""
        self.reach, self.seconds, self.is_wary = 0, 0.0, False


class Explorer:
    """Time is shared out among the functions, by how near to the change each has come."""

    def __init__(self, lines: Lines, seed: int, recorded: list[list[Any]]) -> None:
        self._lines, self._random, self._recorded = lines, random.Random(seed), recorded
        self._functions: dict[str, _Function] = {}
        self._known: set[Any] = set()
        self._hits: collections.Counter[Any] = collections.Counter()
        self._made = {text for text, _ in recorded}

    def calls(self, spent: Callable[[], float], most: int) -> Iterator[tuple[str, float]]:
        """`spent` is the share of the time that has gone, and `most` how many to vary."""
        queues: dict[str, list[Any]] = {}
        for call in self._random.sample(self._recorded, len(self._recorded)):
            name = subject(node := json.loads(call[0]))
            if call[1] < _TOO_SLOW:
                queues.setdefault(name, []).append(call)
            else:
                self._functions.setdefault(name, _Function()).calls.append((node, call[1]))
        while queues and spent() < (0.35 if most else 1):
            name = self._next(queues)
            for _ in range(min(3, len(queues[name]))):
                yield queues[name].pop()
            if not queues[name]:
                del queues[name]
        yield from itertools.islice(self._variations(spent, most), most)

    def _next(self, names: Any) -> str:
        def debt(name: str) -> float:
            function = self._functions.get(name)
            return function.seconds / (1, 4, 60)[function.reach] if function else 0

        return str(min(names, key=debt))

    def _variations(self, spent: Callable[[], float], most: int) -> Iterator[tuple[str, float]]:
        size = 0
        best = max((each.reach for each in self._functions.values()), default=0)
        share = _MOST_STOCK // (sum(each.reach == best for each in self._functions.values()) or 1)
        pools = (e.calls[: 2 + share * (e.reach == best)] for e in self._functions.values())
        stock = (node for pool in pools for node, _ in pool)
        lines = self._lines
        varier = Varier(self._random, stock, lines.constants, lines.patterns(), lines.methods)
        repeats = {name: 0 for name, each in self._functions.items() if each.calls}
        while repeats and spent() < 1 and size < _MOST_BYTES:
            name = self._next(repeats)
            function = self._functions[name]
            for _ in range(8):
                node, seconds = self._seed(function)
                if seconds > _SLOW and self._random.random() < 0.8:
                    node = min((reduced(node, self._random) for _ in range(4)), key=_size)
                # One huge number can use up all the time, so those come last.
                progress = max(spent(), (len(self._made) - len(self._recorded)) / most)
                varier.is_wary = function.is_wary or progress < _BEFORE_HUGE_NUMBERS
                text = dump(varier.varied(node))
                repeats[name] = repeats[name] + 1 if text in self._made else 0
                if text not in self._made and spent() < 1:
                    self._made.add(text)
                    size += len(text)
                    yield text, seconds
            if repeats[name] > _MOST_REPEATS:
                del repeats[name]

    def _seed(self, function: _Function) -> Seed:
        pick = self._random.choice
        pool = pick((function.calls, function.finds or function.calls))
        if function.by_line and self._random.random() < 0.5:
            rarities = [self._hits[line] ** -1 for line in function.by_line]
            (pool,) = self._random.choices(list(function.by_line.values()), rarities)
        # Short inputs are quick, and an edit is more likely to hit what matters in them.
        return min(pick(pool), pick(pool), key=lambda each: each[1])

    def learn(self, node: Node, usual: float, seen: dict[str, Any], seconds: float) -> None:
        function = self._functions.setdefault(name := subject(node), _Function())
        function.seconds += seconds
        usual = min(seconds, 2 * usual + 0.001)
        if seen["end"] not in ("returned", "raised"):
            function.is_wary |= seen["end"] != "failed"
            return
        arcs, hit = self._lines.arcs, self._lines.ran & self._lines.targets
        self._hits.update(hit)
        reach = 2 if hit else 1 if arcs else 0
        if reach > function.reach:
            function.reach, function.calls = reach, []
        pools = [function.by_line.setdefault(line, []) for line in hit]
        is_apt = reach == function.reach and (seen["end"] == "returned" or len(function.calls) < 10)
        for pool in [*pools, function.calls] if is_apt else pools:
            if len(pool) < (200 if pool is function.calls else 20):
                pool.append((node, usual))
        error = "" if seen["end"] == "returned" else seen["texts"]["result"].replace('("', " ", 1)
        marks = {(name, each) for each in (*arcs, _DETAILS.sub("", error[:60]))}
        if not marks <= self._known:
            self._known |= marks
            function.finds.append((node, usual))


def _size(node: Node) -> int:
    return len(dump(node))
