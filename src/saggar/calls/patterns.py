"""Texts in the shape of the library's regular expressions, which spell out what its inputs may be.

No pattern is run, since one can take for ever on a text that it was not written for.
"""

from __future__ import annotations

import importlib
import random
import re
import sys
import warnings
from typing import Any

_PARSER = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_MOST_PATTERNS, _DRAWS, _MOST_STEPS, _PART = 30, 100, 300, 10
_ANY = "abxZ019 _-.\xe9"
_CATEGORIES = {"CATEGORY_DIGIT": "0129", "CATEGORY_SPACE": "  \t\n", "CATEGORY_WORD": "abxZ09_"}


def in_use(source: str, changed: str) -> list[Any]:
    """Those that have been compiled so far, and stand in that source. The changed come first."""
    found = list(getattr(re, "_cache", {}).values())
    own = [each for each in found if type(each.pattern) is str and _stands_in(each.pattern, source)]
    return sorted(own, key=lambda each: not _stands_in(each.pattern, changed))[:_MOST_PATTERNS]


def _stands_in(pattern: str, source: str) -> bool:
    """It may have been put together from parts."""
    line = max(map(str.strip, pattern.split("\n")), key=len)
    return any(line[start : start + _PART] in source for start in (0, len(line) // 2))


def examples(pattern: Any, chance: random.Random) -> list[str]:
    """Anchors and what it looks around for are ignored, so some may not match."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = _PARSER.parse(pattern.pattern, pattern.flags)
    return sorted({_example(tree, chance) for _ in range(_DRAWS)} - {""})


def _example(tree: Any, chance: random.Random) -> str:
    text, pending = "", list(tree)[::-1]
    for _ in range(_MOST_STEPS):
        if not pending:
            break
        code, value = pending.pop()
        if (what := str(code)) == "BRANCH":
            pending += list(chance.choice(value[1]))[::-1]
        elif what in ("SUBPATTERN", "ATOMIC_GROUP"):
            pending += list(value[-1] if what == "SUBPATTERN" else value)[::-1]
        elif what.endswith("_REPEAT"):
            count = min(value[0] + chance.choice((0, 0, 0, 1, 1, 3)), value[1], _MOST_STEPS)
            pending += list(value[2])[::-1] * count
        elif what == "IN" and str(value[0][0]) != "NEGATE":
            pending.append(chance.choice(value))
        else:
            text += _character(what, value, chance)
    return text


def _character(what: str, value: Any, chance: random.Random) -> str:
    if what in ("LITERAL", "RANGE"):
        point = value if what == "LITERAL" else chance.choice((*value, chance.randint(*value)))
        return "" if 0xD800 <= point < 0xE000 else chr(point)
    is_one = what in ("ANY", "NOT_LITERAL", "IN", "CATEGORY")
    return chance.choice(_CATEGORIES.get(str(value), _ANY)) if is_one else ""
