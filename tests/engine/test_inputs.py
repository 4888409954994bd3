import json
import shutil

import pytest
from support import ROOT, cli, git, loop_with, read_env, task, write

import saggar
from saggar import Refused

PRODUCER = task(
    "make.it",
    command="""printf '{"wanted": [41], "big": "%03000d", "hidden": "un%s"}' 0 declared""",
    emits=["wanted", "big", "hidden"],
)
INPUTS = {"n": "make.it.wanted", "big": "make.it.big"}


def playbook(packs, *tasks, turn="true", edition=3):
    return packs.make(turn, edition=edition, workflow={"type": "playbook", "task": list(tasks)})


def test_a_task_sees_no_value_that_it_did_not_declare(packs, monkeypatch):
    monkeypatch.setenv("NOT_IN_THE_LIST", "1")
    spy = (
        f"mkdir {packs.out}/$CRUCIBLE_TASK; env -0 > {packs.out}/$CRUCIBLE_TASK/env;"
        f"cp -r . $CRUCIBLE_INPUTS_DIR/.. $CRUCIBLE_PROMPT_FILE {packs.out}/$CRUCIBLE_TASK;"
        "echo {}"
    )
    consumers = [
        task("command", after=["make.it"], command=spy, inputs=INPUTS),
        task("agent", "agent", ["make.it"], prompt="Go.", inputs=INPUTS),
    ]
    assert playbook(packs, PRODUCER, *consumers, turn=spy).run().ok
    for name in ("command", "agent"):
        seen = packs.out / name
        assert not [p for p in seen.rglob("*") if p.is_file() and b"undeclared" in p.read_bytes()]
        assert not {"CRUCIBLE_INPUTS", "CRUCIBLE_INPUTS_FILE"} & read_env(seen / "env").keys()
        assert (seen / "inputs/n.json").read_text() == "[41]"
        assert not (seen / "inputs/n.json").stat().st_mode & 0o222
    assert "NOT_IN_THE_LIST" not in read_env(packs.out / "command/env")
    entry = json.loads((packs.out / "command/inputs/_index.json").read_text())["n"]
    assert [entry[key] for key in ("producer", "field", "status", "size")] == [
        "make.it",
        "wanted",
        "pass",
        4,
    ]
    prompt = (packs.out / "agent/prompt.md").read_text()
    assert ("[41]" in prompt, "big.json" in prompt, "0" * 100 in prompt) == (True, True, False)


def test_an_input_from_a_task_that_failed_has_a_status_and_no_file(packs):
    broken = task("broken", command="false", required=False, emits=["x"])
    keys = {"join": "passed", "inputs": {"x": "broken.x"}}
    reader = task("r", after=["broken", "make.it"], command="cat $CRUCIBLE_INPUTS_DIR/*", **keys)
    entry = playbook(packs, PRODUCER, broken, reader).run().tasks["r"]["output"]["x"]
    assert (entry["status"], entry["path"]) == ("fail", None)


def test_a_declared_field_over_the_operators_limit_fails_its_producer(packs):
    pack = playbook(packs, PRODUCER, task("r", after=["make.it"], command="echo {}", inputs=INPUTS))
    assert "emits_files" in pack.run(max_input_bytes=1000).tasks["make.it"]["reason"]


@pytest.mark.parametrize(
    ("edition", "after", "reference", "expected"),
    [
        (2, ["make.it"], "make.it.wanted", "needs edition 3"),
        (3, [], "make.it.wanted", "not in depends_on"),
        (3, ["make.it"], "make.it.wnted", "does not emit. Did you mean 'wanted'"),
    ],
)
def test_bad_inputs_are_refused(packs, edition, after, reference, expected):
    reader = task("r", after=after, command="true", inputs={"n": reference})
    with pytest.raises(Refused, match=expected):
        playbook(packs, PRODUCER, reader, edition=edition).load()


def test_a_plan_file_needs_version_2_and_an_edition_3_pack(packs):
    tasks = [PRODUCER, task("r", after=["make.it"], command="echo {}", inputs=INPUTS)]
    manifest = ["--manifest", packs.make(edition=3).folder]
    for version, flags, code in ((1, manifest, 2), (2, [], 2), (2, manifest, 0)):
        write(packs.out, {"plan.json": json.dumps({"version": version, "task": tasks})})
        done = cli("plan", "run", "--file", packs.out / "plan.json", *flags)
        assert (done.returncode, "edition 3" in done.stderr) == (code, code == 2)


@pytest.mark.parametrize("edition", [1, 3])
def test_emitted_files_reach_descendants_alone_and_are_never_committed(packs, edition):
    extra = [
        task("p", command="echo {} | tee out", isolation="worktree", emits_files=["out"]),
        task("stranger", command="test ! -e inputs && echo {}"),
        task("child", after=["p"], command="echo {}"),
    ]
    tasks = loop_with()
    tasks[0]["depends_on"] = ["child", "stranger"]
    turn = "cp inputs/p/out copy && git add -A && echo 5 > value"
    pack = packs.make(turn, edition=edition, workflow={"task": [*extra, *tasks]})
    assert pack.run().best == 5
    assert git(pack.workspace, "ls-files").split() == [".gitignore", "copy", "value"]


def test_a_missing_emitted_file_fails_its_task(packs):
    assert (
        "no file x" in playbook(packs, task("p", command="echo {}", emits_files=["x"])).run().reason
    )


def test_the_starlark_example_runs(tmp_path):
    folder = shutil.copytree(ROOT / "examples/compressors", tmp_path / "pack")
    assert saggar.run(saggar.load_pack(folder)).tasks["best"]["output"]["kept"][0]["task"] == "lzma"
