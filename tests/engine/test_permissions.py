"""Files and folders that a command locks, for a user whom permissions bind."""

import json
import os
import signal
import subprocess

import pytest
from support import LOWER_VALUE, READ_VALUE, SAGGAR, git, repository

BOUND = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner", "--inh-caps=-all"]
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


@pytest.fixture
def run(tmp_path):
    """Root is bound like anyone else once it gives up the capabilities that bypass permissions."""
    prefix = BOUND if os.geteuid() == 0 else []
    (tmp_path / "closed").touch(0)
    probe = " ".join([*prefix, "test ! -r closed"])
    if subprocess.run(probe, shell=True, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("permissions cannot be made to bind this user")

    def run(pack, *flags, code=0):
        argv = [*prefix, *SAGGAR, "run", pack.folder, "--json", *flags]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=300)
        assert done.returncode == code, done.stderr
        return [row["score"] for row in json.loads(done.stdout)["rows"]] if code == 0 else None

    return run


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


@pytest.mark.parametrize("lock", LOCKS.values(), ids=list(LOCKS))
def test_in_a_keep_a_discard_and_a_failed_turn(packs, run, lock):
    turns = [f"echo {value} > value; {lock}" for value in (9, 50, 1)]
    pack = make(packs, packs.turns(turns[0], turns[1], f"{turns[2]}; false", LOWER_VALUE))
    assert run(pack, "--iterations=3") == [10, 9, 50, 8]
    assert_tidy(pack, 8)
    new = [name for name in git(pack.workspace, "ls-files").split() if name.startswith("new")]
    assert len(new) == len(list(pack.workspace.glob("new*"))) == (" new$$" in lock)


@ALL_LOCKED
def test_by_the_judge(packs, run, lock):
    pack = make(packs, packs.turns(LOWER_VALUE, "echo 50 > value", LOWER_VALUE), lock)
    assert run(pack, "--iterations=3") == [10, 9, 50, 8]
    assert_tidy(pack, 8)
    assert not list(pack.workspace.glob("new*"))


@ALL_LOCKED
def test_in_a_wide_slot(packs, run, lock):
    turn = f"sed -n 's/^set=//p' $CRUCIBLE_PROMPT_FILE > value; {lock}"
    pack = make(packs, turn, search={"wide": 2, "approaches": ["set=5", "set=7"]})
    assert sorted(run(pack, "--iterations=0")) == [5, 7, 10]
    assert_tidy(pack, 5)
    assert [path.read_text() for path in pack.workspace.glob("new*/in/file")] == ["text\n"]


@ALL_LOCKED
@pytest.mark.parametrize(("flag", "scores"), [("--resume", [10, 9, 8]), ("--fresh", [9, 8, 7])])
def test_by_a_turn_that_was_killed(packs, run, lock, flag, scores):
    killed = f"echo 1 > value; {lock}; kill -9 $PPID"
    pack = make(packs, packs.turns(LOWER_VALUE, killed, LOWER_VALUE, LOWER_VALUE))
    run(pack, "--iterations=2", code=-signal.SIGKILL)
    assert run(pack, flag, "--iterations=2") == scores
    assert_tidy(pack, scores[-1])
    assert not list(pack.workspace.glob("new*"))
