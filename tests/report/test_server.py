import json
import signal
from urllib.parse import urlsplit

import httpx2
import platformdirs
import psutil
import pytest
from drawn_run import DrawnRun
from support import LOWER_VALUE, cli, write

from saggar.engine.record import events


@pytest.fixture
def run(tmp_path):
    drawn = DrawnRun(tmp_path / "state")
    drawn.search(3)
    return drawn


def at(server, path, **query):
    return httpx2.URL(server.url).copy_with(path=f"/{path}").copy_merge_params(query)


def changes(server, seen=None):
    seen = seen or {"run": changes(server, {"run": ""})["seen"]["run"]}
    return httpx2.get(at(server, "changes", **seen)).raise_for_status().json()


def body(server, label):
    return httpx2.get(at(server, "try", label=label))


def test_it_listens_on_loopback_only_reads_and_ends_quietly(run, tmp_path, serve):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before, server = contents(), serve(tmp_path)
    sockets = psutil.Process(server.pid).net_connections()
    assert [each.laddr.ip for each in sockets] == ["127.0.0.1"]
    page, head = httpx2.get(server.url), httpx2.head(server.url)
    assert (head.content, head.headers["content-length"]) == (b"", str(len(page.content)))
    policy = page.headers["content-security-policy"]
    assert (policy.startswith("default-src 'none'"), "unsafe" in policy) == (True, False)
    for method in ("POST", "PUT", "DELETE"):
        assert httpx2.request(method, server.url).status_code == 501
    server.send_signal(signal.SIGINT)
    assert "Traceback" not in server.communicate(timeout=60)[1]
    assert (server.returncode, contents()) == (0, before)


def test_a_foreign_host_is_refused(run, tmp_path, serve):
    server = serve(tmp_path)
    for url in (at(server, path, label=1) for path in ("", "changes", "try")):
        for host in ("site.example", "localhost.site.example", "127.0.0.1@site.example", ""):
            assert httpx2.get(url, headers={"Host": host}).status_code == 403
        assert httpx2.get(url, headers={"Host": "localhost:9000"}).status_code == 200


def test_each_server_takes_only_its_own_token(run, tmp_path, serve):
    server, other = serve(tmp_path), serve(tmp_path)
    own, others = (httpx2.URL(each.url).params["token"] for each in (server, other))
    for url in (at(server, path, label=1) for path in ("", "changes", "try", "nothing")):
        wrong = [url.copy_set_param("token", each) for each in ("", others, own[:-1], "é")]
        for each in (url.copy_remove_param("token"), *wrong):
            answer = httpx2.get(each)
            assert (answer.status_code, "token is missing" in answer.text) == (403, True)
            assert httpx2.head(each).status_code == 403
    assert [httpx2.get(each.url).status_code for each in (server, other)] == [200, 200]


def test_the_address_lasts_as_long_as_a_key_that_is_private(run, tmp_path, serve, monkeypatch):
    def again(folder):
        server = serve(folder, "--port", port)
        server.kill()
        server.wait()
        return server.url

    port = 0
    port = urlsplit(first := again(tmp_path)).port
    DrawnRun(tmp_path / "other/state")
    assert again(tmp_path) == first != again(tmp_path / "other")
    key = platformdirs.user_state_path("saggar") / "report/key"
    assert key.stat().st_mode & 0o077 == 0
    key.unlink()
    assert again(tmp_path) != first
    monkeypatch.setenv("XDG_STATE_HOME", str(key))
    assert httpx2.get(serve(tmp_path).url).status_code == 200


def test_refusals_say_what_to_do(run, tmp_path, serve):
    port = urlsplit(serve(tmp_path).url).port
    for arguments, words in (
        ((tmp_path, "--serve", "--port", port), f"Port {port} is taken"),
        ((tmp_path, "--port", port), "--port is for --serve"),
        ((tmp_path / "nothing", "--serve"), "There is no run"),
    ):
        done = cli("report", *arguments)
        assert (done.returncode, words in done.stderr) == (2, True)


def test_no_address_reaches_a_file_or_anything_private(run, tmp_path, serve):
    step = json.dumps({"number": 1, "task": "t", "kind": "command"}) + "\n"
    write(run.folder.holdout / "1", {"steps.jsonl": step, "01-t.stdout": "HIDDEN"})
    run.settle(run.send(), 1)
    log = run.folder.log.read_text().replace("diffs/4.diff", "private/holdout/1/01-t.stdout")
    run.folder.log.write_text(log)
    server = serve(tmp_path)
    for label in ("../private/holdout/1", run.folder.holdout / "1", "..", "", "\0", "99"):
        assert body(server, str(label)).status_code == 404
    for path in ("session.jsonl", "diffs/1.diff", "private/holdout/1/01-t.stdout"):
        assert httpx2.get(at(server, path)).status_code == 404
    assert "+new" in body(server, "1").text
    assert "HIDDEN" not in body(server, "1").text + body(server, "4").text


def test_a_poll_brings_only_what_is_new_in_the_order_of_sending(run, tmp_path, serve):
    run.search(500)
    server = serve(tmp_path)
    seen = changes(server)["seen"]
    idle = changes(server, seen)
    assert (idle["rows"], len(idle["pieces"]) < 3000) == (None, True)
    first, second = run.send(), run.send()
    run.settle(second, 200)
    run.settle(first, 200)
    rows = changes(server, seen)["rows"].split('<details id="row-')[1:]
    assert [row[:3] for row in rows] == ["505", "504"]


def test_a_drop_marks_the_row_that_the_page_already_has(run, tmp_path, serve):
    run.settle(number := run.send(), 1, suspect="too good")
    server = serve(tmp_path)
    seen = changes(server)["seen"]
    run.settle(number, 99, phase="drop", dropped=number, decision="keep")
    after = changes(server, seen)
    assert 'id="row-4" class="row dropped"' in after["rows"]
    assert ('id="row-d4"' in after["rows"], "are suspect" in after["pieces"]) == (True, False)


def test_agents_are_compared_once_there_are_two(run, tmp_path, serve):
    server = serve(tmp_path)
    for agent in ("claude", "codex"):
        assert "By agent" not in changes(server)["pieces"]
        run.settle(run.send(), 200, agent=agent)
    assert "<td>codex</td><td>1</td><td>0</td>" in changes(server)["pieces"]


def test_slots_a_wait_and_a_try_in_flight(run, tmp_path, serve):
    server = serve(tmp_path)
    with run.alive(**{"2": {"phase": "propose", "activity": "Reading lexer.c"}}):
        number = run.send(slot=2)
        assert "recorded nothing" in body(server, number).text
        run.say(number, "Half way there")
        assert "Half way there" in body(server, number).text
        facts = {"harness": "claude", "outcome": "rate-limit", "reason": "Try later"}
        run.log(events.Waiting(cause="A usage limit", until="2099-01-01T12:00:00Z", **facts))
        page = httpx2.get(server.url).text
        for words in ("Slot 2", "Reading lexer.c", "A usage limit", "Jan", "Try later"):
            assert words in page
        seen = changes(server)["seen"]
    after = changes(server, seen)
    assert ("The run was killed" in after["pieces"], after["rows"]) == (True, "")


@pytest.mark.long
def test_it_outlives_a_resume_a_new_run_and_a_damaged_log(packs, serve):
    pack = packs.make(packs.turns(LOWER_VALUE, "exit 1", *[LOWER_VALUE] * 3))
    pack.run(1)
    server = serve(pack.folder)
    first = changes(server)
    assert "The cost is unknown" in first["pieces"]
    pack.run(2, resume=True)
    resumed = changes(server, first["seen"])
    assert (resumed["seen"]["rows"], "row-f1" in resumed["pieces"]) == (3, True)
    pack.run(1)
    assert changes(server, resumed["seen"])["seen"]["run"] != first["seen"]["run"]
    assert changes(server)["seen"]["rows"] == 2
    log = pack.state / "session.jsonl"
    whole = log.read_text()
    log.write_text(whole + "damage\n")
    assert ["damaged" in httpx2.get(server.url).text for _ in range(2)] == [True, True]
    log.unlink()
    assert httpx2.get(server.url).status_code == 503
    log.write_text(whole)
    assert changes(server)["seen"]["rows"] == 2
