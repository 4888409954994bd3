import json
import os
import signal
import subprocess

import pytest
from support import (
    LOWER_VALUE,
    PLAIN,
    READ_VALUE,
    SAGGAR,
    alive,
    cli,
    git,
    loop_with,
    start_cli,
    task,
    wait_for,
)

from saggar import Refused

SETTLED = [(0, "baseline"), (1, "keep"), (2, "keep"), (3, "keep")]


def hang_once_at(packs, value):
    """Hangs, with a detached child that keeps writing, when `value` is first seen."""
    writer = (
        'python -c \'import os, time\nos.setsid()\nwhile time.sleep(0.01) or 1: open("junk", "w")\''
    )
    pids = packs.out / "pids"
    return (
        f"if [ $(cat value) = {value} ] && mkdir {packs.out}/hung 2> /dev/null; then "
        f"({writer} & echo $! $$ > {pids}); sleep 1000; fi"
    )


def interrupt(packs, pack, number):
    child = start_cli("run", pack.folder, "--iterations", "3")
    wait_for(packs.out / "pids")
    child.send_signal(number)
    child.communicate()
    return child.returncode


@pytest.mark.parametrize("where", ["turn", "measurement", "between commit and log"])
def test_resume_after_sigkill_settles_each_iteration_once(packs, where):
    def hang_in(place):
        return hang_once_at(packs, 8) if place == where else "true"

    pack = packs.make(
        f"{LOWER_VALUE}; {hang_in('turn')}",
        f"{hang_in('measurement')}; {READ_VALUE}",
        judge=PLAIN,
        world={
            "snapshot_cmd": f"{hang_in('between commit and log')}; cat value",
            "restore_cmd": f"echo $CRUCIBLE_TOKEN >> {packs.out}/restored",
        },
    )
    interrupt(packs, pack, signal.SIGKILL)
    commits = git(pack.workspace, "rev-list", "--count", "HEAD")
    assert commits == ("3" if where == "between commit and log" else "2")
    with pytest.raises(Refused, match=r"--resume.*--fresh"):
        pack.run()
    assert pack.run(None, resume=True).best == 7
    assert not alive(packs.out / "pids")
    assert pack.decisions() == SETTLED
    assert git(pack.workspace, "rev-list", "--count", "HEAD") == "4"
    assert (packs.out / "restored").read_text() == "9\n"
    assert "+8" in (pack.state / pack.log("recovery")[0]["diff"]).read_text()
    pack.assert_at_best()


@pytest.mark.long
def test_resume_from_a_log_torn_in_any_record(packs):
    pack = packs.make()
    pack.run(2)
    lines = (pack.state / "session.jsonl").read_text().splitlines(keepends=True)
    for torn in range(2, len(lines)):
        (pack.state / "session.jsonl").write_text("".join(lines[:torn]) + lines[torn][:20])
        assert pack.run(3, resume=True).best == 7
        assert pack.decisions() == SETTLED
        pack.assert_at_best()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_children_and_leaves_a_resumable_run(packs, number):
    pack = packs.make(f"{LOWER_VALUE}; {hang_once_at(packs, 8)}")
    assert interrupt(packs, pack, number) == 130
    assert not alive(packs.out / "pids")
    assert (pack.log()[-1]["outcome"], pack.value) == ("stopped", 9)
    pack.run(None, resume=True)
    assert pack.decisions() == SETTLED


def test_an_interrupt_stops_isolated_tasks(packs):
    hang = f"echo $$ >> {packs.out}/pids; sleep 1000"
    pair = [task(name, after=["apply"], command=hang, isolation="worktree") for name in "ab"]
    assert interrupt(packs, packs.make(workflow={"task": loop_with(*pair)}), signal.SIGINT) == 130
    assert not alive(packs.out / "pids")


def test_fresh_archives_a_killed_run_and_starts_from_its_best(packs):
    pack = packs.make(f"{LOWER_VALUE}; {hang_once_at(packs, 8)}")
    interrupt(packs, pack, signal.SIGKILL)
    assert pack.run(fresh=True).baseline == 9
    assert (pack.state / "archive/run-1/session.jsonl").exists()
    assert not alive(packs.out / "pids")


def test_a_kill_during_set_up(packs):
    setup = f"git clone -q ../source workspace; cd workspace; {hang_once_at(packs, 10)}"
    pack = packs.make(workspace={"setup_cmd": setup})
    interrupt(packs, pack, signal.SIGKILL)
    assert pack.run(resume=True).best == 9
    assert not alive(packs.out / "pids")


def test_a_finished_run_is_archived_and_the_next_starts_from_its_best(packs):
    pack = packs.make()
    pack.run(2)
    summary = pack.run(1)
    assert (summary.baseline, summary.best) == (8, 7)
    assert (pack.state / "archive/run-1/diffs/2.diff").exists()


def test_a_second_run_is_refused_while_check_still_works(packs):
    pack = packs.make(f"{LOWER_VALUE}; {hang_once_at(packs, 8)}")
    first = start_cli("run", pack.folder)
    try:
        wait_for(packs.out / "pids")
        for arguments in ({"resume": True}, {"state_dir": packs.out / "other"}):
            with pytest.raises(Refused, match="Another saggar"):
                pack.run(**arguments)
        assert json.loads(cli("check", pack.folder, "--json").stdout)["reading"]["score"] == 9
        assert (pack.value, len(alive(packs.out / "pids"))) == (8, 2)
    finally:
        first.send_signal(signal.SIGTERM)
        first.communicate()


def test_a_log_from_a_later_saggar_is_left_alone(packs):
    pack = packs.make()
    pack.run()
    (pack.state / "session.jsonl").write_text('{"v": 2}\n')
    with pytest.raises(Refused, match="Upgrade saggar"):
        pack.run()


@pytest.mark.long
@pytest.mark.parametrize("where", ["turn", "measurement"])
def test_a_full_disk_is_no_verdict_and_the_run_resumes(packs, where):
    disk = packs.root / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=4m none {disk}"
    if subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("this system allows no mount namespace")
    fill = f"[ $(cat value) = 8 ] && mkdir {packs.out}/once && cat /dev/zero > {disk}/filler; true"
    packs.make(
        f"{LOWER_VALUE}; {fill if where == 'turn' else ''}",
        f"{fill if where == 'measurement' else ''}\n{READ_VALUE}",
    )
    run = f"{' '.join(SAGGAR)} run {disk}/pack --iterations 3 --json"
    script = (
        f"{mount}; cp -r {packs.root}/pack {packs.root}/source {disk};"
        f"{run} > /dev/null; echo exit $? >&2; rm {disk}/filler; {run} --resume"
    )
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)
    assert "The disk is full" in done.stderr
    assert "exit 3" in done.stderr
    assert [(row["iter"], row["decision"]) for row in json.loads(done.stdout)["rows"]] == SETTLED


@pytest.mark.long
def test_a_service_that_a_finished_hook_started_outlasts_a_kill_and_a_resume(packs):
    service = packs.out / "service"
    pack = packs.make(
        f"{LOWER_VALUE}; {hang_once_at(packs, 8)}",
        workspace={
            "setup_cmd": f"git clone -q ../source workspace; sleep 60 & echo $! > {service}"
        },
    )
    interrupt(packs, pack, signal.SIGKILL)
    pack.run(None, resume=True)
    [pid] = alive(service)
    os.kill(pid, signal.SIGKILL)
