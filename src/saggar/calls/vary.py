"""Calls like the recorded ones, in which each argument keeps its type."""

from __future__ import annotations

import math
import random
import re
from typing import Any, Collection, Iterable

from .patterns import examples
from .recipes import Node, Path, as_made, at, children, is_method, kind, replaced, subject

_SPACES = ["\n", "\n", "\n", " ", " ", "\t", "\r", "\r\n", "\n\n", "\f", "\v", "\x1c", "\x85"]
_CONTROLS = [chr(each) for each in (*range(32), 127)]
_ODD = [
    *"\0\x01\x1b\x1f\x7f\x80\xa0\xad\u2028\u3000\u200b\u200d\ufeff\ufe0f\u0301",
    *"\xe9\xc9\xdf\u0130\u0131\u017f\u212a\u03a3\u0416\u05d0\u4e2d\uff21\U0001f600",
    *"\u0663\uff11\xb2\xbd",
]
# For the methods of a string, texts on which they do more than their names suggest.
_SURPRISES = {
    "isdigit isdecimal isnumeric isalnum": ["\xb2", "1\xb2", "\u2460", "\u0663", "\xbd", "1_0"],
    "isalpha isalnum isidentifier islower isupper": ["\xe9", "\xaa", "\u4e2d", "\u01c5"],
    "lower upper casefold title capitalize": ["\xdf", "\u0130", "\u212a", "\u0391\u03a3"],
    "isspace split strip lstrip rstrip splitlines": ["\x1c", "\x85", "\xa0", "\u2028", "\f"],
}
_SIGNS = [*"\"'\\.,;:-_+*/=<>()[]{}#%&|!?@$^~`019aAzZ", "00", "\\n", "e5", "nan", "inf"]
_INTEGERS = [0, 0, 1, 1, -1, -1, 2, 3, -2, 7, 10, 16, 63, 64, 100, 127, 128, 255, 256, 257, 1000]
_HUGE = [65535, 65536, 2**31, -(2**31), 2**32, 2**53 + 1, 2**63, 2**64 + 1, 10**20]
_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 0.1, 1e-3, 1e3, math.nan, math.nan, math.inf, -math.inf]
_TOKEN = re.compile(r"[^\W\d_]+|\d+|\s+|.", re.DOTALL)
_NAME = re.compile(r"(?<![\\\w])[^\W\d]\w{2,40}")
_SIZED = ("list", "set", "frozenset", "dict")
_VALUES = ("str", "int", "float", "bool", "call", "after", *_SIZED)
_LONGEST = 5000


class Varier:
    def __init__(
        self,
        chance: random.Random,
        calls: Iterable[Node],
        constants: list[Any],
        patterns: Iterable[Any] = (),
        methods: Collection[str] = (),
    ) -> None:
        self._random = chance
        self._shapes = list(filter(None, (examples(each, chance) for each in patterns)))
        """For each pattern, some texts that it would take."""
        self._surprises = [
            texts for names, texts in _SURPRISES.items() if set(methods).intersection(names.split())
        ]
        self._stock: dict[str, list[Node]] = {}
        """What the recorded calls have in each place."""
        self._steps: dict[str, list[Node]] = {}
        """The methods that they call on each kind of object."""
        self.is_wary = False
        """Of huge numbers, which can make a call run out of time."""
        for call in calls:
            for path, slot in self._spots(call):
                self._stock.setdefault(slot, []).append(at(call, path))
            if is_method(call):
                self._steps.setdefault(subject(call[1][2]), []).append(call)
        self._sorted = {slot for slot, stock in self._stock.items() if _are_sorted(stock)}
        """Where every list is sorted, the function may need that."""
        texts = [c.decode("latin-1") if type(c) is bytes else c for c in constants]
        texts = [each for each in texts if type(each) is str and each]
        self._words = [*texts, *(word for each in texts for word in _TOKEN.findall(each[:400]))]
        self._names = sorted({name for each in texts for name in _NAME.findall(each[:2000])})
        self._numbers = [c for c in constants if type(c) in (int, float) and abs(c) < 2**70]

    def _spots(self, node: Node, path: Path = (), slot: str = "") -> list[tuple[Path, str]]:
        """Where a value could be another, and which argument of what that is."""
        what = kind(node)
        name = subject(node) if what in ("call", "attr", "after") else what
        found = [(path, f"{slot} {name}")] if path and what in _VALUES else []
        places: Any = children(node)
        for index in places if len(places) < 12 else self._random.sample(places, 8):
            inner = f"{slot}/{index if what in ('pair', 'tuple') else what}"
            if what in ("call", "attr", "keyword"):
                inner = slot[:-1] + node[1] if what == "keyword" else f"{name} {index}"
            spots = self._spots(node[index], (*path, index), inner)
            # What `after` holds must stay a method's call.
            found += spots[1:] if what == "after" else spots
        return found

    def varied(self, call: Node) -> Node:
        for _ in range(self._random.choice((1, 1, 1, 1, 2, 2, 3))):
            spots = self._spots(call)
            if is_method(call) and self._random.random() < 0.12:
                call = self._with_another_past(call)
            elif spots:
                weights = [_WEIGHTS.get(kind(at(call, path)), 1) for path, _ in spots]
                call = self._at(call, *self._random.choices(spots, weights)[0])
        for path, slot in self._spots(call) if self._sorted else ():
            if slot in self._sorted and _may_sort(items := at(call, path)):
                call = replaced(call, path, ["list", *sorted(items[1:])])
        return call

    def _with_another_past(self, call: Node) -> Node:
        """A stale cache shows when a call is made, then a change, and then the call again."""
        owner = call[1][2]
        if kind(as_made(owner)) == "name":
            return call
        others = self._steps.get(subject(owner), [call])
        for step in [*self._random.choice(([call], [], [call])), self._random.choice(others)]:
            owner = ["after", replaced(step, (1, 2), owner)]
        return replaced(call, (1, 2), owner)

    def _at(self, call: Node, path: Path, slot: str) -> Node:
        value, pick = at(call, path), self._random.choice
        stock, what = self._stock.get(slot) or [value], kind(value)
        if what in _SIZED:
            return resized(call, path, self._order(len(value) - 1)) if value[1:] else call
        if what in ("call", "after") or self._random.random() < 0.08:
            new = pick(stock)
        elif what == "str" and len(stock) > 2 and all(len(each) == 1 for each in stock[:50]):
            new = self._piece(stock)[:1] or value
        elif what == "str" and self._shapes and self._random.random() < 0.15:
            new = self._reshaped(value)
        elif what == "str":
            new = self._text(value, stock)[: max(_LONGEST, len(value) + 50)]
        else:
            new = not value if what == "bool" else self._number(value)
        return replaced(call, path, new)

    def _length(self) -> int:
        sizes = [int(n) for n in self._numbers if 1 < n < _LONGEST] or [8]
        near = self._random.choice(sizes) + self._random.choice((-1, 0, 1, 1))
        return self._random.choice((near, near, 17, 70, 300, 1100))

    def _order(self, size: int) -> list[int]:
        """Which of the items to have."""
        chance, items = self._random, list(range(size))
        start, end = sorted((chance.randrange(size), chance.randrange(size + 1)))
        swapped = [*items]
        swapped[start], swapped[end - 1] = items[end - 1], items[start]
        orders = [[], [start], items[start:end], items[:start] + items[end:], items[::-1], swapped]
        orders += [[*items, start], items[:end] + items[start:], chance.choices(items, k=size)]
        orders += [chance.sample(items, min(size, 4)), [start] * 3]
        return (
            chance.choices(items, k=self._length())
            if chance.random() < 0.08
            else chance.choice(orders)
        )

    def _number(self, value: Any) -> Any:
        pick, cls = self._random.choice, type(value)
        near = [value + 1, value - 1, -value, value * 2, value * 10]
        named = [cls(each) + pick((-1, 0, 0, 1)) for each in self._numbers] or near
        if cls is float:
            return pick(pick((near, named, _FLOATS, _FLOATS)))
        if self._random.random() < 0.06 and not self.is_wary:
            return pick(_HUGE)
        return pick(pick((near, near, named, _INTEGERS, [self._random.randint(0, abs(value) + 9)])))

    def _piece(self, stock: list[str]) -> str:
        pick = self._random.choice
        point = self._random.randrange(2 * pick((0x80, 0x80, 0x800, 0x3400, 0x20000)))
        point = (
            int(pick(self._numbers)) + pick((-1, 0, 1))
            if point % 2 and self._numbers
            else point // 2
        )
        letters = [chr(point)] if 0 <= point < 0xD800 or 0xE000 <= point < 0x110000 else _ODD
        tokens = _TOKEN.findall(pick(stock)[:80]) or _SIGNS
        return pick(pick((_SPACES, _SPACES, _ODD, _SIGNS, self._words or _SIGNS, tokens, letters)))

    def _pieces(self, stock: list[str]) -> str:
        """Two faults at once show which of them is found first."""
        pick = self._random.choice
        if self._random.random() < 0.75:
            return self._piece(stock)
        two = self._piece(stock) + self._piece(stock)
        return pick((two, two[0] * pick((2, 3, 5)), pick(_CONTROLS) + pick(_CONTROLS)))

    def _text(self, text: str, stock: list[str]) -> str:
        chance, pick = self._random, self._random.choice
        if self._names and chance.random() < 0.12 and (names := [*_NAME.finditer(text[:2000])]):
            # A name that the change mentions, or nearly, where the input has another.
            old, name = pick(names), pick(self._names)
            name = pick((name, self._respelt(name), name + pick(("x", pick(self._names)))))
            return text[: old.start()] + name + text[old.end() :]
        spot = chance.randint(0, len(text))
        token = _TOKEN.match(text, _start_of_word(text, spot))
        start, end = token.span() if token else (spot, spot)
        if self._surprises and chance.random() < 0.2:
            start, end = pick(((0, len(text)), (start, end), (end, end)))
            return text[:start] + pick(pick(self._surprises)) + text[end:]
        if chance.random() < 0.5:
            cuts = [(0, 0), (len(text),) * 2, (spot, spot), (start, start), (start, end)]
            start, end = pick([*cuts, *cuts[1:], (spot, spot + 1)])
            return text[:start] + self._pieces(stock) + text[end:]
        word, other, far = text[start:end], pick(stock), chance.randint(start, len(text))
        edits = [
            lambda: text[:start] + self._respelt(word) + text[end:],
            lambda: text[:start] + self._respelt(word) + text[end:],
            lambda: text[:start] + self._respelt(word) + text[end:],
            lambda: text[:spot] + self._piece(stock)[:1] + text[spot + 1 :],
            lambda: text[:spot] + self._piece(stock)[:1] + text[spot + 1 :],
            lambda: pick((text.upper, text.lower, text.swapcase, text.title))(),
            lambda: text[:start] + text[pick((end, far)) :],
            lambda: pick((text[:spot], text[spot:], text[start:far], text[start : start + 80])),
            lambda: text[:far] + text[start:],
            lambda: text[:start] + other[chance.randint(0, len(other)) :],
            lambda: text + pick(("", " ", "\n", ",")) + other,
            lambda: pick(("", self._piece(stock), self._piece(stock), text * 2)),
            lambda: text[:start] + pick((word, text[start:far][:40])) * self._length() + text[end:],
        ]
        return str(chance.choices(edits, [*[3] * 12, 1])[0]())

    def _reshaped(self, text: str) -> str:
        """Where the text has one example of a pattern, it gets another. Or else it gets any."""
        chance, head = self._random, text[:500]
        for shape in chance.sample(self._shapes, len(self._shapes)) * (chance.random() < 0.6):
            if found := [each for each in shape if len(each) > 2 and each in head]:
                return text.replace(chance.choice(found), chance.choice(shape), 1)
        spot = _start_of_word(text, chance.randint(0, len(text)))
        start, end = chance.choice(((0, len(text)), (spot, len(text)), (spot, spot)))
        return text[:start] + chance.choice(chance.choice(self._shapes)) + text[end:]

    def _respelt(self, word: str) -> str:
        pick, spot = self._random.choice, self._random.randrange(len(word) or 1)
        if word.isascii() and word.isdigit() and len(word) < 30:
            foreign = "".join(chr(0x660 + int(digit)) for digit in word)
            number = str(self._number(int(word)))
            return pick((number, number, number, f"0{word}", f"{word}0", f"{word}_0", foreign))
        start, letter, end = word[:spot], word[spot : spot + 1], word[spot + 1 :]
        letters = ("", letter * 2, letter.swapcase(), pick("aeisxz"), pick("aeisxz"))
        return pick((start + pick(letters) + end,) * 4 + (word.upper(), word + pick("sx_1"), start))


_WEIGHTS = {"str": 4, "int": 3, "float": 3, "list": 3}


def _start_of_word(text: str, spot: int) -> int:
    start = spot
    while start > max(spot - 40, 0) and text[start - 1 : start + 1].isalnum():
        start -= 1
    return start


def resized(call: Node, path: Path, order: list[int]) -> Node:
    """Lists of one length beside each other, such as a matrix's rows, stay of one length."""
    parent, own = at(call, path[:-1]), at(call, path)

    def new(other: Node) -> Node:
        is_like = other is own or (kind(other) == kind(own) == "list" and len(other) == len(own))
        return [other[0], *(other[each + 1] for each in order)] if is_like else other

    return replaced(call, path[:-1], [new(each) for each in parent])


def _may_sort(node: Node) -> bool:
    return {*map(kind, node[1:])} in (set(), {"int"}, {"float"}, {"str"})


def _are_sorted(nodes: list[Node]) -> bool:
    is_long = any(kind(each) == "list" and len(each) > 4 for each in nodes)
    return is_long and all(_may_sort(each) and each[1:] == sorted(each[1:]) for each in nodes)
