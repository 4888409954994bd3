import json
import signal
import time

import pytest
from support import (
    LOWER_VALUE,
    NUMBER,
    READ_VALUE,
    SUM,
    alive,
    cli,
    git,
    loop_with,
    repository,
    result,
    start_cli,
    task,
    wait_for,
)

from saggar import Refused


def meet(packs, count):
    """The first `count` turns wait for each other, so that all start from the baseline."""
    met = packs.out / "met"
    return f"echo $$ >> {met}; until [ $(wc -l < {met}) -ge {count} ]; do sleep 0.01; done"


def after(packs, row):
    log = packs.root / "pack/state/session.jsonl"
    return f"""until grep -q '"row": {{"iter": {row},' {log}; do sleep 0.01; done"""


def files(packs, count=12):
    return repository(packs.root / "source", {f"f{n}": "10\n" for n in range(1, count + 1)})


def rows_by_number(summary):
    return {row["iter"]: row for row in summary.rows}


def prompt(pack, number):
    return (pack.state / f"evidence/{number}/01-propose.prompt").read_text()


@pytest.mark.long
@pytest.mark.parametrize(
    ("parallel", "judge"),
    [
        (1, {}),
        (4, {}),
        (12, {}),
        (4, {"clean_room": True, "parallel": 3}),
        (3, {"confirm": {"runs": 3, "alpha": 0.05}}),
    ],
)
def test_twelve_gains_in_different_files_add_up(packs, parallel, judge):
    files(packs)
    pack = packs.make(f"{NUMBER}; {meet(packs, parallel)}; echo 9 > f$n", SUM, judge=judge)
    summary = pack.run(12, parallel=parallel)
    assert (summary.best, summary.kept, len(pack.log("budget"))) == (108, 12, 12)
    assert sorted(rows_by_number(summary)) == list(range(13))
    assert git(pack.workspace, "rev-list", "--count", "--no-merges", "HEAD") == "13"
    assert not (pack.state / "slots").exists()
    pack.assert_at_best()


def test_a_slot_goes_on_without_the_others_and_readings_are_taken_one_at_a_time(packs):
    alone = f"mkdir {packs.out}/busy && sleep 0.05 && {READ_VALUE} && rmdir {packs.out}/busy"
    turn = (
        f"{NUMBER}; pwd >> {packs.out}/where; [ $n != 1 ] || {{ {after(packs, 6)}; }}; "
        f"echo 2$n > value"
    )
    prepare = {"prepare_cmd": f"echo >> {packs.out}/prepared"}
    summary = packs.make(turn, alone, search={"parallel": 3}, workspace=prepare).run(6)
    assert sorted(row["score"] for row in summary.rows) == [10, 21, 22, 23, 24, 25, 26]
    assert [row["iter"] for row in summary.rows].index(1) >= 5
    assert len(set((packs.out / "where").read_text().split())) == 3
    assert (packs.out / "prepared").read_text() == "\n" * 4


def test_judge_parallel_lets_readings_overlap(packs):
    judge = f"[ $(cat value) = 10 ] || {{ {meet(packs, 2)}; }}; {READ_VALUE}"
    pack = packs.make(f"{NUMBER}; echo 2$n > value", judge, judge={"parallel": 2, "timeout": "30s"})
    assert sorted(row["score"] for row in pack.run(2, parallel=2).rows) == [10, 21, 22]


@pytest.mark.parametrize(("second", "best", "redone"), [(9, 8, 2), (7, 7, 1)])
def test_after_a_conflict_the_lost_win_goes_into_a_later_brief(packs, second, best, redone):
    wait = f"[ $n != 2 ] || {{ {after(packs, 1)}; }}"
    turn = (
        f"{NUMBER}; {meet(packs, 2)}; {wait}; case $n in 1) echo 8;; 2) echo {second};; "
        f"*) echo 50;; esac > value"
    )
    pack = packs.make(turn)
    assert rows_by_number(pack.run(2, parallel=2))[2]["redo"] == redone
    assert pack.run(4, resume=True, parallel=1).best == best
    assert f"A win to make again\n\nTry {redone} " in prompt(pack, 3)
    assert f"+{second if redone == 2 else 8}" in prompt(pack, 3).partition("A win to make")[2]
    assert "A win to make again" not in prompt(pack, 4)


def test_a_merge_that_is_invalid_leaves_the_better_of_the_two_and_its_world(packs):
    files(packs, 2)
    turn = (
        f"{NUMBER}; {meet(packs, 2)}; [ $n = 1 ] || {{ {after(packs, 1)}; }}; echo $((9 - n)) > f$n"
    )
    live = packs.out / "live"
    pack = packs.make(
        turn, f"grep -q 10 f1 f2 && {SUM}", world={"apply_cmd": f"cat f1 f2 > {live}"}
    )
    row = pack.run(2, parallel=2).rows[2]
    assert (row["decision"], row["score"], row["redo"], live.read_text()) == (
        "keep",
        17,
        1,
        "10\n7\n",
    )


def test_a_merge_is_built_again_and_its_row_says_so(packs):
    repository(packs.root / "source", {"f1": "10\n", "f2": "10\n", ".gitignore": "built\n"})
    tasks = loop_with()
    tasks[1]["depends_on"] = ["build"]
    tasks.append(task("build", after=["propose"], command="cat f1 f2 > built; echo {}"))
    judge = SUM.replace("$(cat f*", "$({ cat built || cat f*; }")
    pack = packs.make(f"{NUMBER}; {meet(packs, 2)}; echo 9 > f$n", judge, workflow={"task": tasks})
    first, second = pack.run(2, parallel=2).rows[1:]
    assert (second["score"], second["parent"], second["merged_with"]) == (18, 0, first["iter"])


def test_slots_hear_of_each_other_and_share_approaches_and_notes(packs):
    turn = (
        f"{NUMBER}; {meet(packs, 3)}; echo note $n >> SAGGAR_NOTES.md; echo 2$n > value; "
        f"echo did $n"
    )
    pack = packs.make(turn, search={"parallel": 3, "approaches": ["Alpha.", "Beta."]})
    pack.run(9)
    hints = [prompt(pack, n).partition("## Your approach")[2].split()[0] for n in (1, 2, 3, 4)]
    assert hints == ["Alpha.", "Beta.", "Alpha.", "Beta."]
    assert any("Other agents are at work" in prompt(pack, n) for n in range(1, 10))
    assert "note " in prompt(pack, 9) and "| did " in prompt(pack, 9)
    notes = (pack.workspace / "SAGGAR_NOTES.md").read_text().splitlines()
    assert sorted(notes) == [f"note {n}" for n in range(1, 10)]


def test_a_failed_turn_frees_its_number_and_an_escalation_lets_the_others_finish(packs):
    fail = f"[ $n != 2 ] || ! mkdir {packs.out}/once || exit 1"
    summary = packs.make(f"{NUMBER}; {fail}; echo 2$n > value").run(4, parallel=3)
    assert sorted(rows_by_number(summary)) == [0, 1, 2, 3, 4]
    ask = """[ $n = 1 ] && echo '{"reason": "help"}' > ESCALATION.json || sleep 0.5"""
    summary = packs.make(f"{NUMBER}; {meet(packs, 2)}; {ask}; {LOWER_VALUE}", name="other").run(
        9, parallel=2
    )
    assert (summary.outcome, [row["iter"] for row in summary.rows]) == ("escalated", [0, 2])


def test_money_is_reserved_before_a_turn_starts(packs, clis):
    clis(claude=f"sleep 0.2; echo 2$$ > value; {result()}")
    summary = packs.make().run(50, agent="claude", parallel=8, max_cost=3.5)
    assert (summary.outcome, summary.cost_usd) == ("budget", 4)


def test_agents_are_dealt_to_the_slots_and_reported_apart(packs, clis):
    files(packs, 2)
    done = """echo '{"type": "turn.completed", "usage": {}}'"""
    clis(
        claude=f"{meet(packs, 2)}; echo 7 > f1; {result()}",
        codex=f"{meet(packs, 2)}; echo 9 > f2; {done}",
    )
    search = {"parallel": 2, "agents": ["claude", "codex"]}
    pack = packs.make(None, SUM, agent={"backend": "local"}, search=search)
    assert pack.run(2).best == 16
    by_agent = json.loads(cli("report", pack.folder, "--json").stdout)["by_agent"]
    assert {each["agent"]: (each["kept"], each["gain"], each["cost_usd"]) for each in by_agent} == {
        "claude": (1, 3, 1),
        "codex": (1, 1, None),
    }
    assert "claude: kept 1 of 1" in cli("report", pack.folder).stdout


@pytest.mark.long
def test_a_limit_pauses_every_slot_of_that_agent_and_a_stop_keeps_their_edits(packs, clis):
    files(packs, 1)
    event = {
        "type": "rate_limit_event",
        "rate_limit_info": {"status": "rejected", "resetsAt": int(time.time()) + 9999},
    }
    limited = f"echo '{json.dumps(event)}'; {result(is_error=True, api_error_status=429)}"
    waits = f"until grep -q 'usage limit' {packs.root}/pack/state/*.jsonl; do sleep 0.05; done"
    first = (
        f"if mkdir {packs.out}/first; then echo 5 > f1; {limited}; else {waits}; "
        f"echo 2$$ > f1; {result()}; fi"
    )
    clis(
        claude=f"echo >> {packs.out}/calls; "
        f"if [ -e {packs.out}/lifted ]; then {result()}; else {first}; fi"
    )
    pack = packs.make(measure=SUM)
    child = start_cli("run", pack.folder, "--agent=claude", "--parallel=3", "--iterations=5")
    log = pack.state / "session.jsonl"
    wait_for(packs.out / "calls")
    while log.read_text().count('"wait"') < 3 and len((packs.out / "calls").read_text()) <= 3:
        time.sleep(0.5)
    cli("stop", pack.folder)
    child.communicate()
    assert len((packs.out / "calls").read_text()) <= 3
    (packs.out / "lifted").touch()
    assert pack.run(None, resume=True).best == 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_saves_each_slots_work_and_leaves_nothing(packs, number):
    turn = (
        f"{NUMBER}; echo 2$n > value; [ -e {packs.out}/go ] || "
        f"{{ echo $$ >> {packs.out}/pids; sleep 100; }}"
    )
    pack = packs.make(turn)
    child = start_cli("run", pack.folder, "--parallel=3", "--iterations=4")
    while not (packs.out / "pids").exists() or len((packs.out / "pids").read_text().split()) < 3:
        time.sleep(0.05)
    assert cli("status", pack.folder).stdout.count("slot ") == 3
    child.send_signal(number)
    child.communicate()
    (packs.out / "go").touch()
    assert sorted(rows_by_number(pack.run(None, resume=True))) == [0, 1, 2, 3, 4]
    saved = {git(pack.state / "git/0", "show", f"candidates/f{n}:value") for n in (1, 2, 3)}
    assert (saved, alive(packs.out / "pids"), (pack.state / "slots").exists()) == (
        {"21", "22", "23"},
        [],
        False,
    )


@pytest.mark.parametrize(
    ("tables", "flags", "expected"),
    [
        ({}, {"parallel": 0}, "from 1 to 64"),
        ({"judge": {"parallel": 2}, "world": {"apply_cmd": "true"}}, {}, "must be 1"),
        ({"search": {"agents": ["codex"]}}, {}, 'backend = "command"'),
        (
            {"workflow": {"type": "playbook", "task": [task("t", command="true")]}},
            {"parallel": 2},
            "is for a loop",
        ),
    ],
)
def test_mistakes(packs, tables, flags, expected):
    with pytest.raises(Refused, match=expected):
        packs.make(**tables).run(**flags)
