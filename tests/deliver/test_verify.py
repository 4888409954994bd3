import pytest
from support import PLAIN, READ_VALUE, cli, engine_task, git, loop_with, task, write

from saggar.system import files


def test_a_steady_gain_holds_in_few_readings_and_nothing_is_touched(packs, saving, ask):
    pack = saving(before=f"pwd >> {packs.out}/places")
    pack.run(3)
    write(pack.workspace, {"mine": "uncommitted"})
    (packs.out / "places").unlink()
    log = pack.log()
    found = ask("verify", pack.folder)
    assert (found["holds"], found["baseline"], found["best"]) == (True, 100, 84)
    assert (found["gain"], found["interval"]) == (16, [16, 16])
    rooms = [place.split("/")[-3][-1] for place in (packs.out / "places").read_text().split()]
    assert "".join(rooms) == "abbaab"
    assert (pack.log()[:-1], (pack.workspace / "mine").exists()) == (log, True)
    assert ask("status", pack.folder)["result"]["verdict"]["interval"] == [16, 16]


def test_a_score_from_an_ignored_file_does_not_hold(packs, ask):
    measure = f"[ -f x.cache ] && echo 1 > value; {READ_VALUE}"
    pack = packs.make("touch x.cache other", measure, judge=PLAIN)
    assert pack.run().best == 1
    found = ask("verify", pack.folder, exits=1)
    assert (found["holds"], found["gain"], "git ignores" in found["reason"]) == (False, 0, True)


@pytest.mark.parametrize(("step", "holds"), [(100, True), (0, False)])
def test_a_noisy_gain_has_an_interval(packs, ask, step, holds):
    noise = f"echo >> {packs.out}/n; n=$(wc -l < {packs.out}/n); e=$((n * n * 7 % 11))"
    measure = f"{noise}; " + READ_VALUE.replace("$(cat value)", "$(($(cat value) + e))")
    pack = packs.make(f"echo {10 - step} > value; touch other", measure, judge=PLAIN)
    assert pack.run().kept == 1
    found = ask("verify", pack.folder, "--runs=6", exits=0 if holds else 1)
    low, high = found["interval"]
    assert (found["holds"], low < step < high, len(found["readings"]["best"])) == (holds, True, 6)


@pytest.mark.long
def test_each_names_keeps_that_earn_nothing_or_cannot_go_alone(saving, ask):
    pack = saving(
        "echo 7 > savings/b",
        "echo 1 > savings/d; touch savings.cache",
        "echo 1 > savings/e; touch needs-a",
        before="[ -f needs-a ] && [ ! -f savings/a ] && exit 1; [ -f *.cache ] || rm -f savings/d",
    )
    assert pack.run(6).kept == 6
    verdicts = [each["verdict"] for each in ask("verify", pack.folder, "--each")["each"]]
    assert verdicts == ["needed", "conflict", "earns", "earns", "nothing", "earns"]
    assert "Keeps that earn nothing: 5." in cli("verify", pack.folder, "--each").stdout


@pytest.mark.long
def test_builds_gates_and_preparation_apply_and_no_agent_is_needed(packs, ask):
    build = task("build", after=["apply"], command="cp value built.cache; echo {}")
    gate = task("gate", after=["apply"], command=f"[ ! -f {packs.out}/shut ] && echo {{}}")
    tasks = [*loop_with(build)[:-1], gate, engine_task("decide", ["measure"])]
    pack = packs.make(
        measure="[ -f tool.cache ] && " + READ_VALUE.replace("value", "built.cache"),
        workspace={"prepare_cmd": "touch tool.cache; cp value built.cache"},
        workflow={"type": "autoresearch", "task": tasks, "result": "decide"},
    )
    assert pack.run().best == 9
    packs.make(
        measure=(pack.folder / "measure.sh").read_text().split("\n")[1],
        workspace={"prepare_cmd": "touch tool.cache; cp value built.cache"},
        workflow={"type": "autoresearch", "task": tasks, "result": "decide"},
        agent={"backend": "local", "agent_cmd": None, "harness": "claude"},
    )
    assert ask("verify", pack.folder)["gain"] == 1
    (packs.out / "shut").touch()
    assert "gate" in ask("verify", pack.folder, exits=1)["reason"]


def test_a_turn_that_gives_the_score_sees_each_side(packs, ask):
    tasks = [
        *(engine_task("propose"), engine_task("apply", ["propose"])),
        task("rate", "agent", ["apply"], prompt="Rate it."),
        engine_task("grade", ["rate"], source="rate"),
        engine_task("decide", ["grade"]),
    ]
    turn = f"if [ $CRUCIBLE_TASK = rate ]; then {READ_VALUE}; else echo 7 > value; fi"
    pack = packs.make(turn, workflow={"type": "autoresearch", "task": tasks, "result": "decide"})
    pack.run()
    assert ask("verify", pack.folder)["gain"] == 3
    assert ask("report", pack.folder)["outcome"] == "finished"


@pytest.mark.long
def test_the_holdout_is_reported_and_can_refute(packs, ask):
    flip = f"[ -f {packs.out}/flip ] && echo $((20 - $(cat value))) > value; {READ_VALUE}"
    holdout = {"measure_cmd": "./other.sh", "inject": ["other.sh"]}
    pack = packs.make(judge={"holdout": holdout}, files={"other.sh": f"#!/bin/sh\n{flip}\n"})
    pack.run()
    assert ask("verify", pack.folder)["holdout"]["gain"] == 1
    (packs.out / "flip").touch()
    assert "on the holdout" in ask("verify", pack.folder, exits=1)["reason"]


@pytest.mark.parametrize("hooks", ["apply snapshot restore", "apply", "snapshot restore"])
def test_each_side_has_its_own_world_which_is_left_at_the_best(packs, ask, hooks):
    live = write(packs.out, {"live": "10\n"}) / "live"
    commands = {
        "apply": f"cp value {live}",
        "snapshot": f"cat {live}",
        "restore": f"echo $CRUCIBLE_TOKEN > {live}",
    }
    world = {f"{name}_cmd": commands[name] for name in hooks.split()}
    pack = packs.make(
        f"echo 7 | tee value > {live}", READ_VALUE.replace("value", str(live)), world=world
    )
    pack.run()
    assert ask("verify", pack.folder, "--runs=3")["gain"] == 3
    assert (live.read_text(), git(pack.workspace, "status", "--porcelain")) == ("7\n", "")
    assert ask("drop", pack.folder, 1)["best"] == 10
    assert (live.read_text(), ask("report", pack.folder)["outcome"]) == ("10\n", "finished")


@pytest.mark.parametrize("command", [["verify"], ["drop", "1"], ["land"]], ids=lambda c: c[0])
def test_what_stands_in_the_way_is_said(packs, command):
    pack = packs.make(packs.turns("true", "echo 1 > value"))

    def said():
        done = cli(command[0], pack.folder, *command[1:])
        return done.returncode, done.stdout + done.stderr

    assert "There is no run" in said()[1]
    assert not pack.state.exists()
    pack.run()
    assert (said()[0] > 0, "kept nothing" in said()[1]) == (True, True)
    pack.run()
    with files.locked(pack.folder, wait=False):
        assert (said()[0], "--unverified" in said()[1]) == (2, command == ["land"])
    write(pack.folder, {"measure.sh": "exit 1"})
    assert "measure.sh is changed" in said()[1]
