"""What reaches the user holds only what the agent changed."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LOWER_VALUE, READ_VALUE, git, repository, shell, write

from saggar import Refused
from saggar.system import files, patterns

ROOMS = pytest.mark.parametrize("judge", [{}, {"clean_room": True}], ids=["workspace", "room"])
TOUCH_ALL = "sleep 0.01; touch *.txt *.bin 2> /dev/null; rm -f '*.txt' '*.bin'"


def configure(**settings):
    for key, value in settings.items():
        git(".", "config", "--global", key.replace("_", "."), value)


def pulled(packs, summary):
    """The files that the printed command changes in the source."""
    source = packs.root / "source"
    before = git(source, "rev-parse", "HEAD")
    shell(summary.bring_home[0])
    return git(source, "diff", "--name-only", before).split()


@ROOMS
def test_line_ends_follow_the_users_setting(packs, judge):
    configure(core_autocrlf="true")
    texts = {f"{n}.txt": "a\r\nb\r\n" for n in range(30)}
    source = repository(packs.root / "source", texts | {"value": "10"})
    edit = rf"{TOUCH_ALL}; printf 'c\r\n' >> 1.txt; printf 9 > value"
    pack = packs.make(
        packs.turns("rm 2.txt", edit), f"[ $(wc -c < 3.txt) = 6 ] && {READ_VALUE}", judge=judge
    )
    assert pulled(packs, pack.run(2)) == ["1.txt", "value"]
    assert git(source, "diff", "--numstat", "HEAD~1", "--", "1.txt").split()[:2] == ["1", "0"]
    assert (pack.workspace / "2.txt").read_bytes() == b"a\r\nb\r\n"


@ROOMS
def test_a_file_that_loses_its_line_ends_gets_them_back(packs, judge):
    texts = {".gitattributes": "*.bat text eol=crlf\n", "run.bat": "a\r\n", "value": "10"}
    repository(packs.root / "source", texts)
    pack = packs.make(
        packs.turns("echo a > run.bat; echo 50 > value", LOWER_VALUE),
        f"[ $(wc -c < run.bat) = 3 ] && {READ_VALUE}; [ $(cat value) != 50 ] || echo a > run.bat",
        workspace={"editable": ["value"]},
        judge=judge,
    )
    summary = pack.run(2)
    assert (summary.best, summary.rows[1]["touched"]) == (9, ["run.bat"])
    pack.assert_at_best()


def test_a_room_holds_files_as_a_new_clone_would_when_attributes_change(packs):
    repository(packs.root / "source", {"lib/a.txt": "a\n", "value": "10"})
    rule = "echo '*.txt text eol=%s' > lib/.gitattributes"
    turns = [rule % "crlf", LOWER_VALUE, f"{rule % 'lf'}; {LOWER_VALUE}", rule % "crlf"]
    score = "echo total: $(($(cat value) + 100 * $(wc -c < lib/a.txt)))"
    pack = packs.make(packs.turns(*turns), score, judge={"clean_room": True, "metric": "total"})
    assert [row["score"] for row in pack.run(4).rows] == [210, 310, 209, 208, 308]


@ROOMS
def test_git_commands_that_trust_the_index_work_in_every_turn(packs, judge):
    patch = r"printf -- '--- a/value\n+++ b/value\n@@ -1 +1 @@\n-%s\n+%s\n' $(cat value)"
    turns = [f"{patch} {value} | git apply --index" for value in (9, 50, 8, 7)]
    guard = "git diff-index --quiet HEAD && " if judge else ""
    pack = packs.make(packs.turns(*turns), guard + READ_VALUE, judge=judge)
    assert [row["score"] for row in pack.run(4).rows] == [10, 9, 50, 8, 7]


def test_files_that_were_committed_against_the_attributes_stay_as_they_are(packs):
    source = repository(packs.root / "source", {"old.txt": "a\r\n", "value": "10"})
    shell("echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm Rule", source)
    pack = packs.make(f"{TOUCH_ALL}; {LOWER_VALUE}")
    pack.run()
    assert (
        git(pack.workspace, "diff", "--name-only", git(source, "rev-parse", "HEAD"), "HEAD")
        == "value"
    )


@ROOMS
@pytest.mark.parametrize("setup_cmd", [None, "git clone -q ../source workspace"])
def test_filtered_files_are_plain_for_the_work_and_filtered_in_commits(packs, judge, setup_cmd):
    configure(filter_rot_clean="tr a-z n-za-m", filter_rot_smudge="tr a-z n-za-m")
    texts = {"a.bin": "secret\n", "b.bin": "secret\n", ".gitattributes": "*.bin filter=rot\n"}
    source = repository(packs.root / "source", texts | {"value": "10"})
    pack = packs.make(
        packs.turns("rm a.bin", f"{TOUCH_ALL}; echo more > b.bin; {LOWER_VALUE}"),
        f"grep -q secret a.bin && {READ_VALUE}",
        judge=judge,
        workspace={"setup_cmd": setup_cmd},
    )
    assert pulled(packs, pack.run(2)) == ["b.bin", "value"]
    assert (git(source, "show", "HEAD:b.bin"), (source / "b.bin").read_text()) == ("zber", "more\n")


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
@pytest.mark.parametrize("scope", ["", "--local"])
def test_lfs(packs, scope):
    source = write(packs.root / "source", {"a.bin": "big\n", "b.bin": "big too\n", "value": "10"})
    shell(f"git init -q; git lfs install {scope}; git lfs track '*.bin'", source)
    repository(source, {})
    pack = packs.make(
        f"{TOUCH_ALL}; echo new > b.bin; {LOWER_VALUE}",
        f"grep -qx big a.bin && {READ_VALUE}",
        judge={"clean_room": True},
    )
    assert pulled(packs, pack.run()) == ["b.bin", "value"]
    assert ("oid sha256" in git(source, "show", "HEAD:b.bin"), (source / "b.bin").read_text()) == (
        True,
        "new\n",
    )


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
def test_git_crypt_stays_locked_and_unchanged(packs):
    source = write(
        packs.root / "source", {"a.bin": "secret", ".gitattributes": "*.bin filter=git-crypt"}
    )
    shell("git init -q; git-crypt init", source)
    repository(source, {"value": "10"})
    pack = packs.make(f"{TOUCH_ALL}; {LOWER_VALUE}")
    assert pulled(packs, pack.run()) == ["value"]
    assert b"secret" not in (pack.workspace / "a.bin").read_bytes()


@pytest.mark.parametrize("folder", ["source", "source/lib/part"])
def test_the_sources_ignore_rules_hold_in_the_workspace(packs, folder):
    write(Path(os.environ["HOME"]), {".config/git/ignore": "*.swp\n"})
    rules = "*.pyc\n/lib/part/out/\n/out/\n/top\n*.log\n"
    source = repository(
        packs.root / "source", {".gitignore": rules, "value": "10", "lib/part/value": "10"}
    )
    write(source, {".git/info/exclude": "*.mine\n", "lib/part/kept.log": "tracked"})
    shell("git add -f lib/part/kept.log; git commit -qm Log", source)
    pack = packs.make(
        f"mkdir out; touch a.pyc a.swp a.mine out/x new; {LOWER_VALUE}",
        repo={"path": f"../{folder}"},
    )
    summary = pack.run()
    assert git(pack.workspace, "show", "--name-only", "--format=").split() == ["new", "value"]
    assert "kept.log" in git(pack.workspace, "ls-files")
    write(packs.root / folder, {"a.pyc": "the user's own"})
    shell(summary.bring_home[0])


names = st.sampled_from(["a", "b", "*", "**", "x"])
rules = st.builds(
    lambda sign, parts, end: sign + "/".join(parts) + end,
    st.sampled_from(["", "/", "!", "!/"]),
    st.lists(names, min_size=1, max_size=4),
    st.sampled_from(["", "/"]),
)


@given(st.lists(rules, min_size=1, max_size=3))
def test_rules_from_above_mean_to_git_what_they_meant_there(lines):
    def ignored(top, below, rules):
        write(
            top,
            {".gitignore": "\n".join(rules), **{f"{below}{p}": "" for p in ("x", "a/x", "b/a/b")}},
        )
        git(top, "init", "-q")
        return set(git(top / below, "ls-files", "-o", "--exclude-standard").split()) - {
            ".gitignore"
        }

    with files.scratch_folder() as root:
        # A folder that is ignored whole is taken as a plain one, without these rules.
        if shown := ignored(root / "top", "a/b/", lines):
            assert ignored(root / "part", "", patterns.seen_from(lines, ["a", "b"])) == shown


@pytest.mark.long
def test_each_patch_holds_only_what_has_not_been_brought_home(packs):
    source = repository(packs.root / "source", {"part/value": "10\n"}) / "part"
    pack = packs.make(repo={"path": "../source/part"})
    for iterations in (2, 3, 5):
        shell(pack.run(iterations, resume=iterations > 2).bring_home[0])
        assert (source / "value").read_text() == f"{10 - iterations}\n"
    assert pack.run(5, resume=True).bring_home == []


@pytest.mark.parametrize("dev_moves", [False, True])
def test_work_on_another_branch_goes_home_without_touching_main(packs, dev_moves):
    pack, source = packs.make(repo={"ref": "dev"}), packs.root / "source"
    commit = (
        "git checkout -q dev; echo >> dev; git add dev; git commit -qm Dev; git checkout -q main"
    )
    shell(f"git branch dev; {commit}", source)
    pack.run()
    shell(commit if dev_moves else "true", source)
    assert pulled(packs, pack.run(2, resume=True)) == []
    [branch] = git(source, "branch", "--contains", git(pack.workspace, "rev-parse", "HEAD")).split()
    assert branch.startswith("saggar-" if dev_moves else "dev")


@ROOMS
def test_submodules_are_checked_out(packs, judge):
    inner, middle = (
        repository(packs.root / "inner", {"n": "1"}),
        repository(packs.root / "middle", {"m": ""}),
    )
    source = repository(packs.root / "source", {"value": "10"})
    for parent, child in ((middle, inner), (source, middle)):
        shell(
            f"git -c protocol.file.allow=always submodule -q add {child} 'my sub'; "
            f"git commit -qm Sub",
            parent,
        )
    shell("git -c protocol.file.allow=always submodule -q update --init --recursive", source)
    pack = packs.make(measure=f"cat 'my sub/my sub/n' && echo && {READ_VALUE}", judge=judge)
    assert pulled(packs, pack.run(2)) == ["value"]


def test_a_nested_repository_brings_in_only_what_is_editable(packs):
    clone = "git init -q $d; echo > $d/code.py; echo > $d/conftest.py"
    pack = packs.make(
        f"for d in lib/one lib/one/two; do {clone}; done; {LOWER_VALUE}",
        workspace={"editable": ["value", "lib/", "!conftest.py"]},
    )
    assert pack.run().rows[1]["touched"] == ["lib/one/conftest.py", "lib/one/two/conftest.py"]
    assert git(pack.workspace, "ls-files", "lib") == "lib/one/code.py\nlib/one/two/code.py"


@ROOMS
def test_a_pipe_in_place_of_a_file_counts_as_its_removal(packs, judge):
    repository(packs.root / "source", {"value": "10", "data": "text"})
    turns = [f"rm data && mkfifo data && echo {value} > value" for value in (50, 9)]
    pack = packs.make(packs.turns(*turns), judge=judge)
    assert pack.run(2).best == 9
    assert git(pack.workspace, "ls-files") == "value"


def test_submodules_of_a_url_use_the_users_configuration(packs):
    source = repository(packs.root / "source", {"value": "10"})
    configure(protocol_file_allow="always")
    shell(
        f"git submodule -q add {repository(packs.root / 'inner', {'n': ''})} sub; "
        f"git commit -qm Sub",
        source,
    )
    tables = {
        "measure": f"cat sub/n && {READ_VALUE}",
        "repo": {"path": None, "url": source.as_uri()},
    }
    assert packs.make(**tables).run().best == 9
    configure(protocol_file_allow="user")
    pack = packs.make(name="other", **tables)
    pack.run()
    assert "The submodule sub stays empty" in pack.messages


@ROOMS
@pytest.mark.parametrize(
    "shape", ["--filter=blob:none", "--filter=tree:0", "--filter=blob:none --depth=1"]
)
@pytest.mark.parametrize("ref", [None, "HEAD~1"])
def test_a_partial_clone(packs, judge, shape, ref):
    origin = repository(packs.root / "origin", {"value": "20\n"})
    shell("echo 10 > value; git commit -qam Second; git config uploadpack.allowFilter true", origin)
    git(packs.root, "clone", "-q", *shape.split(), origin.as_uri(), "source")
    ref = None if "depth" in shape else ref
    turns = packs.turns(f"rm -rf .git; {LOWER_VALUE}", LOWER_VALUE)
    summary = packs.make(turns, judge=judge, repo={"ref": ref}).run(2)
    assert summary.best == (18 if ref else 8)
    if not ref:
        assert pulled(packs, summary) == ["value"]


def test_a_repository_that_git_distrusts_is_not_copied(packs, monkeypatch):
    pack = packs.make()
    write(packs.root / "source", {".env": "KEY=1"})
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(Refused, match=r"--add safe\.directory"):
        pack.run()
    assert not pack.workspace.exists()


@pytest.mark.long
def test_a_large_file_brings_a_warning_and_a_small_diff(packs):
    pack = packs.make(f"head -c 12000000 /dev/urandom > a.ckpt; {LOWER_VALUE}")
    diff = (pack.state / pack.run().rows[1]["diff"]).read_text()
    assert "a.ckpt is large (12 MB)" in pack.messages
    assert (len(diff) < 1_100_000, "left out" in diff, "+9" in diff) == (True, True, True)
