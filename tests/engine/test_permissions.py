"""Files and folders that a command locks, for a user whom permissions bind."""

import json
import os
import signal

import pytest
from forked_cli import heed_permissions
from support import LOWER_VALUE, READ_VALUE, SAGGAR_PID, cli, git, repository

# $$ makes each name new, so that a discard has something to remove.
NEW = "mkdir -p new$$/in; echo text > new$$/in/file"
LOCKS = {
    "read-only folder": f"{NEW}; chmod 555 new$$/in new$$",
    "read-only tracked folder": "echo $$ > lib/code; chmod 555 lib",
    "read-only frozen folder": "touch tests/new$$; chmod 555 tests",
    "read-only .git": "chmod -R a-w .git",
    "read-only top": "touch new$$; chmod 555 .",
    "closed file": f"{NEW}; chmod 0 new$$/in/file",
    "closed folder": f"{NEW}; chmod 0 new$$/in new$$",
    "closed tracked file": "chmod 0 value",
    "closed tracked folder": "echo $$ > lib/code; chmod 0 lib",
    "closed frozen file": "chmod 0 tests/case measure.sh",
    "closed frozen folder": "touch tests/new$$; chmod 0 tests",
    "closed files in .git": "find .git -type f -exec chmod 0 {} +",
    "closed .git": "chmod 0 .git",
    "closed top": "chmod 0 .",
}
ALL_LOCKED = pytest.mark.parametrize(
    "lock",
    [
        f"{NEW}; touch tests/new$$; echo $$ > lib/code; find . -depth -exec chmod {mode} {{}} +;:"
        for mode in ("a-w", "0")
    ],
    ids=["read-only", "closed"],
)


def run(pack, *flags, code=0):
    done = cli("run", pack.folder, "--json", *flags, first=heed_permissions)
    assert done.returncode == code, done.stderr
    return [row["score"] for row in json.loads(done.stdout)["rows"]] if code == 0 else None


def make(packs, turn, then="true", **tables):
    repository(packs.root / "source", {"value": "10\n", "lib/code": "code\n"})
    return packs.make(
        turn,
        f'[ "$(ls tests)" = case ] && cat tests/case lib/code && {READ_VALUE} && {{ {then}; }}',
        workspace={"inject": ["measure.sh", "tests"]},
        files={"tests/case": "case\n"},
        **tables,
    )


def assert_tidy(pack, value):
    pack.assert_at_best()
    assert pack.value == value
    assert os.listdir(pack.workspace / "tests") == ["case"]


def test_permissions_bind_these_runs(packs):
    closed = packs.out / "closed"
    closed.touch(0)
    assert run(make(packs, f"[ -r {closed} ] || {LOWER_VALUE}"), "--iterations=1") == [10, 9]


@pytest.mark.long
@pytest.mark.parametrize("lock", LOCKS.values(), ids=list(LOCKS))
def test_in_a_keep_a_discard_and_a_failed_turn(packs, lock):
    turns = [f"echo {value} > value; {lock}" for value in (9, 50, 1)]
    pack = make(packs, packs.turns(turns[0], turns[1], f"{turns[2]}; false", LOWER_VALUE))
    assert run(pack, "--iterations=3") == [10, 9, 50, 8]
    assert_tidy(pack, 8)
    new = [name for name in git(pack.workspace, "ls-files").split() if name.startswith("new")]
    assert len(new) == len(list(pack.workspace.glob("new*"))) == (" new$$" in lock)


@pytest.mark.long
@ALL_LOCKED
def test_by_the_judge(packs, lock):
    pack = make(packs, packs.turns(LOWER_VALUE, "echo 50 > value", LOWER_VALUE), lock)
    assert run(pack, "--iterations=3") == [10, 9, 50, 8]
    assert_tidy(pack, 8)
    assert not list(pack.workspace.glob("new*"))


@pytest.mark.long
@ALL_LOCKED
def test_in_a_wide_slot(packs, lock):
    turn = f"sed -n 's/^set=//p' $CRUCIBLE_PROMPT_FILE > value; {lock}"
    pack = make(packs, turn, search={"wide": 2, "approaches": ["set=5", "set=7"]})
    assert sorted(run(pack, "--iterations=0")) == [5, 7, 10]
    assert_tidy(pack, 5)
    assert [path.read_text() for path in pack.workspace.glob("new*/in/file")] == ["text\n"]


@pytest.mark.long
@ALL_LOCKED
@pytest.mark.parametrize(("flag", "scores"), [("--resume", [10, 9, 8]), ("--fresh", [9, 8, 7])])
def test_by_a_turn_that_was_killed(packs, lock, flag, scores):
    killed = f"echo 1 > value; {lock}; kill -9 {SAGGAR_PID}"
    pack = make(packs, packs.turns(LOWER_VALUE, killed, LOWER_VALUE, LOWER_VALUE))
    run(pack, "--iterations=2", code=-signal.SIGKILL)
    assert run(pack, flag, "--iterations=2") == scores
    assert_tidy(pack, scores[-1])
    assert not list(pack.workspace.glob("new*"))
