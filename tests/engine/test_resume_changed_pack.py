"""A resume takes up changes to what the agent is told, and none to how it is judged."""

import pytest
from support import LOWER_VALUE, READ_VALUE, cli

FILES = {"goal.md": "Old goal.", "method.md": "Old method. {{GOAL}}"}
GOAL_FILE = {"goal": None, "goal_file": "goal.md"}
METHOD = {"method_prompt": "method.md"}
SPY = f"cat $CRUCIBLE_PROMPT_FILE > ../seen; echo $CRUCIBLE_MODEL $HINT >> ../seen; {LOWER_VALUE}"


@pytest.mark.parametrize(
    ("before", "after", "files", "changed"),
    [
        ({}, {"goal": "Brand-new"}, {}, "[agent].goal"),
        (GOAL_FILE, GOAL_FILE, {"goal.md": "Brand-new"}, "goal.md"),
        ({}, GOAL_FILE, {"goal.md": "Brand-new"}, "[agent].goal_file"),
        (METHOD, METHOD, {"method.md": "Brand-new {{GOAL}}"}, "method.md"),
        (METHOD, {"goal": "Brand-new"}, {}, "[agent].method_prompt"),
        ({}, {"model": "Brand-new"}, {}, "[agent].model"),
        ({}, {"env": {"HINT": "Brand-new"}}, {}, "[agent].env"),
        ({}, {"agent_cmd": f"{SPY}; echo Brand-new > ../seen"}, {}, "[agent].agent_cmd"),
    ],
)
def test_the_next_turn_uses_an_edit_and_the_log_names_it(packs, before, after, files, changed):
    packs.make(SPY, agent=before, files=FILES).run()
    pack = packs.make(SPY, agent=after, files=FILES | files)
    for iterations in (2, 3):
        assert pack.run(iterations, resume=True).best == 10 - iterations
        assert "Brand-new" in (pack.folder / "seen").read_text()
        assert "changed during the run" not in pack.messages
    first, second = pack.log("recovery")
    assert changed in first["changed"]
    assert not second.get("changed")


def test_a_stalled_run_goes_on_with_a_longer_timeout(packs):
    turn = f"sleep 0.3; {LOWER_VALUE}"
    assert packs.make(turn, agent={"timeout": "20ms"}).run().outcome == "stalled"
    assert packs.make(turn, agent={"timeout": "1h"}).run(resume=True).best == 9


@pytest.mark.parametrize(
    "change",
    [
        {"judge": {"direction": "higher"}},
        {"judge": {"timeout": "1h"}, "agent": GOAL_FILE | {"model": "other"}},
        {"measure": f"true; {READ_VALUE}"},
        {"files": {"goal.md": "Brand-new"}},
    ],
    ids=["judge", "judge and agent", "frozen inject", "frozen goal file"],
)
def test_an_edit_to_what_judges_is_refused(packs, change):
    frozen = {"inject": ["measure.sh", "goal.md"]}
    tables = {"agent": GOAL_FILE, "files": FILES, "workspace": frozen}
    packs.make(**tables).run()
    pack = packs.make(**tables | change)
    done = cli("run", pack.folder, "--resume", "--iterations=2")
    assert (done.returncode, "--fresh" in done.stderr, pack.log("recovery")) == (2, True, [])
