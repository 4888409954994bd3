import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
from drawn_run import DrawnRun
from hypothesis import given
from hypothesis import strategies as st
from support import (
    LOWER_VALUE,
    READ_VALUE,
    SAGGAR,
    cli,
    cli_script,
    local_row,
    on_path,
    task,
    write,
)

from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.log import read_state
from saggar.engine.record.measured import Case, Reading
from saggar.report import chart, family, glance, wording

HOSTILE = "</pre><script>alert(1)</script><img src=x>"


class Page(HTMLParser):
    def __init__(self, pack):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        assert cli("report", pack.folder, "--html", pack.folder / "r.html").returncode == 0
        self.feed((pack.folder / "r.html").read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_whole_needs_nothing_and_keeps_html_as_text(packs, monkeypatch):
    result = json.dumps({"type": "result", "result": HOSTILE, "total_cost_usd": 0.5})
    turn = f"{LOWER_VALUE}; echo '{HOSTILE}' >> file; echo '{result}'"
    on_path(monkeypatch, packs.root, claude=cli_script("9.0.0", [], turn))
    local_row("claude", "9.0.0")
    pack = packs.make(
        measure=READ_VALUE.replace("}", f', \\"note\\": \\"{HOSTILE}\\"}}'),
        agent={"goal": HOSTILE},
        judge={"objective": HOSTILE},
    )
    pack.run(2, agent="claude")
    page = Page(pack)
    assert not {"script", "img", "link"} & set(page.tags)
    assert sorted(set(page.links)) == ["#try-0", "#try-1", "#try-2"]
    for part in (
        f"+{HOSTILE}",
        "$1.00",
        "claude 9.0.0",
        "a" * 64,
        "better than the best",
        "sha256:",
    ):
        assert part in page.text


def test_a_playbooks_page(packs):
    output = task("t", command=f"echo '{json.dumps({'html': HOSTILE})}'")
    pack = packs.make(judge=None, workflow={"type": "playbook", "task": [output]})
    pack.run()
    page = Page(pack)
    assert (HOSTILE in page.text, "script" in page.tags) == (True, False)


@pytest.mark.long
def test_during_a_run_and_after_the_manifest_is_gone(packs):
    pack = packs.make(f"{LOWER_VALUE}; {' '.join(SAGGAR)} report .. > {packs.out}/during")
    assert cli("report", pack.folder).returncode == 2
    pack.run(2)
    assert "Running or killed.\nKept 1 of 1 change" in (packs.out / "during").read_text()
    (pack.folder / "crucible.toml").unlink()
    report = json.loads(cli("report", pack.folder, "--json").stdout)
    assert (report["outcome"], report["best"], len(report["rows"])) == ("finished", 8, 3)


def marks_of(scores):
    decisions = ["baseline", *["discard"] * len(scores)]
    rows = [{"decision": decisions[n], "score": score} for n, score in enumerate(scores)]
    return chart.chart(rows, range(len(rows)), chart.time_axis).marks


@given(st.floats(-9e307, 9e307), st.lists(st.none() | st.floats(-9e307, 9e307)))
def test_every_mark_is_inside_the_frame(baseline, scores):
    for mark in marks_of([baseline, *scores]):
        assert chart.LEFT <= mark.x <= chart.RIGHT
        assert chart.TOP <= mark.y <= chart.UNSCORED_Y


def test_a_wild_discard_goes_off_the_scale():
    marks = marks_of([10, 11, 12, 1e9, 11, 13])
    assert [mark.row["score"] for mark in marks if mark.off_scale] == [1e9]


@pytest.mark.parametrize(
    ("direction", "change", "interval", "kind"),
    [
        ("lower", -0.2, [-0.3, -0.1], "better"),
        ("higher", -0.2, [-0.3, -0.1], "worse"),
        ("lower", 0.2, [0.2, 0.2], "worse"),
        ("lower", -0.2, [-0.9, 1e40], "unclear"),
        ("lower", 0.2, None, "unproven"),
    ],
)
def test_a_case_is_drawn_by_its_own_direction(direction, change, interval, kind):
    reading = Reading(1, cases={"a": Case(1, "", direction)})
    drawn = chart.whiskers(reading, {"a": {"change": change, "interval": interval}}, ["a"])
    mark, zero = drawn.marks["a"], {label: x for x, label in drawn.ticks}["0"]
    assert (mark.kind, mark.x < zero) == (kind, change < 0)
    assert 0 <= mark.low <= mark.x <= mark.high <= 100


@pytest.mark.parametrize(
    ("value", "beside", "expected"),
    [
        (0.3459844642, None, "0.346 s"),
        (2.635983, 2.635977, "2.635983 s"),
        (0.1 + 0.2, 0.3, "0.3 s"),
        (1234567.8, 2, "1234568 s"),
        (None, 1, "-"),
    ],
)
def test_a_score_has_the_digits_that_matter(value, beside, expected):
    assert wording.score(value, "s", beside) == expected


def test_no_try_is_named_after_the_last(tmp_path):
    run = DrawnRun(tmp_path / "state", iterations=1)
    number = run.send()
    assert glance.at_work_on(read_state(run.folder.log)) == "try 1"
    run.settle(number, 0.3459844642, rationale="It allocated too much.")
    with run.alive():
        status = cli("status", tmp_path).stdout
    assert status.startswith("Running: search (") and "best 0.346 ms (baseline 100 ms" in status
    assert "why       It allocated too much." in cli("show", tmp_path, 1).stdout


@pytest.mark.long
def test_a_long_runs_page_is_small_and_has_every_row_and_every_keeps_diff(tmp_path):
    run = DrawnRun(tmp_path / "state")
    run.search(5000, diff='+"<>"\n-&\n' * 500)
    assert cli("report", tmp_path, "--html", tmp_path / "r.html").returncode == 0
    page = (tmp_path / "r.html").read_text()
    rows = page.split('<details id="row-')[1:]
    assert (len(page.encode()) < 10_000_000, len(rows)) == (True, 5001)
    assert {"<ins>" in row for row in rows if 'class="row keep"' in row[:30]} == {True}


def test_an_unclosed_terminal_escape_takes_no_markup_with_it(tmp_path):
    run = DrawnRun(tmp_path / "state", name="name\x1b]0;")
    run.search(1)
    cli("report", tmp_path, "--html", tmp_path / "r.html")
    assert "<h1>name</h1>" in (tmp_path / "r.html").read_text()


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.booleans()), max_size=200))
def test_the_tree_holds_each_try_once_and_no_two_nodes_share_a_place(tries):
    archive = Archive()
    archive.add(Candidate(0, decision="baseline", reading=Reading(0)))
    for number, (back, is_kept, is_merged) in enumerate(tries, 1):
        merged_with = archive.best.label if is_merged else None
        facts = {"decision": "keep" if is_kept else "discard", "merged_with": merged_with}
        parent = max(number - 1 - back, 0)
        archive.add(Candidate(number, parent=parent, reading=Reading(number), **facts))
    nodes = family.tree(archive)
    held = [each.iter for node in nodes for each in (node.candidate, *node.folded)]
    assert sorted(held) == list(range(len(tries) + 1))
    assert len({(node.column, node.lane) for node in nodes}) == len(nodes) <= 24
    line = [node for node in nodes if node.leads_to_best]
    assert (line[-1].candidate, {node.lane for node in line}) == (archive.best, {0})


@pytest.mark.long
def test_a_page_says_what_has_become_of_its_result(packs):
    def page(*where):
        cli("report", *where, "--html", packs.out / "r.html")
        return (packs.out / "r.html").read_text()

    write(Path.home(), {".gitconfig": "[user]\nname = You\nemail = you@example.com\n"})
    pack = packs.make(f"{LOWER_VALUE}; echo 'Changed: lowered the value.'")
    pack.run()
    first = page(pack.folder)
    assert "What will land" in first and "<span>Lower the value <i" in first
    pack.run()
    assert "before this run" in page(pack.folder) and "before this run" not in first
    old = page("--state-dir", pack.state / "archive/run-1")
    assert "is archived" in old and "What was kept" in old
    assert cli("land", pack.folder).returncode == 0
    assert "What has landed" in page(pack.folder)
