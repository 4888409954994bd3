"""How far each strategy gets on five small problems. Seeded, with the engine's own code."""

import collections
import random
import statistics

from landscapes import LANDSCAPES
from proposer import Proposer

from saggar import strategy
from saggar.engine.record.candidate import Candidate, CheckResult
from saggar.engine.record.measured import Reading

HIGHER = strategy.Objective("higher")
SEEDS, TRIES = 100, 300


def search(choose, problem, seed, in_flight=1):
    """The best score at the end, from 0 at the start to 1 at the optimum.

    The oldest try in flight is always the next to be judged. Nothing is merged after a race.
    """
    archive, propose = strategy.Archive(), Proposer(problem.k, seed)
    genomes, flying = {0: problem.start}, collections.deque()

    def files(number):
        return {".": str(genomes[number])}

    def settle(number, parent):
        reading, twin = Reading(problem.score(genomes[number])), archive.measured(files(number))
        keep = not twin and HIGHER.decide(reading, archive.best.reading).keep
        archive.add(
            Candidate(
                number,
                parent=parent,
                commits=files(number),
                trees=files(number),
                diff="yes",
                reading=reading,
                decision="baseline" if parent is None else "keep" if keep else "discard",
                checks=(CheckResult("fail", name="repeat"),) if twin else (),
                same_as=twin.label if twin else None,
            )
        )

    settle(0, None)
    for number in range(1, TRIES + 1):
        brief = choose(archive, HIGHER, random.Random(number))
        archive.count_child(brief.parent.label)
        shown = [genomes[each.iter] for each in brief.shown]
        genomes[number] = propose(genomes[brief.parent.iter], shown)
        flying.append((number, brief.parent.label))
        while len(flying) >= (in_flight if number < TRIES else 1):
            settle(*flying.popleft())
    return problem.normalise(archive.best.score)


def means(choose, in_flight, problems):
    return {
        name: statistics.fmean(search(choose, p, seed, in_flight) for seed, p in enumerate(each))
        for name, each in problems.items()
    }


def instances(seeds):
    return {kind.name: [kind(seed) for seed in range(seeds)] for kind in LANDSCAPES}


if __name__ == "__main__":
    problems = instances(SEEDS)
    for in_flight in (1, 4):
        for name, choose in (("greedy", strategy.greedy), ("best-first", strategy.best_first)):
            found = means(choose, in_flight, problems)
            each = ", ".join(f"{problem} {score:.3f}" for problem, score in found.items())
            print(f"{name}, {in_flight} in flight: {statistics.fmean(found.values()):.3f} ({each})")
