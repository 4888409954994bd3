import time

import pytest
from support import READ_VALUE, git, repository, shell, write

from saggar import Failed, Refused


def contents(folder, without=()):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not any(path.is_relative_to(folder / each) for each in without)
    }


def make_dirty(folder):
    write(folder, {"value": "77\n", "staged": "s", "untracked": "u"})
    git(folder, "add", "staged")


def test_a_dirty_source_stays_byte_identical(packs, monkeypatch):
    pack, source = (
        packs.make(packs.turns("echo 5 > value", "echo 50 > value")),
        packs.root / "source",
    )
    make_dirty(source)
    before = contents(source)
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(source / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(source / ".git/index"))
        summary = pack.run(2)
    assert (summary.baseline, summary.best) == (10, 5)
    assert contents(source) == before
    assert "lacks uncommitted changes to 3 files" in pack.messages


@pytest.mark.parametrize(
    "tables",
    [
        {"repo": {"path": ".."}},
        {"repo": {"path": "."}},
        {"workspace": {"setup_cmd": "mkdir workspace; cp value workspace"}},
    ],
)
def test_a_pack_inside_a_repository_leaves_it_alone(packs, tables):
    turns = packs.turns("echo 5 > value", "echo 50 > value")
    pack = packs.make(turns, name="source/pack", files={"value": "10\n"}, **tables)
    source, ours = packs.root / "source", ["pack/state", "pack/workspace", ".git/info/exclude"]
    make_dirty(source)
    status = git(source, "status", "--porcelain", "-uall")
    before = contents(source, ours)
    assert pack.run(2).best == 5
    assert contents(source, ours) == before
    assert git(source, "status", "--porcelain", "-uall") == status
    assert git(pack.workspace, "rev-parse", "--show-toplevel") == str(pack.workspace)


@pytest.mark.parametrize("make", [write, repository])
@pytest.mark.parametrize("name", ["workspace", "state"])
def test_a_folder_that_saggar_did_not_make_is_refused(packs, make, name):
    pack = packs.make(name="source/pack", repo={"path": ".."})
    before = contents(make(pack.folder / name, {"thesis": "years of work"}))
    with pytest.raises(Refused, match=r"did not put there|not saggar's"):
        pack.run()
    assert contents(pack.folder / name) == before


def test_a_setup_cmd_cannot_hand_over_the_users_own_repository(packs):
    for command in ("ln -s ../source workspace", "git -C ../source worktree add ../pack/workspace"):
        with pytest.raises(Failed, match="setup_cmd"):
            packs.make(workspace={"setup_cmd": command}).run()
    assert (packs.root / "source/value").read_text() == "10\n"


def test_changes_made_in_the_workspace_between_runs_are_saved(packs):
    pack = packs.make("echo 50 > value")
    pack.run()
    write(pack.workspace, {"notes": "mine"})
    # Into the next second, where a cache by folder times would no longer doubt itself.
    time.sleep(1.1)
    pack.run()
    assert git(pack.workspace, "show", "HEAD:notes") == "mine"


def test_refs_and_urls(packs):
    source = packs.make().folder.parent / "source"
    shell(
        "git checkout -qb old; echo 20 > value; git commit -qam Old; git checkout -q main", source
    )
    repo = {"path": None, "url": source.as_uri()}
    assert packs.make(repo=repo | {"ref": "old"}).run().baseline == 20
    with pytest.raises(Failed, match="'nope', which is no branch"):
        packs.make(name="other", repo=repo | {"ref": "nope"}).run()
    assert not (packs.root / "other/workspace").exists()


def test_an_unfrozen_inject_is_a_seed_that_the_agent_may_improve(packs):
    injects = ["measure.sh", {"src": "seed", "dst": "value", "frozen": False}]
    pack = packs.make(workspace={"inject": injects}, files={"seed": "30\n"})
    assert [pack.run().best, pack.run().best] == [29, 28]


@pytest.mark.parametrize("kind", ["repository", "subfolder", "plain folder"])
def test_the_last_command_brings_the_work_home_and_the_next_run_follows_the_source(packs, kind):
    source = write(packs.root / "my c\u00f6de" / "part", {"value": "10\n"})
    if kind != "plain folder":
        repository(source if kind == "repository" else source.parent, {})
    pack = packs.make(name="a p\u00e4ck", repo={"path": str(source)})
    [command] = pack.run(2).bring_home
    shell(command)
    assert (source / "value").read_text() == "8\n"
    assert not (source / "measure.sh").exists()
    write(source, {"later": ""})
    if kind == "repository":
        shell("git add later; git commit -qm Later", source)
    shell(pack.run(1).bring_home[0])
    assert (source / "value").read_text() == "7\n"
    assert (pack.workspace / "later").exists()


def test_a_workspace_with_work_not_brought_home_outlasts_a_change_of_source(packs):
    pack = packs.make()
    pack.run()
    shell("git commit -q --allow-empty -m Later", packs.root / "source")
    assert pack.run().baseline == 9
    assert "holds kept work" in pack.messages


def test_a_repositorys_own_script_that_cannot_start_is_explained(packs):
    repository(packs.root / "source", {"judge.sh": f"#!/bin/sh\r\n{READ_VALUE}"})
    assert "CRLF" in packs.make(judge={"measure_cmd": "./judge.sh"}).run().reason


def test_kept_commits_outlast_their_workspace(packs):
    pack = packs.make()
    kept = pack.run().rows[1]["commits"]["."]
    shell("rm -rf workspace", pack.folder)
    assert pack.run().baseline == 10
    assert "workspace is gone" in pack.messages
    assert git(pack.state / "archive/run-1/git/0", "rev-parse", "HEAD") == kept


def test_looking_at_an_older_commit_does_not_drop_the_keeps(packs):
    pack = packs.make()
    pack.run()
    git(pack.workspace, "checkout", "HEAD~1")
    with pytest.raises(Refused, match="checkout saggar"):
        pack.run()


def test_resume_needs_a_run(packs):
    with pytest.raises(Refused, match="no run to resume"):
        packs.make().run(resume=True)


def test_an_inject_goes_into_a_folder_and_never_in_its_place(packs):
    def injecting(dst):
        return packs.make(workspace={"inject": ["measure.sh", {"src": "measure.sh", "dst": dst}]})

    repository(packs.root / "source", {"value": "10", "d/code": ""})
    with pytest.raises(Refused, match='dst = "d/"'):
        injecting("d").run()
    pack = injecting("d/")
    pack.run()
    assert {path.name for path in (pack.workspace / "d").iterdir()} == {"code", "measure.sh"}


def test_former_injects_leave_the_workspace_or_become_the_agents(packs):
    files = {"tests/a": "", "tests/b": "", "seed": "1"}
    pack = packs.make(workspace={"inject": ["measure.sh", "tests", "seed"]}, files=files)
    pack.run()
    (pack.folder / "tests/b").unlink()
    packs.make(
        workspace={"inject": ["measure.sh", "tests", {"src": "seed", "frozen": False}]}
    ).run()
    assert not (pack.workspace / "tests/b").exists()
    assert git(pack.workspace, "show", "HEAD:seed") == "1"


def test_repositories_inside_a_plain_source_are_copied_as_files(packs):
    repository(packs.root / "top/code", {"value": "10"})
    pack = packs.make("echo 5 > code/value", f"cd code; {READ_VALUE}", repo={"path": "../top"})
    assert pack.run().best == 5


def test_a_mistyped_home_is_refused(packs):
    with pytest.raises(Refused, match="is not a folder"):
        packs.make(repo={"path": "~no-such-user"}).run()


def test_an_uncommitted_file_that_the_pack_brings_is_not_missed(packs):
    pack = packs.make(workspace={"copy": ["cases"]})
    write(packs.root / "source", {"measure.sh": "", "cases/one": ""})
    pack.run()
    assert "uncommitted" not in pack.messages
