"""Rewrites the parts of the docs that come from the code. With --check, only says if it would."""

import sys
from pathlib import Path

from saggar.agents import catalog
from saggar.system.text import markdown_table, replace_section

ROOT = Path(__file__).parent.parent


def agents_page(page):
    facts = [catalog.facts(catalog.get(name)) for name in catalog.built_in()]
    rows = ([*catalog.cells(row), f"`{row['install']}`"] for row in facts)
    return replace_section(page, "adapters", markdown_table([*catalog.HEADERS, "Install"], rows))


GENERATORS = {"docs/agents.md": agents_page}

for name, generate in GENERATORS.items():
    old = (ROOT / name).read_text()
    if (new := generate(old)) != old:
        if "--check" in sys.argv:
            sys.exit(f"{name} is out of date. Run `make docs`.")
        (ROOT / name).write_text(new)
