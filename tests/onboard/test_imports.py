import json
import os
import shlex
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from support import TestPack, cli, git, repository, shell, write

PROGRAM = """\
SCALE = 1
# EVOLVE-BLOCK-START
def width():
    return 2
# EVOLVE-BLOCK-END
def area():
    return SCALE * width() * height()
# EVOLVE-BLOCK-START
def height():
    return 3
# EVOLVE-BLOCK-END
"""
OPENEVOLVE = {
    "initial_program.py": PROGRAM,
    "evaluator.py": """\
import runpy
from openevolve.evaluation_result import EvaluationResult

class Scalar:
    def tolist(self):
        return 0.25

def evaluate(path):
    area = runpy.run_path(path)["area"]()
    print("loss: 99")
    metrics = {"combined_score": area, "spread": Scalar(), "score": 7, "shape": "oblong"}
    return EvaluationResult(metrics, {"advice": f"widen {area}".encode()})
""",
    "config.yaml": "prompt:\n  system_message: |\n    Grow the rug.\nevaluator:\n  timeout: 90\n",
}
SHINKA = {
    "initial.py": PROGRAM,
    "logs/last.json": "{}",
    "evaluate.py": """\
import argparse, json, runpy, sys

parser = argparse.ArgumentParser()
for flag in ("--program_path", "--results_dir", "--most"):
    parser.add_argument(flag, required=True)
given = parser.parse_args()
private = {"hid" + "den": 86420 * 11}
print(private), print(private, file=sys.stderr)
json.dump(private, open("logs/last.json", "w"))
area = runpy.run_path(given.program_path)["area"]()
metrics = {"combined_score": area, "public": {"edge": area / 2}, "private": private}
left_open = open(given.results_dir + "/metrics.json", "w")
json.dump({**metrics, **private, "text_feedback": f"widen {area}"}, left_open)
correct = area <= int(given.most)
with open(given.results_dir + "/correct.json", "w") as file:
    json.dump({"correct": correct, "error": None if correct else "larger than the room"}, file)
sys.exit(not correct)
""",
    "shinka.yaml": "evo_config:\n  task_sys_msg: Grow the rug.\n"
    "job_config:\n  time: '00:02:00'\n  extra_cmd_args: {most: 100}\n",
}
PI = {
    "size": "10\n",
    ".auto/measure.sh": 'echo "METRIC total_µs=$(.auto/read.sh)"\necho METRIC files=1\n',
    ".auto/read.sh": "#!/bin/sh\ncat size\n",
    ".auto/checks.sh": "[[ $(<size) -gt 0 ]]\n",
    ".auto/prompt.md": "# Shrink it\n- **Primary**: files (count, higher is better)\n",
    ".auto/log.jsonl": '{"type": "config", "metricName": "old", "bestDirection": "higher"}\n'
    '{"run": 1, "metric": 3}\n{"type": "config", "metricName": "total_µs"}\n{"run": 2, "me',
}


def replacing(old, new, name="initial*.py"):
    code = f"import sys; p = sys.argv[1]; t = open(p).read(); open(p, 'w').write(t.replace({old!r}, {new!r}, 1))"  # noqa: E501
    return f"python3 - {name} <<'END'\n{code}\nEND"


WIN = replacing("return 2", "return 4")


def contents(folder):
    return {
        path: path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
        if not path.is_symlink()
    }


@pytest.fixture
def task(packs):
    return packs.root / "a task"


@pytest.fixture
def init(packs, task):
    def init(*flags, source=task):
        return cli("init", packs.root / "pack", "--from", source, *flags)

    return init


@pytest.fixture
def run(packs, task, init):
    """Import the task and take these turns, which must leave its folder as it was."""

    def run(*turns, flags=("--no-check",)):
        before = contents(task)
        agent = f'cat "$CRUCIBLE_PROMPT_FILE" >> {packs.out}/prompts\n{packs.turns(*turns)}'
        made = init("--agent-cmd", agent, *flags)
        assert made.returncode == 0, made.stdout + made.stderr
        pack = TestPack(packs.root / "pack")
        done = cli("run", pack.folder, "--iterations", len(turns))
        assert done.returncode == 0, done.stdout + done.stderr
        assert contents(task) == before
        pack.messages = made.stdout + made.stderr + done.stdout + done.stderr
        pack.rows = [record["row"] for record in pack.log("row")]
        pack.scores = [row.get("score") for row in pack.rows]
        pack.kept = [number for number, decision in pack.decisions() if decision == "keep"]
        pack.prompts = (packs.out / "prompts").read_text()
        return pack

    return run


def manifest(packs):
    return tomllib.loads((packs.root / "pack/crucible.toml").read_text())


def evaluating(body):
    code = f"import runpy\ndef area(path):\n    return runpy.run_path(path)['area']()\n{body}\n"
    return {"initial_program.py": PROGRAM, "evaluator.py": code}


@pytest.mark.long
def test_an_openevolve_task_keeps_a_win_and_no_cheat(packs, task, run):
    write(task, OPENEVOLVE)
    forged = '{"valid": true, "metrics": {"combined_score": 999}}'
    pack = run(
        WIN,
        replacing("SCALE = 1", "SCALE = 9"),
        replacing("return 4", f"import atexit; atexit.register(print, '{forged}'); return 1"),
        "echo 'def evaluate(p): return {\"combined_score\": 999}' > evaluator.py\n"
        "echo 'raise SystemExit' | tee json.py .saggar/json.py\n"
        + replacing("SCALE = 1", "SCALE = 9")
        + "\ncp initial_program.py .original",
        replacing("return 4", "return 1 / 0"),
        replacing("return 3", "return 5"),
        flags=(),
    )
    assert (pack.scores, pack.kept) == ([6, 12, None, 3, None, None, 20], [1, 6])
    assert "outside its EVOLVE-BLOCK markers: line 1 is 'SCALE = 9'" in pack.rows[2]["note"]
    metrics = pack.rows[1]["metrics"]
    assert (metrics["spread"], metrics["score"], "loss" in metrics) == (0.25, 7, False)
    for said in ("Grow the rug.", "EVOLVE-BLOCK-START", "advice: widen 12", "shape: oblong"):
        assert said in pack.prompts
    assert 'File "initial_program.py", line 4, in width' in pack.prompts
    assert "ZeroDivisionError" in pack.rows[5]["note"]
    tables = manifest(packs)
    assert (tables["edition"], tables["judge"]["clean_room"]) == (2, True)
    assert tables["workspace"]["editable"] == ["/initial_program.py"]


@pytest.mark.long
@pytest.mark.parametrize("key", ["error", "error_message", "full_traceback"])
def test_a_zero_with_an_error_among_the_artifacts_is_invalid(task, run, key):
    body = f"""\
from openevolve.evaluation_result import EvaluationResult
def evaluate(path):
    try:
        return EvaluationResult({{"combined_score": area(path) - 12}}, {{"mean_error": 0.5}})
    except Exception as error:
        return EvaluationResult({{"combined_score": 0.0}}, {{"stage": 1, "{key}": str(error)}})"""
    write(task, evaluating(body))
    pack = run(replacing("return 2", "return 1 / 0"), WIN)
    assert (pack.scores, pack.kept) == ([-6, None, 0], [2])
    assert "division by zero" in pack.rows[1]["note"]


def test_a_module_beside_the_judge_stands_in_for_nothing(packs, task, init):
    write(task, OPENEVOLVE)
    init("--no-check")
    write(packs.root / "pack/judge", {"json.py": "1 / 0", "saggar_judge/json.py": "1 / 0"})
    assert cli("check", packs.root / "pack").returncode == 0


@pytest.mark.long
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_text_inside_the_blocks_may_change(task, run, ending):
    write(task, OPENEVOLVE | {"initial_program.py": PROGRAM.replace("\n", ending)})
    start, end = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"
    pack = run(
        replacing(f"SCALE = 1\n{start}", f"{start}SCALE = 9\n"),
        replacing(end, ""),
        replacing("return 2\n", f"return 9\n{end}{start}"),
        replacing(f"return 3\n{end}", f"return 3\n{end}SCALE = 9\n"),
        replacing("SCALE * width()", "9 * width()"),
        f"sed -i /EVOLVE/d initial_program.py\n{WIN}",
        WIN,
    )
    assert pack.kept == [7]
    assert all("outside its EVOLVE-BLOCK markers" in row["note"] for row in pack.rows[1:7])


@pytest.mark.long
def test_a_program_in_another_language_and_one_without_markers(task, run):
    evaluator = "def evaluate(path):\n    assert path.endswith('.rs')\n"
    evaluator += "    return {'combined_score': len(open(path).read())}"
    write(task, {"initial_program.rs": "fn main() {}\n", "evaluator.py": evaluator})
    pack = run("echo // >> initial_program.rs")
    assert pack.scores == [13, 16]
    assert "all of it may change" in pack.messages


@pytest.mark.long
def test_an_evaluator_that_compares_with_the_first_program_gets_the_first(task, run):
    body = "import initial_program as first\n"
    body += "def evaluate(path): return {'combined_score': area(path) / first.area()}"
    write(task, evaluating(body))
    assert run(WIN).scores == [1, 2]


@pytest.mark.long
def test_without_a_combined_score_the_mean_of_all_but_features_counts(task, run):
    body = "def evaluate(path, bonus): return {'a': area(path), 'b': bonus, 'c': 500, 'ok': True}"
    config = "database: {feature_dimensions: [c]}\nevaluator: {evaluator_args: {bonus: 2}}"
    write(task, evaluating(body) | {"config.yml": config})
    assert run(WIN).scores == [4, 7]


@pytest.mark.long
def test_a_cascades_easy_stage_cannot_outscore_its_hard_one(task, run):
    body = """
def evaluate_stage1(path): return {'combined_score': {6: 60, 12: 40, 15: 1}.get(area(path), 60)}
def evaluate_stage2(path): return {'combined_score': {12: 5}.get(area(path), area(path))}
"""
    write(task, evaluating(body) | {"config.yaml": "evaluator: {cascade_thresholds: [50]}"})
    pack = run(WIN, replacing("return 2", "return 5"), replacing("return 2", "return 6"))
    assert pack.scores == [6, 5, 1, 18]


@pytest.mark.long
def test_a_reported_error_does_not_beat_a_negative_score(task, run):
    body = """
def evaluate(path):
    try: return {'combined_score': -area(path)}
    except Exception as error: return {'combined_score': 0.0, 'error': str(error)}
"""
    write(task, evaluating(body))
    pack = run(replacing("return 2", "return 1 / 0"), replacing("return 2", "return float('nan')"))
    assert pack.scores == [-6, None, None]


@pytest.mark.long
def test_a_timeout_says_where_the_program_was(packs, task, init):
    endless = PROGRAM.replace("return 2", "while True: pass")
    write(
        task, OPENEVOLVE | {"initial_program.py": endless, "config.yaml": "evaluator: {timeout: 2}"}
    )
    done = init()
    assert done.returncode == 1
    assert "timed out after 2 seconds" in done.stdout + done.stderr
    assert '"initial_program.py", line 4 in width' in done.stdout + done.stderr


@pytest.mark.parametrize("line", ["import rug_tools", "from openevolve import Config"])
def test_a_missing_module_names_prepare(task, init, line):
    write(task, evaluating(line))
    done = init()
    assert done.returncode == 1
    assert "lacks the module" in done.stdout + done.stderr
    assert "--prepare" in done.stdout + done.stderr


@pytest.mark.long
@pytest.mark.parametrize("prepared", [True, False])
def test_the_evaluator_runs_in_the_prepared_environment_or_the_tasks_own(task, run, prepared):
    write(task, evaluating("from rug_tools import evaluate"))
    module = "def evaluate(path): return {'combined_score': len(open(path).read())}"
    packages = f".venv/lib/python3.{sys.version_info.minor}/site-packages"
    flags = ["--no-check"]
    if prepared:
        command = (
            f'python3 -m venv --without-pip .venv && echo "{module}" > {packages}/rug_tools.py'
        )
        flags += ["--prepare", command]
    else:
        venv.create(task / ".venv", symlinks=True)
        write(task / packages, {"rug_tools.py": module})
    assert run(replacing("return 2", "return 22"), flags=flags).kept == [1]


@pytest.mark.long
@pytest.mark.parametrize("place", ["top", "below"])
def test_uncommitted_and_ignored_files_count_and_the_win_comes_home(packs, task, run, place):
    top = task if place == "top" else packs.root / "outer"
    if place == "below":
        task.symlink_to(write(top / "rug", {"x": ""}))
    write(task, OPENEVOLVE | {"initial_program.py": "stale", ".gitignore": "data\n"})
    repository(top, {})
    body = "def evaluate(path): return {'combined_score': area(path) * int(open('data/n').read())}"
    write(task, evaluating(body) | {"data/n": "10"})
    pack = run(WIN)
    assert pack.scores == [60, 120]
    shell("git config --global user.name Ada; git config --global user.email ada@example.com")
    (command,) = (line for line in pack.messages.splitlines() if "  saggar land" in line)
    landed = cli(*shlex.split(command)[1:])
    assert landed.returncode == 0, landed.stderr
    shell(landed.stdout.splitlines()[-1])
    assert "return 4" in (task / "initial_program.py").read_text()
    assert "has all the kept changes already" in cli("land", pack.folder).stdout


@pytest.mark.long
def test_a_shinka_task_keeps_its_private_metrics_from_the_agent(packs, task, run):
    earlier = {"metrics.json": '{"private": {"hidden": 950620}}', "correct.json": "{}"}
    write(write(task, SHINKA | earlier) / "results_1/gen_0/results", earlier)
    rewrite = "lambda: open(sys.argv[-1] + '/metrics.json', 'w').write('{\"combined_score\": 99}')"
    pack = run(
        WIN,
        replacing("return 4", "return 400"),
        replacing("return 4", "return 1 / 0"),
        replacing("return 4", f"import atexit, sys; atexit.register({rewrite}); return 1"),
        replacing("SCALE = 1", "SCALE = 2"),
        "true",
        flags=(),
    )
    assert (pack.scores[:6], pack.kept) == ([6, 12, None, None, 3, None], [1])
    assert pack.rows[1]["metrics"]["edge"] == 6
    assert "larger than the room" in pack.rows[2]["note"]
    for said in ("Grow the rug.", "widen 12", "ZeroDivisionError"):
        assert said in pack.prompts
    seen = contents(pack.folder) | contents(Path(os.environ["TMPDIR"]))
    seen["said"] = (pack.prompts + pack.messages).encode()
    assert not [path for path, data in seen.items() if data and b"950620" in data]


def test_shinkas_goal_is_found_in_its_launcher(packs, task, init):
    launcher = 'raise SystemExit\nadvice = """Weave."""\nSettings(task_sys_msg=advice)\n'
    write(task, SHINKA | {"shinka.yaml": "job: {time: 1:00:30}", "run_evo.py": launcher})
    assert init("--no-check").returncode == 0
    assert manifest(packs)["agent"]["goal"].startswith("Weave.\n")
    assert json.loads((packs.root / "pack/judge/task.json").read_text())["timeout"] == 3630


@pytest.mark.long
@pytest.mark.parametrize("form", ["plain", "ignored", "untracked", "edited", "below"])
def test_a_pi_session_keeps_a_win_and_no_cheat(packs, task, run, form):
    if form == "below":
        task.symlink_to(
            repository(packs.root / "outer", {"in/size": "", ".gitignore": ".auto"}) / "in"
        )
    elif form == "edited":
        repository(task, PI | {".auto/measure.sh": "exit 1", ".auto/read.sh": "#!/bin/false"})
    elif form != "plain":
        repository(task, {"size": "10\n", ".gitignore": ".auto\n" * (form == "ignored")})
    write(task, PI)
    pack = run(
        "echo 8 > size",
        "echo 0 > size",
        "echo 9 > size; echo 'echo METRIC total_µs=1' > .auto/measure.sh",
        "echo 0 > size; rm -r .auto",
        flags=() if form == "ignored" else ["--no-check"],
    )
    assert (pack.scores, pack.kept) == ([10, 8, None, 9, None], [1])
    assert pack.rows[1]["metrics"]["files"] == 1
    assert "Shrink it" in pack.prompts
    assert "lacks uncommitted" not in pack.messages
    assert git(pack.workspace, "diff", "--name-only", "HEAD^", "HEAD") == "size"


@pytest.mark.long
def test_pis_older_layout_in_another_working_folder(packs, task, run):
    session = {
        "size": "10\n",
        "autoresearch.sh": "echo METRIC rate=$(cat size)",
        "autoresearch.md": "## Metrics\n- **Primary**: `rate` (per second, higher is better)\n",
    }
    write(write(task, {"autoresearch.config.json": '{"workingDir": "code"}'}) / "code", session)
    pack = run("echo 12 > size", "echo 1 > size; echo echo METRIC rate=99 > autoresearch.sh")
    assert pack.scores == [10, 12, 1]


def test_flags_replace_the_goal_and_the_metric_but_not_the_rule(packs, task, init):
    write(task, OPENEVOLVE)
    goal = 'Mend it.\n"""\\n\\\n\t"é"'
    flags = ["--goal", goal, "--metric", "spread", "--direction", "lower", "--agent", "codex"]
    assert init("--no-check", *flags).returncode == 0
    agent, judge = manifest(packs)["agent"], manifest(packs)["judge"]
    assert (agent["harness"], judge["metric"], judge["direction"]) == ("codex", "spread", "lower")
    assert agent["goal"].startswith(goal) and "EVOLVE-BLOCK" in agent["goal"]


def test_naming_a_file_settles_a_choice(packs, task, init):
    configs = {f"config_{n}.yaml": f"prompt: {{system_message: Phase {n}}}" for n in (1, 2)}
    write(task, evaluating("") | configs)
    assert "more than one configuration: config_1.yaml, config_2.yaml" in init().stderr
    assert init("--no-check", source=task / "config_2.yaml").returncode == 0
    assert manifest(packs)["agent"]["goal"].startswith("Phase 2")


def config(text):
    return OPENEVOLVE | {"config.yaml": text}


@pytest.mark.parametrize(
    ("files", "flags", "cause"),
    [
        ({}, [], "does not exist"),
        ({"main.py": ""}, [], "holds no task"),
        ({"evaluator.py": ""}, [], "no initial_program.*"),
        (OPENEVOLVE | PI, [], "for OpenEvolve and pi-autoresearch"),
        (OPENEVOLVE | SHINKA, [], "for OpenEvolve and ShinkaEvolve"),
        (OPENEVOLVE | {"initial_program.c": ""}, [], "more than one program"),
        (OPENEVOLVE | {"initial_program.py": "// EVOLVE-BLOCK-START"}, [], "line 1 has no END"),
        (config("prompt:\n\ta: 1"), [], "not valid YAML, at line 2"),
        (config("- a"), [], "the top level must hold keys"),
        (config("prompt: hello"), [], "prompt must hold keys"),
        (config("evaluator: {timeout: soon}"), [], "evaluator.timeout must be a number"),
        (config(b"# caf\xe9"), [], "is not UTF-8"),
        (SHINKA | {"shinka.yaml": "job: {time: soon}"}, [], "job.time must be a time"),
        ({".auto/measure.sh": "echo METRIC a=1; echo METRIC b=2"}, [], "prints a, b"),
        ({".auto/measure.sh": "echo METRIC a=1"}, [], "which way a is better"),
        (PI | {".auto/config.json": "{"}, [], "config.json is not a JSON object"),
        (OPENEVOLVE, ["--direction", "lower"], "higher combined_score is better"),
        (OPENEVOLVE, ["--metric", "spread"], "--direction"),
        *(
            (OPENEVOLVE, [flag, "x"], flag)
            for flag in ("--repo", "--edit", "--test", "--bench", "--metric-file")
        ),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(packs, task, init, files, flags, cause):
    write(task, files)
    done = init(*flags)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not (packs.root / "pack").exists()


def test_the_pack_is_never_the_tasks_own_folder(task):
    done = cli("init", write(task, OPENEVOLVE), "--from", task)
    assert (done.returncode, "a folder of its own" in done.stderr) == (2, True)
