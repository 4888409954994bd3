"""Runs with a script in place of the claude program."""

import json

import pytest
from support import LOWER_VALUE, alive, cli, cli_script, local_row, loop_with, on_path, task, write

from saggar import Failed, Refused


def result(cost=0.25, **fields):
    event = {"type": "result", "result": "Lowered", "session_id": "id-1", "total_cost_usd": cost}
    return f"echo '{json.dumps(event | fields)}'"


@pytest.fixture
def with_claude(packs, monkeypatch):
    def make(turn, agent=None, **tables):
        local_row("claude", "9.0.0")
        on_path(monkeypatch, packs.root, claude=cli_script("9.0.0", [], turn))
        return packs.make(None, agent={"backend": "local"} | (agent or {}), **tables)

    return make


def in_session():
    tasks = loop_with()
    tasks[0]["session"] = "work"
    return {"task": tasks}


@pytest.mark.long
def test_a_cli_that_prints_its_result_and_never_exits_is_done(with_claude, packs):
    hang = f"sleep 1000 & echo $! $$ > {packs.out}/pids; wait"
    assert with_claude(f"{LOWER_VALUE}; {result()}; {hang}").run().best == 9
    assert not alive(packs.out / "pids")


@pytest.mark.parametrize("limit", ["timeout", "idle_timeout"])
def test_a_cli_that_goes_silent_fails_its_turn(with_claude, packs, limit):
    hang = f"""echo '{{"type": "system"}}'; sleep 1000 & echo $! $$ >> {packs.out}/pids; wait"""
    pack = with_claude(hang, {limit: "300ms"})
    assert pack.run().outcome == "stalled"
    assert [turn["outcome"] for turn in pack.log("budget")] == ["timeout"] * 3
    assert not alive(packs.out / "pids")


def test_failed_turns_are_charged_and_the_limit_stops_the_next(with_claude, packs):
    refused = result(is_error=True, result="API Error: 400")
    pack = with_claude(packs.turns(refused, *[f"{LOWER_VALUE}; {result()}"] * 9))
    summary = pack.run(9, max_cost=0.7)
    assert (summary.outcome, summary.cost_usd, summary.kept) == ("budget", 0.75, 2)
    assert pack.log("budget")[0]["outcome"] == "crash"
    assert pack.run(None, resume=True, max_cost=1).cost_usd == 1


def test_a_conversation_continues_across_a_resume_and_is_charged_once(with_claude, packs):
    turns = [f'echo "$*" >> {packs.out}/args; {LOWER_VALUE}; {result(cost)}' for cost in (1, 3, 4)]
    pack = with_claude(packs.turns(*turns), workflow=in_session())
    pack.run(2, model="big")
    assert pack.run(3, resume=True).cost_usd == 4
    lines = (packs.out / "args").read_text().splitlines()
    assert [line.partition("--model ")[2] for line in lines] == ["big", *["big --resume id-1"] * 2]


@pytest.mark.long
def test_a_lost_conversation_begins_again(with_claude, packs):
    turn = f'case "$*" in *--resume*) exit 1;; esac; {LOWER_VALUE}; {result()}'
    pack = with_claude(turn, workflow=in_session())
    assert pack.run(2).best == 8
    assert "A new one begins" in pack.messages


@pytest.mark.parametrize(
    ("error", "resumed"), [("Prompt is too long", False), ("API Error: 529 Overloaded", True)]
)
def test_only_an_overflow_drops_the_conversation(with_claude, packs, error, resumed):
    good = f'echo "$*" > {packs.out}/args; {LOWER_VALUE}; {result()}'
    turns = packs.turns(good, result(is_error=True, result=error), good)
    assert with_claude(turns, workflow=in_session()).run(2).best == 8
    assert ("--resume" in (packs.out / "args").read_text()) == resumed


def test_a_rejected_command_line_stops_the_run_at_once(with_claude):
    pack = with_claude("echo \"error: unknown option '--verbose'\" >&2; exit 1")
    summary = pack.run(5)
    assert (summary.outcome, len(pack.log("budget"))) == ("error", 1)
    assert (
        "claude 9.0.0 rejected its command line: error: unknown option '--verbose'"
        in summary.reason
    )


def test_a_rejected_flag_is_named_once(packs, monkeypatch):
    complaint = "echo \"error: unknown option '--verbose'\" >&2; exit 1"
    on_path(monkeypatch, packs.root, claude=cli_script("9.0.0", ["--model"], complaint))
    reason = packs.make().run(agent="claude", preflight=False).reason
    assert (reason.count("--verbose"), reason.count("--output-format")) == (1, 1)


def test_an_unreported_cost_is_never_zero(with_claude):
    pack = with_claude(f"{LOWER_VALUE}; {result(None)}")
    assert pack.run().cost_usd is None
    assert "reported no cost" in pack.run(5, max_cost=1).reason


def test_an_agent_task_is_retried_after_a_transport_failure(with_claude, packs):
    lost = result(is_error=True, result="API Error: 529 Overloaded")
    pack = with_claude(
        packs.turns(lost, f"""echo '{{"n": 1}}' > PLAN_TASK_RESULT.json; {result()}"""),
        workflow={"type": "playbook", "task": [task("a", "agent", prompt="p")]},
    )
    assert pack.run().tasks["a"]["output"] == {"n": 1}


@pytest.mark.parametrize(
    ("agent", "tables", "flags", "expected"),
    [
        ({"harness": "cladue"}, {}, {}, "Did you mean 'claude'"),
        (
            {"harness": "gemini", "reasoning_effort": "high"},
            {},
            {},
            "gemini cannot honour the effort",
        ),
        ({"harness": "pydantic_ai"}, {"workflow": in_session()}, {}, "cannot continue"),
        ({"harness": "kimi"}, {}, {"max_cost": 1}, "kimi reports no cost. Use --max-time"),
        ({"harness": "codex", "model": "x"}, {}, {"max_cost": 1}, "no price is known for 'x'"),
        ({"harness": "pydantic_ai"}, {}, {"max_cost": 1}, "Give --model"),
        ({"harness": "agy"}, {}, {"rehearse": True}, "scripted model"),
        ({"version": "../x"}, {}, {}, "is not a version"),
    ],
)
def test_what_a_cli_cannot_honour_is_refused_first(with_claude, agent, tables, flags, expected):
    pack = with_claude("true", agent, **tables)
    with pytest.raises(Refused, match=expected):
        pack.run(**flags)
    assert not pack.workspace.exists()


def test_an_agent_that_is_not_installed(packs):
    with pytest.raises(Failed, match="saggar adapters install codex"):
        packs.make().run(agent="codex")


@pytest.mark.parametrize(
    ("usd", "last", "code"), [(0.5, "pass", 0), (0.4, "pass", 1), (0.2, "blocked", 1)]
)
def test_a_plan_must_pass_within_its_budget(with_claude, packs, usd, last, code):
    pack = with_claude(f"echo {{}} > PLAN_TASK_RESULT.json; {result()}")
    plan = {
        "version": 1,
        "budget": {"usd": usd},
        "task": [task(n, "agent", prompt="p") for n in "ab"],
    }
    write(packs.out, {"plan.json": json.dumps(plan)})
    done = cli(
        "plan", "run", "--file", packs.out / "plan.json", "--manifest", pack.folder, "--json"
    )
    assert (json.loads(done.stdout)["tasks"]["b"]["status"], done.returncode) == (last, code)
