"""Checks that sort() sorts, and counts the comparisons that it makes."""

import json
import random

from shellsort import sort

SIZES = [0, 1, 2, 10, 100, 500, 1000, 1000]


class Counted:
    comparisons = 0

    def __init__(self, value):
        self.value = value

    def __lt__(self, other):
        Counted.comparisons += 1
        return self.value < other.value


def measure():
    generator = random.Random(1959)
    for size in SIZES:
        values = [generator.random() for _ in range(size)]
        items = [Counted(value) for value in values]
        sort(items)
        if [item.value for item in items] != sorted(values):
            return {"valid": False, "note": f"{size} items came out unsorted"}
    return {"valid": True, "score": Counted.comparisons}


print(json.dumps(measure()))
