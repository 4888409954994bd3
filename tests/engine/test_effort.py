"""An effort is chosen for one CLI, and --agent may bring in another that has none."""

import pytest
from support import LOWER_VALUE, cli, cli_script, local_row, loop_with, on_path

DONE = """echo '{"type": "result", "status": "success"}'"""


@pytest.fixture(params=["pack", "task"])
def with_effort(request, packs, monkeypatch):
    def make(harness):
        local_row("gemini", "9.0.0")
        on_path(monkeypatch, packs.root, gemini=cli_script("9.0.0", [], f"{LOWER_VALUE}; {DONE}"))
        agent, tasks = {"backend": "local", "harness": harness}, loop_with()
        if request.param == "pack":
            agent["reasoning_effort"] = "high"
        else:
            tasks[0]["effort"] = "high"
        return packs.make(None, agent=agent, workflow={"task": tasks})

    return make


@pytest.mark.parametrize("harness", [None, "codex"])
def test_one_that_was_set_for_another_cli_is_a_warning(with_effort, packs, harness):
    pack = with_effort(harness)
    assert pack.run(agent="gemini").best == 9
    # The folder is named after the test, and messages may quote it.
    assert "effort" in pack.messages.replace(str(packs.root), "")
    assert pack.run(2, resume=True).best == 8


@pytest.mark.parametrize("flags", [[], ["--agent", "gemini"]])
def test_one_that_was_set_for_this_cli_is_refused(with_effort, flags):
    done = cli("run", with_effort("gemini").folder, *flags)
    assert (done.returncode, "gemini cannot honour the effort" in done.stderr) == (2, True)
