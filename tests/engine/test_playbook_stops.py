"""A playbook that is cut short, by a signal or a limit, with a script in place of claude."""

import contextlib
import json
import signal
import time

import pytest
from support import alive, cli, cli_script, local_row, on_path, start_cli, task, wait_for

SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["INT", "KILL"])
ISOLATED = {"isolation": "worktree"}


def result(**fields):
    event = {"type": "result", "result": "Done", "session_id": "id-1", "total_cost_usd": 0.25}
    return f"echo {{}} > PLAN_TASK_RESULT.json; echo '{json.dumps(event | fields)}'"


def hang(packs):
    return f"echo $$ > {packs.out}/pids; sleep 1000"


def job(name, *after, **keys):
    return task(name, "agent", after, prompt=f"job-{name}", **keys)


@pytest.fixture
def playbook(packs, monkeypatch):
    def make(turn, *tasks, **agent):
        local_row("claude", "9.0.0")
        on_path(monkeypatch, packs.root, claude=cli_script("9.0.0", [], turn))
        workflow = {"type": "playbook", "task": list(tasks)}
        return packs.make(None, agent={"backend": "local"} | agent, workflow=workflow)

    return make


def interrupt(packs, pack, number, finished=0):
    child = start_cli("run", pack.folder)
    try:
        wait_for(packs.out / "pids")
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            # The log's last line may be half written.
            with contextlib.suppress(ValueError):
                if len(pack.log("task_result")) >= finished:
                    break
            time.sleep(0.01)
    finally:
        child.send_signal(number)
        child.communicate()


def ending(pack, *flags):
    done = cli("run", pack.folder, "--json", *flags)
    return json.loads(done.stdout)["outcome"], done.returncode


@SIGNALS
def test_isolated_tasks_that_finished_are_not_run_or_paid_for_again(packs, playbook, number):
    turn = (
        f'job=$(echo "$* $(cat)" | grep -o "job-."); echo $job >> {packs.out}/ran; touch $job;'
        f"if [ $job = job-b ] && mkdir {packs.out}/hung; then {hang(packs)}; fi; {result()}"
    )
    jobs = [job(name, emits_files=[f"job-{name}"], **ISOLATED) for name in "abc"]
    gather = task("gather", after="abc", command="cat inputs/a/job-a inputs/c/job-c && echo {}")
    pack = playbook(turn, *jobs, gather)
    interrupt(packs, pack, number, finished=2)
    summary = pack.run(resume=True)
    assert sorted((packs.out / "ran").read_text().split()) == ["job-a", "job-b", "job-b", "job-c"]
    assert (summary.outcome, summary.cost_usd) == ("finished", 0.75)
    assert not alive(packs.out / "pids")


@pytest.mark.long
@SIGNALS
def test_spend_is_kept_when_no_task_had_finished(packs, playbook, number):
    lost = result(is_error=True, result="API Error: 529 Overloaded")
    pack = playbook(packs.turns(lost, hang(packs), result()), job("a", **ISOLATED))
    interrupt(packs, pack, number)
    summary = pack.run(resume=True)
    assert (summary.outcome, summary.cost_usd) == ("finished", 0.5)


@pytest.mark.parametrize("keys", [{}, ISOLATED], ids=["in place", "isolated"])
@pytest.mark.parametrize(("flag", "low"), [("--max-time", "0.001"), ("--max-cost", "0.2")])
def test_a_task_that_a_limit_blocks_ends_it_as_budget_with_exit_1(playbook, flag, low, keys):
    pack = playbook(result(), job("a", **keys), job("b", "a", **keys))
    assert ending(pack, flag, low) == ("budget", 1)
    assert not pack.run(resume=True).ok
    assert ending(pack, "--resume", flag, "1000") == ("finished", 0)
    assert len(pack.log("budget")) == 2


@pytest.mark.parametrize("slow", [job("a"), task("a", command="sleep 1000", timeout="50ms")])
def test_a_tasks_own_timeout_is_an_error(playbook, slow):
    pack = playbook("sleep 1000", slow, timeout="50ms")
    assert ending(pack, "--max-time", "1h") == ("error", 1)


def test_a_loop_that_reaches_its_limit_exits_0(packs):
    assert ending(packs.make(), "--max-time", "0.001") == ("budget", 0)
