"""What turns cost, with scripts in place of the CLIs."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import LOWER_VALUE, cli, cli_script, local_row, on_path, start_cli, task, wait_for

from saggar.agents import prices
from saggar.agents.adapter import Report, Tokens
from saggar.agents.journal import Journal
from saggar.agents.usage import Ledger, charge
from saggar.engine.record.progress import Progress

MODEL = "claude-haiku-4-5"
HANG = "exec sleep 1000"


def say(**event):
    return f"echo '{json.dumps(event)}'"


def response(name, text="Working", **fields):
    """One that costs a dollar."""
    usage = {"input_tokens": 0, "output_tokens": 200_000}
    content = [{"type": "text", "text": text}]
    message = {"id": name, "model": MODEL, "usage": usage, "content": content}
    return say(type="assistant", message=message, **fields)


@pytest.fixture
def with_cli(packs, monkeypatch):
    def make(name, *steps, agent=None, **tables):
        local_row(name, "9.0.0")
        on_path(monkeypatch, packs.root, **{name: cli_script("9.0.0", [], "\n".join(steps))})
        agent = {"backend": "local", "harness": name} | (agent or {})
        return packs.make(None, agent=agent, **tables)

    return make


def test_a_turn_is_stopped_at_the_cap_and_its_work_is_saved_unjudged(with_cli, packs):
    spending = [response("a"), response("a"), response("b", parent_tool_use_id="sub")]
    pack = with_cli("claude", f'echo "$*" > {packs.out}/args', LOWER_VALUE, *spending, HANG)
    summary = pack.run(5, max_cost=1.5)
    assert (summary.outcome, summary.reason) == ("budget", "the limit of $1.5 is spent")
    assert (summary.cost_usd, summary.cost_estimated, len(summary.rows)) == (2, True, 1)
    assert [(turn["outcome"], turn["estimated"]) for turn in pack.log("budget")] == [
        ("budget", True)
    ]
    assert "--max-budget-usd 1.5" in (packs.out / "args").read_text()
    report = json.loads(cli("report", pack.folder, "--json").stdout)
    assert (report["cost_estimated"], len(report["abandoned"])) == (True, 1)
    assert "about $2.00" in cli("report", pack.folder).stdout


def test_a_playbook_ends_as_budget_too(with_cli):
    playbook = {"type": "playbook", "task": [task("a", "agent", prompt="p")]}
    pack = with_cli("claude", response("a"), HANG, workflow=playbook)
    assert pack.run(max_cost=0.5).outcome == "budget"


@pytest.mark.long
def test_a_turn_that_times_out_is_charged(with_cli):
    pack = with_cli("claude", response("a"), HANG, agent={"idle_timeout": "1s"})
    assert pack.run().cost_usd == 3


def test_an_interrupted_turn_is_charged(with_cli, packs):
    # More than a pipe holds, so that saggar has read the response by then.
    flush = "head -c 3000000 /dev/zero"
    pack = with_cli("claude", response("a"), flush, f"echo > {packs.out}/ready", HANG)
    run = start_cli("run", pack.folder)
    wait_for(packs.out / "ready")
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    assert [(turn["outcome"], turn["cost_usd"]) for turn in pack.log("budget")] == [("stopped", 1)]


def gemini_turn(model):
    stats = {"input_tokens": 0, "output_tokens": 100_000, "total_tokens": 200_000}
    init = say(type="init", session_id="id", model=model)
    return [init, LOWER_VALUE, say(type="result", status="success", stats=stats)]


def test_without_streamed_usage_the_cap_is_passed_by_one_turn(with_cli):
    summary = with_cli("gemini", *gemini_turn(MODEL)).run(9, max_cost=1.5)
    assert (summary.outcome, summary.cost_usd, summary.kept) == ("budget", 2, 2)


def test_a_model_that_proves_unknown_stops_the_run_after_one_turn(with_cli):
    pack = with_cli("gemini", *gemini_turn("home-made"))
    assert "no price is known" in pack.run(9, max_cost=1).reason
    assert len(pack.log("budget")) == 1


def test_the_view_hears_each_line_masked_and_on_one_line(with_cli, monkeypatch):
    heard = []
    monkeypatch.setattr(Progress, "activity", lambda _, text: heard.append(text))
    monkeypatch.setenv("ANTHROPIC_API_KEY", secret := "sk-ant-0123456789abcdefghij")
    with_cli("claude", response("a", f"Using {secret}"), say(type="result", result="Done")).run()
    assert [text.split()[0] for text in heard] == ["Using", "Done"]
    assert secret not in heard[0]


def test_cached_tokens_have_their_own_price():
    tokens = Tokens(model=f"anthropic/{MODEL}", input=90_000, cache_read=50_000, cache_write=20_000)
    assert prices.of_response(tokens) == pytest.approx(0.02 + 0.005 + 0.025)


def test_a_sum_of_short_prompts_is_not_priced_as_a_long_one():
    many, one = (Tokens(model="gemini-2.5-pro", input=count) for count in (5_000_000, 50_000))
    assert prices.of_many(many) == pytest.approx(100 * prices.of_response(one))


@pytest.mark.parametrize("total", [4.0, 3.0])
def test_a_cut_turn_is_charged_once_whether_or_not_the_next_total_holds_it(total):
    dollar = {"a": Tokens(model=MODEL, output=200_000)}
    reports = [
        Report(complete=True, cost_usd=2.0),
        Report(responses=dollar),
        Report(complete=True, cost_usd=total, responses=dollar),
        Report(complete=True, cost_usd=total + 5),
    ]
    ledger, costs = Ledger(), []
    for report in reports:
        due = charge(report, None, ["cost"], Ledger.from_json(ledger.as_json()))
        ledger = due.ledger
        costs.append(due.usage.cost_usd)
    assert costs == [2, 1, 1, 5]


def test_a_journal_gives_each_whole_record_of_this_turn_once(tmp_path):
    old, new = (json.dumps({"timestamp": f"{year}-01-01T00:00:00Z"}) for year in (2001, 2003))
    journal, path = Journal(began=1e9), tmp_path / "journal"
    os.mkfifo(tmp_path / "pipe")
    path.write_text(f"{old}\nnoise\n{new}\n{new[:9]}")
    assert len(list(journal.news([tmp_path / "pipe", tmp_path / "none", path]))) == 1
    path.write_text(f"{path.read_text()}{new[9:]}\n")
    assert len(list(journal.news([path]))) == 1


def test_prices_are_loaded_only_when_needed():
    code = "import sys, saggar.engine.run; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
