"""Stands in for an agent: tries an index on each column in turn, one of them misspelt."""

from pathlib import Path

COLUMNS = ["note", "customer", "totl", "day", "id", "product"]

tried = len(Path("RESULTS.md").read_text().splitlines()) - 3
column = COLUMNS[tried % len(COLUMNS)]
with Path("indexes.sql").open("a") as indexes:
    indexes.write(f"CREATE INDEX IF NOT EXISTS by_{column} ON orders ({column});\n")
print(f"index on {column}")
