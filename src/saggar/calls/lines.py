"""Which of the changed lines a call runs, and the constants that stand near them."""

from __future__ import annotations

import ast
import contextlib
import dis
import sys
from types import FrameType
from typing import Any, Iterator

from . import patterns
from .library import Library, codes_in

_MOST_STEPS = 20_000


class Lines:
    def __init__(self, library: Library, changed: dict[str, list[int]]) -> None:
        self._library, self._steps = library, 0
        self._changed = {file: set(lines) for file, lines in changed.items()}
        self.arcs: set[tuple[str, int, int]] = set()
        """Of the last call, in the changed files: each step from one line to the next."""
        self.constants: list[Any] = []
        self.methods: set[str] = set()
        """The names after a dot, in the changed lines and the functions around them."""
        self.runnable: set[tuple[str, int]] = set()
        self.targets: set[tuple[str, int]] = set()
        """The changed lines, and those that use a global that has changed."""
        for file, lines in self._changed.items():
            with contextlib.suppress(SyntaxError, ValueError):
                self._study(file, lines)

    def _study(self, file: str, lines: set[int]) -> None:
        tree = ast.parse(source := self._library.read(file))
        codes = codes_in(compile(tree, file, "exec", dont_inherit=True))
        starts = {line for code in codes for _, line in dis.findlinestarts(code)}
        self.runnable |= {(file, line) for line in lines & starts}
        nodes: list[Any] = [node for node in ast.walk(tree) if hasattr(node, "lineno")]

        def is_touched(node: Any) -> bool:
            return not lines.isdisjoint(range(node.lineno, node.end_lineno + 1))

        assigned = [
            n for n in nodes if isinstance(n, (ast.Assign, ast.AnnAssign)) and is_touched(n)
        ]
        inner = {id(x) for n in nodes if isinstance(n, ast.FunctionDef) for x in ast.walk(n)}
        parts = (x for n in assigned if id(n) not in inner for x in ast.walk(n))
        names = {x.id for x in parts if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
        uses = {n.lineno for n in nodes if getattr(n, "id", getattr(n, "attr", None)) in names}
        self.targets |= {(file, line) for line in lines | uses}
        near = [n for n in nodes if isinstance(n, ast.FunctionDef) and is_touched(n)]
        prose = {id(n.value) for n in nodes if isinstance(n, ast.Expr)}
        for node in [
            *(n for n in nodes if n.lineno in lines),
            *(x for n in near for x in ast.walk(n)),
        ]:
            if isinstance(node, ast.Constant) and id(node) not in prose:
                self.constants.append(node.value)
            elif isinstance(node, ast.Attribute):
                self.methods.add(node.attr)
        # Such as a verbose pattern, of which one line in the middle has changed.
        texts = source.decode(errors="replace").split("\n")
        for node in (n for n in nodes if isinstance(n, ast.Constant) and id(n) not in prose):
            inside = lines.intersection(range(node.lineno + 1, node.end_lineno or 0))
            self.constants += [texts[line - 1].strip() for line in sorted(inside)]

    def patterns(self) -> list[Any]:
        """The library's regular expressions, of which those in the changed lines come first."""
        texts = {f: self._library.read(f).decode(errors="replace") for f in self._library.files}
        changed = (
            line
            for file, numbers in self._changed.items()
            for number, line in enumerate(texts.get(file, "").split("\n"), 1)
            if number in numbers
        )
        return patterns.in_use("\n".join(texts.values()), "\n".join(changed))

    @contextlib.contextmanager
    def traced(self, most: float = _MOST_STEPS) -> Iterator[None]:
        self.arcs, self._steps, self._most = set(), 0, most
        sys.settrace(self._enter if self._changed else None)
        try:
            yield
        finally:
            sys.settrace(None)

    def _enter(self, frame: FrameType, *_: Any) -> Any:
        file, last = self._library.place(frame.f_code.co_filename), 0
        if file not in self._changed:
            return None

        def step(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal last
            if event == "line":
                self.arcs.add((file, last, frame.f_lineno))
                last, self._steps = frame.f_lineno, self._steps + 1
                if self._steps > self._most:
                    sys.settrace(None)
            return step

        # No event names the line of a `def` whose body runs.
        self.arcs.add((file, 0, frame.f_lineno))
        return step

    @property
    def ran(self) -> set[tuple[str, int]]:
        return {(file, line) for file, _, line in self.arcs}
