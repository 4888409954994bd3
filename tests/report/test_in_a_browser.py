import json
import time
from urllib.parse import urlsplit

import pytest
from browser import CHROMIUM, chromium
from drawn_run import DrawnRun
from support import LOWER_VALUE, cli, cli_script, local_row, on_path, start_cli, wait_for

from saggar.engine.record import events
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.measured import Reading

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
HOSTILE = """'"></title></pre></svg></script><img src=x onerror=ran=1><script>ran=1</script>"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as found:
        yield found


@pytest.fixture
def tab(browser):
    browser.call("Page.setBypassCSP", enabled=False)
    browser.resize(1280, 720)
    yield browser
    browser.call("Page.navigate", url="about:blank")
    browser.until("location.href == 'about:blank'")
    errors, browser.errors = browser.errors, []
    assert errors == []


def written(tmp_path):
    cli("report", tmp_path, "--html", tmp_path / "r.html")
    return (tmp_path / "r.html").as_uri()


@pytest.mark.long
def test_the_page_follows_a_run_and_the_next_one(packs, serve, tab):
    gate = f"echo > {packs.out}/began; until [ -e {packs.out}/go ]; do sleep 0.05; done"
    pack = packs.make(f"echo Thinking; {gate}; {LOWER_VALUE}")
    running = start_cli("run", pack.folder, "--iterations=2")
    try:
        wait_for(packs.out / "began")
        server = serve(pack.folder)
        tab.open(server.url)
        tab.shows(".state", "Running")
        tab.value("document.querySelector('a.slot').click()")
        tab.shows("#row-1.flying[open] pre", "Thinking")
    finally:
        (packs.out / "go").touch()
        running.communicate(timeout=120)
    tab.shows(".state", "Finished")
    tab.shows("#row-1.keep[open] [data-key=diff]", "+9")
    tab.shows(".tree", "2: keep, 8")
    assert tab.value("document.querySelectorAll('#rows > .row').length") == 3
    pack.run(1)
    tab.shows("#row-0 data", "8")
    server.kill()
    tab.shows("#trouble:not([hidden])", "The server has gone")
    server.wait()
    tab.click("#row-0 summary")
    tab.shows("#row-0 .body", "The server has gone")
    serve(pack.folder, "--port", urlsplit(server.url).port)
    tab.shows("#row-0 [data-key=judge]", "measure")
    pack.run(1)
    tab.shows("#row-0 data", "7")


def test_an_update_closes_nothing_and_moves_nothing(tmp_path, serve, tab):
    run = DrawnRun(tmp_path / "state")
    run.search(60)
    with run.alive():
        number = run.send()
        run.say(number, "A line\n" * 200)
        run.search(30)
        tab.open(f"{serve(tmp_path).url}#row-{number}")
        tab.shows(".row[open] pre", "A line")
        tab.value("pre = document.querySelector('.row[open] pre'); pre.scrollTop = 300")
        tab.value("pre.scrollIntoView(); document.querySelector('[data-key=judge]').open = true")
        where = "[Math.round(pre.getBoundingClientRect().top), pre.scrollTop]"
        before = tab.value(where)
        run.say(number, "One more")
        run.search(30)
        run.settle(number, 1, suspect="too good")
        tab.shows(".row[open].suspect ins", "+new")
    assert tab.value(where) == pytest.approx(before, abs=1)
    assert tab.value("document.querySelectorAll('.part[open]').length") == 3


def test_hostile_text_is_text_even_without_the_policy(tmp_path, serve, tab):
    run = DrawnRun(tmp_path / "state", HOSTILE, HOSTILE, HOSTILE)
    tab.call("Page.setBypassCSP", enabled=True)
    tab.open(serve(tmp_path).url)
    with run.alive(**{"1": {"phase": HOSTILE, "activity": HOSTILE}}):
        number = run.send(agent=HOSTILE, hint=HOSTILE)
        run.say(number, HOSTILE)
        reading = {"note": HOSTILE, "metrics": {HOSTILE: 1}, "units": {HOSTILE: HOSTILE}}
        texts = dict.fromkeys(
            ("change", "reason", "suspect", "agent", "parent", "rationale"), HOSTILE
        )
        run.settle(number, 1, f"+{HOSTILE}", reading, **texts)
        run.send(agent=HOSTILE, hint=HOSTILE)
        run.log(events.Abandoned(label="f1", was=9, reason=HOSTILE))
        run.log(events.TaskEnded(iter=None, task=HOSTILE, status="fail", output={}, reason=HOSTILE))
        run.log(events.Reported(task=HOSTILE, text=HOSTILE, severity=HOSTILE))
        question = {"ask": HOSTILE, "options": {HOSTILE: HOSTILE}, "multiple": False}
        asked = {"route": HOSTILE, "questions": {"q": question}, "review": HOSTILE}
        run.log(events.Asked(iter=None, serial="1", until=None, **asked))
        for selector in ("#tasks", "#reports", "#result li small", ".question"):
            tab.shows(selector, HOSTILE)
        tab.value("document.querySelectorAll('.row').forEach(row => row.open = true)")
        cli("report", tmp_path, "--html", tmp_path / "r.html")
        for url, scripts in ((None, 1), ((tmp_path / "r.html").as_uri(), 0)):
            if url:
                tab.open(url)
            for selector in ("h1", ".activity", "#row-1 ins", "#tables", "#abandoned", ".tree"):
                tab.shows(selector, HOSTILE)
            planted = "document.querySelectorAll('img, [onerror]').length"
            assert tab.value(f"[typeof ran, {planted}]") == ["undefined", 0]
            assert tab.value("document.scripts.length") == scripts


def test_nothing_is_wider_than_a_phone(tmp_path, tab):
    run = DrawnRun(tmp_path / "state", "n" * 200, "g" * 2000)
    run.search(400)
    run.verify(holds=True, cases={"c" * 200: (-0.3, -0.4, -0.2)})
    tab.resize(390, 800)
    tab.open(written(tmp_path))
    assert tab.value("document.documentElement.scrollWidth") <= 390
    assert "scrolls sideways" in tab.value("family.innerText")


def test_the_first_screen_says_what_holds_and_what_to_do(tmp_path, serve, tab):
    run = DrawnRun(tmp_path / "state")
    run.settle(run.send(), 91.8459844642, change="Reuse one buffer", rationale="It allocated.")
    run.end("stopped")
    tab.open(serve(tmp_path).url)
    tab.shows("#verdict", "Not verified yet")
    for verb in ("--resume", "saggar verify", "saggar drop", "saggar land"):
        tab.shows("#next", verb)
    run.end()
    run.verify(holds=False)
    tab.shows(".state.bad", "did not pass")
    tab.shows(".lead .fail", "-8.2%")
    assert "saggar land" not in tab.value("document.body.innerText")
    run.verify(holds=True, cases={"large": (-0.3, -0.4, -0.2), "small": (0.01, -0.1, 0.1)})
    tab.shows("#verdict.good", "Verified: 8.2% less time")
    tab.shows(".checks", "tests: 120 passed")
    tab.shows(".lead", "try 1")
    tab.shows(".lead", "91.85 ms")
    tab.shows("#result", "It allocated.")
    assert tab.value("morning.getBoundingClientRect().bottom <= innerHeight")
    drawn = "[...cases.querySelectorAll('td svg:has(.interval)')].map(each => each.ariaLabel)"
    assert tab.value(drawn) == ["better", "unclear"]
    for url in (None, written(tmp_path)):
        if url:
            tab.open(url)
        for _ in range(2):
            tab.click(".tree [href='#try-1'] .score")
            tab.shows("#row-1[open] .rationale", "It allocated.")
            tab.click("#row-1 summary")
            tab.until("!document.querySelector('.row[open]')")


@pytest.mark.long
def test_a_reload_keeps_the_order_and_the_best_is_marked(tmp_path, serve, tab):
    run = DrawnRun(tmp_path / "state", wide=2)
    rows = "[...rows.children].map(r => r.dataset.label + ' ' + r.querySelector('em').textContent)"
    with run.alive():
        tab.open(serve(tmp_path).url)
        assert tab.value(rows) == ["w2 in flight", "w1 in flight", "0 baseline"]
        for slot, decision in ((2, "discard"), (1, "keep")):
            row = Candidate(0, "wide", slot, reading=Reading(99), decision=decision)
            run.log(events.Settled(candidate=row))
        first, second = run.send(), run.send(slot=2)
        tab.shows("#row-w1", "best")
        run.settle(second, 90)
        run.settle(first, 95)
        tab.shows("#row-1", "discard")
    expected = ["2 best", "1 discard", "w2 discard", "w1 keep", "0 baseline"]
    assert tab.value(rows) == expected
    tab.value("window.isOld = true; location.reload()")
    tab.until("!window.isOld && document.readyState == 'complete'")
    assert tab.value(rows) == expected


def test_a_turn_shows_its_transcript_and_spend_and_then_its_wait(packs, monkeypatch, serve, tab):
    def says(kind, **fields):
        return f"echo '{json.dumps({'type': kind, **fields})}'"

    call = {"type": "tool_use", "name": "Bash", "input": {"command": "make profile"}}
    usage = {"input_tokens": 0, "output_tokens": 200_000}
    message = {"id": "a", "model": "claude-haiku-4-5", "usage": usage, "content": [call]}
    limit = {"status": "rejected", "resetsAt": int(time.time()) + 3600}
    turn = [
        says("assistant", message=message),
        says("user", message={"content": [{"type": "tool_result", "content": "lex is hot"}]}),
        f"echo > {packs.out}/began; until [ -e {packs.out}/go ]; do sleep 0.05; done",
        says("rate_limit_event", rate_limit_info=limit),
        says("result", is_error=True, result="You have hit your limit", api_error_status=429),
    ]
    local_row("claude", "9.0.0")
    on_path(monkeypatch, packs.root, claude=cli_script("9.0.0", [], "\n".join(turn)))
    pack = packs.make(None, agent={"backend": "local", "harness": "claude"})
    running = start_cli("run", pack.folder)
    try:
        wait_for(packs.out / "began")
        tab.open(serve(pack.folder).url)
        tab.shows(".tiles", "about $1.00")
        tab.click("a.slot")
        tab.shows("#row-1[open] [data-key=transcript]", "make profile\n  | lex is hot")
        (packs.out / "go").touch()
        tab.shows(".state", "Waiting")
        tab.shows(".notice.warn", "so the run waits until")
        tab.shows(".notice.warn", "You have hit your limit")
    finally:
        cli("stop", pack.folder, "--now")
        running.communicate(timeout=120)
    tab.shows("#next", "--resume")
