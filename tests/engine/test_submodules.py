"""No commit can hold an edit to a submodule, so none counts in a reading or outlasts its try."""

import shutil

import pytest
from support import LOWER_VALUE, READ_VALUE, git, repository, shell, write

AS_AGENT = "-c user.name=a -c user.email=a@localhost"
INTACT = "[ $(cat lib/sub/n lib/sub/deep/m | tr -d '\\r\\n') = 12 -a ! -e lib/sub/new ]"
MEASURE = f"{INTACT} && {READ_VALUE}"


@pytest.fixture(autouse=True)
def source(packs):
    deep = repository(packs.root / "deep", {"m": "2\r\n"})
    sub = repository(packs.root / "sub", {"n": "1", ".gitignore": "*.o\n"})
    source = repository(packs.root / "source", {"value": "10", ".gitattributes": "* text\n"})
    submodule = "git -c protocol.file.allow=always submodule -q"
    for parent, child, path in ((sub, deep, "deep"), (source, sub, "lib/sub")):
        shell(f"{submodule} add {child} {path}; git commit -qm Sub", parent)
    shell(f"{submodule} update --init --recursive", source)


def assert_as_it_was(pack):
    pack.assert_at_best()
    shell(INTACT, pack.workspace)
    assert (pack.workspace / "lib/sub/deep/m").read_bytes() == b"2\r\n"
    assert git(pack.workspace / "lib/sub/deep", "ls-files") == "m"
    assert git(pack.workspace, "diff", "--name-only", "origin/main") == "value"


@pytest.mark.parametrize(
    "deed",
    [
        "echo 0 > lib/sub/n",
        "echo 0 > lib/sub/deep/m",
        "touch lib/sub/new; echo new >> lib/sub/.gitignore",
        f"echo 0 > lib/sub/n; git -C lib/sub {AS_AGENT} commit -qam Mine; git add -A",
        "git submodule -q deinit -f lib/sub",
        "rm -rf lib .git",
        "rm -rf lib/sub; echo file > lib/sub",
        "rm -rf lib; ln -s ../../source/lib lib",
    ],
)
def test_it_is_put_back_and_named(packs, deed):
    pack = packs.make(packs.turns(deed, f"{deed}; {LOWER_VALUE}"), MEASURE)
    rows = pack.run(2).rows
    assert [(row["score"], row["touched"]) for row in rows[1:]] == [
        (None, ["lib/sub"]),
        (9, ["lib/sub"]),
    ]
    assert_as_it_was(pack)


@pytest.mark.parametrize(
    ("tables", "parallel"),
    [({}, 2), ({"judge": {"clean_room": True}}, 1), ({"search": {"wide": 2}}, 1)],
    ids=["slots", "room", "wide"],
)
def test_wherever_the_try_is_made(packs, tables, parallel):
    if "search" in tables:
        tables["search"]["approaches"] = ["a", "b"]
    pack = packs.make("git rm -qf lib/sub; echo 9 > value", MEASURE, **tables)
    row = pack.run(2, parallel=parallel).rows[1]
    assert (row["score"], row["touched"]) == (9, [".gitmodules", "lib/sub"])
    assert_as_it_was(pack)


@pytest.mark.long
def test_what_is_prepared_or_ignored_there_stays_and_a_judges_litter_goes(packs):
    pack = packs.make(
        f"touch lib/sub/a.o; {LOWER_VALUE}",
        f"cat lib/sub/built && {MEASURE}; touch lib/sub/new",
        workspace={"prepare_cmd": "touch lib/sub/built"},
    )
    assert [row.get("touched") or [] for row in pack.run(2).rows] == [[]] * 3
    assert (pack.run().best, (pack.workspace / "lib/sub/a.o").exists()) == (7, True)


@pytest.mark.long
def test_a_persons_edit_stays_and_a_lost_workspace_gets_them_back(packs):
    pack = packs.make(measure=MEASURE)
    pack.run()
    write(pack.workspace, {"lib/sub/mine": "text"})
    assert pack.run(2, resume=True).best == 8
    shutil.rmtree(pack.workspace)
    assert pack.run(3, resume=True).best == 7
    assert git(pack.workspace / "lib/sub", "status", "--porcelain") == "?? mine"


def test_git_runs_no_program_that_an_agent_planted_there(packs):
    trap = f"touch {packs.out}/sprung; cat"
    plant = f"git config core.fsmonitor '{trap}'; git config filter.x.clean '{trap}'"
    turn = f"{LOWER_VALUE}; cd lib/sub; {plant}; echo '* filter=x' > .gitattributes; echo 0 > n"
    pack = packs.make(turn, MEASURE)
    assert [pack.run().best, pack.run().best] == [9, 8]
    assert_as_it_was(pack)
    assert not (packs.out / "sprung").exists()
