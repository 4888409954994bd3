import json
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st
from support import LOWER_VALUE, READ_VALUE, SAGGAR, cli, cli_script, local_row, on_path, task

from saggar.report import chart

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
    assert sorted(page.links) == ["#row-0", "#row-1", "#row-2"]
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


def test_during_a_run_and_after_the_manifest_is_gone(packs):
    pack = packs.make(f"{LOWER_VALUE}; {' '.join(SAGGAR)} report .. > {packs.out}/during")
    assert cli("report", pack.folder).returncode == 2
    pack.run(2)
    assert "Running or killed.\nKept 1 of 1 change" in (packs.out / "during").read_text()
    (pack.folder / "crucible.toml").unlink()
    report = json.loads(cli("report", pack.folder, "--json").stdout)
    assert (report["outcome"], report["best"], len(report["rows"])) == ("finished", 8, 3)


def rows(scores):
    decisions = ["baseline", *["discard"] * len(scores)]
    return [{"iter": n, "decision": decisions[n], "score": score} for n, score in enumerate(scores)]


@given(st.floats(-9e307, 9e307), st.lists(st.none() | st.floats(-9e307, 9e307)))
def test_every_mark_is_inside_the_frame(baseline, scores):
    for mark in chart.chart(rows([baseline, *scores])).marks:
        assert chart.LEFT <= mark.x <= chart.RIGHT
        assert chart.TOP <= mark.y <= chart.UNSCORED_Y


def test_a_wild_discard_goes_off_the_scale():
    marks = chart.chart(rows([10, 11, 12, 1e9, 11, 13])).marks
    assert [mark.row["score"] for mark in marks if mark.off_scale] == [1e9]
