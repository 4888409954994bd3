"""One self-contained HTML page, with no script and nothing to fetch."""

import json
from pathlib import Path

import jinja2

from saggar.engine.turns.results_file import label, why
from saggar.pack.disclosure import describe
from saggar.report import chart, wording
from saggar.report.history import History
from saggar.system.durations import format_duration
from saggar.system.text import printable

_KEPT_DIFF_LIMIT = 100_000
_ALL_DIFFS_LIMIT = 8_000_000


def render(history: History) -> str:
    rows = history.state.rows
    share = min(_KEPT_DIFF_LIMIT, _ALL_DIFFS_LIMIT // max(len(rows), 1))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(Path(__file__).with_name("page.html").read_text()).render(
        run=history.as_json(),
        outcome=history.outcome,
        plot=chart.chart(rows),
        frame=chart,
        diffs=[
            history.diff(row, _KEPT_DIFF_LIMIT if row["decision"] == "keep" else share)
            for row in rows
        ],
        words=wording,
        why=why,
        label=label,
        as_json=json.dumps,
        describe=describe,
        duration=format_duration,
    )
    return printable(page)
