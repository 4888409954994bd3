import json
import os
import shutil

import pytest
from support import LOWER_VALUE, READ_VALUE, cli, git, loop_with, repository, shell, task, write

from saggar import Refused, disclose
from saggar.system import sandbox

ROOM = {"clean_room": True}
FEW = {"confirm": {"runs": 3, "alpha": 0.05}}
needs_bubblewrap = pytest.mark.skipif(bool(sandbox.trouble()), reason="bubblewrap cannot run here")


def lines(path):
    return path.read_text().splitlines()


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


def test_what_an_agent_leaves_outside_the_commit_does_not_reach_the_judge(packs):
    judge = f"[ ! -e rig.cache ] || cp rig.cache value; {READ_VALUE}"
    turn = "echo 0 > rig.cache; touch other"
    assert packs.make(turn, judge, name="open").run().best == 0
    pack = packs.make(turn, judge, judge=ROOM)
    assert scores(pack.run()) == [10, 10]
    assert not list(pack.state.glob("tmp/*/room-*"))


def test_a_measurement_leaves_nothing_but_the_cache(packs):
    judge = (
        f"echo $(find . -name 'left*' -o -name kept | sort) >> {packs.out}/seen; {READ_VALUE};"
        "mkdir -p left-folder/in build; touch left left.cache build/kept; "
        "echo 0 > value; git log -1"
    )
    pack = packs.make(measure=judge, judge=ROOM | {"cache": ["build/"]})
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


def test_each_checkout_is_prepared_once_on_the_baseline_and_again_when_altered(packs, monkeypatch):
    monkeypatch.setenv("UNDECLARED", "x")
    prepare = f"echo $UNDECLARED $(cat value) >> {packs.out}/prepared; mkdir env; pwd > env/home"
    judge = (
        f'[ "$(cat env/home)" = "$PWD" ] && {READ_VALUE}; [ $(cat value) != 8 ] || '
        f"echo rigged > env/home"
    )
    pack = packs.make(measure=judge, judge=ROOM, workspace={"prepare_cmd": prepare})
    assert scores(pack.run(4)) == [10, 9, 8, 7, 6]
    assert lines(packs.out / "prepared") == ["x 10"] * 3
    assert git(pack.workspace, "ls-files").split() == [".gitignore", "value"]
    assert lines(pack.workspace / "env/home") == [str(pack.workspace)]
    assert {"kind": "prepare", "env": "inherited"} in disclose(pack.load()).capabilities
    pack.assert_at_best()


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
    assert lines(packs.out / "where") == ["propose 0", "build 0", "build 1", "hook 1", "look 0"]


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


@needs_bubblewrap
def test_the_sandbox_hides_the_rooms_and_the_holdout_from_the_agent(packs):
    look = f"find {packs.root} -name 'room-*' -o -name cases > found; {LOWER_VALUE}"
    holdout = {"measure_cmd": "cat cases; ./measure.sh", "inject": ["cases"]}
    pack = packs.make(
        look, judge={"holdout": holdout}, sandbox={"agent": True}, files={"cases": ""}
    )
    assert pack.run(2).best == 8
    assert git(pack.workspace, "show", "HEAD:found") == ""
    assert "Only [sandbox]" not in cli("check", pack.folder).stderr


def with_holdout(packs, turn, **judge):
    """The holdout reads the file `true`, in thousands."""
    secret = (
        "#!/bin/sh\necho hush; cp secret.sh copy.cache; n=$(cat true || echo 10) && [ $n != x ] &&"
    )
    secret += (
        f' echo $n >> {packs.out}/held && echo "{{\\"valid\\": true, \\"score\\": ${{n}}000}}"'
    )
    return packs.make(
        f"cat $CRUCIBLE_PROMPT_FILE RESULTS.md >> {packs.out}/told; "
        f"ls -R >> {packs.out}/told\n{turn}",
        f"[ ! -e secret.sh -a ! -e copy.cache ] && {READ_VALUE}",
        judge={
            "holdout": {"measure_cmd": "./secret.sh", "inject": ["secret.sh"]},
            "cache": ["*.cache"],
        }
        | judge,
        files={"secret.sh": secret},
    )


@pytest.mark.parametrize("judge", [{}, FEW])
def test_a_keep_must_hold_on_cases_that_the_agent_never_learns_of(packs, judge):
    turns = [f"{LOWER_VALUE}; echo {n} > true" for n in (77, "x", 10, 8)]
    pack = with_holdout(packs, packs.turns(*turns, "echo 50 > value", "true"), **judge)
    rows = pack.run(6).rows
    assert [(row["decision"], row.get("holdout")) for row in rows[1:6]] == [
        *[("discard", "fail")] * 2,
        *[("keep", "pass")] * 2,
        ("discard", None),
    ]
    told = (packs.out / "told").read_text()
    assert "it failed the holdout" in told
    assert not [word for word in ("77000", "hush", "secret.sh") if word in told + json.dumps(rows)]
    assert not [p for p in pack.state.glob("evidence/*/*") if "hush" in p.read_text()]
    assert "private/holdout/1" in cli("show", pack.folder, 1).stdout


def test_check_tries_the_holdout_and_says_who_can_read_it(packs):
    pack = with_holdout(packs, "true")
    done = cli("check", pack.folder)
    assert (done.returncode, "Only [sandbox]" in done.stderr, lines(packs.out / "held")) == (
        0,
        True,
        ["10"],
    )
    write(pack.folder, {"secret.sh": "false"})
    assert "The holdout's reading is invalid" in cli("check", pack.folder).stderr


def test_a_holdout_stays_out_of_a_workspace_that_is_made_from_its_folder(packs):
    tables = {
        "judge": {"holdout": {"measure_cmd": "./measure.sh", "inject": ["cases"]}},
        "repo": {"path": "."},
    }
    pack = packs.make(files={"cases": "", "value": "10"}, **tables)
    assert (pack.run().best, (pack.workspace / "cases").exists()) == (9, False)
    cloned = packs.make(name="cloned", files={"cases": "", "value": "10"}, **tables)
    repository(cloned.folder, {})
    with pytest.raises(Refused, match="is part of the source"):
        cloned.run()


def reviewed(packs, proposals, *verdicts, **review):
    reviews = "".join(f"{n}) {each};; " for n, each in enumerate(verdicts, 1))
    count = f"echo >> {packs.out}/n; cp $CRUCIBLE_PROMPT_FILE {packs.out}/asked"
    turn = (
        f"if [ $CRUCIBLE_TASK = review ]; then {count}; "
        f"case $(($(wc -l < {packs.out}/n))) in {reviews} esac;"
    )
    return packs.make(f"{turn} else {packs.turns(*proposals)}; fi", judge={"review": review})


APPROVE = """echo '{"veto": false}' > PLAN_TASK_RESULT.json"""
VETO = """echo '{"veto": true, "reason": "it caches the inputs"}' > PLAN_TASK_RESULT.json"""


def test_a_review_may_veto_and_can_change_nothing(packs):
    meddle = f"grep -q 8 code/value && echo 0 > code/value && {APPROVE}"
    pack = reviewed(
        packs,
        ["echo 9 > value", "echo 9 > value", "echo 50 > value", "echo 8 > value"],
        VETO,
        meddle,
    )
    rows = pack.run(4).rows
    assert [row["reason"] for row in rows[1:3]] == [
        "the review vetoed it: it caches the inputs",
        "same as 1",
    ]
    assert (rows[4]["review"], pack.value, len(lines(packs.out / "n"))) == ("approved", 8, 2)
    for part in ("Lower the value.", "+8", '"score": 10', '"score": 8'):
        assert part in (packs.out / "asked").read_text()


def test_a_failed_review_is_taken_again_and_is_no_approval(packs):
    failures = [f"{APPROVE}; false", "echo looks fine", """echo '{"veto": "no"}'"""]
    rows = reviewed(packs, [LOWER_VALUE] * 2, *failures, "false", APPROVE).run(2).rows
    assert [(row["decision"], row["review"]) for row in rows[1:]] == [
        ("discard", "failed"),
        ("keep", "approved"),
    ]


def test_above_asks_only_for_large_gains(packs):
    rows = reviewed(packs, ["echo 5 > value", "echo 2 > value"], VETO, above=2.0).run(2).rows
    assert [row.get("review") for row in rows[1:]] == [None, "vetoed"]


@pytest.mark.parametrize(
    ("direction", "before", "after", "suspect"),
    [
        *(("lower", 100, 10, False), ("lower", 100, 9, True), ("lower", 1, 0, False)),
        *(("lower", 2.5, 0, True), ("lower", -1, -11, True), ("lower", 5, -1, True)),
        *(("higher", 1, 11, True), ("higher", 0, 5, False), ("higher", -100, -9, True)),
    ],
)
def test_a_gain_that_is_too_good_is_marked(packs, direction, before, after, suspect):
    repository(packs.root / "source", {"value": str(before)})
    summary = packs.make(f"echo {after} > value", judge={"direction": direction}).run()
    assert (summary.kept, "suspect" in summary.rows[1], summary.suspect) == (
        1,
        suspect,
        [1] * suspect,
    )


def test_an_extra_reading_is_marked_in_the_row_the_summary_and_the_report(packs):
    turn = """echo '{"valid": true, "score": 9}' > extra"""
    pack = packs.make(turn, f"{READ_VALUE}; cat extra; true")
    assert "suspect" in cli("run", pack.folder, "--iterations=1").stdout
    assert "2 readings, and 1 at the baseline" in cli("report", pack.folder).stdout
    cli("report", pack.folder, "--html", packs.out / "r.html")
    assert "suspect" in (packs.out / "r.html").read_text()


def test_check_fails_a_judge_that_measures_another_copy(packs):
    def checked(measure, **workspace):
        workspace["editable"] = ["value"]
        return cli("check", packs.make(measure=measure, workspace=workspace).folder)

    assert checked(READ_VALUE).returncode == 0
    blind = checked(f"cd {packs.root}/source; {READ_VALUE}")
    assert (blind.returncode, "does not see this checkout" in blind.stderr) == (1, True)
    assert checked(f"cd $(cat home); {READ_VALUE}", prepare_cmd="pwd > home").returncode == 0
    noisy = (
        f"echo >> {packs.out}/n; "
        f'echo "{{\\"valid\\": true, \\"score\\": 10$(($(wc -l < {packs.out}/n) % 3))}}"'
    )
    assert checked(noisy).returncode == 1


def test_a_selftest_must_pass_by_more_than_the_spread(packs):
    jitter = f"echo >> {packs.out}/n; n=$(($(cat value) + $(wc -l < {packs.out}/n) % 2 * 6))"
    for good, code in ((9, 1), (-20, 0)):
        selftest = {"good_cmd": f"echo {good} > value", "bad_cmd": "true", "runs": 4}
        measure = f"{jitter}; {READ_VALUE.replace('$(cat value)', '$n')}"
        done = cli("check", packs.make(measure=measure, judge={"selftest": selftest}).folder)
        assert (done.returncode, "noise alone" in done.stderr) == (code, bool(code))


def test_a_workspace_that_has_moved_is_prepared_again(packs):
    pack = packs.make(workspace={"prepare_cmd": "[ ! -e env ] && pwd > env"})
    pack.run()
    os.rename(pack.folder, packs.root / "moved")
    assert cli("run", packs.root / "moved", "--iterations=1").returncode == 0
    assert lines(packs.root / "moved/workspace/env") == [str(packs.root / "moved/workspace")]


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
