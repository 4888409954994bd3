"""What counts as a gain, and what more a keep must pass."""

import itertools
import json
import shutil

import pytest
from support import LOWER_VALUE, READ_VALUE, cli, on_path, shell, write

from saggar.engine.judging import noise
from saggar.engine.judging.pairs import Pairs
from saggar.engine.record.archive import Archive
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.pack.manifest import Confirm
from saggar.system.meter import Activity

ONE_THREAD, ASLEEP, THREADS = Activity(50, 50, 50), Activity(50, 20, 20), Activity(50, 50, 100)


@pytest.mark.parametrize("judge", [{}, {"confirm": {}}, {"confirm": False}])
@pytest.mark.parametrize(
    ("values", "more", "decisions"),
    [
        (["0.6000000000000001", "0.6"], {}, ["keep", "discard"]),
        (["9.9", "9.8"], {"min_gain": "2%"}, ["discard", "keep"]),
    ],
)
def test_rounding_and_too_little_are_no_gain(packs, judge, values, more, decisions):
    pack = packs.make(packs.turns(*(f"echo {v} > value" for v in values)), judge=judge | more)
    assert [row["decision"] for row in pack.run(2).rows[1:]] == decisions


@pytest.mark.parametrize(
    ("ours", "theirs", "keep"),
    [(ONE_THREAD, ONE_THREAD, True), (ASLEEP, ONE_THREAD, False), (THREADS, ONE_THREAD, False)],
)
def test_only_work_on_one_busy_thread_is_decided_by_cpu_time(ours, theirs, keep):
    walls = iter([3, 5, 2, 6, 4, 4, 7, 2] * 3)

    def read(is_ours):
        metrics = {"wall_seconds": (wall := next(walls)), "cpu_seconds": 0.9 if is_ours else 1}
        return Reading(wall, metrics=metrics, activity=ours if is_ours else theirs)

    keeps, reason = noise.confirm(Pairs(read), Confirm(), Objective("lower"), Archive()).decision
    assert (keeps, "in CPU time" in reason, "could not tell" in reason) == (keep, keep, not keep)


@pytest.mark.parametrize(("ours", "words"), [(6.5, "could not tell"), (9, "worse than the best")])
def test_one_pair_says_worse_only_of_what_noise_cannot_do(ours, words):
    archive = Archive()
    archive.pool.add({"incumbent": [5, 5.5, 5, 4.8, 4.2, 5.9]}, is_kept=False)
    pairs = Pairs(lambda is_ours: Reading(ours if is_ours else 3.9))
    reason = noise.confirm(pairs, Confirm(), Objective("lower"), archive).decision.reason
    assert reason.startswith(words) and "1 pair" in reason


@pytest.mark.parametrize(("turn", "keep"), [(150, True), (30, True), (5, False)])
def test_one_slow_reading_of_a_long_suite_does_not_undo_a_turn(turn, keep):
    archive, ours = Archive(), itertools.chain([9], itertools.cycle([2, 2.2]))
    archive.pool.add({"incumbent": [4, 4.3, 4, 3.8, 4.1]}, is_kept=False)
    clock = itertools.count(step=6).__next__
    pairs = Pairs(lambda is_ours: Reading(next(ours) if is_ours else 4), now=clock)
    assert noise.confirm(pairs, Confirm(), Objective("lower"), archive, turn).decision.keep == keep


@pytest.mark.parametrize(
    ("command", "is_cpu_bound"),
    [("i=0; while [ $i -lt 150000 ]; do i=$((i + 1)); done", True), ("sleep 0.3", False)],
)
def test_a_command_that_works_is_told_from_one_that_waits(packs, command, is_cpu_bound):
    judge = {"metric": "wall_seconds", "confirm": {"runs": 3, "alpha": 0.05}}
    baseline = packs.make(measure=command, judge=judge).run(0).rows[0]
    assert ("cpu" in baseline.get("confirm", {})) == is_cpu_bound


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
@pytest.mark.parametrize(("more", "decision"), [("", "keep"), ("touch slow", "discard")])
def test_instructions_show_a_gain_of_one_percent(packs, more, decision):
    measure = (
        "read n < value; [ -e slow ] && sleep 0.5; i=0; while [ $i -lt $n ]; do i=$((i + 1)); done"
    )
    judge = {"metric": "instructions", "measure_cmd": ". ./measure.sh", "tolerance": "100%"}
    pack = packs.make(f"echo {900 if more else 985} > value; {more}", measure, judge=judge)
    shell("echo 1000 > value; git commit -qam More", packs.root / "source")
    row = pack.run().rows[1]
    assert (row["decision"], "longer" in row["reason"]) == (decision, bool(more)), row["reason"]


def test_the_processors_counters_come_first_and_a_judges_own_count_before_those(packs, monkeypatch):
    perf = (
        'case "$*" in *" -o "*) printf "7,,cpu_core/instructions/u\\n3,,cpu_atom/instructions/u\\n"'
        ' > "$6";; *) echo 1,,instructions:u;; esac'
    )
    on_path(monkeypatch, packs.root, perf=perf)
    judge = {"metric": "instructions"}
    assert packs.make(measure="true", judge=judge).run(0).baseline == 10
    assert packs.make(measure="echo instructions: 4", judge=judge, name="own").run(0).baseline == 4


@pytest.mark.long
def test_the_full_check_runs_only_before_a_keep_and_in_verify(packs):
    full = f"cat value >> {packs.out}/full; echo 8 is wrong; [ $(cat value) != 8 ]"
    turns = packs.turns("echo 12 > value", LOWER_VALUE, LOWER_VALUE, "true")
    turn = f"cp $CRUCIBLE_PROMPT_FILE {packs.out}/prompt\n{turns}"
    pack = packs.make(turn, judge={"full_check_cmd": f"[ ! -e {packs.out}/no ] && {{ {full}; }}"})
    rows = pack.run(4, verify=True).rows
    assert (packs.out / "full").read_text().split() == ["9", "8", "9"]
    assert rows[3]["reason"] == "full_check_cmd exited 1; 8 is wrong"
    assert "On stdout:\n\n```\n8 is wrong" in (packs.out / "prompt").read_text()
    write(packs.out, {"no": ""})
    assert "fails the full check" in cli("verify", pack.folder).stdout


@pytest.mark.parametrize(("target", "best"), [("8", 8), ("8.5", 8), ("10", 10), ("-1", 6)])
def test_a_run_finishes_at_its_target(packs, target, best):
    pack = packs.make(measure=READ_VALUE)
    flags = ("--iterations=4", f"--target={target}", "--no-verify", "--json")
    summary = json.loads(cli("run", pack.folder, *flags).stdout)
    assert (summary["outcome"], summary["best"]) == ("finished", best)
    assert ("target" in summary["reason"]) == (target != "-1")
