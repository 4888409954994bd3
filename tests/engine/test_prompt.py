import shutil

import pytest
from support import LOWER_VALUE, READ_VALUE, git, loop_with, shell, task

from saggar.engine.turns import answer

NOTES = "SAGGAR_NOTES.md"


def prompt(pack, label):
    return (pack.state / f"evidence/{label}/01-propose.prompt").read_text()


def test_the_prompt_teaches_what_earlier_tries_found(packs):
    judge = "[ $(cat value) != 3 ] || { echo assert x; seq 200; echo woe >&2; exit 1; }\n"
    judge += READ_VALUE.replace("}", ', \\"detail\\": {\\"hot\\": \\"lexer\\"}}')
    pack = packs.make(
        packs.turns(
            f"{LOWER_VALUE}; echo won",
            f"echo 11 > value; echo my insight > {NOTES}; echo close",
            "echo 3 > value; echo broke",
        ),
        judge,
    )
    pack.run(4, max_time=3600)
    said = prompt(pack, 4)
    parts = ['"hot": "lexer"', "assert x", "woe", "my insight", "| 1 | keep | 9 | won", "+11"]
    places = [said.index(part) for part in (*parts, "| 2 | discard | 11 | close")]
    assert sorted(places[3:]) == places[3:] and places[0] < min(places[1:3]) < places[3]
    assert "Left in this run: 1 iteration, this one included; 59m" in said
    pack.run(1)
    assert "| run-1: 3 | discard | none | broke" in prompt(pack, 1)


def test_a_failed_gates_output_is_shown_and_so_is_the_noise(packs):
    gate = task("tests", "evaluate", ["apply"], command="echo FAILED test_x; seq 30; false")
    count = f"echo >> {packs.out}/n; wc -l < {packs.out}/n > value; {READ_VALUE}"
    confirm = {"confirm": {"runs": 3, "alpha": 0.05}}
    pack = packs.make(measure=count, judge=confirm, workflow={"task": loop_with(gate)})
    pack.run(2)
    assert "FAILED test_x" in prompt(pack, 2)
    assert "The judge is noisy. A gain of about" in prompt(pack, 2)


@pytest.mark.long
def test_its_size_is_bounded_and_each_part_says_where_the_rest_is(packs):
    long = "$(seq -s é 3000)"
    turn = f"seq 30000 > {NOTES}; echo {long} $$ > blob; echo {long}"
    detail = READ_VALUE.replace(
        "}", f', \\"detail\\": \\"$(seq -s , 3000)\\", \\"note\\": \\"{long}\\"}}'
    )
    judge = (
        f"[ ! -e blob ] || [ $(($$ % 2)) = 0 ] || {{ seq 99999; seq 99999 >&2; exit 1; }}\n{detail}"
    )
    pack = packs.make(turn, judge)
    pack.run(40)
    assert max(len(prompt(pack, n).encode()) for n in range(1, 41)) <= 32 * 1024
    for part in ("1,2,3,", f"Read {NOTES} for the rest", "The rest are in RESULTS.md", "| 39 |"):
        assert part in prompt(pack, 40)


def test_notes_outlast_everything_and_are_never_committed(packs):
    turns = [f"echo one > {NOTES}; git add -Af; {LOWER_VALUE}", f"echo two >> {NOTES}; false"]
    pack = packs.make(packs.turns(*turns, "git clean -qfdx; echo 50 > value"))
    pack.run(2)
    assert (pack.workspace / NOTES).read_text() == "one\ntwo\n"
    assert NOTES not in git(pack.workspace, "log", "--all", "--name-only")
    pack.assert_at_best()
    shutil.rmtree(pack.workspace)
    pack.run(1)
    assert "one\ntwo" in prompt(pack, 1)


def test_notes_that_are_a_link_are_not_followed(packs):
    shell("echo private > secret", packs.out)
    pack = packs.make(f"ln -sf {packs.out}/secret {NOTES}")
    pack.run(2)
    assert "private" not in prompt(pack, 2)


def test_the_notes_of_a_wide_round_come_together(packs):
    turn = f"sed -n 's/^set=//p' $CRUCIBLE_PROMPT_FILE | tee value >> {NOTES}"
    pack = packs.make(turn, search={"wide": 3, "approaches": ["set=5", "set=7", "set=5"]})
    rows = pack.run(0).rows
    assert sorted((pack.workspace / NOTES).read_text().split()) == ["5", "5", "7"]
    assert [row["reason"] for row in rows if row.get("slot") == 3] == ["same as w1"]


def test_a_method_prompt_keeps_its_placeholders_and_may_use_new_ones(packs):
    pack = packs.make(
        f"{LOWER_VALUE}; echo '{{{{GOAL}}}}' > {NOTES}; echo did",
        agent={"method_prompt": "m.md"},
        files={"m.md": "{{STATUS}}\n--\n{{NOTES}}{{OTHER}}"},
    )
    pack.run(2)
    assert prompt(pack, 2) == (
        "This is iteration 2. The judge runs `./measure.sh` and reports score; lower is better.\n"
        "Best so far: 9. Baseline: 10.\nThese are frozen, and edits are undone: measure.sh.\n\n"
        "| iter | decision | score | change | why |\n|---|---|---|---|---|\n"
        "| 0 | baseline | 10 |  |  |\n| 1 | keep | 9 | did | better than the best |\n--\n"
        f"## Your notes, from {NOTES}\n\n```\n{{{{GOAL}}}}\n```{{{{OTHER}}}}\n"
    )


def counting(packs):
    return f"cat value >> {packs.out}/measured; [ $(cat value) != 3 ] && {READ_VALUE}"


def test_files_that_were_validly_measured_are_not_measured_again(packs):
    turns = [f"echo {n} > value" for n in (50, 9, 3, 50, 10, 3, 50)]
    pack = packs.make(packs.turns(*turns), counting(packs))
    pack.run(3)
    rows = pack.run(7, resume=True).rows
    assert [(row["reason"], row["score"]) for row in rows if "same_as" in row] == [
        *(("same as 1", 50), ("same as 0", 10), ("same as 1", 50))
    ]
    assert (packs.out / "measured").read_text().split() == ["10", "50", "9", "10", "9", "3", "3"]


@pytest.mark.parametrize("tables", [{"world": {"apply_cmd": "true"}}, {"judge": {"confirm": {}}}])
def test_unless_the_answer_could_differ(packs, tables):
    rows = packs.make("echo 50 > value", counting(packs), **tables).run(2).rows
    assert rows[2]["reason"].startswith("worse than the best")
    assert (packs.out / "measured").read_text().count("50") >= 2


def test_near_misses_are_whole_patches_until_a_keep_takes_them_in(packs):
    turns = ["seq 9000 > a", "echo 1 > b; echo 1 > c", "echo 1 > d"]
    turns += ["git apply .saggar-patches/[12].patch && echo 2 >> b && echo 9 > value"]
    turns += [f"ls .saggar-patches > {packs.out}/left; git apply .saggar-patches/3.patch"]
    pack = packs.make(packs.turns(*turns))
    assert [row["decision"] for row in pack.run(5).rows[4:]] == ["keep", "discard"]
    assert "git apply .saggar-patches/1.patch" in prompt(pack, 4) and "+8" not in prompt(pack, 4)
    assert (packs.out / "left").read_text() == "3.patch\n"
    assert git(pack.workspace, "ls-files", "-co").split() == [
        *("RESULTS.md", "measure.sh", ".gitignore", "a", "b", "c", "value")
    ]


def test_a_gain_too_small_to_keep_is_called_promising(packs):
    turns = packs.turns("echo 9.9 > value", "echo 11 > value", "true")
    pack = packs.make(turns, judge={"min_gain": "5%"})
    pack.run(3)
    first, second = prompt(pack, 3).split("### Try ")[1:]
    assert "Promising but undecided: it read better by 1.0%" in first and "Promising" not in second


def test_many_patterns_are_told_as_paths_and_a_score_is_not_told_to_its_last_bit(packs):
    editable = ["*", *(f"!settings{n}.ini" for n in range(19)), "!.gitignore"]
    measure = READ_VALUE.replace("$(cat value)", "2.8616770000000002")
    pack = packs.make(measure=measure, workspace={"editable": editable})
    pack.run(1)
    assert "other changes are undone: value.\n" in prompt(pack, 1)
    assert "Best so far: 2.861677." in prompt(pack, 1) and "settings" not in prompt(pack, 1)


@pytest.mark.parametrize(
    ("said", "subject", "reason"),
    [
        ("Done.\nWHY: It was\nslow.\nCHANGE: Do less", "Do less", "It was\nslow."),
        ("**CHANGE:** Do less\n\n**WHY:** `a` was slow.\n\nBye.", "Do less", "`a` was slow."),
        ("WHY: old\nCHANGE: old\n- WHY: new", "old", "new"),
        (f"{answer.ASK}I did less", "", ""),
        ("**Why:** Slow.\n\nVery.\n\n**Change:** Do less\n\nBye.", "Do less", "Slow.\n\nVery."),
        ("CHANGE: Do\nWHY: Two:\n\n- a\n2. `b`!\n\nBye.", "Do", "Two:\n\na.\n`b`!"),
        ("Why: first\nthen\nWHY: last\nCHANGE: Do", "Do", "last"),
    ],
)
def test_the_subject_and_the_reason_are_read_from_an_answer(said, subject, reason):
    assert (answer.subject_in(said), answer.reason_in(said)) == (subject, reason)
