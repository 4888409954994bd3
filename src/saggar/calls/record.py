"""Writing down the calls that come into the library from outside it.

Each line is written at once, so that a test which hangs or is killed loses nothing.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import json
import os
import random
import sys
import threading
from importlib.machinery import SourceFileLoader
from time import perf_counter
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, Iterator

from .build import SPECIAL
from .describe import Describer, Unknown, state
from .library import Library, codes_in, fields, is_function
from .recipes import Node, dump, subject, without_history

_MOST_BYTES, _MOST_SECONDS = 48 << 20, 30
_READS = {"open": 0, "ctypes.dlopen": 0, "import": 1, "sqlite3.connect": 0}
_LARGEST = {"tests": 20_000, "benchmark": 4 << 20}
_MIXINS = (
    *("__contains__", "get", "pop", "popitem", "setdefault", "update", "clear"),
    *("index", "count", "append", "extend", "remove", "reverse", "isdisjoint"),
)
_FROM_ONE_LINE, _MOST_DISTINCT, _REPEATS = 25, 30_000, 2000


def start(folder: str) -> None:
    with open(os.path.join(folder, "job.json")) as file, open(os.path.join(folder, "root")) as root:
        job = json.load(file)
        library = Library(root.read().rstrip("\n"), job["files"])
    recorder = Recorder(library, job["of"], os.path.join(folder, "out", "calls"))
    recorder.watch_imports()


class _Thread(threading.local):
    is_inside = False


class _Site:
    """The calls of one function from one line."""

    def __init__(self) -> None:
        self.count, self.repeats, self.to_skip = 0, 0, 0
        self.subject: str | None = None
        """Of the last one, if it could be written down."""


class Recorder:
    def __init__(self, library: Library, of: str, out: str) -> None:
        self._library, self._is_benchmark, self._out = library, of == "benchmark", out
        self._describer, self._thread = Describer(library, _LARGEST[of]), _Thread()
        self._sites: dict[Any, _Site] = {}
        self._seen: set[int] = set()
        self._files: set[str] = set()
        self._callers: set[CodeType] = set()
        self._wrappers: dict[int, Any] = {}
        self._seconds: dict[str, float] = {}
        """In each function since that was last written, and under "" in calls that were not."""
        self._overhead = self._written_at = 0.0
        self._random = random.Random(0)
        self._write("started", True)
        atexit.register(self._write_seconds)

    def watch_imports(self) -> None:
        load = SourceFileLoader.exec_module

        def exec_module(loader: Any, module: ModuleType) -> None:
            library = self._library
            if not (place := library.place(loader.path)):
                self._note_file(loader.path)
                load(loader, module)
                return
            if not library.modules:
                self._begin()
            if library.portable(loader.path) != os.path.join(os.curdir, place):
                self._write("copied", place)
            library.modules[module.__name__] = module
            # What it calls and reads as it loads is its own business.
            was_inside, self._thread.is_inside = self._thread.is_inside, True
            try:
                load(loader, module)
            finally:
                self._thread.is_inside = was_inside
            with contextlib.suppress(Exception):
                self._wrap_module(module)

        setattr(SourceFileLoader, "exec_module", exec_module)  # noqa: B010

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _READS and arguments[1:2] not in (("w",), ("a",), ("x",)):
            self._note_file(arguments[_READS[event]])

    def _note_file(self, path: Any) -> None:
        """One that the library reads may be the product of a build."""
        if self._thread.is_inside and isinstance(path, (str, os.PathLike)):
            path = os.fsdecode(path)
            if (
                path not in self._files
                and "__pycache__" not in path
                and self._library.is_local(path)
            ):
                self._files.add(path)
                if os.path.isfile(path):
                    self._write("read", self._library.portable(path))

    def _begin(self) -> None:
        portable = self._library.portable
        self._write("python", portable(sys.executable))
        self._write("path", [portable(each) for each in sys.path if isinstance(each, str)])
        main = getattr(sys.modules["__main__"], "__file__", None)
        self._write("scripts", main and self._library.place(main))
        sys.addaudithook(self._audit)
        # Each wrapper is a frame more.
        sys.setrecursionlimit(2 * sys.getrecursionlimit())

    def _wrap_module(self, module: ModuleType) -> None:
        for name, value in list(vars(module).items()):
            if is_function(value) and self._library.owns(value):
                if self._is_benchmark or not name.startswith("_"):
                    setattr(module, name, self._wrapper(value, "function", name))
            elif isinstance(value, type) and value.__module__ == module.__name__:
                self._write("fields", [value.__name__, fields(value)])
                with contextlib.suppress(Exception):
                    self._wrap_class(value)
        self._library.add(module)

    def _wrap_class(self, cls: type) -> None:
        for name, member in [*vars(cls).items(), *_mixins(cls)]:
            is_maker = name == ("__new__" if cls.__init__ is object.__init__ else "__init__")  # type: ignore[misc]
            is_private = name.startswith("_") and name not in SPECIAL
            if is_private and not is_maker and (name.endswith("__") or not self._is_benchmark):
                continue
            if type(member) is property and member.fget:
                setter = member.fset and self._wrapper(member.fset, "method", f"={name}")
                getter = self._wrapper(member.fget, "property", name)
                setattr(cls, name, property(getter, setter, member.fdel, member.__doc__))
            elif isinstance(member, (classmethod, staticmethod)):
                how = "method" if isinstance(member, classmethod) else cls
                wrapper = self._wrapper(member.__func__, "maker" if is_maker else how, name)
                setattr(cls, name, type(member)(wrapper))
            elif isinstance(member, FunctionType) or is_function(member):
                setattr(cls, name, self._wrapper(member, "maker" if is_maker else "method", name))

    def _wrapper(self, function: Any, how: Any, name: str) -> Any:
        """`how` is the kind of function, or the class of a static method."""
        is_async = getattr(getattr(function, "__code__", None), "co_flags", 0) & 0x280
        if is_async or not is_function(function):
            return function
        if how == "function" and id(function) in self._wrappers:
            return self._wrappers[id(function)]
        thread, place = self._thread, self._library.place

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if thread.is_inside:
                return function(*args, **kwargs)
            caller = sys._getframe().f_back or sys._getframe()
            if place(caller.f_code.co_filename) and caller.f_globals["__name__"] != "__main__":
                return function(*args, **kwargs)
            thread.is_inside = True
            try:
                return self._record(function, (wrapper, how, name), caller, args, kwargs)
            finally:
                thread.is_inside = False

        for each in ("cache_clear", "cache_info", "cache_parameters"):
            if hasattr(function, each):
                setattr(wrapper, each, getattr(function, each))
        self._wrappers[id(function)] = self._wrappers[id(wrapper)] = wrapper
        return wrapper

    def _record(self, function: Any, what: Any, caller: FrameType, args: Any, kwargs: Any) -> Any:
        key = what[0], caller.f_code.co_filename, caller.f_lineno
        site = self._sites.get(key) or self._sites.setdefault(key, _Site())
        node, began = None, perf_counter()
        if site.to_skip and what[1] != "maker":
            site.to_skip -= 1
        else:
            node = self._describe(what, args, kwargs)
            site.subject = node and subject(node)
        size = self._describer.size
        before = node and what[1] == "method" and state(args[0])
        self._overhead += perf_counter() - began
        began, has_failed = perf_counter(), True
        try:
            result = function(*args, **kwargs)
            has_failed = False
        finally:
            seconds = perf_counter() - began
            if node:
                with contextlib.suppress(Exception):
                    self._keep(node, site, caller.f_code, seconds, has_failed)
            self._count(site.subject or "", seconds)
        if node:
            with contextlib.suppress(Exception):
                self._describer.note(args[0] if what[2] == "__init__" else result, node, size)
                if what[1] == "method" and (result is None or before != state(args[0])):
                    self._describer.note_change(args[0], node, size)
        return result

    def _describe(self, what: Any, args: Any, kwargs: Any) -> Node:
        wrapper, how, name = what
        describer, describer.size = self._describer, 0
        try:
            if self._overhead > _MOST_SECONDS:
                raise Unknown
            if how == "function":
                return describer.call(describer.of(wrapper), args, kwargs)
            if how == "maker":
                cls = type(args[0]) if name == "__init__" else args[0]
                return describer.call(describer.of(cls), args[1:], kwargs)
            if name.startswith("_") and name not in SPECIAL:
                raise Unknown
            owner, args = (how, args) if isinstance(how, type) else (args[0], args[1:])
            member = ["attr", name, describer.of(owner)]
            return member if how == "property" else describer.call(member, args, kwargs)
        except Exception:  # noqa: BLE001 - any object may be given, and the tests must go on.
            return None

    def _keep(self, node: Node, site: _Site, caller: CodeType, seconds: float, fails: bool) -> None:
        began = perf_counter()
        mark = hash(dump(without_history(node) if self._is_benchmark else node))
        if mark in self._seen:
            site.repeats += 1
            site.to_skip = self._random.randrange(site.repeats // _REPEATS * 4 + 1)
        elif len(self._seen) >= _MOST_DISTINCT and self._is_benchmark:
            site.subject, site.to_skip = None, _REPEATS
        else:
            self._seen.add(mark)
            site.count, site.repeats = site.count + 1, 0
            chance = _FROM_ONE_LINE * (4 if fails else 1) / site.count
            is_wanted = self._is_benchmark or self._random.random() < chance
            if is_wanted and not self._write("calls", [dump(node), seconds]):
                site.subject = None
        if caller not in self._callers and self._library.is_local(caller.co_filename):
            self._callers.add(caller)
            self._write("names", [name for code in codes_in(caller) for name in code.co_names])
        self._overhead += perf_counter() - began

    def _count(self, name: str, seconds: float) -> None:
        self._seconds[name] = self._seconds.get(name, 0) + seconds
        if self._is_benchmark and perf_counter() > self._written_at + 0.1:
            self._write_seconds()

    def _write_seconds(self) -> None:
        seconds, self._seconds, self._written_at = self._seconds, {}, perf_counter()
        if seconds:
            self._write("seconds", seconds)

    def _write(self, key: str, value: Any) -> bool:
        """Opened for each line, since tests close descriptors, and fork."""
        with contextlib.suppress(OSError, ValueError, TypeError), _open(self._out, "ab", 0) as file:
            if key != "calls" or file.tell() < _MOST_BYTES:
                return bool(file.write(f"{dump([key, value])}\n".encode()))
        return False


def _mixins(cls: Any) -> Iterator[tuple[str, Any]]:
    """What it inherits from a base such as Mapping, and a speed-up may write out. Otherwise a
    test for membership would be recorded as the `__getitem__` that it ends in."""

    def inherited(name: str) -> Any:
        def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(super(cls, self), name)(*args, **kwargs)

        return functools.wraps(getattr(cls, name))(method)

    for name in _MIXINS:
        owner = next((base for base in cls.__mro__ if name in vars(base)), cls)
        if owner.__module__ == "collections.abc":
            yield name, inherited(name)


# Tests replace it with a mock.
_open = open
