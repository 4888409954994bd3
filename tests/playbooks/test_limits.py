"""`plan run` and its limits, the task lane, variants, and keys for what saggar lacks."""

import json

import pytest
from support import LOWER_VALUE, alive, cli, git, read_env, write

import saggar
from saggar import Refused

COSTS = """echo {}; echo '{"v": 1, "kind": "result", "cost_usd": 0.5}'"""


def plan_run(*arguments, cwd=None):
    done = cli("plan", "run", "--json", *arguments, cwd=cwd)
    report = json.loads(done.stdout)
    assert done.returncode == (not report["valid"])
    return report["valid"], [task["status"] for task in report["tasks"].values()]


@pytest.mark.long
def test_max_time_stops_what_runs_and_blocks_the_rest(playbook):
    source = """a = says("a", then = "[ -e OUT/pid ] || { echo $$ > OUT/pid; sleep 1000; }", required = False)
workflow([a, says("b", required = False)])"""
    book = playbook(source)
    assert plan_run(book.pack.folder, "--max-time", "2s") == (False, ["blocked", "blocked"])
    if (book.packs.out / "pid").exists():
        assert not alive(book.packs.out / "pid")
    (book.packs.out / "pid").touch()
    assert plan_run(book.pack.folder, "--resume", "--max-time", "1h") == (True, ["pass", "pass"])


def test_max_cost_starts_no_turn_and_lets_commands_go_on(playbook):
    source = 'workflow([agent("p", name = "a"), agent("p", name = "b"), says("c"), says("d", depends_on = ["b"])])'
    folder = playbook(source, "false").pack.folder
    flags = ["--manifest", folder, "--agent-cmd", COSTS, "--max-cost"]
    assert plan_run(*flags, "0.5") == (False, ["pass", "blocked", "pass", "blocked"])
    assert plan_run(folder, "--resume", "--max-cost", "1") == (True, ["pass"] * 4)


def test_an_agents_timeout(playbook):
    book = playbook(
        'workflow([agent("p", name = "a", timeout = "50ms", repair = 1)])', "sleep 1000"
    )
    assert "timed out after" in book.run().tasks["a"]["reason"]
    assert "--max-time is" in cli("plan", "run", book.pack.folder, "--max-time", "0.01").stderr


def test_a_plan_file_carries_values_and_cannot_wait(tmp_path):
    plan = """version = 1
params = { n = 3 }
[[task]]
name = "a"
kind = "command"
command = 'grep -q "n.: 3" $CRUCIBLE_INPUTS_FILE && echo {}'
[[task]]
name = "r"
kind = "route"
decider = "human"
questions.ok = { type = "noul", ask = "Go?" }"""
    write(tmp_path, {"plan.toml": plan})
    assert (
        "Give --answer for r.ok" in cli("plan", "run", "--file", "plan.toml", cwd=tmp_path).stderr
    )
    assert plan_run("--file", "plan.toml", "--answer", "r.ok=no", cwd=tmp_path) == (
        True,
        ["pass"] * 2,
    )


def test_a_plan_file_undoes_a_failure_and_nothing_else_in_a_packs_workspace(playbook):
    book = playbook('workflow([says("a", then = "echo 1 > value")])')
    book.run()
    write(
        book.pack.folder,
        {"other.star": 'workflow("custom", [command("rm value; false", name = "b")])'},
    )
    assert plan_run(book.pack.folder, "--file", book.pack.folder / "other.star") == (
        False,
        ["fail"],
    )
    assert book.pack.value == 1


def test_the_task_lane_keeps_each_finished_turn_and_says_so(packs):
    pack = packs.make(
        packs.turns("echo 50 > value", "echo 1 > value; false", ":", LOWER_VALUE), judge=None
    )
    summary = pack.run(3)
    assert "nothing is measured" in pack.messages and pack.log("start")[0]["gate"] == "task"
    assert [(row["decision"], row["score"]) for row in summary.rows] == [
        ("baseline-skipped", None)
    ] + [("keep", None)] * 3
    assert (summary.ok, pack.value) == (True, 49)
    pack.assert_at_best()
    assert "Nothing was measured" in cli("report", pack.folder, "--markdown").stdout
    assert cli("report", pack.folder, "--html", packs.out / "page.html").returncode == 0
    assert "nothing to measure" in cli("verify", pack.folder).stderr
    git(packs.root / "source", "config", "user.name", "A")
    git(packs.root / "source", "config", "user.email", "a@example.com")
    assert cli("land", pack.folder).returncode == 0
    assert git(packs.root / "source", "show", "saggar-pack:value") == "49"
    with pytest.raises(Refused, match=r"--parallel 2 needs one"):
        pack.run(parallel=2)
    with pytest.raises(Refused, match=r"search needs a \[judge\]"):
        packs.make(judge=None, search={"tries": 2}).load()


def test_a_variant_replaces_a_table_whole_and_holds_for_the_run(packs):
    quick = {"agent": {"backend": "command", "agent_cmd": "env -0 > env; echo 3 > value"}}
    broken = {"judge": {"measure_cmd": "x"}}
    pack = packs.make(agent={"env": {"BASE": "1"}}, variant={"quick": quick, "broken": broken})
    assert cli("run", pack.folder, "--variant", "quick", "--iterations", 1).returncode == 0
    assert pack.value == 3 and "BASE" not in read_env(pack.workspace / "env")
    assert pack.run(2, resume=True).best == 3
    assert (
        "[variant].broken.judge.direction is missing"
        in cli("check", pack.folder, "--variant", "broken").stderr
    )
    assert "Did you mean 'quick'" in cli("run", pack.folder, "--variant", "quik").stderr
    with pytest.raises(Refused, match="do not nest"):
        packs.make(variant={"a": {"variant": {}}}).load()


@pytest.mark.parametrize(
    ("agent", "keys"),
    [
        ({"backend": "openshell"}, ""),
        ({"sandbox_image": "i"}, ""),
        ({"sandbox": {"s": {}}}, ', sandbox = "s"'),
    ],
)
def test_less_confinement_is_the_operators_choice(playbook, agent, keys):
    local = {"local": {"agent": {"backend": "command", "agent_cmd": "echo {}"}}}
    book = playbook(f'workflow([agent("p", name = "a"{keys})])', agent=agent, variant=local)
    assert "unmet-confinement" in str(saggar.disclose(book.load()).capabilities)
    with pytest.raises(Refused, match="--agent-cmd"):
        book.run()
    by_file = cli("plan", "run", book.pack.folder, "--file", book.pack.folder / "workflow.star")
    assert "--agent-cmd" in by_file.stderr
    assert book.run(agent_cmd="echo {}").ok and "It loses its container" in book.messages
    assert book.run(variant="local").ok


def test_keys_for_a_cluster_or_a_broker_load_and_warn(playbook, monkeypatch):
    monkeypatch.setenv("FORGE", "hunter22")
    book = playbook(
        """workflow([command('echo "{\\\\"saw\\\\": \\\\"$FORGE\\\\"}"', name = "a")])""",
        agent={"resources": {"cpu": "2"}, "mcp": ["docs"], "broker": {"enabled": True}},
        workflow={"type": "playbook", "file": "workflow.star", "servers": ["docs"]},
        secret=[{"name": "forge", "kind": "token", "env": "FORGE"}, {"name": "kube", "path": "/k"}],
        capabilities={"secret": [{"name": "x"}]},
        deploy={},
        mcp={"docs": {}},
        outputs={"pr": {}},
        publish={},
    )
    assert book.run().tasks["a"]["output"] == {"saw": "[masked secret FORGE]"}
    for key in (
        "[agent.resources]",
        "[deploy]",
        "[mcp.docs]",
        "[outputs.pr]",
        "servers",
        "secret kube",
    ):
        assert key in book.messages
    assert "the secret forge from FORGE" in cli("disclose", book.pack.folder).stdout
