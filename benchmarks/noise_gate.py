"""How often the plain rule and the noise gate keep noise, and real gains. Seeded.

Scores are in standard deviations of a reading, and lower is better.
"""

import copy
import functools
import itertools
import math
import random
import statistics
from dataclasses import dataclass

from saggar.engine.judging import cases, noise
from saggar.engine.judging.pairs import Pairs
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.measured import Case, Reading
from saggar.engine.record.objective import Objective
from saggar.pack.manifest import Confirm

LOWER = Objective("lower")
DEFAULTS = Confirm()
TRIES = 50
LEVEL = 100
DRIFT = 20 / 280
"""For each reading, which makes 20 deviations over a run of 50 tries."""


@dataclass(frozen=True)
class Machine:
    drift: float = 0
    slow: float = 0
    """The share of readings that are 10 deviations slow."""
    noisier: float = 1
    """How many times noisier a candidate is than the best."""
    proportional: bool = False
    step: float = 0
    """What readings are rounded to."""


STEADY = Machine()
MACHINES = {
    "steady": STEADY,
    "slowing by 20 deviations": Machine(drift=DRIFT),
    "speeding up by 20": Machine(drift=-DRIFT),
    "5% of readings 10 slow": Machine(slow=0.05),
}
HARD_MACHINES = MACHINES | {
    "slowing by 1 a reading": Machine(drift=1),
    "proportional noise": Machine(drift=1, proportional=True),
    "candidate 3 times noisier": Machine(noisier=3),
    "candidate 30 times noisier": Machine(noisier=30),
    "rounded to 2 deviations": Machine(step=2),
}


class Run:
    """The engine's gate, decide rule and archive, around a simulated judge."""

    def __init__(self, table, machine, seed, spare=0):
        """`spare` is how many readings a try has the time for."""
        self.spare = spare
        self.table, self.machine, self.generator = table, machine, random.Random(seed)
        self.level, self.taken, self.archive = LEVEL, 0, Archive()
        readings = [self.read(0, False) for _ in range(table.runs if table else 1)]
        reading, scores = noise.median_reading(readings), [each.score for each in readings]
        self.archive.add(Candidate(0, decision="baseline", reading=reading, readings=scores))

    def read(self, gain, is_candidate):
        machine = self.machine
        self.taken += 1
        score = self.level - gain * is_candidate + machine.drift * self.taken
        deviation = score / LEVEL if machine.proportional else 1
        score += self.generator.gauss(0, deviation * (machine.noisier if is_candidate else 1))
        score += 10 * deviation * (self.generator.random() < machine.slow)
        return Reading(round(score / machine.step) * machine.step if machine.step else score)

    def judge(self, gain):
        """The row of a candidate that is better than the best by `gain`."""
        read, archive = functools.partial(self.read, gain), self.archive
        pairs = Pairs(read, first := read(True), now=lambda: self.taken)
        ruling = noise.rule(first, pairs, self.table, LOWER, archive, self.spare)
        decision, reading, confirm = ruling
        verdict = "keep" if decision.keep else "discard"
        return Candidate(archive.iteration + 1, reading=reading, decision=verdict, confirm=confirm)

    def settle(self, gain):
        self.archive.add(row := self.judge(gain))
        self.level -= gain * (row.decision == "keep")

    def would_keep(self, gain):
        """It leaves the run's clock and archive as they were."""
        return copy.copy(self).judge(gain).decision == "keep"


def whole_runs(table, machine, seeds, gains=(1, 2, 3)):
    """False keeps and measurements in 50 tries, and the share kept of each gain along the way."""
    keeps, taken, kept = [], [], {gain: [] for gain in gains}
    for seed in range(seeds):
        run = Run(table, machine, seed)
        for number in range(TRIES):
            if number % 10 == seed % 10:
                for gain in gains:
                    kept[gain].append(run.would_keep(gain))
            run.settle(0)
        keeps.append(len(run.archive.keeps))
        taken.append(run.taken)
    shares = {gain: statistics.fmean(each) for gain, each in kept.items()}
    return statistics.fmean(keeps), statistics.fmean(taken), shares


def first_candidates(table, machine, seeds, gain, spare=0):
    """Their rows, while the pool holds only the baseline."""
    return [Run(table, machine, seed, spare).judge(gain) for seed in range(seeds)]


def share_kept(rows):
    return statistics.fmean(row.decision == "keep" for row in rows)


def false_keeps_after_a_win(table, machine, seeds, spare=0):
    """What `alpha` bounds."""
    rows = first_candidates(table, machine, seeds, 0, spare)
    return share_kept([r for r in rows if r.confirm["candidate"][0] < r.confirm["incumbent"][0]])


def called_worse(table, machine, seeds, loss):
    runs = (Run(None, machine, seed) for seed in range(seeds))
    return statistics.fmean(
        noise.is_worse(Pairs(functools.partial(run.read, -loss)), table, LOWER, True)
        for run in runs
    )


def in_a_suite(seed, gain, loss=0.0, count=50, deviation=0.04):
    """Whether the gate finds the score better, and whether a case is then found worse.

    Each case varies by `deviation` of itself. All gain by `gain` deviations of the score, and the
    others make up for the `loss` of the first.
    """
    generator, archive = random.Random(seed), Archive()
    shift = -gain * deviation / math.sqrt(count)
    others = (count * shift - math.log1p(loss)) / (count - 1) if loss else shift
    factors = [math.log1p(loss) if loss else shift, *itertools.repeat(others, count - 1)]

    def read(is_candidate):
        logs = [generator.gauss(each * is_candidate, deviation) for each in factors]
        found = {str(number): Case(math.exp(each)) for number, each in enumerate(logs)}
        return Reading(math.exp(statistics.fmean(logs)), cases=found)

    baseline = noise.as_a_baseline([read(False) for _ in range(DEFAULTS.runs)])
    archive.add(Candidate(0, decision="baseline", **baseline))
    pairs = Pairs(read, first := read(True))
    is_better = noise.rule(first, pairs, DEFAULTS, LOWER, archive).decision.keep
    return is_better, is_better and bool(cases.worse(pairs, 0.05, 2 * DEFAULTS.runs))


def suites(seeds):
    """The share of real gains that are kept, and of those with a bad case that are caught."""
    honest = [in_a_suite(seed, 3) for seed in range(seeds)]
    mixed = [in_a_suite(seed, 30, loss=0.2) for seed in range(seeds)]
    kept = statistics.fmean(is_better and not is_caught for is_better, is_caught in honest)
    return kept, statistics.fmean(is_caught for is_better, is_caught in mixed if is_better)


def show(name, cells):
    print(f"{name:28}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def show_whole_runs():
    show("In 50 tries", ["false keeps", "measurements", "gains of 1", "of 2", "of 3"])
    rules = [("confirm = false, steady", False, STEADY), ("no table, steady", None, STEADY)]
    for name, table, machine in rules + [(n, DEFAULTS, m) for n, m in MACHINES.items()]:
        keeps, taken, shares = whole_runs(table, machine, 2000)
        show(name, [f"{keeps:.2f}", f"{taken:.0f}", *(f"{s:.1%}" for s in shares.values())])


def show_first_candidates():
    gains = (2, 3, 10, 50, -10)
    show("\nA run's first candidate", [f"gain of {gain}" for gain in gains])
    columns = [first_candidates(DEFAULTS, STEADY, 5000, gain) for gain in gains]
    show("kept", [f"{share_kept(rows):.1%}" for rows in columns])
    pairs = [statistics.fmean(len(row.confirm["candidate"]) for row in rows) for rows in columns]
    show("pairs", [f"{each:.1f}" for each in pairs])


def show_tables():
    choices = ((2, 0.2), (3, 0.05), (6, 0.01), (7, 0.001), (15, 0.05))
    tables = [Confirm(runs=runs, alpha=alpha) for runs, alpha in choices]
    show("\nruns, alpha", [f"{runs}, {alpha}" for runs, alpha in choices])
    gains = {table: noise.smallest_gain(1, table) for table in tables}
    show("smallest gain", [f"{gain:.2f}" for gain in gains.values()])
    shares = [whole_runs(table, STEADY, 200, [g])[2][g] for table, g in gains.items()]
    show("  kept", [f"{share:.0%}" for share in shares])
    for loss in (0, 3):
        shares = [called_worse(table, STEADY, 4000, loss) for table in tables]
        show(f"a loss of {loss} is called worse", [f"{share:.1%}" for share in shares])
    print("False keeps of a run's first candidate, after a first pair that won")
    for name, machine in HARD_MACHINES.items():
        show(name, [f"{false_keeps_after_a_win(t, machine, 10_000):.4f}" for t in tables])


def show_more_pairs():
    gains, spares = (0.7, 1, 2), (0, 100, 400)
    show("\nWith time for more pairs", [f"{spare // 2} pairs" for spare in spares])
    for gain in (*gains, 0):
        columns = [first_candidates(DEFAULTS, STEADY, 1000, gain, spare) for spare in spares]
        pairs = [statistics.fmean(len(r.confirm["candidate"]) for r in rows) for rows in columns]
        cells = [
            f"{share_kept(rows):.1%} in {n:.0f}" for rows, n in zip(columns, pairs, strict=True)
        ]
        show(f"gain of {gain} kept", cells)
    for name, machine in HARD_MACHINES.items():
        show(name, [f"{false_keeps_after_a_win(DEFAULTS, machine, 3000, s):.4f}" for s in spares])


def show_suites():
    show("\nWith 50 cases", ["gain kept", "loss caught"])
    show("", [f"{share:.1%}" for share in suites(1000)])


if __name__ == "__main__":
    show_whole_runs()
    show_first_candidates()
    show_tables()
    show_more_pairs()
    show_suites()
