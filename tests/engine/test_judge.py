import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PLAIN, READ_VALUE, SAGGAR, alive, cli, peak_memory, read_env

from saggar.engine.judging.reading import parse_reading
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.pack.manifest import Judge
from saggar.system.masking import Mask

GOOD = """echo '{"valid": true, "score": 1}'"""


def after_baseline(command):
    return f'if [ "$(cat value)" = 10 ]; then {READ_VALUE}; else {command}; fi'


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (GOOD.replace("1", "NaN"), '"NaN", which is not a finite'),
        (GOOD.replace("1", "-1e999"), "not a finite"),
        (GOOD.replace("1", "true"), "true, which is not a finite"),
        (GOOD.replace("1", '"1"'), "not a finite"),
        (GOOD.replace("true", '"yes"'), '"valid": true or false'),
        ("""echo '{"valid": false, "score": 1, "solved": true}'""", "found it invalid"),
        ("""echo '{"valid": true}'""", "no score"),
        ("echo true", "printed no line"),
        ("echo NaN", "printed no line"),
        ("true", "printed no line"),
        (r"printf '{\377\376\n'", "not JSON"),
        (f"{GOOD}; echo '{{broken'", "not JSON"),
        (f"{GOOD}; exit 1", "exited 1"),
    ],
)
def test_an_invalid_reading_is_a_discard_with_its_cause(packs, command, reason):
    pack = packs.make(measure=after_baseline(command))
    row = pack.run().rows[1]
    assert (row["decision"], row["score"], pack.value) == ("discard", None, 10)
    assert reason in row["reason"]


def test_invalid_utf8_around_and_inside_a_reading_is_harmless(packs):
    judge = r"""printf '\377\n{"valid": true, "score": 1, "note": "\376"}\r\n\377'"""
    assert packs.make(measure=after_baseline(judge)).run().best == 1


@pytest.mark.long
def test_a_gigabyte_after_the_reading_needs_little_memory(packs):
    noise = "{ yes | head -n 9999999; cat /dev/zero; }"
    pack = packs.make(measure=after_baseline(f"{GOOD}; {noise} | head -c 1000000000"))
    done, megabytes = peak_memory([*SAGGAR, "run", pack.folder, "--iterations=1", "--json"])
    assert json.loads(done.stdout)["best"] == 1
    assert megabytes < 100


@pytest.mark.long
def test_a_judge_that_ignores_term_is_stopped_with_its_children(packs):
    pids = packs.out / "pids"
    stubborn = f"trap '' TERM; sleep 1000 & echo $! $$ > {pids}; {GOOD}; wait"
    row = packs.make(measure=after_baseline(stubborn), judge={"timeout": "1s"}).run().rows[1]
    assert (row["decision"], row["reason"]) == ("discard", "the judge timed out after 1s")
    assert not alive(pids)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")
def test_a_daemon_that_a_judge_leaves_is_stopped_and_a_hooks_service_is_not(packs):
    daemon = "setsid sleep 1000 > /dev/null 2>&1 & echo $! >>"
    service = packs.out / "service"
    pack = packs.make(
        measure=f"{daemon} {packs.out}/pids; sleep 0.1\n"
        + after_baseline(f"kill $(cat {service}) && {GOOD}"),
        world={"apply_cmd": f"{daemon} {service}"},
        judge=PLAIN,
    )
    assert json.loads(cli("run", pack.folder, "--iterations=1", "--json").stdout)["best"] == 1
    assert not alive(packs.out / "pids")


def test_an_invalid_baseline_ends_the_run_before_any_turn(packs):
    pack = packs.make(f"touch {packs.out}/turn", "echo no such table >&2; exit 3")
    done = cli("run", pack.folder)
    assert done.returncode == 1
    assert "exited 3" in done.stderr
    assert "no such table" in done.stderr
    assert not (packs.out / "turn").exists()
    assert packs.make().run().best == 9


def test_the_judge_gets_the_scores_once_they_exist(packs):
    judge = READ_VALUE.replace("}", ', \\"detail\\": {\\"total\\": 7}}')
    packs.make(measure=f"env -0 > {packs.out}/$(cat value); {judge}", judge=PLAIN).run(2)
    seen = {
        value: {k[9:]: v for k, v in read_env(packs.out / value).items() if "CRUCIBLE" in k}
        for value in ("10", "8")
    }
    assert seen == {
        "10": {},
        "8": {"BASELINE_SCORE": "10", "BEST_SCORE": "9", "BASELINE_TOTAL": "7"},
    }


@pytest.mark.parametrize(
    ("reading", "best", "table", "keep"),
    [
        (Reading(4), (5, None), {}, True),
        (Reading(4), (5, None), {"direction": "higher"}, False),
        (Reading(5), (5, None), {}, False),
        (Reading(5, 9), (5, None), {}, True),
        (Reading(5, 1), (5, 2), {}, True),
        (Reading(5, 2), (5, 2), {}, False),
        (Reading(5), (5, 2), {}, False),
        (Reading(5, 3), (5, 2), {"tiebreak_direction": "higher"}, True),
        (Reading(6, 1), (5, 2), {}, False),
        (Reading(6, solved=True), (5, None), {}, True),
        (Reading(6), (None, None), {}, True),
    ],
)
def test_the_decide_rule(reading, best, table, keep):
    judge = Judge(**{"measure_cmd": "x", "direction": "lower"} | table)
    assert Objective.of(judge).decide(reading, Reading(*best)).keep == keep


values = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists)
keys = st.sampled_from(["valid", "score", "tiebreak", "solved", "note", "detail"])


@pytest.mark.long
@given(st.dictionaries(keys, values), st.booleans())
def test_any_line_gives_a_reading_that_can_be_logged(fields, valid):
    reading = parse_reading(json.dumps({"valid": valid} | fields)).masked(Mask())
    json.dumps(reading.as_json(), allow_nan=False)
    assert reading.valid == (reading.score is not None)
