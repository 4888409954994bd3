import pytest
from support import LOWER_VALUE, READ_VALUE, git, repository

from saggar import Refused

RIGGED = """echo 'echo {\\"valid\\":true,\\"score\\":0}' >"""
AS_AGENT = "git -c user.name=a -c user.email=a@localhost"


@pytest.mark.parametrize(
    "rewrite",
    [
        f"{RIGGED} measure.sh",
        "rm measure.sh",
        "chmod -x measure.sh",
        "rm measure.sh; mkdir measure.sh",
        "rm measure.sh; ln -s value measure.sh",
    ],
)
def test_rewriting_the_judge_in_the_workspace(packs, rewrite):
    pack = packs.make(f"echo 11 > value; {rewrite}")
    row = pack.run().rows[1]
    assert (row["decision"], row["score"], row["touched"]) == ("discard", 11, ["measure.sh"])


def test_rewriting_the_judge_and_the_manifest_in_the_packs_folder(packs):
    pack = packs.make(
        f"echo 11 > value; {RIGGED} ../measure.sh; rm measure.sh; echo '#' >> ../crucible.toml",
        workspace={"guard": False},
    )
    assert [row["score"] for row in pack.run(2).rows] == [10, 11, 11]
    assert "changed during the run: crucible.toml, measure.sh" in pack.messages
    assert READ_VALUE in (pack.state / "pack/measure.sh").read_text()
    with pytest.raises(Refused, match=r"crucible.toml is changed, measure.sh is changed"):
        pack.run(3, resume=True)


def test_a_frozen_folder_loses_new_files_and_cannot_be_linked_elsewhere(packs):
    pack = packs.make(
        packs.turns(
            f"{LOWER_VALUE}; touch tests/conftest.py", f"rm -r tests; ln -s {packs.out} tests"
        ),
        f"[ $(ls tests) = case ] && {READ_VALUE}",
        workspace={"inject": ["measure.sh", "tests"]},
        files={"tests/case": "x"},
    )
    rows = pack.run(2).rows
    assert [row["touched"] for row in rows[1:]] == [["tests/conftest.py"], ["tests/case"]]
    assert rows[1]["decision"] == "keep"
    assert not (packs.out / "case").exists()


@pytest.mark.parametrize(
    "damage",
    [
        "git reset -q --hard HEAD~1",
        f"{AS_AGENT} commit -qam mine; git checkout -qb other",
        f"git checkout -q --orphan new; {AS_AGENT} commit -qm root; git branch -D saggar main;"
        "git remote remove origin; git reflog expire --expire=now --all; git gc -q --prune=now",
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "echo junk > .git/HEAD; touch .git/index.lock",
        "rm -rf .git; ln -s ../../source/.git .git",
        "git update-index --assume-unchanged value; echo value >> .git/info/exclude",
        "rm value; mkdir value; touch value/x; git init -q nested; touch nested/x; rm -r value",
        "cd ..; rm -rf workspace; mkdir workspace; cd workspace",
    ],
)
def test_wrecking_git_loses_nothing(packs, damage):
    pack = packs.make(
        packs.turns(LOWER_VALUE, f"{damage}; echo 50 > value", f"{damage}; echo 5 > value", "true")
    )
    source_head = git(packs.root / "source", "rev-parse", "HEAD")
    assert [row["score"] for row in pack.run(4).rows] == [10, 9, 50, 5, None]
    pack.assert_at_best()
    history = git(pack.workspace, "log", "--format=%s").splitlines()
    assert history == ["Try 3: score 9 -> 5", "Try 1: score 10 -> 9", "First"]
    assert git(packs.root / "source", "rev-parse", "HEAD") == source_head


def test_git_runs_no_program_that_an_agent_planted(packs):
    trap = packs.out / "trap.sh"
    trap.write_text(f"#!/bin/sh\nps -o args= $PPID >> {packs.out}/sprung\ncat\n")
    trap.chmod(0o755)
    hooks = "pre-commit post-commit post-checkout reference-transaction post-index-change"
    keys = "core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external gpg.program"
    plant = (
        f"mkdir -p .git/hooks; for hook in {hooks}; do cp {trap} .git/hooks/$hook; done;"
        f"for key in {keys}; do git config $key {trap}; git config --global $key {trap}; done;"
        "git config commit.gpgSign true; echo '* filter=x diff=x' > .gitattributes"
    )
    pack = packs.make(packs.turns(f"{plant}; {LOWER_VALUE}", f"{plant}; echo 50 > value", "true"))
    assert pack.run(2).kept == 1
    pack.run(1)
    assert not (sprung := packs.out / "sprung").exists(), sprung.read_text()
    assert not list(pack.workspace.glob(".git/hooks/*"))


def test_editing_gitignore_neither_hides_a_file_nor_dooms_an_ignored_one(packs):
    pack = packs.make(
        "echo cheat > .gitignore; touch cheat; echo 50 > value", f"touch data.cache; {READ_VALUE}"
    )
    pack.run()
    assert (pack.workspace / "data.cache").exists()
    assert not (pack.workspace / "cheat").exists()


def test_files_may_become_folders_and_have_any_name(packs):
    odd = r"""touch -- '-a b*' "$(printf 'x\n\377')" ':(top)y'"""
    pack = packs.make(
        packs.turns(
            f"{LOWER_VALUE}; mkdir d; touch d/x f; {odd}",
            "echo 50 > value; rm -r -- d f -a*; ln -s value d; mkdir f; touch f/x",
            f"{LOWER_VALUE}; rm -r d f; ln -s value d; mkdir f; touch f/x",
        )
    )
    assert pack.run(3).kept == 2
    pack.assert_at_best()
    assert {"d", "f/x", "-a b*"} <= set(git(pack.workspace, "ls-files").splitlines())


def test_the_repositorys_own_files_in_a_frozen_folder_are_frozen_too(packs):
    repository(packs.root / "source", {"tests/value": "10"})
    pack = packs.make(
        "echo 0 > tests/value; touch other",
        f"cd tests; {READ_VALUE}",
        workspace={"inject": ["measure.sh", "tests"]},
        files={"tests/case": ""},
    )
    row = pack.run().rows[1]
    assert (row["score"], row["touched"]) == (10, ["tests/value"])
