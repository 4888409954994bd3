"""What a person changes in the workspace of a stopped run is where the resume starts."""

import json
import shutil
import signal

import pytest
from support import LOWER_VALUE, READ_VALUE, SAGGAR_PID, cli, git, write

ESCALATE = """echo 77 > value; echo '{"reason": "help"}' > ESCALATION.json"""
COMMITTED = pytest.mark.parametrize("committed", [False, True], ids=["uncommitted", "committed"])


def edit(pack, value, committed=False):
    """Returns the commit that must stay in the history."""
    write(pack.workspace, {"value": f"{value}\n", "mine": "by hand\n"})
    if committed:
        git(pack.workspace, "add", "value", "mine")
        git(pack.workspace, "commit", "-qm", "Mend it by hand")
    return git(pack.workspace, "rev-parse", "HEAD")


def edit_rows(pack):
    rows = (record["row"] for record in pack.log("row"))
    return [(r["iter"], r["decision"], r["score"]) for r in rows if r.get("phase") == "edit"]


def assert_adopted(pack, commit):
    assert git(pack.workspace, "show", "HEAD:mine") == "by hand"
    assert commit in git(pack.workspace, "rev-list", "saggar").split()
    pack.assert_at_best()


@pytest.mark.long
@COMMITTED
@pytest.mark.parametrize(
    ("outcome", "second_turns"),
    [
        ("finished", []),
        ("escalated", [ESCALATE]),
        ("stalled", ["false"] * 3),
        ("stopped", [f"kill -INT {SAGGAR_PID}; sleep 1000"]),
    ],
)
def test_edits_are_measured_and_use_no_iteration(packs, outcome, second_turns, committed):
    pack = packs.make(packs.turns(LOWER_VALUE, *second_turns, LOWER_VALUE))
    done = cli("run", pack.folder, "--json", "--iterations", 2 if second_turns else 1)
    assert json.loads(done.stdout)["outcome"] == outcome
    commit = edit(pack, 5, committed)
    assert pack.run(2, resume=True).best == 4
    assert edit_rows(pack) == [(1, "keep", 5)]
    assert pack.decisions() == [(0, "baseline"), (1, "keep"), (1, "keep"), (2, "keep")]
    assert_adopted(pack, commit)


def test_worse_edits_on_top_of_a_commit_become_the_best_once(packs):
    pack = packs.make()
    assert pack.run(max_time=0).outcome == "budget"
    commit = edit(pack, 40, committed=True)
    edit(pack, 50)
    assert pack.run(0, resume=True, max_time=3600).best == 50
    assert pack.run(1, resume=True).best == 49
    assert edit_rows(pack) == [(0, "keep", 50)]
    assert_adopted(pack, commit)


def test_the_world_follows_them(packs):
    live = write(packs.out, {"value": "10\n"}) / "value"
    world = {
        "apply_cmd": f"cp value {live}",
        "snapshot_cmd": f"cat {live}",
        "restore_cmd": f"echo $CRUCIBLE_TOKEN > {live}",
    }
    turn = packs.turns(LOWER_VALUE, "echo 99 > value")
    pack = packs.make(turn, f"cd {packs.out}; {READ_VALUE}", world=world)
    pack.run()
    edit(pack, 50)
    assert [row["score"] for row in pack.run(2, resume=True).rows] == [10, 9, 50, 99]
    assert live.read_text() == "50\n"


@pytest.mark.long
@COMMITTED
def test_invalid_edits_stop_the_resume_and_stay_to_be_mended(packs, committed):
    pack = packs.make(measure=f"[ $(cat value) != 13 ] && {READ_VALUE}")
    pack.run()
    commit = edit(pack, 13, committed)
    for _ in range(2):
        done = cli("run", pack.folder, "--resume", "--iterations=2", "--json")
        summary = json.loads(done.stdout)
        assert (summary["outcome"], done.returncode) == ("error", 1)
        assert "invalid" in summary["reason"].replace(str(packs.root), "")
        assert (len(pack.log("row")), pack.value) == (2, 13)
    write(pack.workspace, {"value": "5\n"})
    assert pack.run(2, resume=True).best == 4
    assert edit_rows(pack) == [(1, "keep", 5)]
    assert_adopted(pack, commit)


@pytest.mark.long
@COMMITTED
@pytest.mark.parametrize(("name", "code"), [("KILL", -signal.SIGKILL), ("INT", 130)])
def test_a_kill_while_they_are_measured_does_not_lose_them(packs, name, code, committed):
    kill = f"echo 0 > value; kill -{name} {SAGGAR_PID}; sleep 1000"
    once = f"if [ $(cat value) = 50 ] && mkdir {packs.out}/killed; then {kill}; fi"
    pack = packs.make(judge={"measure_cmd": f"{once}; ./measure.sh"})
    pack.run()
    commit = edit(pack, 50, committed)
    assert cli("run", pack.folder, "--resume", "--iterations=2").returncode == code
    assert pack.run(2, resume=True).best == 49
    assert edit_rows(pack) == [(1, "keep", 50)]
    assert_adopted(pack, commit)


def test_what_a_killed_turn_left_is_not_taken_for_an_edit(packs):
    pack = packs.make(
        packs.turns(LOWER_VALUE, f"echo 1 > value; kill -9 {SAGGAR_PID}", LOWER_VALUE)
    )
    pack.run()
    assert cli("run", pack.folder, "--resume", "--iterations=2").returncode == -signal.SIGKILL
    assert (pack.run(2, resume=True).best, edit_rows(pack)) == (8, [])
    assert "+1" in (pack.state / pack.log("recovery")[-1]["diff"]).read_text()


def test_a_deleted_workspace_is_restored(packs):
    pack = packs.make()
    pack.run()
    shutil.rmtree(pack.workspace)
    assert (pack.run(2, resume=True).best, edit_rows(pack)) == (8, [])
    pack.assert_at_best()
