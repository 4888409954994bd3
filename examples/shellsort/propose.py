"""Stands in for an agent: nudges, adds or drops one gap at random. It never sees the judge."""

import json
import random
import re
from pathlib import Path

program = Path("shellsort.py")
source = program.read_text()
old = re.search(r"^GAPS = (.*)$", source, re.MULTILINE)[1]
gaps = json.loads(old)

# Seeded by the length of the history, so every run, resumed or not, tries the same changes.
generator = random.Random(len(Path("RESULTS.md").read_text().splitlines()))
gap = gaps[int(generator.random() * len(gaps))]
other = round(gap * (0.6 + 0.9 * generator.random())) + 1
move = generator.random()
if move < 0.65:
    change, gaps = f"gap {gap} -> {other}", {*gaps} - {gap} | {other}
elif move < 0.8:
    change, gaps = f"add gap {other}", {*gaps, other}
else:
    change, gaps = f"drop gap {gap}", {*gaps} - {gap}

program.write_text(source.replace(old, str(sorted(gaps, reverse=True))))
print(change)
