"""The noise gate and its pool as pure functions, on seeded simulations."""

import itertools
import math
import random
import runpy
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from saggar.engine.judging import noise, student
from saggar.engine.judging.pairs import Pairs
from saggar.engine.judging.sequential import PairedTest
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.measured import Reading
from saggar.engine.record.noise_pool import NoisePool
from saggar.engine.record.objective import Objective
from saggar.pack.manifest import Confirm

sim = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/noise_gate.py")))
TABLES = [Confirm(runs=3, alpha=0.05), Confirm(), Confirm(runs=15, alpha=0.05)]
NUMBERS = st.integers(0, 2) | st.floats(-9e307, 9e307)
READINGS = st.builds(Reading, NUMBERS, st.none() | NUMBERS)
DIRECTIONS = st.sampled_from(["lower", "higher"])


@pytest.mark.parametrize(
    ("chance", "freedom", "t"), [(0.025, 1, 12.706), (0.05, 2, 2.920), (0.005, 11, 3.106)]
)
def test_students_t_agrees_with_the_tables(chance, freedom, t):
    assert student.critical(chance, freedom) == pytest.approx(t, abs=0.001)


@pytest.mark.long
@pytest.mark.parametrize("machine", [sim.STEADY, sim.Machine(drift=sim.DRIFT)])
def test_false_keeps_cost_and_power(machine):
    keeps, taken, kept = sim.whole_runs(Confirm(), machine, 100, (2, 3))
    assert keeps <= 0.2
    assert taken <= 300
    assert kept[2] >= 0.8
    assert kept[3] >= 0.97


@pytest.mark.long
def test_slow_readings_hide_few_gains():
    keeps, _, kept = sim.whole_runs(Confirm(), sim.Machine(slow=0.05), 100, [3])
    assert keeps <= 0.5
    assert kept[3] >= 0.9


@pytest.mark.long
@pytest.mark.parametrize("machine", sim.HARD_MACHINES)
def test_alpha_bounds_false_keeps_while_the_pool_is_small(machine):
    assert sim.false_keeps_after_a_win(TABLES[0], sim.HARD_MACHINES[machine], 2000) <= 0.05


@pytest.mark.parametrize("runs", [*range(1, 10), 100])
def test_the_strictest_table_that_loads_keeps_a_clear_gain(runs):
    table = Confirm(runs=runs, alpha=max(1 / math.comb(2 * runs, runs), 0.0001))
    assert sim.share_kept(sim.first_candidates(table, sim.STEADY, 50, 50)) == 1


@pytest.mark.parametrize("table", TABLES)
def test_the_smallest_gain_is_kept_about_four_times_in_five(table):
    gain = noise.smallest_gain(1, table)
    assert noise.smallest_gain(3, table) == pytest.approx(3 * gain)
    assert 0.7 < sim.share_kept(sim.first_candidates(table, sim.STEADY, 500, gain)) < 0.9


def test_a_coarse_judge_keeps_a_gain_that_often_reads_as_a_tie():
    keeps, taken, kept = sim.whole_runs(Confirm(), sim.Machine(step=3), 40, [3])
    assert keeps <= 0.25
    assert taken <= 400
    assert kept[3] >= 0.85


@given(READINGS, READINGS, DIRECTIONS, DIRECTIONS, st.sampled_from([[], [0.0] * 5]))
def test_a_deterministic_judge_is_ruled_as_without_the_table(ours, best, way, tie_way, steps):
    objective, sides = Objective(way, tie_way), [True]

    def read(is_candidate):
        sides.append(is_candidate)
        return ours if is_candidate else best

    decision, _, _ = noise.confirm(
        Pairs(read, ours), Confirm(), objective, Archive(pool=NoisePool(steps))
    )
    assert decision.keep == objective.decide(ours, best).keep
    assert sides == [True, False, False, True] * 2 if decision.keep else len(sides) <= 4
    for table in (False, None, Confirm()):
        is_worse = noise.is_worse(Pairs(read), table, objective, bool(table))
        assert is_worse == objective.decide(best, ours).keep


def test_a_keep_ends_on_the_candidate_and_no_try_passes_twice_runs():
    generator, sides, keeps = random.Random(0), [], 0

    def read(is_candidate):
        sides.append(is_candidate)
        return Reading(generator.gauss(-2 * is_candidate, 1))

    for _ in range(200):
        sides.clear()
        decision, _, _ = noise.confirm(
            Pairs(read), Confirm(), sim.LOWER, Archive(pool=NoisePool([1.4]))
        )
        keeps += decision.keep
        assert sides[-1] or not decision.keep
        assert len(sides) <= 24
    assert keeps


@pytest.mark.parametrize("table", [Confirm(runs=1, alpha=0.5), *TABLES])
def test_is_worse_spares_an_equal_and_finds_a_loss(table):
    assert sim.called_worse(table, sim.STEADY, 1000, 0) <= 0.05
    assert sim.called_worse(table, sim.STEADY, 300, 3) >= 0.98


def row(decision, candidate, incumbent):
    """With only the keys that the oldest logs have."""
    confirm = {"candidate": candidate, "incumbent": incumbent, "p": 1}
    keys = {"iter": 1, "score": 1, "tiebreak": None, "note": "", "detail": None}
    return Candidate.from_row(keys | {"decision": decision, "confirm": confirm})


def test_the_pool_is_proof_against_drift_outliers_and_noisy_discards():
    generator, clock, archive = random.Random(0), itertools.count(), Archive()
    assert archive.noise is None
    for _ in range(50):
        scores = [
            generator.gauss(next(clock) / 10, 1) + 30 * (generator.random() < 0.05)
            for _ in range(4)
        ]
        archive.add(row("discard", [0, 100, 0, 100], scores))
    assert archive.noise == pytest.approx(1, rel=0.2)
    assert archive.pool.has_outliers


def test_the_pool_starts_again_when_a_keep_has_other_noise():
    archive = Archive()
    archive.add(row("keep", [0, 12] * 3, [0, 10] * 3))
    assert len(archive.pool.steps) == 10
    archive.add(row("keep", [0, 1] * 3, [0, 10] * 3))
    assert archive.noise == pytest.approx(math.sqrt(0.5))


def test_of_fifty_cases_a_gain_is_kept_and_a_bad_one_is_caught():
    kept, caught = sim.suites(60)
    assert (kept >= 0.9, caught >= 0.95) == (True, True)


def test_time_for_more_pairs_finds_smaller_gains():
    shares = [
        sim.share_kept(sim.first_candidates(Confirm(), sim.STEADY, 60, 1, s)) for s in (0, 200)
    ]
    assert shares[0] < 0.4 < 0.8 < shares[1]


@pytest.mark.long
def test_more_pairs_keep_to_alpha():
    assert sim.false_keeps_after_a_win(TABLES[0], sim.STEADY, 2000, 100) <= 0.05


def test_a_candidate_that_is_now_and_then_far_slower_is_not_kept():
    generator, ours = random.Random(1), itertools.cycle([95, 95, 300, 95, 95, 95])

    def read(is_candidate):
        return Reading((next(ours) if is_candidate else 100) + generator.gauss(0, 1))

    ruling = noise.confirm(Pairs(read), Confirm(), sim.LOWER, Archive(pool=NoisePool([1.4] * 9)))
    assert (ruling.decision.keep, "worse in the mean" in ruling.decision.reason) == (False, True)


@pytest.mark.parametrize(("gain", "least", "most"), [(1, 194, 200), (0, 0, 2)])
def test_with_time_for_more_pairs_a_pool_from_a_calm_moment_loses_no_gain(gain, least, most):
    test, chance, kept = PairedTest(12, 0.01, further=40), random.Random(1), 0
    for _ in range(200):
        ours, theirs, finding = [], [], None
        while not finding:
            ours.append(chance.gauss(-gain, 1))
            theirs.append(chance.gauss(0, 1))
            finding = test.look(ours, theirs, noise=0.3)
        kept += finding.is_gain
    assert least <= kept <= most
