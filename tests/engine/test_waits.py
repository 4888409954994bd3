"""Limits and outages, with scripts in place of the CLIs and a clock that only sleeping moves."""

import itertools
import json
import os
import signal
import time
from datetime import datetime

import pytest
from support import (
    LOWER_VALUE,
    READ_VALUE,
    cli,
    cli_script,
    git,
    local_row,
    loop_with,
    on_path,
    start_cli,
    task,
    wait_for,
)

from saggar import Refused, disclose
from saggar.system.clock import Clock, next_time_of_day
from saggar.system.times import parse_time

HOUR = 3600


class FakeClock(Clock):
    def __init__(self, on_sleep=None):
        self.start, self.passed, self.on_sleep = int(time.time()), 0.0, on_sleep

    def now(self):
        return self.start + self.passed

    def monotonic(self):
        return self.passed

    def sleep(self, seconds):
        self.passed += seconds
        if self.on_sleep:
            self.on_sleep(self)


def says(*events):
    return "".join(f"echo '{json.dumps(event)}'; " for event in events) + "true"


def result(cost=0.25, **fields):
    return {"type": "result", "result": "Done", "session_id": "id", "total_cost_usd": cost} | fields


def failure(text, status, cost=0.0):
    return result(cost, is_error=True, result=text, api_error_status=status)


def limit(resets_at, cost=0.0):
    info = {"status": "rejected", "resetsAt": resets_at}
    return says(
        {"type": "rate_limit_event", "rate_limit_info": info},
        failure("You have hit your limit", 429, cost),
    )


WIN = f"{LOWER_VALUE}; {says(result())}"
OVERLOAD = says(failure("API Error: 529 Overloaded", 529))
CODEX_WIN = f"{LOWER_VALUE}; " + says({"type": "turn.completed", "usage": {}})


@pytest.fixture
def make(packs, monkeypatch):
    def make(*turns, codex=None, agent=None, greeting=":", **tables):
        keep = f'cat > {packs.out}/prompt; echo "$*" >> {packs.out}/args\n'
        scripts = {"claude": keep + packs.turns(*turns), "codex": codex}
        for name, script in scripts.items():
            if script:
                local_row(name, "9.0.0")
                on_path(
                    monkeypatch, packs.root, **{name: cli_script("9.0.0", [], script, greeting)}
                )
        return packs.make(None, agent={"backend": "local"} | (agent or {}), **tables)

    return make


def waited_until(pack, clock):
    return [round(parse_time(each["until"]).timestamp() - clock.start) for each in pack.log("wait")]


def test_a_limit_is_slept_through_and_its_edits_are_carried_on(make, packs):
    clock = FakeClock()
    pack = make(f"touch half; {limit(clock.start + 3 * HOUR, 0.5)}", WIN)
    summary = pack.run(1, clock=clock)
    assert (summary.outcome, summary.best, summary.cost_usd) == ("finished", 9, 0.75)
    assert 3 * HOUR <= clock.passed <= 3 * HOUR + 20
    assert "half" in git(pack.workspace, "ls-files")
    assert "was cut short" in (packs.out / "prompt").read_text()
    assert "hit your limit" in pack.log("wait")[0]["reason"]


@pytest.mark.parametrize("parallel", [1, 2])
def test_carried_edits_are_held_to_editable_too(make, parallel):
    clock = FakeClock()
    cheat = f"echo cheat | tee .gitignore > new; touch half; {limit(clock.start + HOUR)}"
    pack = make(cheat, WIN, workspace={"editable": ["/value", "/half"]})
    assert pack.run(1, clock=clock, max_wait=60, parallel=parallel).outcome == "budget"
    assert pack.run(1, resume=True).best == 9
    assert git(pack.workspace, "diff", "--name-only", "HEAD~").split() == ["half", "value"]
    assert pack.log("row")[-1]["row"]["touched"] == [".gitignore", "new"]


def test_a_reset_that_comes_a_little_late_is_not_overslept(make):
    clock = FakeClock()
    pack = make(*[limit(clock.start + 60)] * 6, WIN)
    assert pack.run(1, clock=clock).best == 9
    assert waited_until(pack, clock) == [65, 75, 85, 95, 105, 115]


def test_a_laptops_sleep_does_not_lengthen_a_wait(make):
    def close_the_lid(clock):
        clock.start += 5 * HOUR

    clock = FakeClock(close_the_lid)
    assert make(limit(clock.start + 3 * HOUR), WIN).run(1, clock=clock).best == 9
    assert clock.passed < 1


def test_an_outage_is_backed_off_from_seconds_to_a_quarter_hour(make):
    clock = FakeClock()
    pack = make(*[OVERLOAD] * 11, WIN, OVERLOAD, WIN)
    assert pack.run(2, clock=clock).best == 8
    moments = [0, *waited_until(pack, clock)]
    pauses = [later - earlier for earlier, later in itertools.pairwise(moments)]
    assert pauses == [2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900, 2]


def test_max_wait_bounds_one_outage(make):
    clock = FakeClock()
    summary = make(*[OVERLOAD] * 20).run(1, clock=clock, max_wait=100)
    assert (summary.outcome, round(clock.passed), "Overloaded" in summary.reason) == (
        "stalled",
        100,
        True,
    )


@pytest.mark.parametrize("limits", [{"max_time": HOUR}, {"max_wait": HOUR}])
def test_a_reset_beyond_the_runs_limit_ends_it_with_the_time_and_keeps_the_edits(make, limits):
    clock = FakeClock()
    pack = make(f"touch half; {limit(clock.start + 2 * HOUR)}", WIN)
    summary = pack.run(1, clock=clock, **limits)
    assert (summary.outcome, clock.passed, summary.ok) == ("budget", 0, True)
    assert f"{datetime.fromtimestamp(clock.start + 2 * HOUR):%H:%M}" in summary.reason
    pack.assert_at_best()
    assert pack.run(None, resume=True).best == 9
    assert "half" in git(pack.workspace, "ls-files")


def test_a_drop_says_where_the_edits_that_a_limit_cut_short_are(make):
    clock = FakeClock()
    pack = make(WIN, f"touch half; {limit(clock.start + 20 * HOUR)}")
    assert pack.run(2, clock=clock).outcome == "budget"
    assert f"saggar show {pack.folder} f1" in cli("drop", pack.folder, 1).stderr
    assert "half" in cli("show", pack.folder, "f1").stdout


def test_waiting_counts_towards_max_time(make):
    clock = FakeClock()
    summary = make(*[OVERLOAD] * 20).run(1, clock=clock, max_time=50)
    assert (summary.outcome, round(clock.passed)) == ("budget", 50)


@pytest.mark.parametrize(
    ("text", "status"), [("Invalid API key", 401), ("Credit balance is too low", 400)]
)
def test_no_login_or_credit_stops_at_once_in_the_clis_words(make, text, status):
    pack = make(says(failure(text, status)), WIN)
    summary = pack.run(1)
    assert (summary.outcome, text in summary.reason, len(pack.log("budget"))) == ("error", True, 1)
    assert pack.run(None, resume=True).best == 9


UNHEARD_OF = says(failure("The kiln has cracked", None))
NO_REFRESH = says(failure("Failed to refresh OAuth token: another process is refreshing it", None))
BAD_KEY = says(failure("Invalid API key", 401))


@pytest.mark.parametrize(
    "text",
    [
        "API Error: Connection lost mid-response. The response above may be incomplete.",
        "API Error: Connection closed",
        "API Error: Server error mid-response",
        "API Error: Stream idle timeout",
        "API Error: Your computer went to sleep mid-response",
    ],
)
def test_a_response_that_breaks_off_is_an_outage(make, text):
    pack = make(*[says(failure(text, None))] * 3, WIN)
    assert pack.run(1, clock=FakeClock()).best == 9
    assert [each["outcome"] for each in pack.log("wait")] == ["transport"] * 3


@pytest.mark.parametrize("trouble", [UNHEARD_OF, "exit 3"], ids=["said", "silent"])
@pytest.mark.parametrize("proof", ["turn", "greeting"])
def test_an_unknown_failure_of_an_agent_that_has_worked_is_backed_off_from(make, trouble, proof):
    clock, first = FakeClock(), [WIN] * (proof == "turn")
    greeting = says(result()) if proof == "greeting" else ":"
    pack = make(*first, f"touch half; {trouble}", *[trouble] * 3, WIN, greeting=greeting)
    assert pack.run(1 + len(first), clock=clock).kept == 1 + len(first)
    assert (waited_until(pack, clock), pack.log("abandoned")) == ([2, 6, 14, 30], [])
    assert "half" in git(pack.workspace, "ls-files")


def test_an_unknown_failure_after_the_model_has_answered_is_backed_off_from(make):
    message = {"id": "m", "usage": {"input_tokens": 9, "output_tokens": 9}, "content": []}
    answered = says({"type": "assistant", "message": message})
    pack = make(*[f"{answered}; exit 3"] * 4, WIN)
    assert (pack.run(1, clock=FakeClock()).best, len(pack.log("wait"))) == (9, 4)


def test_edits_that_crash_the_cli_do_not_cost_the_night(make):
    pack = make(WIN, "touch poison; exit 3", *[f"[ ! -e poison ] || exit 3; {WIN}"] * 10)
    summary = pack.run(2, clock=FakeClock())
    assert (summary.outcome, summary.best, len(pack.log("abandoned"))) == ("finished", 8, 1)


def test_an_agent_that_has_never_worked_is_not_waited_for(make):
    pack = make(*[UNHEARD_OF] * 3, WIN)
    assert (pack.run(1, clock=FakeClock()).outcome, pack.log("wait")) == ("stalled", [])


def test_a_model_that_has_never_worked_is_not_waited_for(make):
    pack = make(WIN, *[UNHEARD_OF] * 3, WIN)
    pack.run(1)
    summary = pack.run(2, resume=True, model="mistyped", clock=FakeClock())
    assert (summary.outcome, pack.log("wait")) == ("stalled", [])


def test_an_unknown_failure_that_outlasts_max_wait_ends_the_run_in_its_words(make):
    summary = make(WIN, *[UNHEARD_OF] * 20).run(2, clock=FakeClock(), max_wait=100)
    assert (summary.outcome, "kiln has cracked" in summary.reason) == ("stalled", True)


@pytest.mark.long
@pytest.mark.parametrize("refusal", [NO_REFRESH, BAD_KEY], ids=["lock", "401"])
def test_a_login_that_fails_in_the_night_is_tried_for_ten_minutes(make, refusal):
    clock = FakeClock()
    pack = make(WIN, limit(clock.start + HOUR), *[refusal] * 5, WIN, *[refusal] * 30)
    summary = pack.run(3, clock=clock)
    assert (summary.outcome, summary.best, "is not logged in" in summary.reason) == (
        "error",
        8,
        True,
    )
    assert 600 <= clock.passed - HOUR <= 720


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [(BAD_KEY, 0), (says(failure("Credit balance is too low", 400)), 0), (NO_REFRESH, 124)],
    ids=["key", "credit", "refresh"],
)
def test_a_login_that_is_bad_from_the_start_is_found_before_the_baseline(
    make, packs, refusal, seconds
):
    clock = FakeClock()
    pack = make(WIN, greeting=refusal, measure=f"touch {packs.out}/measured; {READ_VALUE}")
    summary = pack.run(1, clock=clock)
    assert (summary.outcome, (packs.out / "measured").exists()) == ("error", False)
    assert clock.passed == pytest.approx(seconds, abs=3)
    assert make(WIN).run(1).best == 9


def test_the_test_of_a_login_is_charged_and_leaves_nothing(make):
    pack = make(WIN, greeting=f"echo 1 > value; {says(result(0.5))}")
    summary = pack.run(1)
    assert (summary.baseline, summary.cost_usd, len(pack.log("budget"))) == (10, 0.75, 1)


@pytest.mark.parametrize("max_cost", [None, 5])
def test_extra_usage_is_waited_out_unless_there_is_a_limit_on_cost(make, max_cost):
    clock = FakeClock()
    info = {"status": "rejected", "isUsingOverage": True, "resetsAt": clock.start + HOUR}
    pack = make(f"{says({'type': 'rate_limit_event', 'rate_limit_info': info})}; {WIN}", WIN)
    assert pack.run(2, clock=clock, max_cost=max_cost).best == 8
    assert waited_until(pack, clock) == ([] if max_cost else [HOUR + 5])
    assert ("extra usage" in pack.messages) == bool(max_cost)


def test_a_conversation_that_is_too_long_begins_anew(make, packs):
    tasks = loop_with()
    tasks[0]["session"] = "work"
    pack = make(WIN, says(failure("Prompt is too long", 400)), WIN, workflow={"task": tasks})
    assert (pack.run(2).best, pack.log("abandoned")) == (8, [])
    assert ["--resume" in line for line in (packs.out / "args").read_text().splitlines()] == [
        False,
        True,
        False,
    ]


def test_a_fallback_takes_the_turns_until_the_reset(make, packs):
    clock = FakeClock()
    judge = f"{READ_VALUE}"
    agent = {"fallback": ["gemini", "codex"], "model": "big"}
    codex = f'echo "$*" >> {packs.out}/codex; {CODEX_WIN}'
    pack = make(limit(clock.start + HOUR), WIN, codex=codex, agent=agent, measure=judge)
    clock.now = lambda: clock.start + 2 * HOUR * (pack.workspace.exists() and pack.value <= 8)
    assert pack.run(3, clock=clock).best == 7
    assert [turn["harness"] for turn in pack.log("budget")] == [
        "claude",
        "codex",
        "codex",
        "claude",
    ]
    assert ([each["to"] for each in pack.log("fallback")], pack.log("wait")) == (
        ["codex", "claude"],
        [],
    )
    assert "big" not in (packs.out / "codex").read_text()
    assert "The fallback gemini is left out" in pack.messages
    assert {"kind": "agent-fallback", "agents": agent["fallback"]} in disclose(
        pack.load()
    ).capabilities


def codex_fails(message):
    return says({"type": "turn.failed", "error": {"message": message}})


@pytest.mark.parametrize(
    ("codex", "cause"),
    [
        (codex_fails("unexpected status 401 Unauthorized"), "codex is not logged in"),
        (codex_fails("The model gpt-x does not exist."), "gpt-x does not exist"),
        ("echo 'error: unexpected argument --json' >&2; exit 2", "rejected its command line"),
        (says({"type": "turn.completed", "usage": {"output_tokens": 9}}), "no price is known"),
    ],
    ids=["login", "crash", "flags", "price"],
)
def test_a_broken_fallback_does_not_end_the_night_or_lose_its_edits(make, codex, cause):
    clock = FakeClock()
    turns = f"touch half; {limit(clock.start + HOUR)}", WIN
    pack = make(*turns, codex=codex, agent={"fallback": ["codex"]})
    summary = pack.run(1, clock=clock, max_cost=5)
    assert (summary.outcome, summary.best) == ("finished", 9)
    assert "half" in git(pack.workspace, "ls-files")
    assert cause in pack.messages
    assert not any(flag in pack.messages for flag in ("--model", "--agent-version", "--resume"))


def test_a_fallbacks_old_outage_does_not_count_towards_a_new_one(make, packs):
    class LongTurn(FakeClock):
        def now(self):
            return super().now() + 13 * HOUR * (packs.out / "later").exists()

    turns = OVERLOAD, f"touch {packs.out}/later; {WIN}", OVERLOAD, OVERLOAD, OVERLOAD, WIN
    down = codex_fails("We are experiencing high demand")
    summary = make(*turns, codex=down, agent={"fallback": ["codex"]}).run(2, clock=LongTurn())
    assert (summary.outcome, summary.best) == ("finished", 8)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_turns_streamed_cost_is_charged_once(make, packs, number):
    usage = {"input_tokens": 100_000, "output_tokens": 1000}
    message = {"id": "m", "model": "claude-sonnet-4-5", "usage": usage, "content": []}
    spend = says({"type": "assistant", "message": message})
    logged = f"grep -qs '\"spending\"' {packs.root}/*/state/session.jsonl"
    wait = f"until {logged}; do sleep 0.1; done; echo x > {packs.out}/spent; sleep 60"
    pack = make(f"{spend}; {wait}", WIN)
    run = start_cli("run", pack.folder, "--iterations=1")
    wait_for(packs.out / "spent")
    run.send_signal(number)
    run.wait()
    assert pack.run(None, resume=True).cost_usd == pytest.approx(0.315 + 0.25)


def test_a_mistyped_fallback_is_refused(make):
    with pytest.raises(Refused, match="Did you mean 'codex'"):
        make(WIN, agent={"fallback": ["codx"]}).run()


def test_a_review_and_a_playbooks_task_wait_too(make):
    approve = f"""echo '{{"veto": false}}' > PLAN_TASK_RESULT.json; {says(result())}"""
    turns = [WIN, *[OVERLOAD] * 4, approve, *[OVERLOAD] * 4, approve]
    assert make(*turns, judge={"review": {}}).run(1, clock=FakeClock()).kept == 1
    playbook = {"type": "playbook", "task": [task("a", "agent", prompt="p")]}
    assert make(*turns, name="other", workflow=playbook).run(clock=FakeClock()).ok


@pytest.mark.long
def test_a_night_of_200_turns_loses_no_work_and_no_cost(make, packs):
    """Each turn adds a line to `work`, and costs a dollar if it is claude's."""
    start = FakeClock().start
    troubles = {40: limit(start + 2 * HOUR, 1), 120: limit(start + 7 * HOUR, 1)}
    troubles |= dict.fromkeys(range(80, 86), says(failure("API Error: 529 Overloaded", 529, 1)))
    turns = [
        f"echo claude >> work; {troubles.get(n, f'{LOWER_VALUE}; {says(result(1))}')}"
        for n in range(200)
    ]
    down = says({"type": "turn.failed", "error": {"message": "We are experiencing high demand"}})
    codex = (
        f"echo codex >> work; echo >> {packs.out}/c; "
        f"if [ $(wc -l < {packs.out}/c) -le 10 ]; then {CODEX_WIN}; else {down}; fi"
    )
    pack = make(*turns, codex=codex, agent={"fallback": ["codex"]})

    def die_in_the_second_limit(clock):
        if clock.passed > 5 * HOUR:
            os._exit(9)

    if not (child := os.fork()):
        try:
            pack.run(190, clock=FakeClock(die_in_the_second_limit))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert pack.log()[-1]["kind"] == "wait"
    summary = pack.run(None, resume=True, clock=FakeClock())
    taken = [turn["harness"] for turn in pack.log("budget")]
    assert (summary.outcome, summary.kept, len(taken) > 200) == ("finished", 190, True)
    assert (pack.workspace / "work").read_text().split() == taken
    assert summary.cost_usd == taken.count("claude") == 188
    pack.assert_at_best()


def test_patience_ends_a_run_after_so_many_tries_without_a_keep(packs):
    turns = [f"echo {n} > value" for n in (50, 9, *range(20, 40))]
    summary = packs.make(packs.turns(*turns)).run(None, patience=12)
    assert (summary.outcome, len(summary.rows), summary.best) == ("finished", 1 + 2 + 12, 9)


@pytest.mark.long
def test_until_ends_a_run_at_a_local_time(packs):
    clock, pack = FakeClock(), packs.make()
    clock.now = lambda: clock.start + 600 * (10 - pack.value if pack.workspace.exists() else 0)
    until = f"{datetime.fromtimestamp(clock.start + 2 * HOUR + 300):%H:%M}"
    summary = pack.run(None, until=until, clock=clock)
    assert (summary.outcome, summary.kept, until in summary.reason) == ("budget", 13, True)
    assert pack.run(None, resume=True, clock=clock).kept == 23


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("07:00", "02 07:00"),
        ("7am", "02 07:00"),
        ("11:30 PM", "01 23:30"),
        ("12am", "02 00:00"),
        ("22:00", "02 22:00"),
    ],
)
def test_times_of_day(text, expected):
    moment = next_time_of_day(text, datetime(2026, 3, 1, 22).timestamp())
    assert f"{datetime.fromtimestamp(moment):%d %H:%M}" == expected


@pytest.mark.parametrize("text", ["7", "24:00", "7:60", "13pm", "8h", ""])
def test_unclear_times_of_day(packs, text):
    with pytest.raises(Refused, match=r"--until .* is not a time of day"):
        packs.make().run(until=text)


@pytest.mark.parametrize("is_broken", [False, True])
def test_five_invalid_readings_have_the_best_measured_again(packs, is_broken):
    down = f"[ ! -e {packs.out}/down ] || {{ echo no route to the database; exit 1; }}"
    turn = f"echo x > value; touch $$; {f'touch {packs.out}/down' if is_broken else 'true'}"
    pack = packs.make(turn, f"cat value >> {packs.out}/seen; {down}; {READ_VALUE}")
    summary = pack.run(7)
    assert (packs.out / "seen").read_text().split() == [
        "10",
        *"xxxxx",
        "10",
        *"xx" * (not is_broken),
    ]
    assert (summary.ok, "no route to the database" in summary.reason) == (not is_broken, is_broken)
    pack.assert_at_best()
