"""Routes, the people who answer them, and reports."""

import json
import os
import pty
import select
import subprocess
import time

import pytest
from support import SAGGAR, cli, wait_for

from saggar import Refused
from saggar.cli.questions import Keyboard
from saggar.engine.record.events import Asked

GATE = """
look = says("look", {"files": ["a", "b,c"]}, emits = ["files"])
gate = route(name = "gate", depends_on = [look], decider = human(review = "review.j2"%s),
    questions = {"ship": choice("Ship it?", {"now": "At once", "never": "Drop it"})})
workflow([look, gate, says("ship", when = gate.ship.any_of("now")),
    says("hold", when = gate.ship.otherwise()), says("beside", then = "echo 1 > OUT/beside")])"""
REVIEW = {
    "review.j2": "\x1b[2J{{ inputs.look.output.files | length }} files; {{ gated[1].labels }}"
}


def start(*arguments, **streams):
    streams = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
    } | streams
    return subprocess.Popen([*SAGGAR, *map(str, arguments), "--json"], **streams)


def ending(child):
    try:
        tasks = json.loads(child.communicate(timeout=120)[0])["tasks"]
    finally:
        child.kill()
    return tasks["ship"]["status"], tasks["hold"]["status"]


def test_without_a_terminal_the_run_waits_while_the_rest_goes_on(playbook):
    book = playbook(GATE % "", files=REVIEW)
    folder, child = book.pack.folder, start("plan", "run", "--manifest", book.pack.folder)
    wait_for(book.packs.out / "beside")
    status = json.loads(cli("status", folder, "--json").stdout)
    assert (status["state"], status["questions"][0]["name"]) == ("waiting", "gate.ship")
    shown = cli("status", folder).stdout
    assert (
        "2 files; ['never', 'uncertain']" in shown and "Ship it?" in shown and "\x1b" not in shown
    )
    assert "Did you mean 'now'" in cli("answer", folder, "gate.ship=noww").stderr
    assert "no open question" in cli("answer", folder, "gate.other=now").stderr
    assert cli("answer", "gate.ship=NOW", cwd=folder).returncode == 0
    assert ending(child) == ("pass", "not_taken")


@pytest.mark.long
def test_an_answer_to_a_dead_run_holds_for_its_resume(playbook):
    book = playbook(GATE % "", files=REVIEW)
    child = start("run", book.pack.folder)
    wait_for(book.packs.out / "beside")
    child.kill()
    child.communicate()
    assert "--resume" in cli("answer", book.pack.folder, "gate.ship=never").stdout
    assert book.run(resume=True).tasks["hold"]["status"] == "pass"


@pytest.mark.long
def test_a_terminal_is_asked_until_it_gives_a_label(playbook, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    child = start("run", playbook(GATE % "", files=REVIEW).pack.folder, stdin=theirs, stderr=theirs)
    os.close(theirs)
    os.set_blocking(ours, False)
    seen, deadline = b"", time.monotonic() + 120
    for count, typed in enumerate([b"soon\n", b"never\n"], 1):
        while seen.count(b"[now/never]") < count:
            assert time.monotonic() < deadline, seen
            try:
                seen += os.read(ours, 4096)
            except BlockingIOError:
                time.sleep(0.01)
        os.write(ours, typed)
    assert ending(child) == ("not_taken", "pass")
    os.close(ours)


def test_an_answer_beforehand_is_checked_before_anything_runs(playbook):
    book = playbook(GATE % "", files=REVIEW)
    for answers in ({"gate.ship": "soon"}, {"gate.shop": "now"}):
        with pytest.raises(Refused, match="--answer gate"):
            book.run(answers=answers)
    assert not book.pack.workspace.exists()
    answer = book.run(answers={"gate.ship": "now"}).tasks["gate"]["output"]["ship"]
    assert answer == {"label": "now", "confidence": 1, "probabilities": {"now": 1, "never": 0}}


def test_a_question_expires_as_uncertain_or_with_the_run(playbook):
    tasks = playbook(GATE % ', timeout = "10ms"', files=REVIEW).run().tasks
    assert (tasks["gate"]["output"]["ship"]["label"], tasks["hold"]["status"]) == (
        "uncertain",
        "pass",
    )
    summary = playbook(GATE % "", files=REVIEW).run(max_time=1)
    assert (summary.outcome, summary.tasks["hold"]["status"]) == ("budget", "blocked")
    book = playbook(GATE % "", files=REVIEW)
    assert (
        book.run(resume=True, max_time=1000, answers={"gate.ship": "now"}).tasks["ship"]["status"]
        == "pass"
    )


def test_each_kind_of_question(playbook):
    source = """
look = says("look", {"files": ["a", "b,c"], "plans": [{"value": "x", "description": "X"}, "y"]}, emits = ["files", "plans"])
gate = route(name = "gate", decider = human(), questions = {
    "which": pick("?", look.files), "all": pick("?", look.files, multiple = True),
    "parts": choice("?", ["p", "q", "r"], multiple = True, drop = ["p"]),
    "risk": score("?", ["low", "mid", "high"])})
guess = route(name = "guess", decider = model(0.9), questions = {"plan": choice("?", look.plans)}, needs = "decision")
workflow([look, gate, guess, spy("one", over = each(gate.which, 2)),
    says("q", when = gate.parts.any_of("q")), says("r", when = gate.parts.any_of("r"))])"""
    answers = {"gate.which": "b,c", "gate.all": "a", "gate.parts": "p, r", "gate.risk": "mid"}
    tasks = playbook(source).run(answers=answers | {"guess.plan": "x"}).tasks
    assert [tasks[name]["status"] for name in ("one[b,c]", "q", "r")] == [
        "pass",
        "not_taken",
        "pass",
    ]
    assert (tasks["gate"]["output"]["all"], tasks["gate"]["output"]["risk"]["score"]) == (
        ["a"],
        0.5,
    )
    assert tasks["guess"]["output"]["plan"]["label"] == "x"


def test_an_output_that_is_no_label_fails_its_route(playbook):
    source = """a = says("a", {"ok": "perhaps"})
workflow([a, route(name = "r", questions = {"ok": noul("?")}, decider = output(a))])"""
    assert playbook(source).run().tasks["r"]["reason"] == "a.ok must be true or false"


def test_a_report_is_written_and_printed_from_declared_fields_only(playbook, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter22")
    source = """a = says("a", {"items": "hunter22", "level": "danger", "hidden": 1}, emits = ["items", "level"])
workflow([a, report(name = "r", destination = {"kind": "slack"}, template = "r.j2", result = a, severity_field = "level")])"""
    template = '{{ run }}: {{ result.output.items }} {{ result.output.hidden is defined }} {{ "%.1f" | format(spent_usd) }}'
    book = playbook(source, files={"r.j2": template})
    text = "pack: [masked API_TOKEN] False 0.0\n"
    assert text in cli("run", book.pack.folder).stdout
    assert (book.pack.state / "reports/r.md").read_text() == text
    assert book.pack.log("report")[0]["severity"] == "danger"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ tasks.__class__.__mro__ }}", "unsafe"),
        ("{{ 'é' * 1501 }}", "3,002 bytes"),
        ("{{ 1 / 0 }}", "division"),
    ],
)
def test_a_report_that_fails_leaves_the_verdict_alone(playbook, template, expected):
    summary = playbook(f'workflow([says("a"), report(name = "r", template = "{template}")])').run()
    assert (
        summary.ok
        and summary.tasks["r"]["status"] == "fail"
        and expected in summary.tasks["r"]["reason"]
    )


def test_an_answer_for_an_item_that_is_not_there_lets_nothing_through(playbook):
    source = """ls = says("ls", {"items": ["a"]}, emits = ["items"])
workflow([ls, route(name = "r", over = each(ls.items, 1), questions = {"ok": noul("?")}, human = True)])"""
    assert (
        "the items are a" in playbook(source).run(answers={"r[A].ok": "no", "r.ok": "yes"}).reason
    )


def test_what_was_typed_at_an_expired_question_does_not_answer_the_next():
    ours, theirs = pty.openpty()
    before = os.dup(0)
    try:
        os.dup2(theirs, 0)
        keyboard, question = (
            Keyboard(),
            {"ask": "?", "type": "noul", "multiple": False, "options": {"yes": "", "no": ""}},
        )
        first, second = (
            Asked(iter=None, route="r", serial=s, questions={"q": question}, review="", until=None)
            for s in "12"
        )
        assert keyboard.poll(first, "q") is None
        os.write(ours, b"yes\n")
        select.select([0], [], [], 60)
        assert keyboard.poll(second, "q") is None
    finally:
        os.dup2(before, 0)
        for descriptor in (ours, theirs, before):
            os.close(descriptor)
