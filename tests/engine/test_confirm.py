"""The noise gate's verdicts through whole runs, whatever statistics give them."""

import pytest
from support import LOWER_VALUE, READ_VALUE, engine_task, git, loop_with, task, write

INCUMBENT = [20, 26, 17, 23]


@pytest.fixture(params=["lower", "higher"])
def verdict(request, packs):
    """Each side's scores come round in turn. Lower is better, and they are mirrored for higher."""
    sign = 1 if request.param == "lower" else -1

    def run(candidate, **confirm):
        for value, scores in (("10", INCUMBENT), ("9", candidate)):
            write(packs.out, {value: "".join(f"{sign * score}\n" for score in scores * 100)})
        judge = (
            f"side={packs.out}/$(cat value); echo >> $side.count;"
            f'sed -n "$(($(wc -l < $side.count)))p" $side > value; {READ_VALUE}'
        )
        pack = packs.make(measure=judge, judge={"direction": request.param, "confirm": confirm})
        row = pack.run().rows[1]
        assert row["confirm"]
        assert pack.value == (9 if row["decision"] == "keep" else 10)
        return row["decision"]

    return run


def test_a_clear_gain_is_kept(verdict):
    assert verdict([2, 5, 1, 4, 3]) == "keep"


def test_a_clear_loss_with_a_lucky_first_reading_is_not(verdict):
    assert verdict([1, *[42, 45, 41, 44, 43] * 20]) == "discard"


@pytest.mark.parametrize(("alpha", "expected"), [(0.4, "keep"), (0.001, "discard")])
def test_alpha_decides_on_a_gain_within_the_noise(verdict, alpha, expected):
    assert verdict([16, 19, 22, 14, 21], runs=10, alpha=alpha) == expected


@pytest.mark.parametrize("failing", ["-gt 1", "-eq 2", "-eq 3"])
def test_without_a_baseline_any_invalid_fresh_reading_discards(packs, failing):
    count = f"echo >> {packs.out}/n; [ $(wc -l < {packs.out}/n) {failing} ] && exit 1"
    pack = packs.make(
        packs.turns("echo 5 > value", "echo 7 > value"),
        f"[ $(cat value) = 5 ] && {{ {count}; }}; {READ_VALUE}",
        judge={"skip_baseline": True, "confirm": {}},
    )
    assert pack.run(2).best == 7
    assert pack.decisions() == [(0, "baseline"), (1, "discard"), (2, "keep")]


def drifting(packs, shift, change):
    """The machine shifts every reading once the first turn has begun, and jitters throughout."""
    write(packs.out, {"shift": "0"})
    judge = (
        f"echo >> {packs.out}/n; n=$(wc -l < {packs.out}/n);"
        f"echo $(($(cat value) * 100 + $(cat {packs.out}/shift) + n * n % 7)) > value; {READ_VALUE}"
    )
    return packs.make(f"echo {shift} > {packs.out}/shift; {change}", judge, judge={"confirm": {}})


def test_a_real_win_is_kept_after_the_machine_slows(packs):
    pack = drifting(packs, 500, LOWER_VALUE)
    baseline, row = pack.run().rows
    assert (row["decision"], baseline["score"], row["score"]) == ("keep", 1002, 1401)
    assert row["reason"].startswith("better than the best (the best now reads 1502.5; 4 pairs")
    assert git(pack.workspace, "log", "-1", "--format=%s") == "Try 1: score 1502.5 -> 1401"
    pack.assert_at_best()


@pytest.mark.parametrize("change", ["touch same", "echo 11 > value"])
def test_no_gain_is_kept_after_the_machine_speeds_up(packs, change):
    pack = drifting(packs, -500, change)
    baseline, row = pack.run().rows
    assert row["score"] < baseline["score"]
    assert row["decision"] == "discard"
    assert "the best now reads 50" in row["reason"]
    pack.assert_at_best()


def test_the_pool_survives_a_resume(packs):
    """With no pool, a loser would take a second pair."""
    pack = drifting(packs, 0, "echo 50 > value")
    pack.run(0)
    assert len(pack.run(1, resume=True).rows[1]["confirm"]["candidate"]) == 1


def test_a_solved_candidate_gets_one_pair_and_one_that_fails_a_task_gets_none(packs):
    solved = READ_VALUE.replace("}", ', \\"solved\\": $([ -e done ] && echo true || echo false)}')
    gate = task("gate", after=["measure"], command="[ ! -e bad ] && echo {}")
    pack = packs.make(
        packs.turns(f"touch bad; {LOWER_VALUE}", "touch done"),
        solved,
        judge={"confirm": {}},
        workflow={"task": [*loop_with()[:-1], gate, engine_task("decide", ["measure"])]},
    )
    rows = pack.run(2).rows[1:]
    assert [(row["decision"], row.get("confirm")) for row in rows] == [
        *(("discard", None), ("keep", {"candidate": [10], "incumbent": [10]}))
    ]


@pytest.mark.parametrize("first", [1, 9])
def test_a_gain_that_breaks_a_limit_at_first_or_on_its_median_is_discarded(packs, first):
    size = f"mkdir {packs.out}/$(cat value) && echo METRIC size={first} || echo METRIC size=9"
    judge = f"echo METRIC cost=$(cat value); grep -q 10 value && echo size=1 || {{ {size}; }}"
    tables = {"confirm": {}, "metric": "cost", "limit": [{"metric": "size", "max": 5}]}
    row = packs.make(measure=judge, judge=tables).run().rows[1]
    assert (row["decision"], "confirm" in row) == ("discard", first == 1)
    assert "over its limit" in row["reason"]
