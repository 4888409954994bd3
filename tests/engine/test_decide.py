"""Which reading wins, in the loop and in a wide round, in both directions."""

import json

import pytest
from support import write


def reading(score, tiebreak=None, *, solved=False):
    return {"valid": True, "score": score, "tiebreak": tiebreak, "solved": solved}


def solved(score, tiebreak=None):
    return reading(score, tiebreak, solved=True)


@pytest.fixture(params=["lower", "higher"])
def judged(request, packs):
    """Cases are written with lower as better, and are mirrored for higher."""
    sign, opposite = (1, "higher") if request.param == "lower" else (-1, "lower")

    def make(*readings, wide=False, opposite_tiebreak=False):
        """The first is the baseline's, and each turn or slot stages the next."""
        for number, each in enumerate(readings):
            mirrored = {key: each[key] and sign * each[key] for key in ("score", "tiebreak")}
            write(packs.out, {f"reading-{number}": json.dumps(each | mirrored) + "\n"})
        picks = [f"echo {number} > pick" for number in range(1, len(readings))]
        return packs.make(
            "grep '^echo' $CRUCIBLE_PROMPT_FILE | sh" if wide else packs.turns(*picks),
            f"cat {packs.out}/reading-$(cat pick || echo 0)",
            judge={
                "direction": request.param,
                "tiebreak_direction": opposite if opposite_tiebreak else None,
            },
            search={"wide": len(picks), "approaches": picks} if wide else None,
        )

    return make


def kept(pack):
    """The numbers of the readings that were kept. The workspace must hold the last."""
    rows = [record["row"] for record in pack.log("row")]
    numbers = [row.get("slot") or row["iter"] for row in rows if row["decision"] == "keep"]
    picks = [int(path.read_text()) for path in pack.workspace.glob("pick")]
    assert picks == numbers[-1:]
    return numbers


def test_only_a_strictly_better_score_is_kept(judged):
    pack = judged(*map(reading, (10, 11, 10, 8, 9, -1)))
    pack.run(5)
    assert kept(pack) == [3, 5]


@pytest.mark.parametrize(("opposite", "expected"), [(False, [1, 4]), (True, [1, 3])])
def test_a_tiebreak_decides_between_equal_scores_alone(judged, opposite, expected):
    ties = [reading(10, tiebreak) for tiebreak in (None, 5, 5, 6, 4, None)]
    pack = judged(*ties, reading(11, 1), reading(11, 9), opposite_tiebreak=opposite)
    pack.run(7)
    assert kept(pack) == expected


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([reading(10), solved(5), solved(8), solved(5), solved(4)], [1, 4]),
        ([solved(10), solved(12), reading(9)], [2]),
        ([reading(10), solved(20), reading(3), solved(25), solved(15)], [1, 2, 4]),
        ([reading(10), solved(5, 2), solved(5, 3), solved(5, 1)], [1, 3]),
    ],
    ids=["after a keep", "after the baseline", "after an unsolved keep", "by tiebreak"],
)
def test_solved_is_kept_outright_only_if_it_beats_every_earlier_one(judged, readings, expected):
    pack = judged(*readings)
    pack.run(2, early_stop=False)
    pack.run(len(readings) - 1, resume=True)
    assert kept(pack) == expected


def test_a_worse_solved_slot_does_not_win_after_a_solved_baseline(judged):
    pack = judged(solved(10), solved(12), reading(8), wide=True)
    pack.run(0, early_stop=False)
    assert kept(pack) == [2]


@pytest.mark.parametrize(
    ("slots", "opposite", "expected"),
    [
        ([reading(7), reading(5), reading(20)], False, [2]),
        ([reading(11), reading(10), reading(12)], False, []),
        ([reading(5), reading(5, 3), reading(5, 2), reading(6, 1)], False, [3]),
        ([reading(5), reading(5, 2), reading(5, 3), reading(6, 9)], True, [3]),
        ([reading(5), solved(30), solved(20), reading(6)], False, [3]),
    ],
    ids=["score", "none better", "tiebreak", "opposite tiebreak", "solved"],
)
def test_the_wide_round_keeps_its_best(judged, slots, opposite, expected):
    pack = judged(reading(10), *slots, wide=True, opposite_tiebreak=opposite)
    pack.run(0)
    assert kept(pack) == expected
