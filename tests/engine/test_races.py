"""What happens when slots, side lines, limits and failures meet in a set order."""

import json
import time

import pytest
from support import NUMBER, SUM, cli, git, repository, result

CLASH = f"""if grep -q 10 f1 f2; then {SUM}; else echo '{{"valid": true, "score": 99}}'; fi"""
DONE = """echo '{"type": "turn.completed", "usage": {}}'"""


def limited(seconds=9999):
    info = {"status": "rejected", "resetsAt": int(time.time()) + seconds}
    event = {"type": "rate_limit_event", "rate_limit_info": info}
    return f"echo '{json.dumps(event)}'; {result(is_error=True, api_error_status=429)}"


def until(condition):
    return f"for i in $(seq 400); do {condition} && break; sleep 0.05; done"


def logged(packs, text):
    return until(f"grep -q '{text}' {packs.root}/pack/state/session.jsonl")


def after(packs, row):
    return logged(packs, f'"row": {{"iter": {row},')


def files(packs, count):
    repository(packs.root / "source", {f"f{n}": "10\n" for n in range(1, count + 1)})


def in_order(packs, *edits):
    """All start from the baseline, and settle in order."""
    met = packs.out / "met"
    cases = "".join(f"{n}) {after(packs, n - 1)}; {edit};; " for n, edit in enumerate(edits, 1))
    meet = until(f"[ $(wc -l < {met}) -ge {len(edits)} ]")
    return f"{NUMBER}; echo >> {met}; {meet}; case $n in {cases} esac"


def brief(summary):
    keys = ("iter", "parent", "decision", "score", "merged_with", "redo", "reason")
    return str([[row.get(key) for key in keys] for row in summary.rows])


def test_under_the_noise_gate_a_worse_merge_leaves_the_better_of_the_two(packs):
    files(packs, 2)
    turn = in_order(packs, "echo 9 > f1", "echo 2 > f2")
    summary = packs.make(turn, CLASH, judge={"confirm": {"runs": 3, "alpha": 0.05}}).run(
        2, parallel=2
    )
    assert summary.best == 12, brief(summary)


def test_the_lesser_of_two_wins_that_are_worse_together_is_redone(packs):
    files(packs, 2)
    summary = packs.make(in_order(packs, "echo 2 > f1", "echo 9 > f2"), CLASH).run(2, parallel=2)
    assert summary.rows[2].get("redo") == 2, brief(summary)


def test_a_merge_that_fails_the_holdout_leaves_the_better_of_the_two(packs):
    files(packs, 2)
    pack = packs.make(
        in_order(packs, "echo 9 > f1", "echo 2 > f2"),
        SUM,
        judge={"holdout": {"measure_cmd": "./held.sh", "inject": ["held.sh"]}},
        files={"held.sh": f"#!/bin/sh\n{CLASH}\n"},
    )
    summary = pack.run(2, parallel=2)
    assert summary.best == 12, brief(summary)


def test_a_conflicting_win_does_not_wipe_out_an_earlier_independent_keep(packs):
    files(packs, 2)
    pack = packs.make(in_order(packs, "echo 8 > f1", "echo 9 > f2", "echo 2 > f2"), SUM)
    summary = pack.run(3, parallel=3)
    assert (summary.rows[3]["undoes"], summary.kept) == ([1, 2], 1)
    pack.run(6, resume=True, parallel=1)
    prompts = "".join(p.read_text() for p in pack.state.glob("evidence/*/01-propose.prompt"))
    assert all(f"A win to make again\n\nTry {n} " in prompts for n in (1, 2))


@pytest.mark.long
def test_a_try_carried_over_a_resume_is_merged_with_the_keeps_since(packs, clis):
    files(packs, 2)
    clis(
        claude=f"if [ -e {packs.out}/lifted ]; then {result()}; "
        f"else {logged(packs, 'decision.: .keep')}; echo 5 > f1; {limited(999999)}; fi",
        codex=f"sleep 0.5; echo 7 > f2; {DONE}",
    )
    search = {"parallel": 2, "agents": ["claude", "codex"]}
    pack = packs.make(None, SUM, agent={"backend": "local"}, search=search)
    assert pack.run(2).best == 17
    (packs.out / "lifted").touch()
    summary = pack.run(None, resume=True)
    assert summary.best == 12, brief(summary)


def side_line(packs, *more, **tables):
    """Try 1 is a plateau step that is discarded. Try 2 builds on it and is kept."""
    search = {"strategy": "best-first"}
    turn = packs.turns("echo SMUGGLED > extra; echo one", "echo 5 > value; echo two", *more)
    return packs.make(turn, search=search, **tables)


def test_a_keep_from_a_side_line_names_what_it_builds_on(packs):
    pack = side_line(packs)
    assert pack.run(2).best == 5 and (pack.workspace / "extra").exists()
    assert "With try 1: one" in git(pack.workspace, "log", "-1")
    assert "1, which lands too" in cli("show", pack.folder, 2).stdout


def test_a_dropped_keep_from_a_side_line_cannot_come_back(packs):
    turn = packs.turns("echo 10.0 > value", "echo 5 > value", "echo 5 > value; echo x > other")
    pack = packs.make(turn, search={"strategy": "best-first"})
    assert pack.run(2).rows[2]["parent"] == 1
    assert cli("drop", pack.folder, 2).returncode == 0
    summary = pack.run(3, resume=True)
    assert summary.best == 10, brief(summary)


def test_notes_of_slots_keep_lines_that_repeat(packs):
    note = "printf '## Try %s\\nVerdict: slower\\n' $n >> SAGGAR_NOTES.md"
    pack = packs.make(f"{NUMBER}; sleep 0.3; {note}; echo 2$n > value")
    pack.run(6, parallel=2)
    notes = (pack.workspace / "SAGGAR_NOTES.md").read_text()
    assert notes.count("Verdict: slower") == 6, notes


def test_a_keep_that_a_race_undid_is_not_counted_as_part_of_the_best(packs):
    files(packs, 1)
    pack = packs.make(in_order(packs, "echo 8 > f1; echo one", "echo 2 > f1; echo two"), SUM)
    pack.run(2, parallel=2)
    pack.run(3, resume=True, parallel=1)
    prompt = (pack.state / "evidence/3/01-propose.prompt").read_text()
    kept = prompt.partition("## Kept so far")[2].partition("\n## ")[0]
    assert ("| one" in kept, "| two" in kept) == (False, True)
    assert cli("drop", pack.folder, 2).returncode == 0
    assert (pack.workspace / "f1").read_text() == "10\n"


@pytest.mark.long
def test_a_cheap_failed_first_turn_does_not_release_every_slot(packs, clis):
    failed = result(is_error=True, total_cost_usd=0.01)
    clis(
        claude=f"if mkdir {packs.out}/a; then {failed}; exit 1; "
        f"else sleep 1.5; echo 2$$ > value; {result()}; fi"
    )
    summary = packs.make().run(50, agent="claude", parallel=6, max_cost=1.5)
    assert summary.cost_usd <= 2.5


def test_a_limit_met_in_a_review_lets_the_other_turns_be_judged(packs, clis):
    files(packs, 2)
    clis(
        claude=f"if [ -e change.diff ]; then {limited(999999)}; else echo 5 > f1; {result()}; fi",
        codex=f"echo 17 > f2; {logged(packs, 'cut_short')}; sleep 0.5; {DONE}",
    )
    search = {"parallel": 2, "agents": ["claude", "codex"]}
    pack = packs.make(None, SUM, agent={"backend": "local"}, search=search, judge={"review": {}})
    summary = pack.run(2)
    assert summary.outcome == "budget"
    # Either slot may ask first, so the try is known by its agent and not by its number.
    assert [(row["agent"], row["score"]) for row in summary.rows[1:]] == [("codex", 27)]


def test_racing_wins_from_one_side_line_add_up(packs):
    repository(packs.root / "source", {"f1": "10\n", "f2": "10\n"})
    turn = (
        f"{NUMBER}; case $n in 1) echo 5 > f1; echo 15 > f2;; "
        f"2) {logged(packs, 'iter.: 3,')}; echo 4 > f1;; "
        f"3) {after(packs, 2)}; echo 13 > f2;; esac"
    )
    pack = packs.make(turn, SUM, search={"strategy": "best-first"})
    pack.run(1)
    summary = pack.run(3, resume=True, parallel=2)
    assert summary.best == 17, brief(summary)


def test_one_broken_agent_does_not_stall_a_healthy_one(packs, clis):
    files(packs, 2)
    clis(claude="exit 1", codex=f"{logged(packs, 'label.: .f4')}; echo 7 > f2; {DONE}")
    search = {"parallel": 2, "agents": ["claude", "codex"]}
    summary = packs.make(None, SUM, agent={"backend": "local"}, search=search).run(3)
    assert summary.outcome == "finished", summary.reason


def test_a_checkout_gets_no_object_that_git_is_still_writing(packs):
    unfinished = packs.root / "pack/state/git/0/objects/tmp_obj_1"
    judge = f"[ ! -e .git/objects/{unfinished.name} ] && {SUM}"
    files(packs, 1)
    pack = packs.make("echo $(($(cat f1) - 1)) > f1", judge, judge={"clean_room": True})
    pack.run(1)
    unfinished.touch()
    assert pack.run(2, resume=True).best == 8
