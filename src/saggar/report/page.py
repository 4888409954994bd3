"""One self-contained HTML page, with no script and nothing to fetch."""

import json
from pathlib import Path

import jinja2

from saggar.pack.disclosure import describe
from saggar.report import chart, wording
from saggar.report.account import Account
from saggar.report.history import History
from saggar.system.durations import format_duration
from saggar.system.text import ends, printable

_PART_LIMIT = 100_000
_PAGE_LIMIT = 8_000_000
_TITLES = {"diff": "Diff", "transcript": "Agent", "judge": "Judge", "prompt": "Prompt"}


def render(history: History) -> str:
    state, run = history.state, history.as_json()
    candidates = state.archive.candidates
    share = min(_PART_LIMIT, _PAGE_LIMIT // len(_TITLES) // max(len(candidates), 1))

    def parts(label: object, size: int = share) -> list[tuple[str, str, str, bool]]:
        account = Account.of(history, str(label))
        texts = ((name, title, account.part(name)) for name, title in _TITLES.items())
        return [
            (n, title, cut := ends(text, size), cut != text) for n, title, text in texts if text
        ]

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8")).render(
        run=run,
        candidates=candidates,
        best=state.archive.best.reading,
        baseline=state.archive.baseline.reading,
        outcome=history.outcome,
        plot=chart.chart(run["rows"]),
        frame=chart,
        parts=parts,
        kept_size=max(share, min(_PART_LIMIT, _PAGE_LIMIT // len(_TITLES) // max(run["kept"], 1))),
        words=wording,
        as_json=json.dumps,
        describe=describe,
        duration=format_duration,
    )
    return printable(page)
