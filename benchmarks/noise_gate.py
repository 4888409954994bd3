"""How often the plain rule and the noise gate keep noise, and real gains. Seeded."""

import functools
import random
import statistics

from saggar.engine.judging import noise
from saggar.engine.record.candidate import Reading
from saggar.engine.record.objective import Objective
from saggar.pack.manifest import Confirm, Judge

LOWER = Objective("lower")
PLAIN = Judge(measure_cmd="-", direction="lower")
GATED = Judge(measure_cmd="-", direction="lower", confirm=Confirm())


def simulate(judge, seed, gains):
    """Keeps and measurements, where each candidate is so many sigmas better than the baseline."""
    generator, taken = random.Random(seed), []

    def read(gain, is_candidate=True):
        taken.append(gain)
        return Reading(generator.gauss(-gain if is_candidate else 0, 1))

    runs = judge.confirm.runs if judge.confirm else 1
    best, keeps = noise.median_reading([read(0) for _ in range(runs)]), 0
    for gain in gains:
        reading = read(gain)
        decision = LOWER.decide(reading, best)
        if decision.keep and judge.confirm:
            decision, reading, _ = noise.confirm(
                reading, functools.partial(read, gain), judge.confirm, LOWER
            )
        if decision.keep:
            best, keeps = reading, keeps + 1
    return keeps, len(taken)


def means(judge, seeds, gains):
    results = [simulate(judge, seed, gains) for seed in range(seeds)]
    return [statistics.mean(column) for column in zip(*results, strict=True)]


if __name__ == "__main__":
    for name, rule in (("plain", PLAIN), ("confirm", GATED)):
        false_keeps, measurements = means(rule, 2000, [0] * 50)
        kept = [f"{means(rule, 2000, [gain])[0]:.1%} of {gain}-sigma gains" for gain in (1, 2, 3)]
        print(f"{name}: {false_keeps:.2f} false keeps and {measurements:.0f} measurements in 50")
        print(f"  keeps {', '.join(kept)}")
