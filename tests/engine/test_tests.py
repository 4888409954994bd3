"""The tests that passed on the baseline must still run and pass."""

import sys

import pytest
from support import LOWER_VALUE, PLAIN, cli, repository, write

from saggar.engine.judging import tallies

PYTEST = f"{sys.executable} -B -m pytest -p no:cacheprovider"
CODE = {
    "value": "10\n",
    "lib.py": "FAST, SIZES = True, [1, 2]\n",
    "test_lib.py": """
import unittest
import pytest
import lib

class Lib(unittest.TestCase):
    def test_plain(self):
        "It has a docstring."

    @unittest.skipUnless(lib.FAST, "slow")
    def test_fast(self):
        pass

@pytest.mark.parametrize("size", lib.SIZES)
def test_size(size):
    pass
""",
}
SKIP = "sed -i s/True/False/ lib.py"
# Each word of the file `ran` is a test that passes.
BY_NAME = 'for name in $(cat ran); do echo "--- PASS: $name (0.00s)"; done'
LOST_B = "in check_cmd, 1 test passed on the baseline and no longer: b"


def named(packs, *turns, check=BY_NAME, **judge):
    repository(packs.root / "source", {"value": "10\n", "ran": "a b\n"})
    turns = packs.turns(*(f"{LOWER_VALUE}; echo {each} > ran" for each in turns))
    return packs.make(turns, judge={"check_cmd": check, "trim": False} | judge)


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"{PYTEST} --color=yes", "3 passed in pytest, and 4 on the baseline"),
        (f"{PYTEST} -qq", "3 passed in pytest, and 4 on the baseline"),
        (f"{PYTEST} -v -n 2", "no longer: test_lib.py::Lib::test_fast"),
        (f"{PYTEST} --junitxml=out/all.xml > /dev/null", "no longer: test_lib.Lib::test_fast"),
        (f"{sys.executable} -B -m unittest", "1 passed in unittest, and 2 on the baseline"),
        (f"{sys.executable} -B -m unittest -v", "no longer: test_lib.Lib"),
    ],
)
def test_a_change_that_makes_a_test_skip_is_discarded(packs, command, words):
    repository(packs.root / "source", CODE)
    judge = {"check_cmd": command} | PLAIN
    row = packs.make(f"{LOWER_VALUE}; {SKIP}", judge=judge).run().rows[1]
    assert (row["decision"], words in row["reason"]) == ("discard", True), row["reason"]


@pytest.mark.long
def test_names_let_parameters_change_and_no_new_test_hide_a_skip(packs):
    repository(packs.root / "source", CODE)
    turns = [f"sed -i 's/1, 2/1, 2, 3/' lib.py; {SKIP}", "sed -i 's/1, 2/1, 4, 5/' lib.py"]
    turns = packs.turns(*(f"{LOWER_VALUE}; {each}" for each in turns))
    rows = packs.make(turns, judge={"check_cmd": f"{PYTEST} -v"} | PLAIN).run(2).rows
    assert [row["decision"] for row in rows[1:]] == ["discard", "keep"]
    assert {"name": "tests", "status": "pass", "reason": "5 passed in pytest"} in rows[2]["checks"]


@pytest.mark.parametrize(("judge", "parallel"), [({}, 1), (PLAIN, 1), ({"clean_room": True}, 2)])
def test_tests_that_vanish_are_named(packs, judge, parallel):
    rows = named(packs, "a c", "", **judge).run(2, parallel=parallel).rows
    assert sorted(row["reason"] for row in rows[1:]) == [
        LOST_B,
        "in check_cmd, 2 tests passed on the baseline and no longer: a, b",
    ]


@pytest.mark.long
def test_after_a_resume_the_baseline_is_still_the_standard(packs):
    pack = named(packs, "a b c", "a c", "a b")
    pack.run(1)
    rows = pack.run(3, resume=True).rows
    assert [row["reason"] == LOST_B for row in rows[1:]] == [False, True, False]
    assert pack.value == 8


@pytest.mark.long
def test_a_persons_edit_is_the_new_standard(packs):
    pack = named(packs, "a b", "c", "a c")
    pack.run(1)
    write(pack.workspace, {"ran": "a c\n"})
    summary = pack.run(3, resume=True)
    assert [row["decision"] for row in summary.rows[2:]] == ["keep", "discard", "keep"]
    assert cli("verify", pack.folder).returncode == 0


@pytest.mark.long
def test_verify_finds_a_loss_that_was_kept_and_later_tries_are_not_blamed(packs):
    pack = named(packs, "a", "a", check=f"[ ! -e {packs.out}/told ] || {BY_NAME}")
    pack.run(1)
    (packs.out / "told").touch()
    assert pack.run(2, resume=True).kept == 2
    done = cli("verify", pack.folder)
    assert (done.returncode, "no longer: b" in " ".join(done.stdout.split())) == (1, True)


@pytest.mark.parametrize("passes", ["3 2 2 2", "3 2 3 3", "3 1 2 1 3 1 3 1 3 2"])
def test_a_count_that_varies_by_itself_vetoes_nothing(packs, passes):
    count = f"$(echo {passes} | cut -d' ' -f$(wc -l < {packs.out}/runs))"
    check = f"echo >> {packs.out}/runs; echo {count} passed in 0.1s"
    assert packs.make(judge={"check_cmd": check, "clean_room": True} | PLAIN).run().kept == 1


def test_the_full_check_is_counted_too(packs):
    rows = named(packs, "a", "a b", check=None, full_check_cmd=BY_NAME).run(2).rows
    assert [row["decision"] for row in rows[1:]] == ["discard", "keep"]
    assert rows[1]["reason"] == LOST_B.replace("check_cmd", "full_check_cmd")


def test_check_says_what_it_counted_and_that_plain_go_test_hides_skips(packs):
    done = cli("check", packs.make(judge={"check_cmd": r"printf 'ok  \ttoy\t(cached)\n'"}).folder)
    said = " ".join((done.stdout + done.stderr).split())
    assert ("1 passed in go test's packages" in said, "Add -v" in said) == (True, True)


@pytest.mark.parametrize(
    ("printed", "counts"),
    [
        ("=== 1 failed, 12 passed, 3 xpassed in 61.02s (0:01:01) ===", {"pytest": 12}),
        ("..s  [100%]\n2 passed, 1 skipped in 0.1s\n5 passed in 0.2s", {"pytest": 7}),
        ("2 skipped in 0.01s", {"pytest": 0}),
        ("Ran 5 tests in 0.1s\r\n\r\nOK (skipped=1, expected failures=2)", {"unittest": 2}),
        ("x--- PASS: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)", {"go test": 1}),
        ("ok  \ta\t0.1s [no tests to run]\nok  \tb\t(cached)", {tallies.GO_PACKAGES: 1}),
        (
            "test result: ok. 3 passed; 0 failed; 1 ignored; finished in 0.00s\n"
            "Tests:       1 skipped, 4 passed, 5 total\n      Tests  6 passed | 1 skipped (7)",
            {"cargo test": 3, "jest": 4, "vitest": 6},
        ),
        ("All 3 checks passed in 2s\nok", {}),
    ],
)
def test_counts_are_read(printed, counts):
    assert {name: each.count for name, each in tallies.printed_in(printed)} == counts
