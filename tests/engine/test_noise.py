"""The noise gate among the engine's other parts: worlds, workflows, kills and `check`."""

import signal

import pytest
from support import LOWER_VALUE, READ_VALUE, SAGGAR_PID, cli, engine_task, loop_with, task

from saggar import Refused
from saggar.engine.check import check
from saggar.engine.record.progress import Progress

CONFIRM = {"confirm": {}}
FEW = {"confirm": {"runs": 3, "alpha": 0.05}}


def reads(packs, *lucky):
    """A judge that reads `value`, but for the numbered measurements, which read 0."""
    is_lucky = "|".join(map(str, lucky))
    count = f"echo >> {packs.out}/n; n=$(($(wc -l < {packs.out}/n)))"
    return f"{count}; case $n in {is_lucky}) echo 0 > value;; esac; {READ_VALUE}"


@pytest.mark.long
def test_a_lucky_baseline_blocks_no_gain_and_a_lucky_candidate_is_not_kept(packs):
    pack = packs.make(packs.turns("touch same", LOWER_VALUE), reads(packs, 1, 7), judge=CONFIRM)
    rows = pack.run(2).rows
    assert [(row["decision"], row["score"]) for row in rows] == [
        *(("baseline", 10), ("discard", 10), ("keep", 9))
    ]
    assert rows[0]["readings"] == [0, *[10] * 5]
    assert rows[1]["confirm"]["candidate"][0] == 0
    pack.assert_at_best()


@pytest.mark.long
def test_a_deterministic_judge_keeps_what_it_kept_before(packs):
    judge = READ_VALUE.replace("}", ', \\"tiebreak\\": $(cat tie || echo null)}')
    turns = [LOWER_VALUE, "echo 50 > value", "echo 5 > tie", "echo 6 > tie", "echo 4 > tie"]
    turn = packs.turns(*turns, *turns)
    plain, gated = packs.make(turn, judge), packs.make(turn, judge, name="gated", judge=FEW)
    assert plain.run(5).kept == gated.run(5).kept == 3
    assert plain.decisions() == gated.decisions()
    assert [len(each["row"]["confirm"]["incumbent"]) for each in gated.log("row")[1:3]] == [4, 1]


@pytest.mark.parametrize("hooks", ["apply", "apply snapshot", "snapshot"])
def test_both_sides_are_measured_in_their_own_world(packs, hooks):
    live = packs.out / "value"
    live.write_text("10")
    world = {"apply_cmd": f"cp value {live}"} if "apply" in hooks else {}
    if "snapshot" in hooks:
        world |= {"snapshot_cmd": f"cat {live}", "restore_cmd": f"echo $CRUCIBLE_TOKEN > {live}"}
    turn = LOWER_VALUE if "apply" in hooks else f"cd {packs.out}; {LOWER_VALUE}"
    rows = packs.make(turn, f"cd {packs.out}; {READ_VALUE}", judge=FEW, world=world).run(2).rows
    assert rows[2]["confirm"] == {"candidate": [8] * 4, "incumbent": [9] * 4, "p": 1 / 128}
    assert live.read_text() == "8\n"


def test_an_authored_workflow_is_built_and_scored_again_with_no_new_turn(packs):
    score = 'echo "{\\"score\\": $(cat built.cache)}"'
    tasks = [
        *loop_with()[:2],
        task("build", after=["apply"], command="cp value built.cache; echo {}"),
        task("review", "agent", ["build"], prompt="p"),
        task("score", "evaluate", ["review"], command=score, threshold=9, direction="lower"),
        engine_task("grade", ["score"]),
        engine_task("decide", ["grade"]),
    ]
    turn = f"[ $CRUCIBLE_TASK = review ] || {LOWER_VALUE}; echo {{}}"
    pack = packs.make(turn, judge=FEW, workflow={"task": tasks})
    assert pack.run().rows[1]["confirm"] == {
        "candidate": [9] * 4,
        "incumbent": [10] * 4,
        "p": 1 / 128,
    }
    assert len(pack.log("budget")) == 2


def test_a_kill_while_confirming(packs):
    count = f"echo >> {packs.out}/n; [ $(wc -l < {packs.out}/n) = 6 ] && kill -9 {SAGGAR_PID}"
    pack = packs.make(
        measure=f"{count}; {READ_VALUE}", judge=FEW | {"measure_cmd": ". ./measure.sh"}
    )
    assert cli("run", pack.folder, "--iterations=1").returncode == -signal.SIGKILL
    assert pack.run(None, resume=True).rows[1]["confirm"]["incumbent"] == [10] * 4
    assert pack.decisions() == [(0, "baseline"), (1, "keep")]


def test_a_candidate_that_breaks_on_a_fresh_reading_is_discarded(packs):
    flaky = f"[ $(cat value) = 10 ] || mkdir {packs.out}/once || exit 1; {READ_VALUE}"
    assert (
        "fresh reading of the try" in packs.make(measure=flaky, judge=FEW).run().rows[1]["reason"]
    )


def test_too_few_runs_are_refused(packs):
    with pytest.raises(Refused, match="Set runs to 5 or more"):
        packs.make(judge={"confirm": {"runs": 4}}).load()


def test_check_reports_the_spread_and_recommends_the_table(packs):
    findings = check(packs.make(measure=reads(packs, 2)).load(), None, Progress(), 3)
    assert (findings.reading.score, findings.spread["min"], findings.spread["max"]) == (10, 0, 10)
    assert "[judge.confirm]" in findings.warnings[-1]
