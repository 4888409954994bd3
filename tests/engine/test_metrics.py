import json
import os
import shutil
import sys

import pytest
from support import (
    LOWER_VALUE,
    PLAIN,
    READ_VALUE,
    SAGGAR,
    alive,
    cli,
    git,
    peak_memory,
    read_env,
    shell,
)

from saggar import Refused, disclose
from saggar.engine.judging.noise import median_reading
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.pack.manifest import Judge
from saggar.system import sandbox

OWN = {"wall_seconds", "cpu_seconds", "peak_mb"}
PRINT_T = 'echo "t: $(cat value)"'
no_bubblewrap = pytest.mark.skipif(bool(sandbox.trouble()), reason="bubblewrap cannot run here")
confinements = pytest.mark.parametrize(
    "tables", [{}, pytest.param({"sandbox": {}}, marks=no_bubblewrap)], ids=["bare", "sandbox"]
)


def by_value(**commands):
    cases = "".join(f"{value[1:]}) {command};;\n" for value, command in commands.items())
    return f"case $(cat value) in\n{cases}esac"


def saving_prompt(packs):
    return f'cp "$CRUCIBLE_PROMPT_FILE" {packs.out}/prompt; {LOWER_VALUE}'


def test_a_pack_without_the_keys_has_no_metrics_and_the_same_disclosure(packs):
    plain = packs.make(measure=f"echo t: 1; {READ_VALUE}")
    assert not plain.run().rows[1].keys() & {"metrics", "units", "readings_printed"}
    keyed = packs.make(name="keyed", judge={"check_cmd": "true", "metric": "t"})
    assert disclose(keyed.load()).digest == disclose(plain.load()).digest


@pytest.mark.parametrize("edition", [1, 2])
def test_metrics_reach_the_row_the_prompt_and_every_report(packs, edition):
    measure = f"echo METRIC size=3 KB; echo t: 99; {PRINT_T}"
    pack = packs.make(saving_prompt(packs), measure, judge={"metric": "t"}, edition=edition)
    checked = cli("check", pack.folder).stdout
    assert "Measured t = 10" in checked
    row = pack.run(2).rows[2]
    assert (row["score"], row["units"], row["readings_printed"]) == (8, {"size": "KB"}, 2)
    assert row["metrics"].keys() == {"t", "size", *OWN}
    cli("report", pack.folder, "--html", packs.out / "page")
    texts = [(packs.out / name).read_text() for name in ("prompt", "page")]
    for text in (*texts, checked, cli("show", pack.folder, "1").stdout):
        assert "size = 3 KB" in text
    assert "t: 8 (baseline 10, -20.0%)" in cli("report", pack.folder).stdout


def test_a_failed_check_is_not_measured_and_its_output_is_shown(packs):
    check = 'test "$(cat value)" != 9 || { echo FAILED test_parse; echo 1 failed; exit 1; }'
    measure = f"cat value >> {packs.out}/measured; {READ_VALUE}"
    pack = packs.make(saving_prompt(packs), measure, judge={"check_cmd": check})
    row = pack.run(2).rows[1]
    assert (row["score"], row["reason"], row["note"]) == (None, "check_cmd exited 1", "1 failed")
    assert (packs.out / "measured").read_text() == "10\n"
    assert "\nFAILED test_parse\n" in (packs.out / "prompt").read_text()
    assert "\nFAILED test_parse\n" in cli("show", pack.folder, "1", "--judge").stdout


def test_check_cmd_is_one_of_the_judges_commands(packs):
    files = {"check.sh": '#!/bin/sh\necho "no $CORPUS"; sleep 1000\n'}
    judge = {"check_cmd": "./check.sh", "timeout": "1s"}
    assert (
        "[judge].check_cmd runs check.sh"
        in cli("check", packs.make(files=files, judge=judge).folder).stderr
    )
    inject = {"inject": ["measure.sh", {"src": "check.sh", "frozen": False}]}
    pack = packs.make(name="old", files=files, judge=judge, workspace=inject, edition=1)
    said = cli("check", pack.folder).stderr
    assert "not a frozen inject" in said
    assert "check_cmd timed out after 1s.\n[judge].check_cmd is `./check.sh`" in said
    assert "CORPUS" in cli("migrate", pack.folder).stdout


def test_check_cmd_may_build_in_a_frozen_folder_but_not_change_the_judge(packs):
    pack = packs.make(
        measure="cat bench/built",
        files={"bench/source": "x"},
        workspace={"inject": ["measure.sh", "bench"]},
        judge={"check_cmd": f"{PRINT_T} > bench/built; echo exit 1 > measure.sh", "metric": "t"},
    )
    assert pack.run().best == 9


@pytest.mark.parametrize(
    ("command", "score", "reason"),
    [
        ("echo t: 5 >&2", 5, "better"),
        ("echo t: 5; echo t: 1 >&2", None, "printed 2 readings, and 1 at the baseline"),
        ("echo t: 5; echo '{\"log\": 1}'", 5, "better"),
        ('echo t: 50; echo \'{"valid": true, "solved": true, "score": 1}\'', 50, "solved"),
        ("echo '{\"valid\": false}'; echo t: 5", None, "found it invalid"),
        ("echo t: 5; echo t: nan; echo t: 5 >&2", None, "value of t, `nan`, is not a finite"),
        ("echo t: 1,234", None, "value of t, `1,234`, could be read in two ways"),
        ("echo t: 5 ms", None, "unit of t is ms where the baseline's is none"),
        ("echo tt: 5", None, "has no t, as `t: 12.5`, `t=12.5` or JSON. It has tt"),
        ("echo t: 5; exit 3", None, "exited 3"),
        ("echo t: 5; kill -9 0", None, "killed by signal 9"),
        ("echo t: 5; trap '' TERM; kill 0", 5, "better"),
    ],
)
def test_what_a_candidates_output_comes_to(packs, command, score, reason):
    judge = {"metric": "t", "measure_cmd": by_value(v10=PRINT_T, v9=command)}
    pack = packs.make(judge=judge)
    row = pack.run().rows[1]
    assert row["score"] == score
    assert reason in row["reason"]


def test_stdout_comes_before_stderr(packs):
    assert packs.make(measure=f"{PRINT_T}; echo t: 1 >&2", judge={"metric": "t"}).run().best == 9


@pytest.mark.parametrize("skip_baseline", [False, True])
def test_the_first_unit_holds_over_a_resume(packs, skip_baseline):
    measure = by_value(v10="echo t: 950 ms", v9="echo t: 900 ms", v8="echo t: 1.2 s")
    pack = packs.make(measure=measure, judge={"metric": "t", "skip_baseline": skip_baseline})
    pack.run()
    row = pack.run(2, resume=True).rows[2]
    assert (row["decision"], row["score"], row["units"]) == ("discard", 1200, {"t": "ms"})


def test_the_baselines_readings_share_a_unit(packs):
    measure = packs.turns("echo t: 990 ms", "echo t: 1.01 s", "echo t: 1.02 s")
    done = cli("check", packs.make(measure=measure, judge={"metric": "t"}).folder, "--runs=3")
    assert "Metrics: t = 1010 ms" in done.stdout


def test_a_median_reading_has_median_metrics():
    readings = [Reading(1, metrics={"m": each}) for each in (2, 1, 9)]
    assert median_reading(readings).metrics == {"m": 2}


def test_metrics_are_few_and_hold_no_secret(packs, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "hunter2hunter")
    monkeypatch.setenv("A_PASSWORD", "7654321abc")
    measure = f"{PRINT_T}; seq -f 'm%g=1' 500; echo hunter2hunter=1; echo p=7654321abc"
    metrics = packs.make(measure=measure, judge={"metric": "t"}).run().rows[1]["metrics"]
    assert len(metrics) == 32
    assert {"t", "m500", "[masked A_TOKEN]", *OWN} <= metrics.keys() - {"p"} == metrics.keys()


@pytest.mark.long
def test_a_gigabyte_around_the_metric_needs_little_memory(packs):
    noise = "{ yes | head -n 9999999; cat /dev/zero; } | head -c 500000000"
    measure = by_value(v10="echo total: 10", v9=f"{noise}; printf '\\rtotal: 1\\r'; {noise}")
    pack = packs.make(measure=measure, judge={"metric": "total"})
    done, megabytes = peak_memory([*SAGGAR, "run", pack.folder, "--iterations=1", "--json"])
    assert json.loads(done.stdout)["best"] == 1
    assert megabytes < 100


@confinements
def test_saggar_measures_the_command_and_its_children(packs, tables):
    hog = "python -c 'import time\nb = b\"x\" * (200 << 20)\nwhile time.process_time() < 0.3: pass'"
    measure = "echo peak_mb: 1 wall_seconds: 0; " + by_value(v10=f"({hog}; sleep 0.2)", v9=":")
    rows = packs.make(measure=measure, judge={"metric": "peak_mb"}, **tables).run().rows
    used = rows[0]["metrics"]
    assert 200 < used["peak_mb"] < 250
    assert used["cpu_seconds"] >= 0.3
    assert used["wall_seconds"] >= 0.5
    assert 1 < rows[1]["score"] < 15


@confinements
def test_a_measured_command_starts_as_any_other_does(packs, monkeypatch, tables):
    monkeypatch.delenv("LANG")
    tables = {name: {"write": [str(packs.out)]} for name in tables}
    facts = "(cat; ls /dev/fd/ | wc -l; echo $0 $#; grep SigIgn /proc/self/status || :)"
    record = f"env -0 > {packs.out}/NAME.env; {facts} > {packs.out}/NAME.facts"
    judge = {key: record.replace("NAME", key) for key in ("check_cmd", "measure_cmd")}
    packs.make(judge=judge | {"metric": "wall_seconds"}, **tables).run()
    assert read_env(packs.out / "check_cmd.env") == read_env(packs.out / "measure_cmd.env")
    assert len({(packs.out / f"{key}.facts").read_text() for key in judge}) == 1


@pytest.mark.long
def test_a_measured_command_times_out_and_leaves_nothing_running(packs):
    leave = f"sleep 1000 & echo $! >> {packs.out}/pids"
    measure = by_value(v10=leave, v9=f"{leave}; wait")
    pack = packs.make(measure=measure, judge={"metric": "wall_seconds", "timeout": "2s"})
    assert pack.run().rows[1]["reason"] == "the judge timed out after 2s"
    assert not alive(packs.out / "pids")


@pytest.mark.parametrize(
    ("turn", "command", "reason"),
    [
        (":", ":", "wrote nothing to out/m.txt"),
        ("mkdir -p out; echo t: 1 > out/m.txt; git add -f out; git commit -m x", ":", "nothing"),
        ("mkdir -p out; echo t: 1 > old; ln -s ../old out/m.txt", ":", "wrote nothing"),
        ("echo t: 1 > old", "mkdir -p out; ln -s ../old out/m.txt", "it is a link"),
        ("rm -rf out; ln -s ../../out out", ":", "out is a link"),
        (":", "echo t: 1; mkdir -p out; echo u: 1 > out/m.txt", "out/m.txt has no t"),
    ],
)
def test_a_stale_metric_file_is_never_read(packs, turn, command, reason):
    (packs.out / "m.txt").write_text("t: 1")
    pack = packs.make(
        f"{turn}; {LOWER_VALUE}",
        by_value(v10=f"mkdir -p out; {PRINT_T} > out/m.txt", v9=command),
        judge={"metric": "t", "metric_file": "out/m.txt"},
    )
    row = pack.run().rows[1]
    assert row["score"] is None
    assert reason in row["reason"]
    assert (packs.out / "m.txt").exists()


@pytest.mark.parametrize("tracked", [False, True])
def test_a_metric_file_is_in_the_evidence_and_in_no_keep(packs, tracked):
    pack = packs.make(
        f"echo forged > m.json; {LOWER_VALUE}",
        f"{READ_VALUE} >> m.json",
        judge={"metric_file": "m.json"},
        world={"apply_cmd": "echo applied > m.json"},
    )
    if tracked:
        shell("echo old > m.json; git add m.json; git commit -qm Results", packs.root / "source")
    assert pack.run(2).best == 8
    assert git(pack.workspace, "diff", "--name-only", "HEAD~2", "HEAD") == "value"
    assert '"score": 9' in cli("show", pack.folder, "1", "--judge").stdout
    assert pack.run(3, resume=True).best == 7


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_metric_file_is_read_as_windows_saves_it(packs, encoding):
    saved = '{\r\n\t"valid": true,\r\n\t"score": 1.5\r\n}\r\n'.encode(encoding)
    pack = packs.make(
        measure="cp ../saved m.json", files={"saved": saved}, judge={"metric_file": "m.json"}
    )
    assert pack.run().baseline == 1.5


def test_broken_json_is_named_as_the_cause(packs):
    judge = {"metric_file": "m.json", "metric": "r[0].t"}
    pack = packs.make(measure="""echo '{"r": [{"t": 1},]}' > m.json""", judge=judge)
    assert "the JSON that should hold r[0].t is broken" in pack.run().reason


@pytest.mark.skipif(not shutil.which("hyperfine", path=os.defpath), reason="needs hyperfine")
def test_hyperfine_is_read(packs):
    measure = f"hyperfine -N --runs 3 --export-json m.json true && cp m.json {packs.out}"
    pack = packs.make(
        measure=measure, judge={"metric_file": "m.json", "metric": "results[0].median"} | PLAIN
    )
    row, (result,) = pack.run().rows[1], json.loads((packs.out / "m.json").read_text())["results"]
    assert (row["score"], row["metrics"]["results[0].max"]) == (result["median"], result["max"])


@pytest.mark.long
def test_pytest_benchmark_is_read(packs):
    flags = "--benchmark-json m.json --benchmark-max-time 0.01"
    pack = packs.make(
        measure=f"{sys.executable} -m pytest {flags} && cp m.json {packs.out}",
        files={"test_it.py": "def test_sort(benchmark):\n    benchmark(sorted, range(99))\n"},
        workspace={"inject": ["measure.sh", "test_it.py"]},
        judge={"metric_file": "m.json", "metric": "benchmarks[?name=='test_sort'].stats.median"}
        | PLAIN,
    )
    score, saved = pack.run().rows[1]["score"], json.loads((packs.out / "m.json").read_text())
    assert score == saved["benchmarks"][0]["stats"]["median"]


@pytest.mark.parametrize(
    ("limit", "found", "breach"),
    [
        ({"max": 5}, 5, None),
        ({"max": 5}, 6, "m is 6, over its limit of 5"),
        ({"min": 0, "max": 5}, -1, "m is -1, under its limit of 0"),
        ({"within": "10%"}, 0.77, None),
        (
            {"within": "10%"},
            0.78,
            "m is 0.78, over its limit of 0.77 (10% over the baseline's 0.7)",
        ),
        ({"min": 0}, None, "m has a limit, and the reading lacks it"),
    ],
)
def test_how_a_limit_is_broken(limit, found, breach):
    objective = Objective.of(
        Judge(measure_cmd="x", direction="lower", limit=[{"metric": "m"} | limit])
    )
    baseline = Reading(2, metrics={"m": 0.7})
    reading = Reading(1, metrics={} if found is None else {"m": found})
    assert objective.breach(reading, baseline) == breach


def test_a_limit_is_told_to_the_agent_and_counted_from_the_baseline(packs):
    sizes = by_value(v10="echo rss: 1000 KB", v9="echo rss: 1040 KB", v8="echo rss: 1.08 MB")
    judge = {"limit": [{"metric": "rss", "within": "5%"}]}
    rows = packs.make(saving_prompt(packs), f"{sizes}; {READ_VALUE}", judge=judge).run(3).rows
    assert [row["decision"] for row in rows[1:]] == ["keep", "discard", "discard"]
    assert (rows[2]["score"], rows[3]["reason"]) == (8, "same as 2")
    assert rows[2]["reason"].startswith("rss is 1080 KB, over its limit of 1050 KB")
    assert "rss at most 1050 KB" in (packs.out / "prompt").read_text()


def test_a_baseline_is_held_against_the_limits_before_any_turn(packs):
    ended = packs.make(judge={"limit": [{"metric": "rss", "max": 1}]}).run()
    assert (ended.outcome, ended.rows) == ("error", [])
    assert "baseline has no rss, which [[judge.limit]] names" in ended.reason
    pack = packs.make(judge={"limit": [{"metric": "score", "max": 9}]})
    assert pack.run().best == 9
    assert "The baseline breaks a limit: score is 10" in pack.messages


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        ({"limit": [{"metric": "m"}]}, "sets no limit"),
        ({"limit": [{"metric": "m", "within": 5}]}, "percentage in quotes"),
        ({"limit": [{"metric": "m", "min": 2, "max": 1}]}, "min above its max"),
        ({"limit": [{"metric": "m", "within": "5%"}], "skip_baseline": True}, "needs a baseline"),
        ({"metric_file": "../m.json"}, "inside the workspace"),
        ({"metric_file": "."}, "names a folder"),
    ],
)
def test_keys_that_cannot_work_are_refused(packs, judge, message):
    with pytest.raises(Refused, match=message):
        packs.make(judge=judge).load()
