"""A run in the background, watched, steered and stopped from outside."""

import json
import os
import signal
import time

import pytest
from support import (
    LOWER_VALUE,
    READ_VALUE,
    alive,
    cli,
    cli_script,
    local_row,
    on_path,
    start_cli,
    wait_for,
    write,
)


def status(pack):
    return json.loads(cli("status", pack.folder, "--json").stdout)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def detached(packs):
    """Its second turn waits for the file `go`."""
    hold = f"echo $$ > {packs.out}/pid; until [ -e {packs.out}/go ]; do sleep 0.02; done"
    pack = packs.make(
        f"cp $CRUCIBLE_PROMPT_FILE {packs.out}/prompt; {LOWER_VALUE}; "
        f"[ $(cat value) != 8 ] || {{ {hold}; }}"
    )
    done = cli("run", pack.folder, "--detach", "--iterations=3", "--max-time=1h", afresh=True)
    assert (done.returncode, "saggar status" in done.stdout) == (0, True)
    wait_for(packs.out / "pid")
    yield pack
    cli("stop", pack.folder, "--now")


@pytest.mark.long
def test_status_and_steer_during_a_detached_run(packs, detached):
    seen = status(detached)
    assert [seen[key] for key in ("state", "phase", "best", "gain", "iteration")] == [
        "running",
        "propose",
        9,
        0.1,
        1,
    ]
    assert os.getsid(seen["pid"]) == seen["pid"]
    assert "of 1h00m" in cli("status", detached.folder).stdout
    assert "saggar stop" in cli("run", detached.folder, "--detach", "--resume", afresh=True).stderr
    write(detached.folder, {"STEER.md": "First.".encode("utf-16")})
    assert cli("steer", "Then é.", cwd=detached.folder).returncode == 0
    follower = start_cli("status", detached.folder, "--follow")
    assert "baseline" in follower.stderr.readline()
    (packs.out / "go").touch()
    shown, rows = follower.communicate()
    assert ("Ended: finished" in shown, "3  keep" in rows) == (True, True)
    assert "First.\n\nThen é." in (packs.out / "prompt").read_text()
    eventually(lambda: "Kept 3 of 3" in (detached.state / "output.log").read_text())


def test_stop_lets_the_turn_in_hand_be_judged(packs, detached):
    stopper = start_cli("stop", detached.folder, "--json")
    eventually((detached.state / "stop").exists)
    assert stopper.poll() is None
    (packs.out / "go").touch()
    seen = json.loads(stopper.communicate()[0])
    assert (seen["state"], seen["outcome"], seen["best"]) == ("ended", "stopped", 8)
    assert detached.run(None, resume=True).best == 7


def test_stop_now_does_not(packs, detached):
    seen = json.loads(cli("stop", detached.folder, "--now", "--json").stdout)
    assert (seen["outcome"], seen["best"], alive(packs.out / "pid")) == ("stopped", 9, [])
    detached.assert_at_best()


def test_a_killed_run_is_dead_and_stop_ends_what_it_left(packs, detached):
    os.kill(status(detached)["pid"], signal.SIGKILL)
    eventually(lambda: status(detached)["state"] == "dead")
    assert alive(packs.out / "pid")
    assert "--resume" in cli("stop", detached.folder).stdout
    assert not alive(packs.out / "pid")


@pytest.mark.long
def test_detach_refuses_in_the_foreground(packs):
    done = cli(
        "run", packs.make(judge={"env": ["UNSET"]}).folder, "--detach", "--json", afresh=True
    )
    assert (done.returncode, "UNSET" in json.loads(done.stdout)["error"]) == (2, True)
    done = cli("run", packs.make().folder, "--detach", "--agent=codex", afresh=True)
    assert (done.returncode, "not installed" in done.stderr) == (1, True)


@pytest.mark.parametrize("how", ["Ctrl-C", "stop"])
def test_a_wait_is_shown_with_its_end_and_ends_at_once(packs, monkeypatch, how):
    info = {"status": "rejected", "resetsAt": int(time.time()) + 7200}
    events = [
        {"type": "rate_limit_event", "rate_limit_info": info},
        {"type": "result", "is_error": True, "result": "Limit reached", "api_error_status": 429},
    ]
    turn = "; ".join(f"echo '{json.dumps(event)}'" for event in events)
    on_path(monkeypatch, packs.root, claude=cli_script("9.0.0", [], turn))
    local_row("claude", "9.0.0")
    pack = packs.make()
    child = start_cli("run", pack.folder, "--agent=claude")
    eventually(lambda: status(pack).get("state") == "waiting")
    end = time.strftime("%H:%M", time.localtime(info["resetsAt"] + 5))
    assert end in cli("status", pack.folder).stdout
    if how == "stop":
        cli("stop", pack.folder)
    else:
        child.send_signal(signal.SIGINT)
    assert (f"waits until {end}" in child.communicate()[1], child.returncode) == (True, 130)


@pytest.mark.parametrize(
    "arguments",
    [
        ["status"],
        ["stop"],
        ["steer", "a", "b", "c"],
        ["steer", "."],
        ["steer", " "],
        ["steer", "nowhere", "x"],
    ],
)
def test_mistakes(packs, arguments):
    folder = packs.make().folder
    assert (cli(*arguments, cwd=folder).returncode, (folder / "STEER.md").exists()) == (2, False)


@pytest.mark.long
def test_a_pipe_is_told_of_what_takes_time(packs):
    pack = packs.make(f"sleep 1.6; {LOWER_VALUE}", READ_VALUE)
    assert "... measure" in cli("check", pack.folder).stderr
    assert "... try 1/1 | propose" in cli("run", pack.folder, "--iterations=1").stderr


@pytest.mark.long
def test_a_pipe_is_not_told_of_each_reading(packs):
    pack = packs.make(measure=f"[ $(cat value) = 10 ] || sleep 1.6; {READ_VALUE}")
    assert cli("run", pack.folder, "--iterations=1", "--no-verify").stderr.count("| measure") == 1


def test_detach_reports_a_baseline_that_fails(packs):
    done = cli("run", packs.make(measure="exit 1").folder, "--detach")
    assert (done.returncode, "background" in done.stdout) == (1, False)


def test_status_does_not_count_a_drop_as_a_try(packs):
    pack = packs.make()
    pack.run(2)
    cli("drop", pack.folder, 2)
    assert "Kept 1 of 2" in cli("status", pack.folder).stdout


def test_an_agent_cmds_last_whole_line_is_its_activity(packs):
    shown = f"grep -qs Reading {packs.root}/*/state/live.json"
    wait = f"until {shown}; do sleep 0.1; done; echo x > {packs.out}/began; sleep 60"
    pack = packs.make(f"printf 'First\\nReading\\nhalf'; {wait}")
    run = start_cli("run", pack.folder)
    wait_for(packs.out / "began")
    status = json.loads(cli("status", pack.folder, "--json").stdout)
    run.send_signal(signal.SIGTERM)
    run.wait()
    assert status["activity"] == "Reading"
