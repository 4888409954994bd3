"""What a maintainer reads: the commits, and the pull request as Markdown renders it."""

import json
import os
import re
import sys
from dataclasses import replace
from types import SimpleNamespace as Bag

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import cli, git, repository, shell

from saggar.deliver.messages import Messages
from saggar.engine.record.candidate import Candidate, CheckResult
from saggar.engine.record.events import Verified
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.engine.record.result import Change, Figures, Result
from saggar.report import checked, markdown
from saggar.report.history import History
from saggar.report.local_paths import LocalPaths
from saggar.report.measure import Measure, percent, percent_span, run_figures
from saggar.report.subjects import subject
from saggar.system.text import markdown_prose, markdown_table, one_line

GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"\\`*_~$[]()<>&|#!-+=.:/@ 1a",
    "``",
    "__",
    "**",
    "1. ",
    "&amp;",
    "<b>",
    "---",
    "é",
    " b ",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=16).map("".join).filter(str.strip)
TIME = Measure("time", "ms", "time", "less time")


def change(words, rationale=None, before=100, after=68, **fields):
    row = Candidate(1, change=words, rationale=rationale, decision="keep", **fields)
    figures = Figures(Reading(before), Reading(after)) if before else None
    return Change(words, words, {}, {".": words}, row, figures)


def result(*changes, checks=(), holds=True, interval=(28, 36), verified=True):
    before, after = Reading(100), Reading(68)
    verdict = Verified(
        base={},
        best={},
        holds=holds,
        reason="",
        pairs=10,
        checks=[CheckResult(status, why, name=name).as_json() for name, status, why in checks],
        before=before.as_row(),
        after=after.as_row(),
        interval=list(interval),
    )
    found = Objective("lower"), Figures(before, after), verdict if verified else None
    return Result({}, {}, list(changes), 5, [], *found)


def messages(*changes, **verdict):
    return Messages(result(*changes, **verdict), TIME, LocalPaths(["/home/ada/lib"]))


@pytest.mark.parametrize(
    ("said", "short", "is_whole"),
    [
        ("Cache the parsed key", "Cache the parsed key", True),
        ("Changed: replaced the regex with a loop.", "Replace the regex with a loop", True),
        ("I changed `parse` to return early", "Change `parse` to return early", True),
        ("- **Changed:** I've hoisted `f(*a, **k)`", "Hoist `f(*a, **k)`", True),
        ("## Inlined it and removed the copy", "Inline it and remove the copy", True),
        ("1. Simplified Version.__str__", "Simplify Version.__str__", True),
        ("Cached keys are reused", "Cached keys are reused", True),
        ("perf: skip a*b*c", "perf: skip a*b*c", True),
        ("Use a set, e.g. For names. All tests pass.", "Use a set, e.g. For names", False),
        (
            "Changed: `Version.__str__` now builds its string with one join instead of a list of "
            "parts, which avoids four temporary strings for each call",
            "`Version.__str__` now builds its string with one join",
            False,
        ),
        (
            "I replaced the per-character loop in `tokenize` (the hottest function, by far) with "
            "one regex, so that the scan runs in C",
            "Replace the per-character loop in `tokenize` with one regex",
            False,
        ),
        (
            "Add a fast path for ASCII in check_label that skips the bidi, NFC and mark checks",
            "Add a fast path for ASCII in check_label",
            False,
        ),
        ("Done.", "", True),
        ("Word " * 30, ("Word " * 14).strip() + "...", False),
        ("x" * 100, "x" * 69 + "...", False),
    ],
)
def test_a_subject_is_short_and_whole(said, short, is_whole):
    found = subject(said.strip())
    assert (found.short, not found.whole) == (short, is_whole)
    assert said.strip().endswith(found.whole)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/x/venv/bin/python -m pytest", "python -m pytest"),
        ("/home/ada/my lib/.venv/bin/python /home/ada/my lib/b/run.py", "python b/run.py"),
        ("cd /home/ada/my lib && make", "cd . && make"),
        ("/home/ada/other/a.py", "a.py"),
        ("See /tmp/s/slots/2/pack/workspace/src/a.py:12.", "See src/a.py:12."),
        ("in `/tmp/x/room-b/pack/ws/src/a.py`, (/Users/x/a.py).", "in `src/a.py`, (a.py)."),
        ("cc -I/opt/x/include --out=/var/x/o ~/code/a.c", "cc -Iinclude --out=o a.c"),
        ("file:///home/x/a.html in /home/x.", "a.html in ~."),
        ("PATH=/home/x/bin:/usr/bin x", "PATH=bin:/usr/bin x"),
        ("**/home/x/a.py** .../Users/x/b.py 'c\\n/home/x/d'", "**a.py** ...b.py 'c\\nd'"),
        ("**/tmp/*.py '/tmp/'", None),
        ("a > /dev/null; GET /api/users/1 /home; #!/usr/bin/env sh", None),
        ("https://example.com/home/x/y a/home/b 3 / 4 ns/op ../tmp/x $PWD/tmp/a //", None),
    ],
)
def test_no_local_path_is_left(text, expected):
    assert LocalPaths(["/home/ada/my lib"])(text) == (expected or text)


def test_a_local_folder_may_have_a_space_in_its_name(tmp_path):
    (tmp_path / "My Work/bin").mkdir(parents=True)
    assert LocalPaths()(f"'{tmp_path}/My Work/bin/python' a b/c") == "'python' a b/c"


@pytest.mark.parametrize(
    ("objective", "metric", "unit", "direction", "expected"),
    [
        ("geomean", "geomean", "ns/op", "lower", "less time"),
        ("geomean", "geomean", "", "lower", "lower score"),
        ("geomean", "geomean", "MB/s", "higher", "faster"),
        ("wall_seconds", "wall_seconds", "", "lower", "less time"),
        ("parsing", "cpu_seconds", "", "lower", "less CPU time"),
        ("instructions", "instructions", "instr", "lower", "fewer instructions"),
        ("peak_mb", "peak_mb", "", "lower", "less memory"),
        ("accuracy", "accuracy", "%", "higher", "higher accuracy"),
        ("score", "wall_seconds", "", "lower", "lower score"),
    ],
)
def test_a_gain_is_in_a_maintainers_words(objective, metric, unit, direction, expected):
    reading = Reading(5, metrics={metric: 5}, units={metric: unit})
    assert Measure.named(objective, direction, reading).better == expected


def test_a_percentage_passes_neither_for_all_nor_for_nothing():
    found = map(percent, (0.324, 0.032, 0.9996, 0.0003, 1, 12.5))
    assert list(found) == ["32%", "3.2%", "99.96%", "0.03%", "100%", "1,250%"]


def test_an_interval_has_two_ends():
    assert percent_span(0.34, 0.46) == "34% to 46%"
    assert percent_span(0.1172, 0.1221) == "11.7% to 12.2%"


def test_a_title_has_the_main_change_and_only_a_verified_gain():
    both = [change("Trim it", after=99), change("Cache the key")]
    assert messages(*both).title(both) == "Cache the key, and 1 more change (32% less time)"
    for doubt in ({"verified": False}, {"holds": False}, {"interval": (-1, 65)}):
        assert messages(*both, **doubt).title(both[1:]) == "Cache the key"


def test_a_commit_has_the_reason_and_the_paired_gain():
    moved = {"a": (-0.5, -0.6, -0.4), "b": (0.02, -0.1, 0.1), "c": (-0.1, -0.2, -0.05)}
    cases = {n: {"before": 1, "change": c, "interval": ends} for n, (c, *ends) in moved.items()}
    confirm = {"candidate": [68] * 6, "incumbent": [100] * 6, "cases": cases}
    one = change("Cached the key", "/home/ada/lib/src/a.py built it twice.", confirm=confirm)
    assert messages(one).of(one) == (
        "Cache the key\n\nsrc/a.py built it twice.\n\n"
        "The benchmark's time went from 100 to 68 ms (-32.0%), in 6 pairs of\n"
        "readings. Of 3 cases, the most changed: a (-50.0%), c (-10.0%).\n"
    )


def test_words_that_a_row_cut_short_end_on_a_whole_one():
    one = change(one_line("Changed: cached the parsed key, so that " + "everything " * 20, 200))
    first, whole, _ = messages(one).of(one).split("\n\n")
    assert (first, whole.split()[-1]) == ("Cache the parsed key", "everything...")


def test_a_long_sentence_is_whole_in_its_commit():
    said = "Cached the parsed key, so that " + "everything " * 20 + "is quick."
    one = change(one_line(said, 200), said)
    first, whole, _ = messages(one).of(one).split("\n\n")
    assert (first, whole.split()) == ("Cache the parsed key", said.split())


def test_code_in_a_commit_is_readable_and_mentions_nobody():
    one = change(
        "Use `@lru_cache` for `Vec<u8>`", "So i<n, says @eve or @@bob of a@b.c<img src=x>."
    )
    assert messages(one).of(one).split("\n\n")[:2] == [
        "Use `lru_cache` for `Vec<u8>`",
        "So i<n, says eve or bob of a@b.c< img src=x>.",
    ]


@pytest.mark.parametrize(
    ("others", "told"),
    [([], "went from 100 to 68 ms (-32.0%), in 10 pairs"), ([change("b")], "time by -14.3%.")],
)
def test_a_commit_gives_no_reading_of_code_that_was_dropped(others, told):
    one = replace(change("Skip a copy", None, 70, 60), is_remade=True)
    said = " ".join(messages(one, *others).of(one).split())
    assert told in said and "70" not in said


def test_git_acts_on_nothing_that_an_agent_wrote(tmp_path):
    folder = repository(tmp_path / "repository", {"a": ""})
    words = ["---", "--- a/x", "# x", "diff -u", "Index: a", "From: Eve <e>", "Subject: x", "Re: x"]
    words += ["Fixes: #1", "Acked-by: Eve", "[PATCH] x", "-- >8 --", "/close", "fixup! x", "#x y"]
    changes = [change(each, f"{each} {'w' * 66} {each} {'w' * 71} {each}", None) for each in words]
    written = [*map(messages(*changes).of, changes), messages(*changes).of_all([], changes)]
    for number, message in enumerate(written):
        assert not re.search(r"(?m)^(#|---|/)|\Afixup!|#1", message)
        (folder / "a").write_text(str(number))
        git(folder, "commit", "-a", "--cleanup=strip", "-m", message)
    assert git(folder, "log", "--format=%(trailers)") == ""
    span = f"HEAD~{len(written)}"
    shell(f"git format-patch --stdout {span} > ../mail; git reset -q --hard {span}", folder)
    git(folder, "am", "--scissors", "../mail")
    assert git(folder, "log", "--reverse", "-z", "--format=%B", f"{span}..").split("\0") == [
        *written,
        "",
    ]


@settings(max_examples=500)
@given(TEXTS)
@example("Version.__str__ and _a_, a__b, 2*3*4, ~~x~~, [a](b), `a|b`, ``a`b``")
def test_any_text_renders_as_that_text(text):
    prose, spans = markdown_prose(text), r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)"
    # A space goes into a mention, a link or a tag.
    expected = re.sub(spans, r"\2", " ".join(text.split())).replace(" ", "")
    for form, tags in {
        prose: {"p"},
        f"1. **{prose}**: x": {"ol", "li", "p", "strong"},
        markdown_table(["x"], [[prose]]): {"table", "thead", "tbody", "tr", "th", "td"},
    }.items():
        blocks = GFM.parse(form)
        inline = [each for each in blocks if each.type == "inline"][-1].children
        assert {e.tag for e in (*blocks, *inline)} - {"", "code"} == tags
        assert not [each for each in (*blocks, *inline) if "html" in each.type]
        shown = "".join(each.content for each in inline).replace(" ", "")
        assert shown == expected + ":x" * ("strong" in tags)


def test_code_stays_code():
    assert GFM.renderInline(markdown_prose("`@cache` on Version.__str__ fixes `#1`, @eve")) == (
        "<code>@cache</code> on Version.__str__ fixes <code># 1</code>, @ eve"
    )


@pytest.mark.parametrize(
    ("check", "was_checked", "words"),
    [
        (("tests", "pass", "1,204 passed in pytest"), True, "Tests: 1,204 passed in pytest"),
        (("tests", "skipped", ""), False, "How many tests ran"),
        (("afresh", "pass", ""), False, "no test command"),
        (("calls", "pass", "812 calls agreed, and none ran a.py:3-7"), True, "812 calls agreed."),
        (("calls", "pass", "812 calls agreed, and none ran a.py:3-7"), False, "ran: a.py:3-7."),
        (("calls", "warn", "no calls were compared"), False, "no calls were compared"),
        (("first_pass", "pass", "a first pass went from 9 ms to 6 ms"), True, "to 6 ms"),
        (("limits", "pass", "peak_mb at most 61"), True, "set: peak_mb at most 61."),
        (("first_pass", "skipped", "the gain is too small"), False, "too small"),
        (("same", "pass", "the output agreed"), True, "printed the same"),
        (("holdout", "pass", ""), True, "second benchmark"),
        (("afresh", "pass", ""), False, "a benchmark that the agent never saw"),
        (("afresh", "pass", ""), True, "reviewed 1 of 2 changes"),
        (("afresh", "pass", ""), False, "no review of the other 1 change"),
    ],
)
def test_what_was_checked_and_what_was_not(check, was_checked, words):
    both = change("a", checks=(CheckResult("pass", name="review"),)), change("b")
    found = result(*both, checks=[("valid", "pass", ""), check, ("gain", "pass", "")])
    lines = checked.lines(found, str, "5%")
    assert [each.was_checked for each in lines if words in each.words] == [was_checked]


BENCH = """\
import os
n = int(open("value").read())  # ``` </details> hunter2-secret
print(f"parse_small time: {n * 10} ms")
print(f"Version.__str__ time: {n + 90} ms")
"""


@pytest.mark.long
def test_a_pull_request_as_its_maintainer_reads_it(packs, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2-secret")
    pack = packs.make(
        packs.turns(
            "echo 5 > value; echo 'Changed: cached Version.__str__ in '$PWD/value",
            "echo 4 > value; echo Cheat; : a.sh bench.py",
        ),
        files={"bench.py": BENCH, "data.txt": "private data", "same.sh": "echo same", "a.sh": ""},
        workspace={"inject": ["bench.py", "data.txt", "a.sh"], "prepare_cmd": "true > /dev/null"},
        judge={
            "measure_cmd": f"{sys.executable} -S bench.py",
            "check_cmd": "echo '=== 3 passed in 0.1s ==='",
            "metric": "time",
            "cases": "lines",
            "publish": ["bench.py"],
            "same": {"cmd": "sh same.sh", "inject": ["same.sh"]},
        },
    )
    pack.run(2)
    assert cli("drop", pack.folder, 2).returncode == cli("verify", pack.folder).returncode == 0
    records = pack.log()
    row = next(each["row"] for each in records if each.get("row", {}).get("decision") == "keep")
    row["rationale"] = f"`__str__` ran twice for *each* key in {pack.workspace}/src/a.py."
    (pack.state / "session.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in records))
    history = History.read(pack.state)
    title = Messages.of_run(history).title(history.result.changes)
    assert title == "Cache Version.__str__ in value (31% less time)"
    page = GFM.render(body := markdown.render(history))
    for part in (
        "<strong>31% less time</strong> (the same in every pair)",
        "<strong>Cache Version.__str__ in value</strong>",
        "<code>__str__</code> ran twice for *each* key in src/a.py.",
        "<td><code>parse_small</code></td>\n<td>100 ms</td>\n<td>50 ms</td>\n<td>-50.0%</td>",
        "<h3>Memory</h3>",
        "3 passed in pytest",
        "Each of the 2 cases was compared, and none is clearly worse by more than 5%.",
        "true &gt; /dev/null",
        f"\n{os.path.basename(sys.executable)} -S bench.py\n",
        "This needs <code>data.txt</code>, which is not in the repository.",
        "# ``` &lt;/details&gt; [masked MY_TOKEN]",
        history.result.verdict.machine["os"],
    ):
        assert part in page
    for part in (packs.root, "Cheat", "Lower the", "private data", "same.sh", "geomean", "hunter2"):
        assert str(part) not in body
    assert body.index("First save") < body.index("import os") < body.index("Run this at the top")
    assert set(history.result.verdict.machine) == {"cpu", "cores", "os"}
    assert "import os" not in markdown.render(history, published=())
    vars(history)["result"] = replace(history.result, changes=[change("a", "*" * 1500)] * 99)
    assert len(long := markdown.render(history)) < 65_000
    assert "more, which the commits describe." in long


def test_a_keep_that_cpu_time_decided_gives_the_figures_that_were_read():
    cpu = {"candidate": [0.5, 1.5], "incumbent": [2, 2]}
    confirm = {"candidate": [3, 3], "incumbent": [9, 9], "cpu": cpu}
    kept = change("Skip a copy", None, 6, 3, reading=Reading(3), confirm=confirm)
    said = " ".join(messages(kept).of(kept).split())
    assert "CPU time went from 2 to 1 s (-50.0%), in 2 pairs" in said


@pytest.mark.parametrize(
    ("by_cpu_time", "expected"),
    [
        (False, {"wall_seconds": 68, "cpu_seconds": 60}),
        (True, {"wall_seconds": 70, "cpu_seconds": 68}),
    ],
)
def test_the_metric_that_is_the_score_has_the_verified_figure(by_cpu_time, expected):
    before = Reading(100, metrics={"wall_seconds": 100, "cpu_seconds": 90})
    after = Reading(68, metrics={"wall_seconds": 70, "cpu_seconds": 60})
    found = result()
    verdict = replace(found.verdict, after=after.as_row(), by_cpu_time=by_cpu_time)
    found = replace(found, verdict=verdict)
    history = Bag(
        result=found,
        runs=Bag(figures=found.figures),
        start=Bag(objective="wall_seconds", direction="lower"),
        state=Bag(archive=Bag(first_reading=before)),
    )
    assert run_figures(history).after.metrics == expected
