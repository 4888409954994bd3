"""Rewrites the files that come from the code. With --check, only says if it would."""

import json
import sys
from pathlib import Path

from saggar.agents import catalog
from saggar.canary import nightly
from saggar.pack import schema
from saggar.system.text import markdown_table, replace_section

ROOT = Path(__file__).parent.parent


def agents_page(page):
    facts = [catalog.facts(catalog.get(name)) for name in catalog.built_in()]
    rows = ([*catalog.cells(row), f"`{row['install']}`"] for row in facts)
    return replace_section(page, "adapters", markdown_table([*catalog.HEADERS, "Install"], rows))


def own_workflow(_):
    return nightly.workflow(".", "src/saggar/canary/last_green.json", contracts=None)


GENERATORS = {
    "docs/agents.md": agents_page,
    "docs/manifest.md": lambda page: replace_section(page, "keys", schema.reference()),
    "src/saggar/pack/crucible.schema.json": lambda _: (
        json.dumps(schema.json_schema(), indent=2) + "\n"
    ),
    nightly.WORKFLOW: own_workflow,
}

for name, generate in GENERATORS.items():
    old = (ROOT / name).read_text()
    if (new := generate(old)) != old:
        if "--check" in sys.argv:
            sys.exit(f"{name} is out of date. Run `make docs`.")
        (ROOT / name).write_text(new)
