"""Checks that sort() sorts, and counts the comparisons that it makes.

The code under test runs in another process and never sees the values. It can only ask which of two
items is less, so it can neither miscount nor print a reading of its own. Run this with
`python3 -I`, so that no file beside it can stand in for a module such as json.
"""

import json
import random
import subprocess
import sys

SIZES = [0, 1, 2, 10, 100, 600]
SORTER = """
import json, sys
from shellsort import sort

class Item:
    def __init__(self, number):
        self.number = number

    def __lt__(self, other):
        print(self.number, other.number, flush=True)
        return sys.stdin.readline() == "True\\n"

for size in sys.argv[1:]:
    items = [Item(number) for number in range(int(size))]
    sort(items)
    print(json.dumps([item.number for item in items]), flush=True)
"""


def measure(sorter):
    generator, comparisons = random.Random(1959), 0
    for size in SIZES:
        values = [generator.random() for _ in range(size)]
        while not (line := sorter.stdout.readline()).startswith("["):
            left, right = map(int, line.split())
            print(values[left] < values[right], file=sorter.stdin, flush=True)
            comparisons += 1
        if json.loads(line) != sorted(range(size), key=values.__getitem__):
            return {"valid": False, "note": f"{size} items came out unsorted"}
    return {"valid": True, "score": comparisons}


command = [sys.executable, "-c", SORTER, *map(str, SIZES)]
with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
    try:
        print(json.dumps(measure(child)))
    finally:
        child.kill()
