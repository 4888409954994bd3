"""The noise gate's verdicts through whole runs, whatever statistics give them."""

import pytest
from support import READ_VALUE, write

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
