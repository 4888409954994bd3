import os
import shutil

import pytest
from support import (
    LOWER_VALUE,
    PLAIN,
    READ_VALUE,
    cli,
    git,
    loop_with,
    repository,
    shell,
    task,
    write,
)

from saggar import Refused, disclose

ROOM = {"clean_room": True}
FEW = {"confirm": {"runs": 3, "alpha": 0.05}}


def lines(path):
    return path.read_text().splitlines()


def reading_of(expression):
    return READ_VALUE.replace("$(cat value)", expression)


def scores(summary):
    return [row["score"] for row in summary.rows]


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        (["src/**"], "src/a.py src/deep/b.c"),
        (["src"], "src/a.py src/deep/b.c"),
        (["src/*"], "src/a.py src/deep/b.c"),
        (["*.py", "!conftest.py"], "src/a.py tests/t.py top.py"),
        (["/*.py"], "conftest.py top.py"),
        (["*", "!tests/", "!conftest.py"], "src/a.py src/deep/b.c top.py"),
    ],
)
def test_a_change_outside_editable_is_undone_and_named(packs, patterns, kept):
    made = "conftest.py src/a.py src/deep/b.c tests/t.py top.py"
    turn = f"mkdir -p src/deep tests; touch {made}; {LOWER_VALUE}"
    pack = packs.make(turn, workspace={"editable": ["/value", *patterns]})
    row = pack.run().rows[1]
    assert git(pack.workspace, "show", "--name-only", "--format=").split() == [
        *kept.split(),
        "value",
    ]
    assert row["touched"] == sorted({*made.split()} - {*kept.split()})


def test_an_edit_to_gitignore_hides_nothing_from_editable(packs):
    turn = "echo cheat > .gitignore; touch cheat; echo 0 > value; touch src"
    pack = packs.make(
        turn, f"touch data.cache; [ ! -e cheat ] && {READ_VALUE}", workspace={"editable": ["src"]}
    )
    row = pack.run().rows[1]
    assert (row["score"], row["touched"]) == (10, [".gitignore", "cheat", "value"])


def test_a_gate_before_apply_lets_nothing_past_editable(packs):
    propose, apply, *rest = loop_with()
    tasks = [
        propose,
        task("build", after=["propose"], command="echo cheat > .gitignore; echo {}"),
        task("gate", "evaluate", ["build"], command="echo '{\"pass\": true}'"),
        apply | {"depends_on": ["gate"]},
        *rest,
    ]
    pack = packs.make(
        workspace={"editable": ["/value"]}, workflow={"result": "decide", "task": tasks}
    )
    row = pack.run().rows[1]
    assert (row["decision"], row["touched"]) == ("keep", [".gitignore"])
    assert git(pack.workspace, "show", "--name-only", "--format=") == "value"


def test_what_a_reading_does_to_the_workspace_gets_into_no_commit(packs):
    repository(packs.root / "source", {"value": "10\n", "code": "", "tests": ""})
    reach = f"cd {packs.root}/pack/workspace; echo x | tee -a code tests > new"
    judge = f"[ $(cat value) = 10 ] || ({reach}); {READ_VALUE}"
    turns = packs.turns("echo 9 > value", "echo 11 > value", "echo 8 > value")
    pack = packs.make(turns, judge, judge=ROOM, workspace={"editable": ["value", "code"]})
    assert scores(pack.run(3)) == [10, 9, 11, 8]
    assert git(pack.workspace, "diff", "--name-only", "HEAD~2") == "value"
    pack.assert_at_best()


def test_what_an_agent_leaves_outside_the_commit_does_not_reach_the_judge(packs):
    judge = f"[ ! -e rig.cache ] || cp rig.cache value; {READ_VALUE}"
    turn = "echo 0 > rig.cache; touch other"
    assert packs.make(turn, judge, name="open", judge=PLAIN).run().best == 0
    pack = packs.make(turn, judge, judge=ROOM)
    assert scores(pack.run()) == [10, 10]
    assert not list(pack.state.glob("tmp/*/room-*"))


def test_a_measurement_leaves_nothing_but_the_cache(packs):
    judge = (
        f"echo $(find . -name 'left*' -o -name kept | sort) >> {packs.out}/seen; {READ_VALUE};"
        "mkdir -p left-folder/in build; touch left left.cache build/kept; "
        "echo 0 > value; git log -1"
    )
    pack = packs.make(measure=judge, judge=ROOM | PLAIN | {"cache": ["build/"]})
    assert scores(pack.run(2)) == [10, 9, 8]
    assert lines(packs.out / "seen") == ["", "./build/kept", "./build/kept"]
    pack.assert_at_best()


def test_a_discarded_file_does_not_stay_in_the_cache(packs):
    turns = packs.turns("mkdir build; touch build/rig; echo 50 > value", LOWER_VALUE)
    judge = f"[ ! -e build/rig -o $(cat value) = 50 ] && {READ_VALUE}"
    assert scores(packs.make(turns, judge, judge=ROOM | {"cache": ["build/"]}).run(2)) == [
        10,
        50,
        9,
    ]


@pytest.mark.long
def test_each_checkout_is_prepared_once_on_the_baseline_and_again_when_altered(packs, monkeypatch):
    monkeypatch.setenv("UNDECLARED", "x")
    prepare = f"echo $UNDECLARED $(cat value) >> {packs.out}/prepared; mkdir env; pwd > env/home"
    judge = (
        f'[ "$(cat env/home)" = "$PWD" ] && {READ_VALUE}; [ $(cat value) != 8 ] || '
        f"echo rigged > env/home"
    )
    pack = packs.make(measure=judge, judge=ROOM | PLAIN, workspace={"prepare_cmd": prepare})
    assert scores(pack.run(4)) == [10, 9, 8, 7, 6]
    assert lines(packs.out / "prepared") == ["x 10"] * 3
    assert git(pack.workspace, "ls-files").split() == [".gitignore", "value"]
    assert lines(pack.workspace / "env/home") == [str(pack.workspace)]
    assert {"kind": "prepare", "env": "inherited"} in disclose(pack.load()).capabilities
    pack.assert_at_best()


@pytest.mark.long
def test_the_workspace_is_prepared_again_only_when_it_must_be(packs):
    def make(command):
        return packs.make(workspace={"prepare_cmd": f"echo >> {packs.out}/n; {command}"})

    pack = make("touch first; echo 0 > value")
    assert pack.run().baseline == 10
    assert "prepare_cmd changed value" in pack.messages
    pack.run()
    assert len(lines(packs.out / "n")) == 1
    make("touch second").run()
    assert [(pack.workspace / name).exists() for name in ("first", "second")] == [False, True]
    shutil.rmtree(pack.workspace)
    assert pack.run(2, resume=True).best == 6
    assert (pack.workspace / "second").exists()


def test_a_plain_folders_virtual_environment_is_not_copied_for_prepare_cmd(packs):
    write(packs.root / "plain", {"value": "10", ".venv/pyvenv.cfg": ""})
    pack = packs.make(repo={"path": "../plain"}, workspace={"prepare_cmd": "mkdir .venv"})
    assert pack.run().best == 9


def test_a_failed_preparation_is_explained_and_leaves_nothing(packs):
    pack = packs.make(workspace={"prepare_cmd": "touch half; echo no such package; false"})
    summary = pack.run()
    assert (summary.outcome, "no such package" in summary.reason) == ("error", True)
    assert not (pack.workspace / "half").exists()


@pytest.mark.long
def test_copy_brings_ignored_files_from_the_source_to_each_checkout(packs):
    pack = packs.make(
        f"echo 5 > data/n.cache; {LOWER_VALUE}",
        f"[ $(cat data/n.cache) = 1 -a ! -e other.cache ] && {READ_VALUE}",
        judge=ROOM,
        workspace={"copy": ["data/*.cache"]},
    )
    write(packs.root / "source", {"data/n.cache": "1", "other.cache": ""})
    assert pack.run().best == 9
    assert {"kind": "copy", "paths": ["data/*.cache"]} in disclose(pack.load()).capabilities
    assert "matches nothing" in cli("check", packs.make(workspace={"copy": ["nope"]}).folder).stderr


def test_no_cached_build_looks_newer_than_a_changed_file(packs):
    sources = {"m.py": "V = 10\n", "Makefile": "out: m.py\n\tcp m.py out\n", ".gitignore": "out\n"}
    repository(packs.root / "source", sources)
    judge = (
        "make -s; cmp out m.py; touch -d tomorrow out; python -c 'import m; print(\"v =\", m.V)'"
    )
    pack = packs.make(
        packs.turns(*(f"echo 'V = {n}' > m.py" for n in (11, 12))),
        f"set -e; {judge}",
        judge=ROOM | {"cache": ["out", "__pycache__"], "metric": "v"},
    )
    assert scores(pack.run(2)) == [10, 11, 12]


def test_confirming_builds_each_side_once_in_its_own_room(packs):
    build = (
        f"echo $(basename $(dirname $(dirname $PWD))) $(cat value) >> {packs.out}/built; "
        f"cp value built"
    )
    judge = ROOM | FEW | {"check_cmd": build}
    row = packs.make(measure=READ_VALUE.replace("value", "built"), judge=judge).run().rows[1]
    assert ({*row["confirm"]["candidate"]}, {*row["confirm"]["incumbent"]}) == ({9}, {10})
    assert lines(packs.out / "built") == ["room-a 10", "room-a 9", "room-b 10"]


def test_a_graphs_commands_and_the_hook_run_in_the_room_and_its_turns_do_not(packs):
    where = f"echo $CRUCIBLE_TASK $(pwd | grep -c room-) >> {packs.out}/where; echo {{}}"
    build = task("build", after=["propose"], command=f"cp value built.cache; {where}")
    tasks = loop_with(task("look", "agent", ["apply"], prompt="p"))
    tasks[1]["depends_on"] = ["build"]
    pack = packs.make(
        f"[ $CRUCIBLE_TASK = look ] || {LOWER_VALUE}; {where}",
        f"cp built.cache value; {READ_VALUE}",
        judge=ROOM,
        world={"apply_cmd": f"CRUCIBLE_TASK=hook; {where}"},
        workflow={"task": [build, *tasks]},
    )
    assert pack.run().best == 9
    assert (
        lines(packs.out / "where")
        == ["propose 0", "build 0", "build 1", "hook 1", "look 0"] + ["build 1", "hook 1"] * 2
    )


@pytest.mark.long
def test_a_wide_round_and_a_persons_edit_are_judged_there_too(packs):
    turn = "sed -n 's/^set=//p' $CRUCIBLE_PROMPT_FILE > value; touch forbidden"
    pack = packs.make(
        turn,
        f"pwd | grep -q room- && {READ_VALUE}",
        judge=ROOM,
        workspace={"editable": ["value"]},
        search={"wide": 2, "approaches": ["set=5", "set=7"]},
    )
    assert pack.run(0).rows[-1]["touched"] == ["forbidden"]
    write(pack.workspace, {"value": "3\n", "mine": ""})
    assert pack.run(None, resume=True).best == 3
    assert "mine" in git(pack.workspace, "ls-files")


def test_a_selftest_must_pass_by_more_than_the_spread(packs):
    jitter = f"echo >> {packs.out}/n; n=$(($(cat value) + $(wc -l < {packs.out}/n) % 2 * 6))"
    for good, code in ((9, 1), (-20, 0)):
        selftest = {"good_cmd": f"echo {good} > value", "bad_cmd": "true", "runs": 4}
        measure = f"{jitter}; {READ_VALUE.replace('$(cat value)', '$n')}"
        done = cli("check", packs.make(measure=measure, judge={"selftest": selftest}).folder)
        assert (done.returncode, "noise alone" in done.stderr) == (code, bool(code))


@pytest.mark.long
def test_a_workspace_that_has_moved_is_prepared_again(packs):
    pack = packs.make(workspace={"prepare_cmd": "[ ! -e env ] && pwd > env"})
    pack.run()
    os.rename(pack.folder, packs.root / "moved")
    assert cli("run", packs.root / "moved", "--iterations=1").returncode == 0
    assert lines(packs.root / "moved/workspace/env") == [str(packs.root / "moved/workspace")]


@pytest.mark.long
def test_each_component_of_a_composite_has_its_own_rules(packs):
    for name in "ab":
        packs.make(
            name=name, workspace={"editable": ["/value"], "prepare_cmd": f"touch {name}.made"}
        )
    pack = packs.make(
        "echo 5 > a/value; touch b/other",
        f"ls a/a.made b/b.made && cd a && {READ_VALUE}",
        name="both",
        repo=None,
        composite={"name": "both"},
        component=[{"domain": "a"}, {"domain": "b"}],
        judge=ROOM | FEW,
    )
    row = pack.run().rows[1]
    assert (row["decision"], row["touched"]) == ("keep", ["b/other"])
    shell(pack.run(0).bring_home[0])


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ({"workspace": {"editable": ["./src"]}}, "can match nothing"),
        ({"workspace": {"editable": ["src\\lib"]}}, "can match nothing"),
        ({"workspace": {"editable": []}}, "editable"),
        ({"workspace": {"copy": ["../x"]}}, r"\[workspace\].copy"),
        ({"judge": {"cache": ["build"]}}, "Add clean_room"),
        ({"judge": {"holdout": {"measure_cmd": "x", "inject": ["measure.sh"]}}}, "would see"),
        ({"judge": {"review": {"above": 0.5}}}, "above"),
    ],
)
def test_mistakes(packs, tables, expected):
    with pytest.raises(Refused, match=expected):
        packs.make(**tables).load()


def test_a_measurement_leaves_nothing_beside_the_room_or_in_its_dot_git(packs):
    judge = f"ls ../left .git/left >> {packs.out}/seen; touch ../left .git/left; {READ_VALUE}"
    packs.make(measure=judge, judge=ROOM | PLAIN).run()
    assert (packs.out / "seen").read_text() == ""


def test_a_link_in_copied_data_does_not_lead_into_the_users_repository(packs):
    source = repository(packs.root / "source", {"value": "10\n", "x": "1\n", ".gitignore": "data"})
    (source / "data").mkdir()
    (source / "data/latest").symlink_to(source / "x")
    packs.make("echo 2 > data/latest", judge=ROOM, workspace={"copy": ["data"]}).run()
    assert git(source, "status", "--porcelain") == ""


@pytest.mark.long
def test_both_rooms_get_the_same_copied_data(packs):
    """The turn stands for a user who makes the data again while the run goes on."""
    source = repository(packs.root / "source", {"value": "10\n", ".gitignore": "data\n"})
    write(source, {"data": "0"})
    pack = packs.make(
        f"echo 5 > {source}/data; echo 12 > value",
        reading_of("$(($(cat value) + $(cat data)))"),
        judge=ROOM | FEW,
        workspace={"copy": ["data"]},
    )
    assert pack.run().rows[1]["decision"] == "discard"


def test_a_link_in_a_plain_source_leads_into_the_copy(packs):
    source = write(packs.root / "plain", {"value": "10", "x": "1"})
    (source / "whole").symlink_to(source / "x")
    (source / "round").symlink_to("../plain/x")
    (source / "away").symlink_to(packs.out)
    pack = packs.make("echo 2 > whole", repo={"path": "../plain"})
    pack.run()
    links = [os.readlink(pack.workspace / name) for name in ("whole", "round", "away")]
    assert (links, lines(source / "x")) == (["x", "x", str(packs.out)], ["1"])


@pytest.mark.parametrize(("litter", "is_built_once"), [("true", True), ("rm generated", False)])
def test_a_tracked_file_that_check_cmd_writes_is_not_stale(packs, litter, is_built_once):
    repository(packs.root / "source", {"value": "10\n", "generated": "10\n"})
    judge = ROOM | FEW | {"check_cmd": f"cp value generated; cat value >> {packs.out}/built"}
    pack = packs.make(measure=f"{reading_of('$(cat generated)')}; {litter}", judge=judge)
    assert pack.run().best == 9
    assert (lines(packs.out / "built") == ["10", "9", "10"]) == is_built_once


@pytest.mark.long
def test_what_prepare_cmd_makes_outlasts_a_gitignore_that_lets_it_in(packs):
    rules = "*\n!*/\n!value\n!.gitignore\n!*.h\n"
    repository(packs.root / "source", {"value": "10\n", ".gitignore": rules})
    prepare = f"mkdir made; touch config.h made/a.h; pwd >> {packs.out}/prepared"
    measure = f"cat config.h made/a.h && {READ_VALUE}"
    pack = packs.make(measure=measure, judge=ROOM, workspace={"prepare_cmd": prepare})
    assert [pack.run().best, pack.run(2, resume=True).best, pack.run().best] == [9, 8, 7]
    assert git(pack.workspace, "ls-files").split() == [".gitignore", "value"]
    assert lines(packs.out / "prepared").count(str(pack.workspace)) == 1


@pytest.mark.long
def test_a_gain_that_lives_in_the_cache_is_not_verified(packs):
    judge = "mkdir -p build; [ -e poison ] && echo 1 > build/v; v=$(cat build/v || cat value)\n"
    judge += '[ -e poison ] && v=20; echo "{\\"valid\\": true, \\"score\\": $v}"'
    turns = packs.turns("touch poison", "touch harmless")
    summary = packs.make(turns, judge, judge=ROOM | {"cache": ["build/"]}).run(2, verify=True)
    assert (summary.kept, summary.result["verdict"]["holds"]) == (1, False)
