"""No case of a suite may get worse, whatever the others gain."""

import itertools
import json

import pytest
from support import cli, shell, write

from saggar.engine.judging import cases
from saggar.engine.judging.pairs import Pairs
from saggar.engine.record.measured import Case, Reading

START = {"a": "100", "b": "100"}
NOISE = "echo >> {out}/n; e=$(($(wc -l < {out}/n) * 7 % 5))"


@pytest.fixture
def suite(packs):
    def make(*turns, noisy=False, **judge):
        packs.make()
        write(packs.root / "source", START)
        shell("git add .; git commit -qm Cases", packs.root / "source")
        noise = NOISE.format(out=packs.out) if noisy else "e=0"
        measure = f'{noise}; for c in a b; do echo "$c cost: $(($(cat $c) * 10 + e)) ms"; done'
        steps = (f"echo {a} > a; echo {b} > b; echo Try {a}" for a, b in turns)
        turn = f"cp $CRUCIBLE_PROMPT_FILE {packs.out}/prompt\n{packs.turns(*steps)}"
        judge |= {"metric": "cost", "cases": "lines", "trim": False} | (
            {"confirm": {}} if noisy else {}
        )
        return packs.make(turn, measure, judge=judge)

    return make


@pytest.mark.parametrize("noisy", [False, True])
def test_the_row_and_the_agent_are_told_which_case_lost(packs, suite, noisy):
    rows = suite((41, 124), (41, 104), noisy=noisy).run(2).rows
    assert [row["decision"] for row in rows[1:]] == ["discard", "keep"]
    assert "worse than the best in b (+24%)" in rows[1]["reason"]
    prompt = (packs.out / "prompt").read_text()
    assert "Keep the gain, and mend that" in prompt and "- a: 41" in prompt


@pytest.mark.parametrize("noisy", [False, True])
def test_small_losses_do_not_add_up(suite, noisy):
    rows = suite((80, 104), (60, 108), noisy=noisy).run(2).rows
    assert (rows[1]["decision"], rows[2]["decision"]) == ("keep", "discard")
    assert "worse than the baseline in b (+8%)" in rows[2]["reason"]


def test_every_case_that_has_clearly_lost_is_named_with_the_first_that_is_proven():
    def read(is_ours):
        step, same = next(steps[is_ours]), {f"c{n}": Case(100) for n in range(1000)}
        lost = {"steady": Case(120), "wild": Case(150 + step), "unsure": Case(110 + step)}
        return Reading(1, cases=same | (lost if is_ours else dict.fromkeys(lost, Case(100))))

    steps = {side: itertools.cycle([-8, 8]) for side in (True, False)}
    assert cases.worse(Pairs(read), 0.05, 12).keys() == {"steady", "wild"}


def test_the_interval_of_a_large_gain_stays_above_minus_all():
    ours, theirs = (
        [Reading(1, cases={"a": Case(value)}) for value in side]
        for side in ([3, 5, 4, 8], [30, 50, 40, 81])
    )
    low, high = cases.changes(ours, theirs)["a"].as_json()["interval"]
    assert -0.91 < low < -0.9 < high < -0.89


def test_a_try_that_needed_no_pair_has_its_changes_too(packs, suite):
    pack = suite((300, 90), (1, 1), focus=["a"])
    pack.run(2)
    cli("report", pack.folder, "--html", packs.out / "page")
    prompt, page = ((packs.out / name).read_text() for name in ("prompt", "page"))
    for text in (prompt, page, cli("show", pack.folder, 1).stdout):
        assert "+200.0%" in text and "-10.0%" in text
    assert "the geometric mean of the cases that match `a`." in prompt


def test_the_tolerance_is_the_packs(suite):
    assert suite((41, 124), tolerance="25%").run().kept == 1


def test_a_case_out_of_focus_only_must_not_get_worse(suite):
    rows = suite((100, 50), (90, 150), (90, 100), focus=["a"]).run(3).rows
    assert [row["decision"] for row in rows[1:]] == ["discard", "discard", "keep"]


def test_each_case_has_its_change_and_interval_everywhere(packs, suite):
    pack = suite((50, 100), noisy=True)
    result = pack.run(verify=True).result
    low, high = result["verdict"]["cases"]["a"]["interval"]
    assert -0.51 < low < high < -0.49
    cli("report", pack.folder, "--html", packs.out / "page")
    texts = [cli(*words).stdout for words in (["show", pack.folder, 1], ["verify", pack.folder])]
    for text in [*texts, (packs.out / "page").read_text()]:
        assert "-49.9% (-" in text or "-50.0% (-" in text


@pytest.mark.long
def test_verify_refuses_a_case_that_has_lost(packs, suite):
    pack = suite((41, 100), noisy=True)
    pack.run()
    write(pack.workspace, {"b": "130"})
    pack.run(resume=True)
    found = json.loads(cli("verify", pack.folder, "--json").stdout)
    assert (found["holds"], "b (+30%)" in found["reason"]) == (False, True)


def test_a_thousand_cases_leave_the_prompt_and_the_page_readable(packs):
    measure = 'v=$(cat value); seq 1000 | sed "s/.*/case& x cost: $v/"'
    turn = f"cp $CRUCIBLE_PROMPT_FILE {packs.out}/prompt; echo $(($(cat value) - 1)) > value"
    pack = packs.make(turn, measure, judge={"metric": "cost", "cases": "lines"})
    assert len(pack.run(2).rows[2]["cases"]) == 1000
    assert "and 970 more" in (packs.out / "prompt").read_text()
    cli("report", pack.folder, "--html", packs.out / "page")
    assert (packs.out / "page").read_text().count("<td>case") == 4 * 40
