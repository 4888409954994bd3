"""What is recorded, and what counts as a difference. One library has a function for each rule."""

import json
import os
import random
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support import write

from saggar.calls import patterns, recipes, shrink
from saggar.calls.explore import Explorer
from saggar.calls.lines import Lines
from saggar.calls.neighbours import neighbour
from saggar.calls.vary import Varier
from saggar.engine.judging.calls import changes, differences, passes, replaying, scores
from saggar.engine.judging.calls.passes import Pass
from saggar.engine.judging.calls.recording import Recorder, library, subject
from saggar.engine.judging.errand import Outcome
from saggar.engine.record.state_folder import StateFolder
from saggar.pack import manifest
from saggar.system.masking import Mask

# The body of `f(x)` before and after, the test's x, and how the difference is told, if it is one.
FUNCTIONS = {
    "result": ("return 2", "return 3", r'"ab\n"', r'result("ab\n") was 2, is 3'),
    "type": ("return 1", "return True", "0", "type(0) was 1, is True"),
    "last_digit": ("return sum(x)", "return sum(x[::-1])", "[0.1, 0.2, 0.3]", None),
    "digits_in_text": ("return '1.1'", "return '1.10'", "0", 'was "1.1", is "1.10"'),
    "nan": ("return x", "return int(x)", "float('nan')", "nan(nan) was nan, raises ValueError("),
    "sorts_nan": ("return sorted(x)", "return sorted(x[::-1])", "[2.0, float('nan'), 1.0]", None),
    "own_text": ("raise OSError('a')", "raise OSError('b')", "0", 'raises OSError("b")'),
    "own_type": ("raise OSError('a')", "raise TypeError('a')", "0", 'raised OSError("a"), raises'),
    "accident": ("return x[0]", "raise ValueError", "[]", None),
    "accident_gone": ("return x[0]", "return 0", "[]", 'raised IndexError("list index out'),
    "argument": ("return sorted(x)", "x.sort(); return x", "[2, 1]", "given was [2, 1], is [1, 2]"),
    "output": ("print('a')", "pass", "0", r'output(0) printed "a\n", prints ""'),
    "warning": ("warnings.warn('old')", "pass", "0", 'warnings UserWarning("old"), gives none'),
    "lazy": ("yield from x", "return iter(list(x))", "(n for n in [1, 2])", None),
    "lazy_item": ("yield from x", "yield 1", "iter([1, 2])", "was iter([1, 2]), is iter([1])"),
    "late_error": ("raise OSError; yield", "raise OSError", "0", None),
    "endless": ("return itertools.count()", "return itertools.count(0, 1)", "0", None),
    "callback": ("return x(1)", "return x(2)", "lambda n: n + OFFSET", "(<lambda>) was 11, is 12"),
    "file": ("return x.read()", "return x.read(1)", "io.BytesIO(b'ab')", "was b'ab', is b'a'"),
    "foreign": ("return x", "return -x", "decimal.Decimal(1)", "is Decimal('-1')"),
    "address": ("return repr(object())", "a = object(); return repr(object())", "0", None),
    "checkout": ("return x, __file__", "return x, __file__", "os.getcwd()", None),
    "shared": ("return [x]", "return KEPT", "1", "every caller the same object"),
    "hangs": ("return 1", "any(iter(int, 1))", "0", "was 1, now does not end in time"),
    "hung": ("while 'again' in AGAIN: pass", "return 1", "0", None),
    "hoards": ("return 1", "return len(bytes(1 << 33))", "0", "was 1, now runs out of memory"),
    "spawns": ("return 0", "return os.system('touch spawned')", "0", None),
    "writes": ("return 0", "open('written', 'w')", "0", "now writes a file outside the home"),
    "frames": ("return x and frames(x - 1)", "return x and (lambda: frames(x - 1))()", "600", None),
    "secret": ("return x", "return x + '!'", "'hunter2-hunter2'", "[masked API_KEY]!"),
}
HEAD = "import itertools, os, sys, warnings\nfrom collections.abc import Mapping\n"
HEAD += "KEPT, AGAIN = [1], ['again'] * ('pytest' not in sys.argv)\n"
OLD = """
class Bag:
    def __init__(self, name):
        self.name, self.inner = name, []
    def __repr__(self):
        return f"<Bag @ {id(self)}>"
    def add(self, item):
        self.inner.append(item)
    def total(self):
        return sum(self.inner)
    def __eq__(self, other):
        return self.name == other.name
    def __hash__(self):
        return hash(self.name)
class Table(Mapping):
    __iter__, __len__ = lambda self: iter("a"), lambda self: 1
    def __getitem__(self, key):
        return {"a": 1}[key]
def helper():
    return 1
def uses_helpers():
    return helper() + _hidden.looks_public()
"""
NEW = """
class Bag:
    __slots__ = ("name", "inner", "added", "_sum")
    def __init__(self, name):
        self.name, self.inner, self.added, self._sum = name, {}, 0, 0
    def __repr__(self):
        return f"<Bag @ {id(self)}>"
    def add(self, item):
        self._sum = item
    def total(self):
        return self._sum
    def __eq__(self, other):
        return self.name == other.name
    def __hash__(self):
        return hash((self.name, 1))
class Table(Mapping):
    __iter__, __len__ = lambda self: iter("a"), lambda self: 1
    def __getitem__(self, key):
        return {"a": 1}[key]
    def __contains__(self, key):
        return key in "a"
def uses_helpers():
    return 2
"""
TESTS = """
import contextlib, decimal, io, os, sys, threading
sys.argv.append("pytest")
import lib, lib._hidden, sitecustomize
assert sitecustomize.IS_THE_USERS
OFFSET = 10
bag = lib.Bag("a")
bag.name, repr(bag), hash(bag), bag == lib.Bag("a")
bag.add(1), bag.total(), bag.add(2), bag.total()
class Own(lib.Mapping):
    get = lambda self, key: "own"
class Both(lib.Table, Own): pass
assert "" not in lib.Table() and Both().get("a") == "own"
lib.uses_helpers(), lib._hidden.looks_public(), lib.result(threading.Lock())
"""


def source(side, more):
    functions = (f"def {name}(x):\n    {row[side]}\n" for name, row in FUNCTIONS.items())
    return f"{HEAD}from . import _hidden\n{more}{''.join(functions)}"


def runner(checkout, scratch):
    """Runs an errand with no seal, so the calls are only made again."""

    def run(errand):
        folder = write(scratch / str(len(list(scratch.iterdir()))), errand.given)
        (folder / "out").mkdir()
        env = {"PATH": os.defpath, "SAGGAR_FOLDER": str(folder)}
        done = subprocess.run(errand.text, shell=True, cwd=checkout, env=env, timeout=280)
        left = {path.name: path.read_bytes() for path in (folder / "out").iterdir()}
        return Outcome(f"exited {done.returncode}" if done.returncode else None, left=left)

    return run


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """The recording, and what is told of each call. SAGGAR_TEST_PYTHON tries another Python."""
    top = tmp_path_factory.mktemp("calls").resolve()
    calls = (
        f"with contextlib.suppress(Exception): lib.{n}({r[2]})\n" for n, r in FUNCTIONS.items()
    )
    common = {"check.py": TESTS + "".join(calls), "src/sitecustomize.py": "IS_THE_USERS = True"}
    common["src/lib/_hidden.py"] = "def looks_public():\n    return 1\n"
    (scratch := top / "scratch").mkdir()
    old, new = (
        runner(write(top / name / "code", common | {"src/lib/__init__.py": text}), scratch)
        for name, text in {"old": source(0, OLD), "new": source(1, NEW)}.items()
    )
    command = f"PYTHONPATH=src {PYTHON} check.py"
    judge = manifest.Judge(check_cmd=command, measure_cmd="true", direction="lower")
    pack = SimpleNamespace(
        manifest=SimpleNamespace(judge=judge, world=manifest.World()),
        injects={},
        components=[],
        may_edit=lambda path: path.startswith("src/lib/"),
    )
    checkout = SimpleNamespace(trees=dict, tracked=lambda _: {*common, "src/lib/__init__.py"})
    recording = Recorder(pack, StateFolder(top), checkout, {}, old).record()
    job = {"files": recording.files, "seeds": [1], "seconds": 100, "in_full": True}
    job["batches"] = [recording.calls]
    olds, news = (
        replaying._replayed(replaying._run(run, recording, dict(job))[0]).batches[0]
        for run in (old, new)
    )
    mask, told = Mask({"API_KEY": "hunter2-hunter2"}), {}
    for call in recording.calls:
        sides = olds[call], news[call]
        words = differences.differs(*sides) and differences.in_words([call[0]], *sides, mask)
        told.setdefault(subject(call[0]), []).append(words or None)
    assert not {"spawned", "written"} & set(os.listdir(top / "new/code"))
    return recording, told


PYTHON = os.environ.get("SAGGAR_TEST_PYTHON", sys.executable)


def test_what_a_caller_can_see_is_compared_and_nothing_else(compared):
    """One test, so that one worker makes the recording."""
    recording, told = compared
    for name, (*_, expected) in FUNCTIONS.items():
        (words,) = told.pop(f"lib:{name}")
        assert words is None if expected is None else expected in (words or ""), (name, words)
    assert set(told.pop("lib:Bag.total")) == {None, 'Bag("a").add(1).add(2).total() was 3, is 2'}
    (inherited,) = told.pop("lib:Table.__contains__")
    assert inherited.endswith("was False, is True")
    methods = [f"lib:Bag{each}" for each in ("", ".__repr__", ".__hash__", ".__eq__", ".add")]
    assert {name: set(each) for name, each in told.items()} == {
        name: {None} for name in [*methods, "lib:uses_helpers"]
    }
    assert recording.summary.endswith(
        "measure_cmd starts no Python 3.8 or later that heeds PYTHONPATH"
    )


def call(*arguments):
    return ["call", ["name", "lib:f"], *arguments]


def variations(recorded, constants=(), count=1500, shapes=()):
    varier = Varier(random.Random(1), [recorded], list(constants), map(re.compile, shapes))
    return [varier.varied(recorded) for _ in range(count)]


def test_a_variation_keeps_each_type_and_meets_the_edges():
    made = variations(
        call("os_name", 5, 1.5, ["bytes", "b"], ["keyword", "on", True]), ["zz", 4242]
    )
    kinds = {(*map(recipes.kind, each[2:]), type(each[-1][2])) for each in made}
    assert kinds == {("str", "int", "float", "bytes", "keyword", bool)}
    texts, integers, floats = ({repr(each[n]) for each in made} for n in (2, 3, 4))
    assert {"''", r"'os_name\n'", "'OS_NAME'"} <= texts and any("zz" in each for each in texts)
    assert {"0", "-1", "4242"} <= integers and {"nan", "inf"} <= floats


def test_a_name_from_the_middle_of_a_changed_pattern_is_tried_misspelt():
    source = b'NAME = r"""\n  os_name\n  |platform_[a-z]+\n"""\n'
    constants = Lines(SimpleNamespace(read=lambda _: source), {"lib.py": [3]}).constants
    assert call("platform_x == 1") in variations(call("os_name == 1"), constants)


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        (r"v?(?:(?P<epoch>[0-9]+)!)?\d+(?:\.\d+)*", r"\d!\d"),
        ("(?x) os_name  # or\n | platform_(release|system)", "platform_system"),
        (r"(?>[^\n]{2})\s*+[\w-]+?", r"(?s)...."),
        (r"[\ud7ff-\ue000]?x", ".."),
    ],
)
def test_the_examples_of_a_pattern_match_it_and_go_down_its_branches(pattern, wanted):
    found = patterns.examples(re.compile(pattern), random.Random(1))
    assert any(re.search(wanted, each) for each in found) and "".join(found).encode()
    assert 2 * sum(bool(re.fullmatch(pattern, each)) for each in found) > len(found)


def test_the_examples_of_a_pattern_are_short_whatever_it_repeats():
    found = patterns.examples(re.compile(r"(((a{900}){900}){900}\b)+(?=b)\1"), random.Random(1))
    assert 0 < max(map(len, found)) < 300


def test_only_the_librarys_own_patterns_count_and_the_changed_ones_first():
    old, new, _ = map(re.compile, ("steady_[0-9]+", "^" + "altered_[a-z]+ing", "another's_[a-z]"))
    changed = 'B = re.compile("^" + "altered_[a-z]+ing")'
    found = patterns.in_use(f'A = re.compile("steady_[0-9]+")\n{changed}', changed)
    assert [each for each in found if "_[" in each.pattern] == [new, old]


def test_a_part_of_a_text_that_a_pattern_takes_becomes_another_that_it_takes():
    made = variations(call("a; os_name == 1"), count=100, shapes=["os_name|sys_[a-z]+|extra"])
    assert any(re.fullmatch("a; sys_[a-z]+ == 1", each[2]) for each in made)


@pytest.mark.parametrize(("line", "is_met"), [(3, True), (5, False)])
def test_a_method_in_the_change_brings_the_texts_that_surprise_it(line, is_met):
    source = (
        b"def f(s):\n    if s.isdigit(): return int\n    return s\ndef g(s):\n    return s.kind\n"
    )
    methods = Lines(SimpleNamespace(read=lambda _: source), {"lib.py": [line]}).methods
    varier = Varier(random.Random(1), [call("451.0")], [], (), methods)
    assert (call("\u2460") in [varier.varied(call("451.0")) for _ in range(500)]) == is_met


def test_huge_numbers_cannot_use_up_the_time_of_the_other_variations():
    lines = SimpleNamespace(constants=[], patterns=list, methods=(), arcs=set())
    lines.ran = lines.targets = set()
    explorer, numbers = Explorer(lines, 1, [[recipes.dump(call("a", 5)), 0.001]]), []
    for text, usual in explorer.calls(lambda: 0, 2000):
        explorer.learn(node := json.loads(text), usual, {"end": "returned"}, 0.001)
        numbers.append(abs(node[3]))
    assert max(numbers[:1300]) < 2**31 <= max(numbers)


def test_a_variation_keeps_lists_sorted_and_of_one_length():
    made = variations(call(["list", 1, 2, 3, 4], ["list", 9, 3, 5, 1]))
    assert all(len(a) == len(b) and a[1:] == sorted(a[1:]) for *_, a, b in made)
    assert {0, 1, 5} <= {len(each[2]) - 1 for each in made}


def test_a_variation_asks_an_object_before_it_changes_it():
    bag = ["call", ["name", "lib:Bag"]]
    add, total = ["call", ["attr", "add", bag], 1], ["call", ["attr", "total", bag]]
    varier = Varier(random.Random(1), [add, total], [])
    assert "Bag().total().add(1).total()" in {
        recipes.words(varier.varied(total)) for _ in range(300)
    }


def test_shrinking_ends_at_what_matters():
    node, chance = call("some words\nand more of them", ["list", 7, 8]), random.Random(1)
    for _ in range(7):
        smaller = map(json.loads, shrink.smaller(node, chance, 120))
        node = next((each for each in smaller if "\n" in each[2]), node)
    assert recipes.words(node) == r'f("\n", [])'


@pytest.mark.parametrize(
    ("arguments", "near"),
    [
        (["1.2.3", "utf-8"[:3]], ["1.2.4", "utf"]),
        (["a" * 50], ["a" * 25 + "b" + "a" * 24]),
        ([30], [28]),
        ([1024], [1024]),
        ([["list", *range(30)], 50], [["list", *range(29)], 50]),
        (["name"], ["name"]),
    ],
)
def test_a_neighbour_differs_by_one_character_item_or_step(arguments, near):
    assert neighbour(call(*arguments)) == call(*near)


def timings(start, seconds, waits=0, clock=None):
    return [Pass([start] * 2, {"3 f": [s, clock or s]}, waits) for s in seconds]


STEADY = [0.1, 0.101, 0.099]


@pytest.mark.parametrize(
    ("ours", "is_left"),
    [
        (timings(0.02, [0.105, 0.104, 0.106]), False),
        (timings(0.02, [0.07, 0.071, 0.069]), True),
        (timings(0.02, [0.06, 0.14, 0.09]), None),
        (timings(0.02, [0.105, 0.104]), None),
        # A table that is built at import, one that pays for itself, and one that costs nothing.
        (timings(0.12, [0.001] * 3), False),
        (timings(0.05, [0.001] * 3), True),
        (timings(0.023, [0.07] * 3), True),
        # A quicker import, and less sleep.
        (timings(0.001, STEADY), True),
        (timings(0.02, STEADY, waits=50, clock=0.05), True),
    ],
)
def test_only_a_gain_of_which_clearly_nothing_is_left_is_refused(ours, is_left):
    theirs = timings(0.02, STEADY[: len(ours)])
    assert passes.compare(ours, theirs, 0.5, {"f": 1}).is_left is is_left


@pytest.mark.parametrize(("rounds", "is_left"), [(3, None), (8, False)])
def test_a_modest_gain_takes_more_passes_to_refuse(rounds, is_left):
    ours, theirs = (timings(0.02, [seconds] * rounds) for seconds in (0.11, 0.1))
    assert passes.compare(ours, theirs, 0.2, {"f": 1}).is_left is is_left


def test_a_gain_in_a_cheap_call_that_the_benchmark_repeats_is_left():
    ours, theirs = ([Pass([1, 1], {"3 f": [s, s], "9 g": [1, 1]})] * 3 for s in (1e-4, 2e-4))
    assert passes.compare(ours, theirs, 0.4, {"f": 9, "g": 1}).is_left


@pytest.mark.parametrize(
    ("name", "unit", "kind"),
    [
        *[(name, "", "speed") for name in ("wall_seconds", "p95LatencyMs", "ops", "instructions")],
        *[("parse", unit, "speed") for unit in ("ms", "MB/s", "ns/op")],
        *[(name, "", "memory") for name in ("peak_mb", "max_rss")],
        *[(name, "", None) for name in ("val_loss", "ratio", "cost", "tokens", "time_error")],
        ("compressed", "bytes", None),
    ],
)
def test_a_score_is_known_by_its_name_or_its_unit(name, unit, kind):
    assert scores.by_name(name, unit) == kind


def test_the_library_is_the_editable_python_and_the_rest_of_its_packages():
    paths = ["a/__init__.py", "a/_core.py", "a/tests/x.py", "b/__init__.py"]
    paths += ["bench.py", "test_a.py", "a/c.c"]
    assert library(paths, lambda path: path != "a/__init__.py" and path[:2] != "b/") == paths[:2]


def test_lines_are_named_in_runs():
    among = [("a.py", line) for line in (1, 3, 4, 7, 9)]
    assert changes.in_words(set(among) - {("a.py", 7)}, among) == ["a.py:1-4", "a.py:9"]
