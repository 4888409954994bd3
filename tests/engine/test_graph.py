import json

import pytest
from support import LOWER_VALUE, cli, engine_task, git, loop_with, read_env, task

from saggar import Refused
from saggar.engine.plan_run import run_plan_file
from saggar.engine.record.progress import Progress


def says(output):
    return f"echo '{json.dumps(output)}'"


def ok(name, *after, output=None, **keys):
    return task(name, after=after, command=says(output or {}), **keys)


def bad(name, *after, **keys):
    return task(name, after=after, command="echo {}; exit 1", **keys)


@pytest.fixture
def run_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*tasks, stand_in=None, capabilities=()):
        path = tmp_path / "plan.json"
        path.write_text(json.dumps({"version": 1, "budget": {"usd": 1}, "task": tasks}))
        return run_plan_file(path, None, stand_in, frozenset(capabilities), Progress())

    return run


def statuses(report):
    return " ".join(f"{name}:{task['status']}" for name, task in report.tasks.items())


def test_a_required_failure_blocks_all_and_an_advisory_one_its_dependents(run_plan):
    report = run_plan(bad("a"), ok("b"))
    assert (report.valid, statuses(report)) == (False, "a:fail b:blocked")
    report = run_plan(bad("a", required=False), ok("b", "a", required=False), ok("c"))
    assert (report.valid, statuses(report)) == (True, "a:fail b:blocked c:pass")


def test_join_passed_takes_the_passing_set_unless_it_is_empty(run_plan):
    echo = task("c", after="ab", command='echo "$CRUCIBLE_INPUTS"', join="passed")
    report = run_plan(bad("a", required=False), ok("b", output={"n": 1}), echo)
    assert report.tasks["c"]["output"] == {"b": {"n": 1}}
    report = run_plan(bad("a", required=False), bad("b", required=False), echo)
    assert (report.valid, report.tasks["c"]["status"]) == (False, "blocked")


def test_needs(run_plan):
    with pytest.raises(Refused, match="--cap gpu"):
        run_plan(ok("a", needs="gpu"))
    assert statuses(run_plan(ok("a", needs="gpu", required=False), ok("b"))) == "a:skipped b:pass"
    assert run_plan(ok("a", needs="gpu"), capabilities=["gpu"]).valid


@pytest.mark.parametrize(
    ("output", "keys", "passes"),
    [
        ({"score": 5}, {"threshold": 5, "direction": "lower"}, True),
        ({"score": 5}, {"threshold": 5, "direction": "higher"}, True),
        ({"score": 6, "pass": True}, {"threshold": 5, "direction": "lower"}, False),
        ({"score": 4}, {"threshold": 5, "direction": "higher"}, False),
        ({"score": 4, "pass": False}, {"threshold": 5, "direction": "lower"}, False),
        ({}, {"threshold": 5, "direction": "lower"}, False),
        ({"pass": "yes"}, {}, False),
        ({}, {}, True),
    ],
)
def test_evaluate(run_plan, output, keys, passes):
    report = run_plan(task("e", "evaluate", command=says(output), **keys))
    assert report.valid == report.tasks["e"]["output"]["pass"] == passes


def test_an_output_must_be_an_object_with_what_it_emits(run_plan):
    assert "lacks n" in run_plan(ok("a", emits=["n"])).reason
    assert "JSON object" in run_plan(task("a", command="echo {}; echo done")).reason


def test_top_k(run_plan):
    scored = [
        ok(name, output={"score": score}) for name, score in zip("abc", (2, 3, 1), strict=True)
    ]
    best = task("best", "top_k", "abc", k=2, direction="higher")
    kept = run_plan(*scored, best).tasks["best"]["output"]["kept"]
    assert [each["task"] for each in kept] == ["b", "a"]


def test_large_inputs_go_by_file_alone(run_plan, tmp_path):
    big = task("a", command="""printf '{"x": "%070000d"}' 0""")
    spy = task("b", after="a", command="env -0 > env; cat $CRUCIBLE_INPUTS_FILE")
    assert len(run_plan(big, spy).tasks["b"]["output"]["a"]["x"]) == 70_000
    assert "CRUCIBLE_INPUTS" not in read_env(tmp_path / "env")


def test_isolated_tasks_run_together_on_copies_of_the_uncommitted_state(run_plan, tmp_path):
    def meet(name, other):
        wait = f"touch {tmp_path}/{name}; until [ -e {tmp_path}/{other} ]; do sleep 0.01; done"
        command = f"{wait}; cat draft; rm draft"
        return task(name, after=["w"], command=command, isolation="worktree", timeout="60s")

    report = run_plan(task("w", command="echo {} | tee draft"), meet("a", "b"), meet("b", "a"))
    assert statuses(report) == "w:pass a:pass b:pass"
    assert (tmp_path / "draft").exists()


def test_a_stand_in_gets_the_tasks_settings_and_inputs(run_plan, tmp_path, monkeypatch):
    monkeypatch.setenv("UNDECLARED", "1")
    (tmp_path / "PLAN_TASK_RESULT.json").write_text('{"stale": true}')
    settings = {"harness": "codex", "model": "m", "effort": "low", "session": "s"}
    review = task("r", "agent", "a", prompt="Review.", **settings)
    stand_in = "env -0 > env; " + says({"done": 1})
    report = run_plan(ok("a", output={"n": 41}), review, stand_in=stand_in)
    assert report.tasks["r"]["output"] == {"done": 1}
    seen = read_env(tmp_path / "env")
    names = ("HARNESS", "MODEL", "EFFORT", "AGENT_SESSION")
    assert [seen[f"CRUCIBLE_{name}"] for name in names] == list(settings.values())
    assert '{"a": {"n": 41}}' in seen["CRUCIBLE_PROMPT"]
    assert "UNDECLARED" in seen
    with pytest.raises(Refused, match="--agent-cmd"):
        run_plan(ok("a"), review)


def test_plan_run_reports_and_exits_1(tmp_path):
    plan = "version = 1\n[[task]]\nname = 'a'\nkind = 'command'\ncommand = 'false'"
    (tmp_path / "plan.toml").write_text(plan)
    done = cli("plan", "run", "--file", "plan.toml", "--json", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (done.returncode, report["valid"], report["tasks"]["a"]["status"]) == (1, False, "fail")


def test_in_a_loop_a_required_failure_is_a_discard_and_leavings_are_not_kept(packs):
    gate = task("gate", "evaluate", ["propose"], command="touch x; [ $(cat value) = 9 ] && echo {}")
    tasks = loop_with(task("build", after=["apply"], command="touch y; echo {}"))
    tasks[1]["depends_on"] = ["gate"]
    pack = packs.make(workflow={"task": [gate, *tasks]})
    rows = pack.run(2).rows
    assert (rows[1]["decision"], rows[2]["reason"]) == ("keep", "gate: its command exited 1.")
    assert git(pack.workspace, "ls-files").split() == [".gitignore", "value"]


def test_grade_takes_its_reading_from_its_source(packs):
    score = task("score", "evaluate", ["apply"], command=says({"score": 3, "solved": True}))
    tasks = [
        *loop_with()[:2],
        score,
        bad("lint", "apply", required=False),
        engine_task("grade", ["score", "lint"], source="score", join="passed"),
        engine_task("decide", ["grade"]),
    ]
    summary = packs.make(workflow={"task": tasks}).run(5)
    assert (summary.outcome, summary.best) == ("solved", 3)


def test_the_epilogue_runs_once_on_the_last_keep_as_advice(packs):
    after = task(
        "after", command=f"cat value >> {packs.out}/seen; rm value; false", stage="epilogue"
    )
    pack = packs.make(
        packs.turns(LOWER_VALUE, "echo 50 > value"), workflow={"task": loop_with(after)}
    )
    summary = pack.run(2)
    assert (summary.outcome, summary.tasks["after"]["status"]) == ("finished", "fail")
    assert (packs.out / "seen").read_text() == "9\n"
    pack.assert_at_best()


def test_a_playbook_needs_no_repo_or_judge_and_resumes_after_what_passed(packs):
    tasks = [
        task("a", command=f"echo >> {packs.out}/ran; touch made; echo {{}}"),
        task("b", "agent", "a", prompt="p"),
    ]
    pack = packs.make(
        f"test -e {packs.out}/mended -a -e made && {says({'n': 1})} > PLAN_TASK_RESULT.json",
        repo=None,
        judge=None,
        workflow={"type": "playbook", "task": tasks},
    )
    assert not pack.run().ok
    (packs.out / "mended").touch()
    assert pack.run(resume=True).tasks["b"]["output"] == {"n": 1}
    assert (packs.out / "ran").read_text() == "\n"


def test_a_reading_of_anything_but_the_candidate_is_a_discard(packs):
    fix = task("fix", after=["apply"], command="echo 1 > value; echo {}")
    summary = packs.make(workflow={"task": loop_with(fix)}).run()
    assert summary.best == 10
    assert "fix changed value after apply" in summary.rows[1]["reason"]


def test_a_resume_hands_on_outputs_unmasked(packs, monkeypatch):
    monkeypatch.setenv("S3_KEY", "data/input.csv")
    second = f"cp $CRUCIBLE_INPUTS_FILE {packs.out}/seen; mkdir once && exit 1; echo {{}}"
    tasks = [ok("a", output={"k": "data/input.csv"}), task("b", after="a", command=second)]
    pack = packs.make(workflow={"type": "playbook", "task": tasks})
    assert [pack.run().ok, pack.run(resume=True).ok] == [False, True]
    assert "data/input.csv" in (packs.out / "seen").read_text()
