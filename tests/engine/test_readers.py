import json
import math
from pathlib import Path

import pytest

from saggar.engine.judging import readers
from saggar.engine.judging.suite import Suite
from saggar.engine.record.measured import Case, Reading
from saggar.onboard import suites
from saggar.pack.manifest import Judge
from saggar.system.masking import Mask

FILE = "saggar-cases.json"


def sample(name):
    return (Path(__file__).with_name("harnesses") / name).read_text()


def read(reader, text, first=None, mask=None, **keys):
    table = Judge(**{"measure_cmd": "x", "cases": reader, "direction": "lower"} | keys)
    suite = Suite(table, first.cases if first else {}, mask or Mask())
    return suite.added_to(Reading(score=0), [text])


def costs(first=None, focus=(), **values):
    text = "".join(f"{name} cost: {value}\n" for name, value in values.items())
    return read("lines", text, first, metric="cost", focus=list(focus))


def shown(reading):
    assert reading.valid, reading.fault
    return "; ".join(f"{n} {c.value:.4g} {c.unit}".strip() for n, c in reading.cases.items())


SAMPLES = [
    ("go", "go-test-bench.txt", "BenchmarkParse 2833 ns/op; BenchmarkSort/n=1000 1.461e+05 ns/op"),
    (
        "go",
        "go-test-bench.jsonl",
        "BenchmarkParse 3827 ns/op; BenchmarkSort/n=1000 1.869e+05 ns/op",
    ),
    ("pytest-benchmark", "pytest-benchmark.json", "test_parse 2.418 us; test_sort 156 us"),
    ("pytest-benchmark", "pytest-benchmark.txt", "test_parse 2.418 us; test_sort 156 us"),
    ("hyperfine", "hyperfine.json", "parse 59.51 ms; sort 32.17 ms"),
    ("hyperfine", "hyperfine.txt", "parse 62.7 ms; sort 40.9 ms"),
    ("pyperf", "pyperf.json", "parse 37.24 us; sort 310.8 us"),
    ("pyperf", "pyperf.txt", "parse 40.6 us; sort 347 us"),
    ("google-benchmark", "google-benchmark.json", "BM_Parse 256 ns; BM_Sort/1000 117.7 us"),
    (
        "google-benchmark",
        "google-benchmark-repetitions.json",
        "BM_Parse 282.1 ns; BM_Sort/1000 112.5 us",
    ),
    ("vitest", "vitest-bench.json", "parse 6.083 us; sort 2097 us"),
    ("vitest", "vitest-bench.txt", "parse 6.083 us; sort 2097 us"),
    ("cargo", "cargo-bench-libtest.txt", "parse 248.1 ns; sort 1.18e+05 ns"),
    ("cargo", "criterion.txt", "parse 642.4 ns; sort_a_reversed_vector/1000 3.164e+04 ns"),
    ("cargo", "criterion-bencher.txt", "parse 546 ns; sort_a_reversed_vector/1000 4.535e+04 ns"),
    (
        "asv",
        "asv.txt",
        "toy.Suite.time_sort(10, list) 1.85 us; toy.Suite.time_sort(1000, list) 23.2 us; "
        "toy.Suite.time_sort(1000, a set) 34.7 us; toy.peakmem_parse 28.2 MB; "
        "toy.time_parse 0.841 us; toy.track_size(0) 0; toy.track_size(3) 6",
    ),
]


@pytest.mark.parametrize(("reader", "file", "cases"), SAMPLES, ids=[each[1] for each in SAMPLES])
def test_real_output_is_read_and_recognised(reader, file, cases):
    text = sample(file)
    assert shown(read(reader, text)) == cases
    if not file.endswith(".json") or reader == "google-benchmark":
        assert suites.of_output(text) == reader
    assert not read(reader, text[: len(text) // 20]).valid


@pytest.mark.parametrize(
    ("reader", "file", "old", "new", "fault"),
    [
        ("google-benchmark", "google-benchmark-error.json", "", "", "BM_Sort failed: wrong answer"),
        ("go", "go-test-bench.txt", "PASS", "  --- FAIL: BenchmarkX/a", "BenchmarkX/a failed"),
        ("hyperfine", "hyperfine.json", "        0\n", "        null\n", "parse failed"),
        ("hyperfine", "hyperfine.json", '"median"', '"middle"', "cannot be read as hyperfine"),
        ("pytest-benchmark", "pytest-benchmark.json", "2.4181750000025203e-06", "NaN", "cannot be"),
        ("vitest", "vitest-bench.json", '"mean"', '"none"', "parse failed"),
        ("cargo", "criterion-bencher.txt", "bench:       45351", "FAILED", "vector/1000 failed"),
        ("asv", "asv.txt", "841±30ns", "failed", "toy.time_parse failed"),
        ("asv", "asv.txt", "23.2±3μs", " failed ", "time_sort(1000, list) failed"),
    ],
)
def test_a_failed_case_is_named(reader, file, old, new, fault):
    assert fault in read(reader, sample(file).replace(old, new)).fault


def test_go_tells_packages_and_processor_counts_apart():
    line = "Benchmark{}  \t 10\t {} ns/op\n".format
    text = f"pkg: a\n{line('X-8', 1)}{line('Y-8', 2)}pkg: b\n{line('X-8', 3)}"
    assert list(read("go", text).cases) == ["a.BenchmarkX", "BenchmarkY", "b.BenchmarkX"]
    assert list(read("go", line("X", 1) + line("X-2", 1)).cases) == ["BenchmarkX", "BenchmarkX-2"]


def test_google_benchmarks_median_stands_in_for_repetitions_that_it_leaves_out():
    data = json.loads(sample("google-benchmark-repetitions.json"))
    data["benchmarks"] = [row for row in data["benchmarks"] if row["run_type"] == "aggregate"]
    reading = read("google-benchmark", json.dumps(data))
    assert shown(reading) == "BM_Parse 282.1 ns; BM_Sort/1000 112.5 us"


@pytest.mark.parametrize(
    ("command", "reader", "measure", "file"),
    [
        ("go test -run '^$' -bench=. ./...", "go", None, None),
        ("cargo +nightly bench", "cargo", None, None),
        (
            "pytest --benchmark-only",
            "pytest-benchmark",
            f"pytest --benchmark-json={FILE} --benchmark-min-time=0.0005 --benchmark-calibration-",
            FILE,
        ),
        ("hyperfine 'go test -bench .'", "hyperfine", f"hyperfine --export-json={FILE} 'go", FILE),
        ("hyperfine --export-json './o t.json' a", "hyperfine", None, "o t.json"),
        ("hyperfine --export-json /tmp/o.json a", "hyperfine", None, None),
        ("hyperfine a && hyperfine b", "hyperfine", None, None),
        ("cd sub && npx vitest bench", "vitest", None, None),
        (
            "python -m pyperf command ls",
            "pyperf",
            f"python -m pyperf command --output={FILE}",
            FILE,
        ),
        ("./b --benchmark_out=o.json", "google-benchmark", None, "o.json"),
        ("./b --benchmark_format=csv", "google-benchmark", "./b --benchmark_format=json", None),
        ("go test ./... && ./hyperfine.sh -bench x", None, None, None),
        ("pytest --benchmark-disable", None, None, None),
    ],
)
def test_a_command_is_recognised_and_made_to_write_its_json(command, reader, measure, file):
    assert suites.of_command(command) == reader
    if reader:
        setup = readers.named(reader).set_up(command)
        assert setup.command.startswith(measure) if measure else setup.command == command
        assert setup.file == file


@pytest.mark.parametrize(
    ("text", "cases"),
    [
        ("large cost: 100\nsmall cost=2 ms\ncost: 7\nval_cost: 9", "large 100; small 2 ms; cost 7"),
        ("a cost: 1\na cost: 9\na cost: 2", "a 2"),
        ("small cost: 1, large cost: 2", "small 1; large 2"),
        ("[2026-01-02 10:11:12,345] sort n=10 took=1.5 (12 ms) cost: 3", "sort n=10 3"),
        ("METRIC parse cost=4", "parse 4"),
    ],
)
def test_lines_are_named_by_their_labels(text, cases):
    assert shown(read("lines", text, metric="cost")) == cases


def test_a_json_reading_gives_each_case_its_unit_and_direction():
    cases = {"a": 8, "b": "2 ms", "c": {"value": 2, "unit": "MB/s", "direction": "higher"}}
    reading = read("lines", json.dumps({"valid": True, "cases": cases}))
    assert reading.cases == {"a": Case(8), "b": Case(2, "ms"), "c": Case(2, "MB/s", "higher")}
    assert reading.score == 2
    assert "the case a failed" in read("lines", '{"valid": true, "cases": {"a": null}}').fault


def test_the_score_is_the_geometric_mean_of_the_focus_in_one_unit():
    first = costs(a="1 ms", b="4 s")
    assert (first.score, first.units) == (pytest.approx(math.sqrt(4000)), {"cost": "ms"})
    later = costs(first, b="1000 ms", a="100 us", new="1 ns")
    assert (later.score, shown(later)) == (10, "a 0.1 ms; b 1 s")
    assert costs(focus=["t[1]", "u*"], **{"t[1]": 2, "t1": 99, "up": 8}).score == 4


def test_what_gives_no_score_is_named():
    first = costs(a="1 ms", b="4 s")
    assert "lacks b" in costs(first, a="1 ms").fault
    assert "unit of the case b is MB" in costs(first, a="1 ms", b="1 MB").fault
    assert "b is below 0" in costs(a=1, b=-1).fault
    assert "focus has 'c*', and the cases are a, b" in costs(focus=["a", "c*"], a=1, b=1).fault


@pytest.mark.parametrize("start", [3, 0.5])
def test_a_count_of_zero_is_a_gain_and_hides_no_other(start):
    first = costs(a=start, b=100)
    steps = [(start, 100), (0.4, 100), (1e-9, 100), (0, 100), (0, 99), (0, 0)]
    scores = [costs(first, a=a, b=b).score for a, b in steps]
    assert scores == sorted(set(scores), reverse=True) and scores[-1] == 0


def test_names_stay_apart_and_the_same_once_a_row_holds_them():
    mask, long = Mask({"TOKEN": "hunter22"}), "x" * 300
    text = f"{long}a cost: 1\n{long}b cost: 2\nhunter22 cost: 3"
    first = read("lines", text, mask=mask, metric="cost").masked(mask)
    assert len(first.cases) == 3 and "hunter22" not in str(first)
    assert read("lines", text, first, mask, metric="cost").cases == first.cases


def test_cases_that_would_share_a_name_are_not_merged():
    text = "fill load=0.5 cost: 3\nfill load=0.9 cost: 30\nsort cost: 1\nsort cost: 3\n"
    assert shown(read("lines", text, metric="cost")) == "fill 3; fill #2 30; sort 2"
    results = [{"command": "a", "median": each} for each in (0.1, 0.9)]
    assert shown(read("hyperfine", json.dumps({"results": results}))) == "a 100 ms; a #2 900 ms"


def test_cases_that_are_no_object_are_explained():
    assert "must be an object" in read("lines", '{"valid": true, "cases": [1]}').fault
