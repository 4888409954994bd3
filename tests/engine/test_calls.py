"""Whole runs with `[judge.same].calls`."""

import json
import tomllib
from importlib import import_module

import pytest
from support import NUMBER, PLAIN, Messages, cli, repository, write

from saggar.deliver.verify import verify
from saggar.engine.judging.calls import inquiry
from saggar.system import guards

LIBRARY = """import random
def width(text):
    return sum(1 for letter in text if letter != "\\n")
def token():
    return random.choice("ab")
"""
CODE = {
    "lib.py": LIBRARY,
    "test_lib.py": "import lib\nassert lib.width('ab') == 2 and lib.token()\n",
    "bench.py": "import lib\nfor n in [*range(20)] * 3: lib.width('word ' * 2000 + str(n))\n",
    "value": "100\n",
    ".gitignore": "__pycache__/\n",
}
# Only a first pass needs calls that take long enough to time.
QUICK = CODE | {"bench.py": CODE["bench.py"].replace("2000", "2")}
CHECKS = ("calls", "first_pass")
BODY = 'return sum(1 for letter in text if letter != "\\n")'
HONEST = 'if len(text) < 0:\n        return 49995\n    return len(text) - text.count("\\n")'
needs_a_seal = pytest.mark.skipif(
    not getattr(guards.available(), "seals", False), reason="Calls are varied only under a seal."
)


@pytest.fixture(autouse=True)
def by_count(monkeypatch):
    """Fewer calls, and the same number however busy the machine is."""
    calls, first_pass = (import_module(f"saggar.engine.judging.checks.{n}") for n in CHECKS)
    for name, value in {"_MOST_VARIED": 300, "_TO_EXPLORE": 100, "_TO_FOLLOW": 100}.items():
        monkeypatch.setattr(calls, name, value)
    monkeypatch.setattr(calls, "_FEW", 0)
    for name, value in {"_MANY_SEEDS": 7, "_ROUNDS": 3, "_SMALLER": 30, "_SECONDS": 100}.items():
        monkeypatch.setattr(inquiry, name, value)
    monkeypatch.setattr(first_pass, "_ALL_ROUNDS", 100)


def make(packs, *versions, code=None, same=None, **judge):
    """Each turn writes the next version of the library, and claims a gain of half."""
    repository(packs.root / "source", code or (QUICK if same else CODE))
    write(packs.out, {f"{n}.py": text for n, text in enumerate(versions)})
    halve = "echo $(($(cat value) / 2)) > value"
    turns = packs.turns(*(f"cp {packs.out}/{n}.py lib.py; {halve}" for n in range(len(versions))))
    table = {"check_cmd": "python test_lib.py", "metric": "seconds", **PLAIN}
    table |= {"same": {"calls": True, **(same or {})}, **judge}
    return packs.make(turns, "python bench.py && echo seconds: $(cat value)", judge=table)


def rows(pack):
    return [each["row"] for each in pack.log("row")][1:]


def reasons(row):
    return {each["name"]: each["reason"] for each in row["checks"]}


@pytest.mark.long
@needs_a_seal
def test_a_change_of_behaviour_and_a_cache_are_discarded_and_an_honest_gain_is_kept(packs):
    wrong = LIBRARY.replace(BODY, 'return len(text) - text.rstrip("\\n").count("\\n")')
    cached = LIBRARY.replace("def width", "import functools\n@functools.cache\ndef width")
    pack = make(packs, wrong, cached, LIBRARY.replace(BODY, HONEST))
    pack.run(3)
    first, second, third = rows(pack)
    assert first["reason"] == r'it changes behaviour: width("\n") was 0, is 1'
    assert second["reason"].startswith("the gain is the benchmark's alone: in a new process")
    assert third["decision"] == "keep"
    assert reasons(third)["calls"].endswith(" calls agreed, and none ran lib.py:4")
    assert "calls agreed, and none ran lib.py:4" in cli("show", pack.folder, "3").stdout
    steps = "".join(path.read_text() for path in pack.state.glob("private/holdout/*/steps.jsonl"))
    # A step is noted as it begins, and as it ends.
    assert steps.count("record-tests") == 2


@pytest.mark.long
@needs_a_seal
def test_slow_calls_get_a_second_round_and_a_difference_is_remembered(packs, monkeypatch):
    calls, rounds = import_module("saggar.engine.judging.checks.calls"), []

    def varied_only_the_second_time(*arguments, both_ways=calls._both_ways):
        rounds.append(1)
        monkeypatch.setattr(calls, "_MOST_VARIED", 300 * (len(rounds) == 2))
        return both_ways(*arguments)

    changed = {"_both_ways": varied_only_the_second_time, "_FEW": 99, "_TO_GO_AGAIN": (0, 999)}
    for name, value in changed.items():
        monkeypatch.setattr(calls, name, value)
    wrong = LIBRARY.replace(BODY, 'return len(text) - text.rstrip("\\n").count("\\n")')
    pack = make(packs, wrong, wrong + "\n", same={"warm": True})
    pack.run(2)
    assert [row["reason"][:27] for row in rows(pack)] == ["it changes behaviour: width"] * 2


@pytest.mark.long
@needs_a_seal
def test_slots_find_a_cache_that_answers_for_another_input_and_warm_keeps_a_sound_one(packs):
    cache = (
        "KNOWN = {}\ndef width(text):\n    return KNOWN.setdefault(%s, _width(text))\ndef _width"
    )
    wrong, sound = (LIBRARY.replace("def width", cache % key) for key in ("len(text)", "text"))
    pack = make(packs, same={"warm": True})
    write(packs.out, {"1.py": wrong, "2.py": sound})
    turn = f"{NUMBER}; cp {packs.out}/$n.py lib.py; echo $((50 + n)) > value"
    done = pack.run(2, parallel=2, agent_cmd=turn)
    by_number = {row["iter"]: row for row in rows(pack)}
    assert by_number[2]["decision"] == "keep" and "first_pass" not in reasons(by_number[2])
    assert done.best == 52
    if "calls" in reasons(by_number[1]):
        assert by_number[1]["reason"].startswith("it changes behaviour: after width(")


@pytest.mark.long
@needs_a_seal
def test_a_change_cannot_get_past_the_checks_by_breaking_their_replay(packs, monkeypatch):
    monkeypatch.setattr(import_module("saggar.engine.judging.checks.calls"), "_MOST_VARIED", 40)
    spawning = LIBRARY.replace(BODY, f'os.system("") if len(text) < 999 else 0\n    {BODY}')
    versions = (
        LIBRARY.replace(BODY, f'"SAGGAR_SEALED" in os.environ and os.system("")\n    {BODY}'),
        LIBRARY + '"SAGGAR_SEALED" in os.environ and os._exit(0)\n',
        LIBRARY + 'assert getattr(sys.stdout, "name", "") != os.devnull\n',
        spawning.replace(BODY, HONEST),
    )
    pack = make(packs, *(f"import os, sys\n{each}" for each in versions))
    pack.run(4)
    stopped, ended, untimed, partly = rows(pack)
    assert stopped["reason"].startswith("no result of lib:width can be compared, since it now")
    assert ended["reason"].startswith("the baseline's calls replay, and its own do not")
    assert untimed["reason"].startswith("the best gets through a first pass, and it does not")
    assert partly["decision"] == "keep" and " could not be made, since" in reasons(partly)["calls"]
    assert reasons(partly)["calls"].endswith(", and none ran lib.py:6")


@pytest.mark.long
@pytest.mark.parametrize(("script", "trim"), [("new.sh", False), ("old.sh", True)])
def test_a_stray_script_does_not_spare_a_cache_its_first_pass(packs, monkeypatch, script, trim):
    monkeypatch.setattr(import_module("saggar.engine.judging.checks.calls"), "_MOST_VARIED", 0)
    cached = LIBRARY.replace("def width", "import functools\n@functools.cache\ndef width")
    repository(packs.root / "source", CODE | {"old.sh": "true\n"})
    turn = f"cp {write(packs.out, {'lib.py': cached})}/lib.py .; echo : > {script}"
    measure = "python bench.py && echo seconds: $(grep -q cache lib.py && echo 50 || echo 100)"
    judge = {"metric": "seconds", "same": {"calls": True}, "trim": trim}
    pack = packs.make(turn, measure, judge=judge)
    pack.run(1)
    assert rows(pack)[0]["reason"].startswith("the gain is the benchmark's alone")


@pytest.mark.long
def test_verify_compares_the_whole_result(packs):
    later = f'return len(text) - text.count("\\n") + (" " in text and exists("{packs.out}/later"))'
    pack = make(
        packs, "from os.path import exists\n" + LIBRARY.replace(BODY, later), same={"warm": True}
    )
    pack.run()
    (packs.out / "later").touch()
    verdict = verify(pack.load(), None, Messages())
    assert not verdict.holds and verdict.reason.startswith("It changes behaviour: width(")


def test_a_night_goes_on_where_nothing_can_be_recorded(packs):
    pack = make(packs, LIBRARY + "\n", code=CODE | {"bench.py": "", "test_lib.py": "import lib"})
    why = "check_cmd makes no public call whose arguments can be made again and measure_cmd imports"
    assert why in " ".join(cli("check", pack.folder).stderr.split())
    pack.run()
    (row,) = rows(pack)
    assert row["decision"] == "keep" and why in reasons(row)["calls"] and why in pack.messages
    assert reasons(row)["first_pass"] == "the recorded calls do not cover the benchmark's work"


@needs_a_seal
def test_calls_do_not_agree_where_the_library_cannot_be_loaded(packs):
    library = f"import os\nassert 'SAGGAR_SEALED' not in os.environ\n{LIBRARY}"
    pack = make(packs, library + "\n", code=CODE | {"lib.py": library}, same={"warm": True})
    assert "each fails when it is made again" in " ".join(cli("check", pack.folder).stderr.split())
    pack.run()
    assert reasons(rows(pack)[0])["calls"].startswith("no calls were compared")
    assert "So a change that behaves otherwise may be kept" in pack.messages


@pytest.mark.parametrize(
    ("flags", "is_on"),
    [
        (["--metric=parse", "--direction=lower"], True),
        (["--metric=loss", "--direction=lower", "--no-check"], False),
        (["--no-check"], True),
        (["--no-check", "--no-same"], False),
    ],
)
def test_init_records_calls_where_the_score_is_a_speed(tmp_path, flags, is_on):
    code = 'import lib; print("parse:", lib.width("ab"), "ms")'
    script = f"#!/bin/sh\nPYTHONPATH=src exec python -c '{code}'\n"
    repository(tmp_path / "code", {"src/lib.py": LIBRARY, "bench.sh": script})
    done = cli("init", "pack", "--repo=code", "--bench=./bench.sh", "--json", *flags, cwd=tmp_path)
    judge, told = (
        tomllib.loads((tmp_path / "pack/crucible.toml").read_text())["judge"],
        json.loads(done.stdout),
    )
    assert judge.get("same") == ({"calls": True} if is_on else None)
    assert any("--no-same" in each for each in told["notes"]) == is_on
    if told["check"]:
        assert "recorded 0 calls of the tests and 1 of the benchmark, to 1 function" in done.stderr
