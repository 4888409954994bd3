"""Ordinary commands and layouts, with which `init` must not write a judge that misleads."""

import json
import shutil
import subprocess
import tomllib

import pytest
from support import cli, repository, write

import saggar
from saggar.onboard.pipes import strict
from saggar.pack.scan.commands import Scan

COST = ("--metric", "cost", "--direction", "lower")
PARSER = {
    "parser/__init__.py": "from parser.core import COST, parse\n",
    "parser/core.py": "COST = 10\ndef parse(text):\n    return text.split()\n",
    "tests/test_core.py": "import parser\ndef test_it():\n    assert parser.parse('a') == ['a']\n",
    "timing.py": "import parser\nprint('cost:', parser.COST)\n",
    ".gitignore": "__pycache__/\n",
}
TIMING = ("--bench", "python timing.py", *COST)
IN_C = {
    "src/sum.c": "int cost(void) { return 10; }\n",
    "src/sum.h": "int cost(void);\n",
    "src/timer.c": '#include <stdio.h>\n#include "sum.h"\n'
    'int main(void) { printf("cost: %d\\n", cost()); }\n',
    "src/sum_test.c": "#include <sum.h>\nint main(void) { return cost() < 1; }\n",
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path="/usr/bin:/bin"), reason=program)


@pytest.fixture
def init(tmp_path):
    def init(files, *flags, status=0, later=None):
        write(repository(tmp_path / "parser", files), later or {})
        done = cli("init", "pack", "--repo", "parser", *flags, cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return init


def may_edit(tmp_path, paths):
    return " ".join(filter(saggar.load_pack(tmp_path / "pack").may_edit, paths.split()))


def workspace(tmp_path):
    return tomllib.loads((tmp_path / "pack/crucible.toml").read_text())["workspace"]


def rows(tmp_path, iterations=1):
    done = cli("run", tmp_path / "pack", "--iterations", iterations, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["rows"]


@pytest.mark.parametrize(
    "typed", ["parser/**", "parser/", "./parser", "parser/*.py", "parser/core.py", "parser/parser"]
)
def test_a_package_that_is_named_like_its_repository(init, tmp_path, typed):
    init(PARSER | {"setup_data.py": ""}, *TIMING, "--edit", typed, "--no-check")
    assert may_edit(tmp_path, "parser/core.py setup_data.py timing.py") == "parser/core.py"


@pytest.mark.parametrize("typed", ["*", "**", "*.py", ".", "./**/*.py"])
def test_no_wide_pattern_frees_the_judge(init, tmp_path, typed):
    files = PARSER | {"tests/util.py": "", "samples/a.py": "", "go.sh": "python timing.py\n"}
    said = init(files, "--bench", "./go.sh samples", "--edit", typed, "--no-check")
    asked = "parser/core.py timing.py go.sh tests/util.py tests/new.py samples/a.py"
    assert may_edit(tmp_path, asked) == "parser/core.py" and "timing.py" in said


@pytest.mark.parametrize(
    ("typed", "freed"),
    [
        ("timing.py", "timing.py"),
        ("**/timing.py", "timing.py"),
        ("benchmarks/kernels", "benchmarks/kernels/a.py"),
        ("benchmarks/kernels/*.py", "benchmarks/kernels/a.py"),
    ],
)
def test_a_pattern_that_names_a_judges_file_frees_that_alone(init, tmp_path, typed, freed):
    files = PARSER | {"benchmarks/kernels/a.py": "", "benchmarks/run.py": ""}
    init(files, *TIMING, "--edit", "*.py", "--edit", typed, "--no-check")
    assert may_edit(tmp_path, "timing.py benchmarks/kernels/a.py benchmarks/run.py") == freed


def test_a_pattern_that_matches_only_the_judge_is_refused(init):
    assert "give --edit its path" in init(PARSER, *TIMING, "--edit", "t*.py", status=2)


@pytest.mark.parametrize("edit", [(), ("--edit", "src"), ("--edit", "*.c")])
@pytest.mark.parametrize("build", ["cc src/timer.c src/sum.c", "cc src/*.c"])
def test_what_is_compiled_is_free_and_its_driver_is_not(init, tmp_path, edit, build):
    init(IN_C, "--bench", f"{build} -o t && ./t", *edit, "--no-check")
    assert may_edit(tmp_path, "src/sum.c src/timer.c src/sum_test.c") == "src/sum.c"


@pytest.mark.parametrize("edit", [(), ("--edit", "parser/**")])
@pytest.mark.parametrize(
    ("files", "test", "frozen"),
    [
        ({}, ".venv/bin/ruff check parser/*.py", "ruff.toml .ruff.toml .gitignore"),
        ({"Makefile": "lint:\n\tpython -m mypy parser\n"}, "make lint", "mypy.ini"),
        ({"ci.sh": "flake8 | tail\n"}, "./ci.sh | tail", ".flake8"),
        ({"package.json": '{"scripts": {"test": "eslint ."}}'}, "npm test", "eslint.config.js"),
        ({"Cargo.toml": ""}, "cargo clippy", "clippy.toml rust-toolchain.toml"),
        ({"parser/.oddlint.yml": ""}, "oddlint parser", ".oddlint.yml"),
    ],
)
def test_the_configuration_of_a_tool_that_is_run(init, tmp_path, edit, files, test, frozen):
    init(PARSER | files, *TIMING, "--test", test, *edit, "--no-check")
    asked = " ".join(f"parser/{name}" for name in ["core.py", *frozen.split()])
    assert may_edit(tmp_path, asked) == "parser/core.py"


@pytest.mark.parametrize(
    ("command", "status", "printed"),
    [
        ("(echo a; exit 3) | tail -1", 3, "a"),
        ("true && sh -c 'echo a; exit 3' 2>&1 | tee /dev/null | grep a", 3, "a"),
        ("false | cat; echo a", 1, ""),
        ("false | cat > /dev/null # why\necho a", 1, ""),
        ("false | cat || echo a", 0, "a"),
        ("false; echo a | cat", 0, "a"),
        ("if false | cat; then echo a; else echo b; fi", 0, "b"),
        ("for n in 1 2; do false | cat; echo a; done", 1, ""),
        ("seq 500000 | head -1", 0, "1"),
        ("seq 500000 | head -2 | tail -1", 0, "2"),
        ("python -c 'for n in range(500000): print(n)' | head -1", 0, "0"),
        ("(seq 500000; exit 3) | head -1", 3, "1"),
        ("seq 500000 | grep -q 1", 0, ""),
        ("seq 500000 | grep -m1 2 | cat", 0, "2"),
        ("seq 500000 | sed 1q", 0, "1"),
        ("seq 500000 | awk '{ print $1; exit }'", 0, "1"),
        ("yes | sed s/y/é/ | head -1", 0, "é"),
        ("yes | sh -c 'read a; echo $a'", 0, "y"),
        ("cat /dev/zero | head -c 5 | wc -c", 0, "5"),
        ("while :; do echo a; done | head -1", 0, "a"),
        ("sh -c 'while echo 1; do :; done' | head -2 | python -c 'print(len([*open(0)]))'", 0, "2"),
        ("python -c 'while 1: print(1)' | head -2 | xargs", 0, "1 1"),
        ("seq 500000 | python -c 'print(input())'", 0, "1"),
        ("(echo a; exit 3) | xargs", 1, "a"),
        ("true && false | xargs; echo a", 1, ""),
        ("echo a | grep b | xargs echo c", 0, "c"),
        ("! echo a | xargs false", 0, ""),
        ("cat <<E | xargs\na\nE", 0, "a"),
        ("echo a | grep cost", 1, ""),
        ("out=$(false | tail -1); echo $out.", 1, ""),
        ("out=$(false | tail -1) || out=none; echo $out", 0, "none"),
        ("bash -c 'false | tail'", 1, ""),
        ('true && sh -c "echo a | cat" | cat', 0, "a"),
        ("if true; then false | tail; echo done; fi", 1, ""),
        ("if echo a | grep -q b; then echo yes; else echo no | cat; fi; echo end", 0, "no\nend"),
        ("echo cost: $(false | wc -l)", 143, ""),
        ("echo cost: $(echo a | grep -c b)", 0, "cost: 0"),
        ("echo a | grep -q cost", 1, ""),
        ("echo a | grep warning | wc -l", 0, "0"),
        ("grep a /nowhere | wc -l", 1, "0"),
        ("n=$(echo a | grep b | wc -l) && echo $n", 0, "0"),
        ("cat <<E | tr a b\na\nE", 0, "b"),
        ("echo \"it's $((1 + 1))\" '\\' | cat", 0, "it's 2 \\"),
    ],
)
def test_a_pipe_fails_where_one_of_its_commands_does(command, status, printed):
    done = subprocess.run(strict(command), shell=True, capture_output=True, text=True, timeout=60)
    code = 128 - done.returncode if done.returncode < 0 else done.returncode
    assert (code, done.stdout.strip()) == (status, printed), strict(command)


@pytest.mark.parametrize("command", ["a || b", "grep 'a|b' c", "case a in b|c) d;; esac"])
def test_a_command_without_a_pipe_is_written_as_typed(command):
    assert strict(command) == command


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "key"),
    [
        (["--test", "python -m pytest -q | tail -1", "--bench", "./go.sh"], "check_cmd"),
        (["--bench", "./go.sh | tee log | grep 'cost'"], "the judge"),
    ],
)
def test_a_broken_change_is_not_kept_behind_a_pipe(init, tmp_path, flags, key):
    go = "#!/bin/sh\necho cost: $(wc -c < parser/core.py)\npython timing.py > /dev/null\n"
    turn = ("--agent-cmd", "echo 'def (' > parser/core.py")
    init(PARSER, *flags, *COST, "--edit", "parser", *turn, later={"go.sh": go})
    assert rows(tmp_path)[1]["reason"].startswith(f"{key} exited")


def test_a_pipe_hides_no_install(init):
    flags = ("--prepare", "pip install -e . | tail", *TIMING)
    assert "no environment inside" in init(PARSER, *flags, status=2)


@pytest.mark.parametrize("bench", ["./go.sh | cat", "./go.sh 'a' | xargs; true"])
def test_a_pipe_hides_no_script_and_no_variable(init, tmp_path, bench):
    init(PARSER, "--bench", bench, "--no-check", later={"go.sh": "echo $SIZE"})
    pack = saggar.load_pack(tmp_path / "pack")
    scan = Scan.of(pack).command(pack.manifest.judge.measure_cmd, "measure_cmd")
    assert (scan.scripts, [*scan.reads]) == (["go.sh"], ["SIZE"])
    (tmp_path / "pack/go.sh").chmod(0o644)
    with pytest.raises(saggar.Refused, match=r"go\.sh, which is not executable"):
        saggar.load_pack(tmp_path / "pack")


@pytest.mark.long
@pytest.mark.parametrize(
    "test",
    [
        "pytest -q",
        "python -m compileall -q parser && pytest -q tests",
        "grep -q . parser/notes.txt && ./ci.sh",
    ],
)
def test_tests_that_import_an_installed_copy(init, tmp_path, test):
    prepare = "mkdir site && cp -r parser site"
    files = PARSER | {"pytest.ini": "[pytest]\npythonpath = site\n", "ci.sh": "pytest -q\n"}
    flags = ("--prepare", prepare, "--test", test, *TIMING, "--edit", "parser")
    said = init(files | {"parser/notes.txt": "a"}, *flags, status=1)
    assert "The tests do not see this checkout" in said and "tests/test_core.py" in said


@pytest.mark.long
@needs("cc")
@pytest.mark.parametrize("status", [0, 1])
def test_tests_that_link_an_installed_library(init, tmp_path, status):
    prepare = "mkdir inst && cp src/sum.h inst && cc -c src/sum.c -o inst/sum.o"
    library = "-Iinst inst/sum.o" if status else "-Isrc src/sum.c"
    flags = ["--prepare", prepare, "--test", f"cc src/sum_test.c {library} -o t && ./t"]
    flags += ["--bench", "cc src/timer.c src/sum.c -o b && ./b", *COST, "--edit", "src/sum.c"]
    assert ("The tests do not see" in init(IN_C, *flags, status=status)) == status


@pytest.mark.long
@needs("node")
@pytest.mark.parametrize(("module", "status"), [("../lib", 0), ("tiny", 1)])
def test_tests_that_require_an_installed_package(init, module, status):
    files = {
        "package.json": '{"name": "tiny"}',
        "lib/index.js": "exports.cost = 10;\n",
        "test/a.js": f"require('assert').ok(require('{module}').cost);\n",
        "bench.js": "console.log('cost:', require('./lib').cost);\n",
    }
    flags = ["--prepare", "mkdir node_modules && cp -r lib node_modules/tiny", "--edit", "lib"]
    flags += ["--test", "node test/a.js", "--bench", "node bench.js", *COST]
    assert ("The tests do not see" in init(files, *flags, status=status)) == status


@pytest.mark.long
@pytest.mark.parametrize(
    ("files", "test", "edit", "doubt"),
    [
        ({}, "python -m pytest -q", "parser", False),
        ({}, "python -m compileall -q parser tests", "parser", True),
        ({}, "test -f timing.py", "parser", True),
        ({"tests/test_core.py": "import parser.core\n"}, "python -m tests.test_core", "*", True),
        ({"tests/test_b.py": "def test_b(): pass\n"}, "pytest tests/test_b.py", "parser", True),
        (
            {"parser/fast.py": "c = 'cost: 5'", "timing.py": "from parser.fast import c\nprint(c)"},
            "python -m pytest -q",
            "parser/fast.py",
            True,
        ),
        (
            {"size": "5", "timing.py": "print('cost:', open('size').read())"},
            "python -m pytest -q",
            "size",
            True,
        ),
    ],
)
def test_honest_tests_are_not_refused(init, files, test, edit, doubt):
    said = init(PARSER | files, "--test", test, *TIMING, "--edit", edit)
    assert ("check_cmd still passes" in said) == doubt


@pytest.mark.parametrize("ignored", ["samples/", "samples/*\n!samples/.keep", "*.txt", ""])
@pytest.mark.parametrize(
    ("bench", "script"),
    [
        ("python go.py", "import glob; n = len(glob.glob('samples/*'))"),
        ("python go.py", "import pathlib; n = len([*pathlib.Path('samples').glob('*.txt')])"),
        ("python go.py", "from tools.load import n"),
        ("python go.py", "import sys; sys.path.insert(0, 'tools'); from load import n"),
        ("./go.sh", "for f in samples/*.txt; do [ -f $f ] && n=$((n + 1)); done"),
    ],
)
def test_inputs_that_a_script_looks_for_are_brought(init, tmp_path, ignored, bench, script):
    report = "echo cost: $n" if bench == "./go.sh" else "print('cost:', n)"
    files = {
        bench.split()[-1].removeprefix("./"): f"{script}\n{report}\n",
        "tools/load.py": "import glob\nn = len(glob.glob('samples/*.txt'))\n",
        ".gitignore": ignored,
        "samples/.keep": "",
    }
    later = {"samples/a.txt": "a", "samples/b.txt": "b"}
    said = init(PARSER | files, "--bench", bench, *COST, "--no-check", later=later)
    assert "samples" in said and workspace(tmp_path)["copy"] == ["samples"]


@pytest.mark.long
@needs("cc")
def test_a_compiled_benchmark_measures_its_ignored_inputs(init):
    timer = (
        '#include <glob.h>\n#include <stdio.h>\n#include "sum.h"\nint main(void) { glob_t g = {0};'
        '\nglob("texts/*", 0, 0, &g); printf("cost: %d\\n", cost() * (int)g.gl_pathc + 1); }\n'
    )
    files = IN_C | {"src/timer.c": timer, ".gitignore": "texts\n"}
    flags = ("--test", "cc src/timer.c src/sum.c -o b", "--bench", "./b", *COST)
    assert "Measured cost = 21" in init(files, *flags, later={"texts/a": "", "texts/b": ""})


def test_what_a_script_writes_builds_or_keeps_private_is_not_brought(init, tmp_path):
    script = (
        "import glob, os, sys\nsys.path.insert(0, 'parser')\nos.makedirs('results')\n"
        "glob.glob('out/*'), glob.glob('env/*'), glob.glob('fetched/*'), os.listdir('.')\n"
        "open('.env'), open('key.json'), os.listdir('.aws'), os.listdir('pack')\n"
        "print({'data': 1}['data'])\n"
    )
    later = dict.fromkeys(["results/a", "out/a.o", "env/pyvenv.cfg", "fetched/a", ".env"], "")
    later |= dict.fromkeys(["key.json", ".aws/credentials", "parser/wip.py", "data/a"], "")
    flags = ("--prepare", "mkdir fetched", "--bench", "python go.py", "--no-check")
    init(PARSER | {"go.py": script}, *flags, later=later)
    assert "copy" not in workspace(tmp_path)


CATCHING = (
    "import traceback\ntry:\n    import parser\n    cost = parser.COST\n"
    "except Exception:\n    traceback.print_exc()\n    cost = 0.0\nprint('cost:', cost, 'ms')\n"
)


@pytest.mark.long
def test_a_caught_crash_is_not_kept_and_later_gains_are(init, packs, tmp_path):
    turns = packs.turns("echo 1/0 > parser/core.py", "echo COST = 7 >> parser/core.py")
    init(PARSER | {"timing.py": CATCHING}, *TIMING, "--edit", "parser", "--agent-cmd", turns)
    tried = rows(tmp_path, 2)
    assert [(row["decision"], row["score"]) for row in tried[1:]] == [
        ("discard", None),
        ("keep", 7),
    ]


def test_a_caught_crash_fails_init(init):
    said = init(PARSER | {"timing.py": CATCHING, "parser/core.py": "1/0"}, *TIMING, status=1)
    assert "ZeroDivisionError" in said and "any gain" not in said


def test_a_count_that_starts_at_zero_is_no_blind_judge(init):
    files = PARSER | {"timing.py": "print('warnings:', open('parser/core.py').read().count('#'))"}
    said = init(files, *TIMING[:2], "--metric", "warnings", "--direction", "lower")
    assert "0 already" in said and "any gain" not in said
