import json

import pytest
from support import engine_task, loop_with, task

from saggar import Refused
from saggar.pack import drawing
from saggar.pack.plan_file import compile_pack, read_plan


def command(name, *after, **keys):
    return task(name, after=after, command="true", **keys)


def agent(name, **keys):
    return task(name, "agent", prompt="p", **keys)


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([command("a", "b"), command("b", "a")], "cycle: a -> b -> a"),
        ([command("build"), command("b", "biuld")], "no task. Did you mean 'build'"),
        ([command("a"), command("a")], "used twice"),
        ([command("../a")], "cannot name a file"),
        ([task("a")], "Add command"),
        ([command("a", prompt="p")], "has no prompt"),
        ([task("a", "evaluate", command="x", threshold=1)], "Add direction"),
        ([agent("a", session="s"), agent("b", session="s")], "no order"),
        ([agent("a", session="s", isolation="worktree")], "cannot be isolated"),
        ([engine_task("propose")], "only in the tries"),
        ([command("a", stage="epilogue"), command("b", "a")], "another stage"),
        ([command(f"t{n}") for n in range(2001)], "2,000"),
        ([], "at least one"),
    ],
)
def test_bad_graphs_are_refused(tmp_path, tasks, expected):
    (tmp_path / "plan.json").write_text(json.dumps({"version": 1, "task": tasks}))
    with pytest.raises(Refused, match=expected):
        read_plan(tmp_path / "plan.json")


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        (loop_with()[:3], 'op = "decide"'),
        ([engine_task("measure"), engine_task("decide", ["measure"])], "after an apply"),
        ([*loop_with()[:2], engine_task("decide", ["apply"])], "a measure or a grade"),
    ],
)
def test_a_loop_needs_its_four_steps(packs, tasks, expected):
    with pytest.raises(Refused, match=expected):
        packs.make(workflow={"task": tasks}).load()


def test_the_default_loop_is_a_plan_whose_bytes_editions_1_and_2_share(packs):
    one = json.loads(compile_pack(packs.make(edition=1).load()))
    two = json.loads(compile_pack(packs.make(workflow={"task": loop_with()}).load()))
    assert (one["edition"], two["edition"], one["plan"]["version"]) == (1, 2, 1)
    assert one["plan"] == two["plan"]


def test_a_compiled_plan_reads_back(packs):
    pack = packs.make(workflow={"task": loop_with(command("lint", "apply", timeout="1m"))}).load()
    (packs.out / "plan.json").write_bytes(compile_pack(pack))
    assert read_plan(packs.out / "plan.json").plan.as_json() == pack.plan.as_json()


def test_drawings(packs):
    plan = packs.make(workflow={"task": loop_with(command("end", "propose"))}).load().plan
    assert drawing.as_text(plan).splitlines()[2:5] == [
        "  2  apply    apply     <- propose",
        "     end      command   <- propose",
        "  3  measure  measure   <- apply, end",
    ]
    assert {'  t2["end (command)"]', "  t0 --> t2"} <= set(drawing.as_mermaid(plan).splitlines())
