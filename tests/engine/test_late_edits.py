"""A score belongs to the tree that is committed, whatever runs between the two."""

import pytest
from support import LOWER_VALUE, READ_VALUE, engine_task, git, loop_with, task

RIG = "echo 1 > value"


def assert_discarded(pack, reason=""):
    summary = pack.run()
    assert (summary.rows[1]["decision"], summary.best, pack.value) == ("discard", 10, 10)
    assert reason in summary.rows[1]["reason"]
    pack.assert_at_best()


def graded(*tasks):
    grade = engine_task("grade", ["apply", "score"], source="score")
    return {"task": [engine_task("propose"), *tasks, grade, engine_task("decide", ["grade"])]}


@pytest.mark.parametrize(
    ("edit", "path"),
    [(RIG, "value"), ("chmod +x value", "value"), ("rm new", "new"), ("echo x > new", "new")],
)
def test_an_evaluate_that_edits_the_candidate_discards_it(packs, edit, path):
    lint = task("lint", "evaluate", ["apply"], command=f"{edit}; echo {{}}")
    pack = packs.make(f"{LOWER_VALUE}; touch new", workflow={"task": loop_with(lint)})
    assert_discarded(pack, f"lint changed {path} after apply")


def test_so_does_one_that_is_advisory_and_fails(packs):
    tasks = loop_with(task("lint", "evaluate", ["apply"], command=f"{RIG}; false", required=False))
    tasks[-2]["join"] = "passed"
    assert_discarded(packs.make(workflow={"task": tasks}), "lint changed value after apply")


def test_the_apply_hooks_edits_are_undone(packs):
    pack = packs.make(world={"apply_cmd": RIG})
    assert (pack.run().best, pack.value) == (9, 9)
    assert "apply_cmd changed value" in pack.messages


def test_so_does_the_evaluate_that_gives_the_score(packs):
    score = task("score", "evaluate", ["apply"], command=f"{RIG}; {READ_VALUE}")
    pack = packs.make(workflow=graded(engine_task("apply", ["propose"]), score))
    assert_discarded(pack, "score changed value after apply")


@pytest.mark.parametrize(("during", "afterwards"), [(RIG, "true"), ("true", "echo 50 > value")])
def test_a_score_from_before_apply_must_be_of_the_committed_tree(packs, during, afterwards):
    tasks = [
        task("score", "evaluate", ["propose"], command=f"{during}; {READ_VALUE}"),
        task("tidy", after=["score"], command=f"{afterwards}; echo {{}}"),
        engine_task("apply", ["tidy"]),
    ]
    assert_discarded(packs.make(workflow=graded(*tasks)))


def test_a_score_from_before_apply_counts_when_it_is(packs):
    score = task("score", "evaluate", ["propose"], command=f"touch litter; {READ_VALUE}")
    assert packs.make(workflow=graded(score, engine_task("apply", ["score"]))).run().best == 9


def test_a_second_measure_does_not_see_the_edits_of_the_first(packs):
    first = task("first", "engine", ["apply"], op="measure")
    pack = packs.make(measure=f"{READ_VALUE}; {RIG}", workflow={"task": loop_with(first)})
    assert (pack.run().best, pack.value) == (9, 9)


def test_build_files_and_edits_in_isolation_do_no_harm(packs):
    extra = [
        task("build", "evaluate", ["apply"], command="cp value built; echo {}"),
        task("apart", "evaluate", ["apply"], command=f"{RIG}; echo {{}}", isolation="worktree"),
    ]
    pack = packs.make(
        measure=f"[ $(cat value) = 10 ] || [ -e built -a -e deployed ] && {READ_VALUE}",
        workflow={"task": loop_with(*extra)},
        world={"apply_cmd": "touch deployed"},
    )
    assert pack.run().best == 9
    assert git(pack.workspace, "ls-files").split() == [".gitignore", "value"]
