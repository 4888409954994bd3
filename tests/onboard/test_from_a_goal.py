"""`init --goal`, with a script as the agent."""

import json
import tomllib

import pytest
from support import Messages, cli, cli_script, git, local_row, on_path, repository, write

from saggar.onboard.from_a_goal import FromAGoal
from saggar.onboard.proposal import recipe_in
from saggar.onboard.recipe import Recipe, draft_pack
from saggar.system import guards
from saggar.system.errors import Refused

LIBRARY = """def total(n):
    found = 0
    for i in range(n):
        found = found + i * i
    return found
"""
CODE = {"lib.py": LIBRARY, "test_lib.py": "import lib\nassert lib.total(3) == 5\n"}
BENCH = """import time, lib
for name, n in ("small", 10), ("large", 100):
    start = time.perf_counter()
    for _ in range(200_000 // n): WORK
    print(name, "seconds:", time.perf_counter() - start)
"""
PYTHON = "PYTHONPATH=. python -B"
ANSWER = {
    "test": f"{PYTHON} test_lib.py",
    "bench": f"{PYTHON} b/bench.py",
    "metric": "seconds",
    "holdout": f"{PYTHON} b/holdout.py",
    "same": f"{PYTHON} b/same.py",
    "edit": ["lib.py"],
    "files": ["b/bench.py"],
    "holdout_files": ["b/holdout.py"],
    "same_files": ["b/same.py"],
}
SAME = "import os, lib\nprint(lib.total(int(os.environ['SAGGAR_SEED']) % 50 + 5))\n"


def turn(work="lib.total(n)", same=SAME, **answer):
    files = {"b/bench.py": BENCH.replace("WORK", work), "b/same.py": same}
    files["b/holdout.py"] = BENCH.replace("WORK", "lib.total(n + 1)")
    return files | {"PLAN_TASK_RESULT.json": json.dumps(ANSWER | answer)}


def set_up(packs, *turns, given=()):
    repository(packs.root / "code", CODE)
    for number, files in enumerate(turns, 1):
        write(packs.out / f"turn{number}", files)
    agent = f"cd {packs.out}; echo $CRUCIBLE_AGENT_SESSION_ACTION >> n; n=$(wc -l < n); "
    agent += f"cp $CRUCIBLE_PROMPT_FILE prompt$n; cp -R turn$n/. $OLDPWD; touch {packs.root}/code/x"
    flags = ["--repo=code", "--goal=totals are slow", f"--agent-cmd={agent}; true", *given]
    return cli("init", "pack", *flags, cwd=packs.root)


@pytest.mark.long
def test_each_false_set_up_goes_back_until_one_is_proven(packs):
    prepare = f"touch {packs.root}/code/y; touch made"
    idle = turn("lib.total(0), sorted(range(n * 5), key=str)")
    blind = turn(same="import lib\nlib.total(9)\nprint('fine')\n")
    done = set_up(packs, idle, blind, turn(prepare=prepare))
    assert done.returncode == 0, done.stderr
    assert "of the benchmark's time is in the editable" in (packs.out / "prompt2").read_text()
    assert "`+` as `-` in lib.py:4" in (packs.out / "prompt3").read_text()
    assert (packs.out / "n").read_text().split() == ["start", "resume", "resume"]
    for told in (
        "  large",
        "total  lib.py:",
        f"prepare_cmd: {prepare}",
        "took 3 turns",
        "run pack",
    ):
        assert told in done.stdout
    manifest = tomllib.loads((packs.root / "pack/crucible.toml").read_text())
    judge, workspace = manifest["judge"], manifest["workspace"]
    assert judge["publish"] == ["saggar_bench/_elsewhere/b/bench.py"] and workspace["guard_prepare"]
    assert [table["inject"] for table in (workspace, judge["holdout"], judge["same"])] == [
        [{"src": f"saggar_bench/_elsewhere/b/{name}.py", "dst": f"b/{name}.py"}]
        for name in ("bench", "holdout", "same")
    ]
    assert {path.name for path in (packs.root / "pack").iterdir()} == {
        *("crucible.toml", "saggar_bench", "state", "workspace")
    }
    assert (judge["cases"], judge["profile"] in ("python", "py-spy")) == ("lines", True)
    assert not (packs.root / "pack/workspace/b/same.py").exists()
    assert not guards.available() or git(packs.root / "code", "status", "--porcelain") == ""


def test_after_three_repairs_nothing_is_written(packs):
    turns = turn(files=["lib.py"]), {}, turn(prepare="pip install ."), turn(edit=["nowhere"])
    done = set_up(packs, *turns, turn())
    assert done.returncode == 1 and "'nowhere' matches no file" in done.stderr
    for number, told in enumerate(["only new files", "did not write", "no environment"], 2):
        assert told in (packs.out / f"prompt{number}").read_text()
    assert not (packs.root / "pack").exists() and not (packs.out / "prompt5").exists()


@pytest.mark.parametrize("flag", ["--edit=nowhere", "--prepare=pip install .", "--max-cost=0"])
def test_no_turn_is_taken_where_the_fault_is_the_users(packs, flag):
    assert set_up(packs, turn(), given=[flag]).returncode and not (packs.out / "n").exists()


def test_a_cli_that_is_logged_out_is_not_told_to_resume(packs, monkeypatch):
    said = json.dumps({"type": "turn.failed", "error": {"message": "status 401 Unauthorized"}})
    codex = cli_script("9.0.0", [], f"echo '{said}'; exit 1")
    on_path(monkeypatch, packs.root, codex=codex)
    local_row("codex", "9.0.0")
    repository(packs.root / "code", CODE)
    done = cli("init", "pack", "--repo=code", "--goal=faster", "--agent=codex", cwd=packs.root)
    assert "codex is not logged in" in done.stderr and "--resume" not in done.stderr


def test_a_pack_whose_proof_is_interrupted_does_not_stay(packs, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    repository(packs.root / "code", CODE)
    # A script that no commit has is brought along, as it is for a run.
    write(packs.root, {"agent.sh": f"#!/bin/sh\ncp -R {write(packs.out / 'turn', turn())}/. ."})
    monkeypatch.chdir(packs.root)
    agent = "./agent.sh"
    given, folder = Recipe("", repo=str(packs.root / "code")), packs.root / "pack"
    with pytest.raises(KeyboardInterrupt):
        FromAGoal("faster", given, folder, None, agent, Messages(), interrupted).make(None)
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ({"files": ["../secret"]}, "no path inside"),
        ({"files": [".git/config"]}, "no path inside"),
        ({"files": ["link"]}, "no plain file"),
        ({"files": ["large"]}, "over 1 MB"),
        ({"holdout": None}, "lacks holdout"),
        ({"holdout": ANSWER["bench"]}, "is the benchmark itself"),
        ({"files": ["b/bench.py", "b/holdout.py"]}, "All of holdout_files are in files"),
        ({"metric": "rows_per_second"}, "may be a rate"),
        ({"direction": "higher"}, "cannot be higher"),
        ({"bench": 3}, "bench Input should be a valid string"),
        ({"benchmark": "x"}, "benchmark Extra inputs"),
    ],
)
def test_an_answer_is_refused_with_its_cause(tmp_path, answer, why):
    copy = write(tmp_path / "copy", turn() | {"large": "x" * 2**20, "../secret": "x"})
    (copy / "link").symlink_to("../secret")
    with pytest.raises(Refused, match=why):
        recipe_in(json.dumps(ANSWER | answer).encode(), Recipe(""), copy)


def test_what_the_user_gave_stands(tmp_path):
    given = Recipe("", prepare="make deps", test="make test", same="./mine")
    answer = json.dumps(ANSWER | {"prepare": "other"}).encode()
    recipe = recipe_in(answer, given, write(tmp_path, turn()))
    assert (recipe.prepare, recipe.test, recipe.same) == ("make deps", "make test", "./mine")
    assert recipe.written.prepares and not recipe.written.same_files
    write(tmp_path, {"saggar_bench/bench.py": ""})
    answer = json.dumps(ANSWER | {"files": ["saggar_bench/bench.py"]}).encode()
    assert not recipe_in(answer, given, tmp_path).written.prepares


@pytest.mark.parametrize(
    ("data", "is_quoted"),
    [(b"text", True), (b"a\0b", False), (b"\xff", False), (b"x" * 20_001, False)],
)
def test_only_what_a_pack_may_publish_is_listed_for_that(tmp_path, data, is_quoted):
    code = repository(tmp_path / "code", CODE)
    work = write(tmp_path / "work", turn(files=["b/bench.py", "b/data"]) | {"b/data": data})
    recipe = recipe_in((work / "PLAN_TASK_RESULT.json").read_bytes(), Recipe("", str(code)), work)
    assert bool(draft_pack(recipe, tmp_path / "pack", None).tables["judge"]["publish"]) == is_quoted
