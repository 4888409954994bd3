"""A prepared checkout serves for as long as what it was prepared from is unchanged."""

import pytest
from support import LOWER_VALUE, READ_VALUE, SAGGAR_PID, cli, git, repository, shell, write

ALL = ["pack", "room-a", "room-b"]
FEW = {"clean_room": True, "confirm": {"runs": 3, "alpha": 0.05}}
# Like a virtual environment, it works only where it was made.
MEASURE = f'[ "$(cat env/home)" = "$PWD" ] && {READ_VALUE}'


def prepare_cmd(packs):
    name = "$(pwd | grep -o 'room-[ab]' || echo pack)"
    return f"echo {name} $(cat value) >> {packs.out}/prepared; mkdir env; pwd > env/home"


def make(packs, turn=LOWER_VALUE, measure=MEASURE, *, then="true", copy=None, judge=FEW, **tables):
    workspace = {"prepare_cmd": f"{prepare_cmd(packs)}; {then}", "copy": copy}
    return packs.make(turn, measure, workspace=workspace, judge=judge, **tables)


def prepared(packs, on=10):
    """The checkouts that have been since the last call."""
    log = packs.out / "prepared"
    lines = [line.split() for line in log.read_text().splitlines()]
    log.write_text("")
    assert {value for _, value in lines} <= {str(on)}
    return sorted(name for name, _ in lines)


@pytest.mark.long
def test_from_a_failed_init_to_a_later_night(packs):
    repository(packs.root / "source", {"value": "10\n", "lib.sh": "cat value\n"})
    bench = '[ "$(cat env/home)" = "$PWD" ] && echo "cost: $(sh lib.sh)"'
    flags = ("--repo", "source", "--prepare", prepare_cmd(packs), "--agent-cmd", LOWER_VALUE)
    judge = ("--bench", bench, "--metric", "price", "--direction", "lower", "--edit", "value")
    assert cli("init", "pack", *flags, *judge, cwd=packs.root).returncode == 1
    assert prepared(packs) == ["room-a"]
    manifest = packs.root / "pack/crucible.toml"
    manifest.write_text(manifest.read_text().replace("price", "cost"))
    for command, *flags in (
        ["check"],
        ["run", "--iterations=1"],
        ["run", "--iterations=2", "--resume"],
        ["verify"],
        ["check"],
        ["run", "--iterations=1"],
    ):
        done = cli(command, manifest, *flags)
        assert done.returncode == 0, done.stderr
    assert (packs.root / "pack/workspace/value").read_text() == "7\n"
    assert prepared(packs) == ["pack", "room-b"]


@pytest.mark.long
@pytest.mark.parametrize(
    "change",
    [
        "echo 2 > source/data.cache",
        "echo '#' >> pack/install.sh",
        "echo '#' >> pack/measure.sh",
        "echo new > pack/workspace/requirements",
        "sed -i.old 's/mkdir env/mkdir  env/' pack/crucible.toml",
        "cd source; touch new; git add new; git commit -qm New",
    ],
)
def test_a_change_to_what_it_was_prepared_from(packs, change):
    turn, script = "echo 11 > value", {"install.sh": ""}
    pack = make(packs, turn, then="sh ../install.sh", copy=["data.cache"], files=script)
    write(packs.root / "source", {"data.cache": "1"})
    for expected in (ALL, []):
        assert (pack.run().baseline, prepared(packs)) == (10, expected)
    shell(change, packs.root)
    assert (pack.run().baseline, prepared(packs)) == (10, ALL)


@pytest.mark.long
def test_it_never_runs_on_an_earlier_nights_keeps(packs):
    make(packs).run()
    assert prepared(packs) == ALL
    pack = make(packs, then=": anew")
    assert (pack.run().best, prepared(packs, on=10)) == (8, ALL)
    pack.assert_at_best()


@pytest.mark.long
def test_a_pack_that_has_moved_is_prepared_again(packs):
    pack = make(packs)
    pack.run()
    prepared(packs)
    pack.folder = pack.folder.rename(packs.root / "moved")
    assert (pack.run().best, prepared(packs)) == (8, ALL)


@pytest.mark.long
@pytest.mark.parametrize(
    ("deed", "again"),
    [
        ("echo 0 > value; touch left ../left ../../left .git/left env/left build/left", []),
        ("chmod 0 . ..", []),
        ("cp -p env/home old; echo >> env/home; touch -r old env/home", ["room-a"]),
        ("rm env/home", ["room-a"]),
        ("echo 1 > build/made", ["room-a"]),
        ("echo '* text' > .gitattributes; printf '10\\r\\n' > value", ["room-a"]),
    ],
)
def test_nothing_that_a_killed_reading_did_reaches_the_next(packs, deed, again):
    once = f"[ $(cat value) = 9 ] && mkdir {packs.out}/once && {{ {deed}; kill -9 $pid; }}"
    is_clean = '[ -z "$(find ../.. -name left)" -a ! -s build/made ]'
    judge = {"clean_room": True, "cache": ["build/"], "confirm": False}
    measure = f"read pid < {packs.out}/pid; {once} && exit; {is_clean} && {MEASURE}"
    workspace = {"prepare_cmd": f"{prepare_cmd(packs)}; mkdir build; touch build/made"}
    pack = packs.make(
        f"echo $PPID > {packs.out}/pid; echo 9 > value",
        measure,
        judge=judge,
        workspace=workspace | {"guard": False},
    )
    assert cli("run", pack.folder, "--iterations=1").returncode == -9
    prepared(packs)
    assert (pack.run(resume=True).best, prepared(packs)) == (9, again)


@pytest.mark.long
@pytest.mark.parametrize("is_killed", [False, True])
def test_no_holdout_stays_in_a_room(packs, is_killed):
    kill = f"mkdir {packs.out}/once && kill -9 {SAGGAR_PID}; " * is_killed
    holdout = {"measure_cmd": f"cp cases env/copy; {kill}./measure.sh", "inject": ["cases"]}
    turn = f"grep -rs hush ../state/rooms >> {packs.out}/seen; {LOWER_VALUE}"
    workspace = {"prepare_cmd": prepare_cmd(packs), "guard": False}
    tables = {"judge": {"holdout": holdout}, "workspace": workspace}
    pack = packs.make(turn, MEASURE, files={"cases": "hush"}, **tables)
    assert cli("run", pack.folder, "--iterations=1").returncode == -9 * is_killed
    prepared(packs)
    assert pack.run(2, resume=True).best == 8
    assert (packs.out / "seen").read_text() == ""
    assert prepared(packs) == ["room-a"] * is_killed


@pytest.mark.long
def test_a_room_keeps_its_submodules_and_what_was_prepared_beside_it(packs):
    inner = repository(packs.root / "inner", {"n": "1"})
    source = repository(packs.root / "source", {"value": "10"})
    shell(f"git -c protocol.file.allow=always submodule -q add {inner} sub", source)
    git(source, "commit", "-qm", "Sub")
    measure = f"git -C sub log && cat ../tool && {MEASURE}"
    pack = make(packs, measure=measure, then="touch ../tool")
    assert cli("check", pack.folder).returncode == 0
    assert (pack.run().best, prepared(packs)) == (9, ALL)


@pytest.mark.long
def test_a_check_leaves_the_rooms_of_a_run_alone(packs):
    check = f"python -m saggar check .. > {packs.out}/check 2>&1; echo $? > {packs.out}/code"
    workspace = {"prepare_cmd": prepare_cmd(packs), "guard": False}
    pack = packs.make(f"{check}; {LOWER_VALUE}", MEASURE, judge=FEW, workspace=workspace)
    assert pack.run().best == 9
    assert (packs.out / "code").read_text() == "0\n"
    assert prepared(packs) == ["pack", "room-a", "room-a", "room-b", "room-b"]


@pytest.mark.long
@pytest.mark.parametrize("has_room", [True, False])
def test_a_prepared_program_is_the_agents_to_rewrite_only_without_a_room(packs, has_room):
    judge = {"clean_room": has_room, "confirm": False, "check_cmd": "env/tool"}
    pack = make(packs, then="echo '#!/bin/sh' > env/tool; chmod +x env/tool", judge=judge)
    pack.run(1)
    pack.run(0, fresh=True)
    for said in (pack.messages, cli("check", pack.folder).stderr):
        assert ("The judge runs env/tool" in said) != has_room
