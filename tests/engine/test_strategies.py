import json
import os
import runpy

import pytest
from support import READ_VALUE, ROOT, cli, git, shell, write

from saggar import Refused

BEST_FIRST = {"strategy": "best-first", "tries": 2}


def setting(packs, *values, before="true"):
    return packs.turns(*(f"{before}; echo {value} > value" for value in values))


def parents(summary):
    return [row["parent"] for row in summary.rows[1:]]


def test_best_first_goes_through_a_worse_design_and_the_branch_only_moves_forward(packs):
    seen = (
        f"echo $(cat value) $(git status --porcelain | wc -l) $(git show saggar:value) "
        f">> {packs.out}/seen"
    )
    turns = [
        "echo 12 > value; touch design",
        "echo 30 > value",
        "echo 5 > value",
        "echo 40 > value",
    ]
    pack = packs.make(f"{seen}\n{packs.turns(*turns)}", search=BEST_FIRST)
    summary = pack.run(4)
    assert (parents(summary), summary.best) == ([0, 0, 1, 3], 5)
    assert (packs.out / "seen").read_text().splitlines() == [
        "10 0 10",
        "10 0 10",
        "12 0 10",
        "5 0 5",
    ]
    assert git(pack.workspace, "log", "--format=%s").splitlines() == [
        "Try 3: score 10 -> 5",
        "First",
    ]
    assert "design" in git(pack.workspace, "ls-files")
    assert "-12\n+5" in (pack.state / "diffs/3.diff").read_text()
    assert "but try 1, which scored 12" in cli("show", pack.folder, 3, "--prompt").stdout
    pack.assert_at_best()
    shell(summary.bring_home[0])


@pytest.mark.long
def test_the_newest_among_equals_comes_first_and_then_the_best(packs):
    turns = packs.turns("touch a", "touch b", *["echo x > value"] * 6)
    assert parents(packs.make(turns, search=BEST_FIRST).run(7)) == [0, 1, 2, 2, 1, 0, 0]


def test_a_repeat_or_a_try_over_a_limit_is_no_parent_and_a_failed_turn_counts(packs):
    judge = {"metric": "v", "limit": [{"metric": "v", "min": 8}]}
    turns = packs.turns(
        "echo 20 > value", "echo 20 > value", "echo 1 > value", "false", "true", "true"
    )
    pack = packs.make(turns, "echo v = $(cat value)", judge=judge, search=BEST_FIRST | {"tries": 3})
    assert parents(pack.run(5)) == [0, 0, 0, 1, 1]
    assert [each["parent"] for each in pack.log("sent")][3:] == [1, 1, 1]
    assert parents(pack.run(6, resume=True))[-1] == 0


def test_a_persons_edit_retires_all_earlier_candidates(packs):
    pack = packs.make(setting(packs, 11, "x", "x", "x"), search=BEST_FIRST)
    pack.run(1)
    write(pack.workspace, {"value": "15\n"})
    assert parents(pack.run(4, resume=True))[-3:] == ["e1"] * 3


def test_a_lucky_reading_ranks_below_the_best(packs):
    lucky = f"[ -e luck ] && mkdir {packs.out}/once && echo 0 > value; {READ_VALUE}"
    pack = packs.make(
        packs.turns("touch luck", "true"), lucky, judge={"confirm": {}}, search=BEST_FIRST
    )
    summary = pack.run(2)
    assert summary.kept == 0
    assert summary.rows[2]["parent"] == (0 if summary.rows[1]["score"] < 10 else 1)


def test_after_five_tries_without_a_keep_the_prompt_asks_for_another_approach(packs):
    pack = packs.make("echo 5$$ > value; echo one more cache")
    pack.run(6)
    fifth, sixth = (cli("show", pack.folder, n, "--prompt").stdout for n in (5, 6))
    assert ("different approach" in fifth, "different approach" in sixth) == (False, True)
    assert sixth.count("- one more cache") == 5


@pytest.mark.parametrize("flags", [{"strategy": "best-first"}, {"parallel": 2}])
def test_a_world_that_only_the_agent_changes_is_refused_by_name(packs, flags):
    pack = packs.make(world={"snapshot_cmd": "echo t", "restore_cmd": "true"})
    with pytest.raises(Refused, match=r"(best-first|--parallel 2) must return.*apply_cmd"):
        pack.run(**flags)


@pytest.mark.long
def test_a_strategy_from_another_package_as_the_docs_give_it(packs):
    code = (ROOT / "docs/search.md").read_text().split("```python\n")[1].split("```")[0]
    entry = "[saggar.strategies]\nrandom-walk = walk:random_walk\n"
    write(
        packs.out,
        {
            "walk.py": code,
            "w-1.dist-info/entry_points.txt": entry,
            "w-1.dist-info/METADATA": "Name: w",
        },
    )
    pack, env = packs.make("echo 5$$ > value"), {"PYTHONPATH": os.fspath(packs.out)}
    done = cli("run", pack.folder, "--strategy=random-walk", "--json", env=env, afresh=True)
    assert len({row["parent"] for row in json.loads(done.stdout)["rows"][1:]}) > 2
    assert "Did you mean 'best-first'" in cli("run", pack.folder, "--strategy=best_first").stderr


@pytest.mark.long
def test_best_first_crosses_a_plateau_that_greedy_cannot(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    bench = runpy.run_path(str(ROOT / "benchmarks/search.py"))
    problems = {"plateau": [bench["LANDSCAPES"][1](seed) for seed in range(10)]}
    greedy, best_first = (
        bench["means"](getattr(bench["strategy"], name), 1, problems)["plateau"]
        for name in ("greedy", "best_first")
    )
    assert best_first > greedy + 0.2
