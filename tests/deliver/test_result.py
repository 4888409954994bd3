"""What lands is what the user is told: the result's changes, each as a commit of its own."""

import random
import re

import pytest
from support import NUMBER, SAVINGS, cli, git, repository, shell, write

from saggar import strategy

BRANCH = "saggar-pack"
BEST_FIRST = {"strategy": "best-first"}


def told(document):
    return [(each["label"], each["change"]) for each in document["result"]["changes"]]


def landed(packs, branch=BRANCH):
    return git(packs.root / "source", "log", "--reverse", "--format=%s", f"main..{branch}").split(
        "\n"
    )


def ever_touched(packs, branch=BRANCH):
    log = git(packs.root / "source", "log", "--format=", "--name-only", f"main..{branch}")
    return set(log.split())


def save(name, amount):
    return f"mkdir -p savings; echo {amount} > savings/{name}; echo Add {name}"


@pytest.fixture
def searching(packs):
    def make(*turns, **search):
        turn = f"cp $CRUCIBLE_PROMPT_FILE {packs.out}/prompt\n{packs.turns(*turns)}"
        return packs.make(turn, SAVINGS, search=BEST_FIRST | search)

    return make


@pytest.mark.long
def test_a_near_miss_that_was_built_on_is_a_change_of_its_own(packs, searching, ask):
    repository(packs.root / "source", {"auth": "check the password\n"})
    pack = searching(": > auth; echo Skip the check", save("a", 10), save("b", 1))
    summary = ask("run", pack.folder, "--iterations=2")
    assert (
        told(summary) == told(ask("status", pack.folder)) == [(1, "Skip the check"), (2, "Add a")]
    )
    assert [each["kind"] for each in summary["result"]["changes"]] == ["near miss", "keep"]
    assert "1  Skip the check (not kept by itself" in cli("report", pack.folder).stdout
    ask("land", pack.folder, "--branch=both")
    assert landed(packs, "both") == ["Skip the check", "Add a"]
    assert git(packs.root / "source", "diff", "--name-only", "both~", "both") == "savings/a"
    assert told(ask("drop", pack.folder, 1, "--why", "It lets anyone in")) == [(2, "Add a")]
    pack.run(3, resume=True)
    assert "try 1: Skip the check (Why: It lets anyone in)" in (packs.out / "prompt").read_text()
    ask("land", pack.folder)
    assert ever_touched(packs) == {"savings/a", "savings/b"}


@pytest.mark.long
def test_a_keep_that_the_best_lacks_is_undone_and_does_not_land(packs, searching, ask):
    pack = searching(save("a", 10), "true", "true", save("b", 20), tries=2)
    summary = ask("run", pack.folder, "--iterations=4")
    assert (summary["rows"][4]["parent"], summary["kept"], told(summary)) == (0, 1, [(4, "Add b")])
    assert (summary["result"]["undone"], summary["result"]["changes"][0]["gain"]) == ([1], 0.2)
    assert "Add a" not in cli("report", pack.folder, "--markdown").stdout
    ask("land", pack.folder)
    assert (landed(packs), ever_touched(packs)) == (["Add b"], {"savings/b"})
    assert told(ask("drop", pack.folder, 1)) == [(4, "Add b")]
    assert {row["parent"] for row in pack.run(9, resume=True).rows[-5:]} == {"d1"}


@pytest.mark.long
def test_a_keep_that_was_undone_and_came_back_can_be_dropped(packs, searching, ask, monkeypatch):
    # 2 is a step down from 1. 3 starts from the baseline and undoes 1, and 5 builds on 2.
    turns = save("a", 10), save("x", -15), save("b", 20), "true", save("c", 40)
    pack = searching(*turns)

    def in_this_order(archive, *_):
        return strategy.Brief(archive.get([0, 1, 0, 3, 2][archive.iteration]))

    monkeypatch.setattr(strategy, "named", lambda *_: in_this_order)
    result = pack.run(5).result
    assert ([each["label"] for each in result["changes"]], result["undone"]) == ([1, 2, 5], [3])
    assert ask("drop", pack.folder, 1)["best"] == 75
    ask("land", pack.folder)
    assert (landed(packs), ever_touched(packs)) == (["Add x", "Add c"], {"savings/x", "savings/c"})


@pytest.mark.long
@pytest.mark.parametrize("more", [save("b", 5), "echo Remove it"])
def test_a_dropped_file_is_in_no_landed_commit(packs, searching, ask, more):
    turns = f"echo Ada > customers.csv; {save('a', 10)}", f"rm customers.csv; {more}", save("c", 1)
    pack = searching(*turns)
    pack.run(3)
    changes = told(ask("drop", pack.folder, 1))
    ask("land", pack.folder)
    assert landed(packs) == [words for _, words in changes]
    assert ever_touched(packs) == {"savings/c", *(["savings/b"] * ("Add b" in more))}


@pytest.mark.long
def test_a_near_miss_goes_with_the_only_keep_that_builds_on_it(packs, searching, ask):
    pack = searching(save("a", 10), "touch step; echo Step", save("b", 5))
    pack.run(3)
    ask("land", pack.folder)
    assert told(ask("drop", pack.folder, 3)) == [(1, "Add a")]
    assert "give a new --branch" in cli("land", pack.folder).stderr
    assert git(packs.root / "source", "diff", "--name-only", "main", BRANCH) == "savings/a"


@pytest.mark.long
def test_a_merge_whose_row_lacks_its_own_commits_still_lands_as_its_own(packs, ask):
    """As the rows of release 0b13ce1 do."""
    log = packs.root / "pack/state/session.jsonl"

    def after(number):
        return f'until grep -q \'"row": {{"iter": {number},\' {log}; do sleep 0.05; done'

    turns = ["touch step; echo Step", f"{after(1)}; {save('a', 10)}", f"{after(2)}; {save('b', 5)}"]
    write(packs.out, {f"turn-{n}": text for n, text in enumerate(turns, 1)})
    pack = packs.make(f"{NUMBER}; . {packs.out}/turn-$n; sleep 0.3", SAVINGS, search=BEST_FIRST)
    row = pack.run(3, parallel=2).rows[3]
    assert (row["parent"], row["merged_with"]) == (1, 2)
    log.write_text(re.sub(r'"alone": {[^}]*}, ', "", log.read_text()))
    assert told(ask("drop", pack.folder, 1)) == [(2, "Add a"), (3, "Add b")]
    assert not (pack.workspace / "step").exists()


def test_a_step_without_a_pair_gets_no_figure(packs, searching, ask):
    pack = searching(save("a", 10), save("b", 5))
    pack.run()
    shell(f"{save('mine', 30)}; git add .; git commit -qm Mine", pack.workspace)
    assert pack.run().result["gain"] is None
    ask("land", pack.folder, "--squash", "--unverified")
    assert "the benchmark's score went to 55." in git(packs.root / "source", "log", "-1", BRANCH)


@pytest.mark.long
def test_two_nights_are_one_result(packs, searching, ask):
    pack = searching("touch step; echo Step", save("a", 10), save("b", 5), save("c", 1))
    pack.run(2)
    shell("echo mine > notes; git add notes; git commit -qm Mine", pack.workspace)
    mine = f"e{git(pack.workspace, 'rev-parse', 'HEAD')[:7]}"
    summary = ask("run", pack.folder, "--iterations=1")
    assert told(summary) == [("1.1", "Step"), ("1.2", "Add a"), (mine, "Mine"), (1, "Add b")]
    assert (summary["gain"], summary["result"]["gain"]) == (pytest.approx(5 / 90), 0.15)
    assert (ask("verify", pack.folder)["baseline"], ask("show", pack.folder, "1.2")["diff"]) == (
        100,
        (pack.state / "archive/run-1/diffs/2.diff").read_text(),
    )
    assert "2. **Add a**: score from 100 to 90" in cli("report", pack.folder, "--markdown").stdout
    assert ask("drop", pack.folder, "1.2")["best"] == 95
    assert told(ask("drop", pack.folder, mine)) == [("1.1", "Step"), (1, "Add b")]
    pack.run(1)
    assert "keep 2 of run-1: Add a" in (packs.out / "prompt").read_text()
    ask("land", pack.folder)
    assert landed(packs) == ["Step", "Add b", "Add c"]


@pytest.mark.long
def test_a_night_that_has_reached_the_users_code_is_left_out(packs, searching, ask):
    pack = searching(save("a", 10), save("b", 5), save("c", 1))
    pack.run()
    [merge] = ask("land", pack.folder)["commands"]
    pack.run()
    shell(merge)
    summary = ask("run", pack.folder, "--iterations=1")
    assert told(summary) == [("2.1", "Add b"), (1, "Add c")]
    assert summary["result"]["gain"] == pytest.approx(6 / 90)
    ask("land", pack.folder)
    assert landed(packs) == ["Add b", "Add c"]


@pytest.mark.long
def test_a_keep_that_a_later_one_masks_is_not_said_to_earn_nothing(packs, ask):
    measure = "n=100; [ -f a ] && n=90; [ -f b ] && n=50; " + SAVINGS.partition("done; ")[2]
    pack = packs.make(packs.turns("touch a", "touch b"), measure)
    pack.run(2)
    first, _ = ask("verify", pack.folder, "--each")["each"]
    assert (first["verdict"], first["gain"], first["own"]["gain"]) == ("masked", 0, 10)
    assert "saggar drop" not in cli("verify", pack.folder, "--each").stdout


def test_land_says_when_the_merge_will_conflict(packs, ask):
    pack = packs.make()
    pack.run()
    assert ask("land", pack.folder)["landed"][0]["conflicts"] == []
    shell("echo 3 > value; git commit -qam Mine", packs.root / "source")
    assert ask("land", pack.folder)["landed"][0]["conflicts"] == ["value"]
    assert "will conflict in value" in cli("land", pack.folder).stderr


@pytest.mark.long
@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 20))]
)
def test_whatever_happens_the_landed_commits_are_the_result(packs, ask, seed):
    """Some tries share a file, and so conflict. Others tie, or lose a little. With an odd
    seed, keeps are trimmed."""
    chance, source = random.Random(seed), packs.root / "source"
    turn = f"{NUMBER}; mkdir -p savings; . {packs.out}/turn-$n"
    turn, judge = (f"touch litter-$$; {turn}", {"trim": True}) if seed % 2 else (turn, {})
    pack = packs.make(turn, SAVINGS, search=BEST_FIRST | {"tries": 1 + seed % 3}, judge=judge)
    for night in range(3):
        for n in range(1, 7):
            name = chance.choice([f"{night}-{n}"] * 4 + ["shared"])
            amount = chance.choice([0, 0, -1, 1 + n + 6 * night, 2 + 3 * n])
            text = (
                f"sleep 0.{chance.randrange(3)}; echo {amount} > savings/{name}; echo {night}-{n}"
            )
            write(packs.out, {f"turn-{n}": text})
        for iterations in (3, 6):
            result = pack.run(
                iterations, resume=iterations > 3, parallel=chance.choice([1, 3])
            ).result
            if result["changes"] and chance.random() < 0.5:
                chosen = chance.choice(result["changes"])
                done = cli("drop", pack.folder, chosen["label"])
                assert done.returncode == 0 or "conflicts in savings/shared" in done.stderr
                is_there = chosen["change"] in dict(told(ask("status", pack.folder))).values()
                assert is_there == bool(done.returncode)
        if changes := told(ask("status", pack.folder)):
            ask("land", pack.folder, "--unverified", f"--branch=night-{night}")
            assert landed(packs, f"night-{night}") == [words for _, words in changes]
            tip = git(source, "rev-parse", f"night-{night}^{{tree}}")
            assert tip == git(pack.workspace, "rev-parse", "HEAD^{tree}")
            for back in range(len(changes)):
                step = f"night-{night}~{back}"
                assert "\n" not in git(
                    source, "diff", "--name-only", f"{step}^", step, "--", "savings"
                )
            assert "litter" not in git(source, "ls-tree", tip)
