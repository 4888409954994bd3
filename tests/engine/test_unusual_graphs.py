"""Unusual graphs under the wide round, fresh readings and a person's edit."""

import json
import re

import pytest
from support import (
    LOWER_VALUE,
    READ_VALUE,
    SAGGAR_PID,
    cli,
    engine_task,
    git,
    loop_with,
    repository,
    shell,
    task,
    write,
)

SEARCH = {"wide": 2, "approaches": ["set=7", "set=5"]}
WIDE_TURN = "sed -n 's/^set=//p' $CRUCIBLE_PROMPT_FILE > value"
CONFIRM = {"confirm": {"runs": 2, "alpha": 0.2}}
SCORE = 'echo "{\\"score\\": $(cat value)}"'
ESCALATE = """echo '{"reason": "help"}' > ESCALATION.json"""


def run(pack, *flags):
    return json.loads(cli("run", pack.folder, "--json", *flags).stdout)


def lines(packs, name):
    return (packs.out / name).read_text().splitlines()


def edited_then_tested(command):
    """propose -> edit (command) -> tests (evaluate) -> apply -> measure -> decide."""
    tasks = loop_with()
    tasks[1]["depends_on"] = ["tests"]
    extra = [
        task("edit", after=["propose"], command=command),
        task("tests", "evaluate", ["edit"], command="echo {}"),
    ]
    return {"task": tasks + extra}


@pytest.mark.long
def test_a_confirmed_score_is_of_the_committed_tree(packs):
    pack = packs.make(judge=CONFIRM, workflow=edited_then_tested(f"{LOWER_VALUE}; echo {{}}"))
    summary = run(pack, "--iterations=1")
    assert summary["best"] == pack.value, summary["rows"][1]["confirm"]


@pytest.mark.long
def test_the_wide_winner_is_deployed_as_committed(packs):
    pack = packs.make(
        WIDE_TURN,
        search=SEARCH,
        workflow=edited_then_tested(f"{LOWER_VALUE}; echo {{}}"),
        world={"apply_cmd": f"cp value {packs.out}/live"},
    )
    run(pack, "--iterations=0")
    assert lines(packs, "live") == [str(pack.value)]


@pytest.mark.long
def test_a_wide_round_after_an_edit_keeps_its_winner_over_a_ctrl_c(packs):
    again = f"[ $(grep -cx 5 {packs.out}/applied) = 2 ] && kill -INT {SAGGAR_PID} && sleep 20"
    pack = packs.make(
        f"if [ -e mended ]; then {WIDE_TURN}; else {ESCALATE}; fi",
        search=SEARCH,
        world={"apply_cmd": f"cat value >> {packs.out}/applied; {again}; true"},
    )
    assert run(pack, "--iterations=0")["outcome"] == "escalated"
    write(pack.workspace, {"mended": ""})
    assert run(pack, "--resume")["outcome"] == "stopped"
    assert run(pack, "--resume")["best"] == 5


def graded_by(scorer, *others):
    names = [scorer["name"], *(each["name"] for each in others)]
    return {
        "task": [
            engine_task("propose"),
            engine_task("apply", ["propose"]),
            scorer,
            *others,
            engine_task("grade", names, source=scorer["name"]),
            engine_task("decide", ["grade"]),
        ]
    }


def test_the_wide_winner_is_not_scored_again(packs):
    bench = task(
        "bench", "evaluate", ["apply"], command=f"cat value >> {packs.out}/scored; {SCORE}"
    )
    run(
        packs.make(WIDE_TURN, search=SEARCH, workflow=graded_by(bench)),
        "--iterations=0",
        "--no-verify",
    )
    assert lines(packs, "scored") == ["7", "10", "7", "5", "10", "5"]


@pytest.mark.long
def test_a_limit_that_falls_at_the_end_of_a_wide_round_keeps_the_winner(packs):
    slow = "[ $(cat value) = 5 ] && sleep 3"
    turn = f"if [ $CRUCIBLE_TASK = rate ]; then {slow}; {SCORE}; else {WIDE_TURN}; fi"
    pack = packs.make(
        turn, search=SEARCH, workflow=graded_by(task("rate", "agent", ["apply"], prompt="p"))
    )
    summary = run(pack, "--max-time=3s", "--no-verify")
    assert (summary["outcome"], summary["best"]) == ("budget", 5), summary["reason"]


@pytest.mark.long
def test_a_gate_that_flakes_does_not_end_a_wide_round(packs):
    flaky = f"echo >> {packs.out}/n; [ $(wc -l < {packs.out}/n) != 3 ] && echo {{}}"
    tasks = loop_with(task("tests", "evaluate", ["apply"], command=flaky))
    summary = run(packs.make(WIDE_TURN, search=SEARCH, workflow={"task": tasks}), "--iterations=1")
    assert summary["outcome"] == "finished", summary["reason"]


def test_an_advisory_turn_that_failed_before_propose_runs_once(packs):
    tasks = [
        task("hello", command="echo {}"),
        task("research", "agent", prompt="p", required=False),
        *loop_with(),
    ]
    tasks[2] |= {"depends_on": ["hello", "research"], "join": "passed"}
    turn = (
        f"if [ $CRUCIBLE_TASK = research ]; then echo x >> {packs.out}/research; exit 1; "
        f"fi; {WIDE_TURN}"
    )
    assert (
        run(packs.make(turn, search=SEARCH, workflow={"task": tasks}), "--iterations=0")["best"]
        == 5
    )
    assert len(lines(packs, "research")) == 1


def test_notes_outlast_a_judge_that_cleans(packs):
    turn = (
        f"cp $CRUCIBLE_PROMPT_FILE {packs.out}/prompt; echo a-lesson >> SAGGAR_NOTES.md; "
        f"{LOWER_VALUE}"
    )
    run(packs.make(turn, f"git clean -xfdq -e measure.sh; {READ_VALUE}"), "--iterations=2")
    assert "a-lesson" in (packs.out / "prompt").read_text()


@pytest.mark.long
def test_an_edit_is_valid_where_propose_emits_a_file(packs):
    tasks = loop_with(task("lint", after=["apply"], command="cat inputs/propose/value && echo {}"))
    tasks[0]["emits_files"] = ["value"]
    pack = packs.make(workflow={"task": tasks})
    assert run(pack, "--iterations=1")["best"] == 9
    write(pack.workspace, {"value": "3\n"})
    summary = run(pack, "--resume")
    assert summary["best"] == 3, summary["reason"]


@pytest.mark.long
def test_no_agent_rewrites_a_persons_edit(packs):
    tasks = loop_with()
    tasks[1]["depends_on"] = ["refine"]
    tasks.append(task("refine", "agent", ["propose"], prompt="Improve on the last change."))
    turn = (
        f"if [ $CRUCIBLE_TASK = propose ]; then {LOWER_VALUE}; elif [ -e mine ]; "
        f"then echo 50 > value; fi; echo {{}}"
    )
    pack = packs.make(turn, workflow={"task": tasks})
    run(pack, "--iterations=1")
    write(pack.workspace, {"value": "3\n", "mine": ""})
    summary = run(pack, "--resume")
    assert (summary["best"], pack.value) == (3, 3), summary["rows"][-1]


def test_a_committed_edit_to_a_frozen_folder_is_refused(packs):
    repository(packs.root / "source", {"value": "10\n", "tests/offset": "0\n"})
    measure = 'echo "{\\"valid\\": true, \\"score\\": $(($(cat value) - $(cat tests/offset)))}"'
    pack = packs.make(
        measure=measure, workspace={"inject": ["measure.sh", "tests"]}, files={"tests/a": ""}
    )
    run(pack, "--iterations=1")
    write(pack.workspace, {"tests/offset": "100\n"})
    git(pack.workspace, "commit", "-qam", "Change the judge")
    assert "part of the judge" in run(pack, "--resume")["error"]


@pytest.mark.long
def test_a_withdrawn_edits_evidence_is_not_the_next_ones(packs):
    pack = packs.make(measure=f"grep BROKEN value >&2 && exit 1; {READ_VALUE}")
    run(pack, "--iterations=1")
    write(pack.workspace, {"value": "BROKEN\n"})
    assert run(pack, "--resume")["outcome"] == "error"
    assert "BROKEN" in cli("show", pack.folder, "f1").stdout
    write(pack.workspace, {"value": "3\n"})
    assert run(pack, "--resume")["best"] == 3
    assert "BROKEN" not in cli("show", pack.folder, "e1", "--judge").stdout


def test_the_advice_on_undoing_an_edit_works_in_a_composite(packs):
    repository(packs.root / "source-b", {"value": "20\n"})
    packs.make(name="a")
    packs.make(name="b", repo={"path": "../source-b"})
    pack = packs.make(
        "echo 9 > a/value",
        f"cd b; {READ_VALUE}",
        name="both",
        repo=None,
        composite={"name": "both"},
        component=[{"domain": "a"}, {"domain": "b"}],
    )
    run(pack, "--iterations=1")
    write(pack.workspace, {"b/value": "broken\n"})
    reason = run(pack, "--resume")["reason"]
    [command] = re.findall("`(git .*?)`", reason)
    shell(command)
    assert (pack.workspace / "b/value").read_text() == "20\n"
    assert run(pack, "--resume")["outcome"] == "finished"


def test_the_prompt_has_the_output_of_the_task_that_was_graded(packs):
    bench = task(
        "bench", "evaluate", ["apply"], command="""echo THE-CAUSE >&2; echo '{"valid": false}'"""
    )
    lint = task("lint", "evaluate", ["apply"], command="echo lint is happy; echo {}")
    pack = packs.make(
        f"cp $CRUCIBLE_PROMPT_FILE {packs.out}/prompt; {LOWER_VALUE}",
        workflow=graded_by(bench, lint),
    )
    run(pack, "--iterations=2")
    assert "THE-CAUSE" in (packs.out / "prompt").read_text()


def test_the_prompt_has_the_gate_that_failed_on_a_fresh_reading(packs):
    flaky = (
        f"echo >> {packs.out}/n; [ $(wc -l < {packs.out}/n) = 4 ] && echo THE-CAUSE && "
        f"seq 20 && exit 1; echo {{}}"
    )
    tasks = loop_with(task("tests", "evaluate", ["apply"], command=flaky))
    pack = packs.make(
        f"cp $CRUCIBLE_PROMPT_FILE {packs.out}/prompt; {LOWER_VALUE}",
        judge=CONFIRM,
        workflow={"task": tasks},
    )
    run(pack, "--iterations=2")
    assert "THE-CAUSE" in (packs.out / "prompt").read_text()


def test_show_tells_the_incumbents_readings_from_the_candidates(packs):
    pack = packs.make(judge=CONFIRM)
    run(pack, "--iterations=1")
    shown = cli("show", pack.folder, 1, "--judge").stdout
    assert len(set(re.findall("^===.*", shown, re.M))) > 1, shown


def test_a_limit_that_blocks_advisory_turns_is_budget_too(packs):
    tasks = [
        task("slow", command="sleep 2; echo {}"),
        *(task(name, "agent", ["slow"], prompt="p", required=False) for name in "ab"),
        task("merge", after=["a", "b"], join="passed", command="echo {}"),
    ]
    pack = packs.make(
        "echo {}", judge=None, workspace=None, workflow={"type": "playbook", "task": tasks}
    )
    summary = run(pack, "--max-time=1s")
    assert summary["outcome"] == "budget", summary


def test_an_apply_hook_that_touches_a_tracked_file_still_works(packs):
    repository(packs.root / "source", {"value": "10\n", "deploy.lock": "0\n"})
    pack = packs.make(world={"apply_cmd": "date +%N > deploy.lock"})
    assert run(pack, "--iterations=2")["best"] == 8


def test_a_stopped_wide_turn_keeps_its_diff_and_notes(packs):
    stop = (
        "if [ $(cat value) = 5 ]; then echo a-lesson > SAGGAR_NOTES.md; sleep 1; "
        f"kill -INT {SAGGAR_PID}; sleep 30; fi"
    )
    pack = packs.make(f"{WIDE_TURN}; {stop}", search=SEARCH)
    assert run(pack, "--iterations=0")["outcome"] == "stopped"
    assert "+5" in cli("show", pack.folder, "f1", "--diff").stdout
    assert "a-lesson" in (pack.state / "notes.md").read_text()


def test_a_wide_proposal_that_is_stopped_in_the_judge_is_not_filed_as_iteration_1(packs):
    stop = f"[ $(cat value) = 5 ] && kill -INT {SAGGAR_PID} && sleep 30"
    pack = packs.make(WIDE_TURN, search=SEARCH, judge={"measure_cmd": f"{stop}; {READ_VALUE}"})
    assert run(pack, "--iterations=0")["outcome"] == "stopped"
    assert 1 not in [each["was"] for each in pack.log("abandoned")]


def test_inputs_count_towards_the_prompts_size(packs):
    profile = task("profile", command="""printf '{"p": "%s"}' $(seq -s, 2000)""")
    tasks = [profile, engine_task("propose", ["profile"]), *loop_with()[1:]]
    turn = (
        f"wc -c < $CRUCIBLE_PROMPT_FILE > {packs.out}/size; "
        f"seq 30000 >> SAGGAR_NOTES.md; {LOWER_VALUE}"
    )
    run(packs.make(turn, workflow={"task": tasks}), "--iterations=2")
    assert int(lines(packs, "size")[0]) <= 32768


def test_what_a_judge_leaves_between_two_applies_is_not_committed(packs):
    tasks = [
        *loop_with()[:3],
        task("p2", "engine", ["measure"], op="propose"),
        task("a2", "engine", ["p2"], op="apply"),
        task("m2", "engine", ["a2"], op="measure"),
        engine_task("decide", ["m2"]),
    ]
    pack = packs.make(measure=f"touch judge.log; {READ_VALUE}", workflow={"task": tasks})
    assert run(pack, "--iterations=1")["best"] == 8
    assert "judge.log" not in git(pack.workspace, "ls-files")


def test_a_turn_that_scores_sees_each_sides_files_beside_a_clean_room(packs):
    turn = f"if [ $CRUCIBLE_TASK = rate ]; then {SCORE}; else {LOWER_VALUE}; fi"
    workflow = graded_by(task("rate", "agent", ["apply"], prompt="p"))
    pack = packs.make(turn, judge=CONFIRM | {"clean_room": True}, workflow=workflow)
    confirm = pack.run().rows[1]["confirm"]
    assert ({*confirm["candidate"]}, {*confirm["incumbent"]}) == ({9}, {10})
