"""A run as HTML: one page that stands alone, or one that a server keeps up to date."""

import base64
import functools
import hashlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from saggar.engine.record.case_table import case_lines
from saggar.engine.record.profile import Profile
from saggar.pack.disclosure import describe
from saggar.report import chart, family, flame, glance, verdicts, wording
from saggar.report.account import Account, task_output
from saggar.report.flights import flights
from saggar.report.measure import is_verified_by_cpu, run_figures
from saggar.report.next_steps import to_answer
from saggar.report.watch import Sight
from saggar.system.durations import format_duration
from saggar.system.errors import Refused
from saggar.system.jsondata import Json
from saggar.system.text import counted, ends, gist, one_line, printable

_TEMPLATES = Path(__file__).with_name("templates")
_PAGE_LIMIT = 9_000_000
_SMALLEST_PART, _LARGEST_PART, _SERVED_PART = 4_000, 100_000, 500_000
_TITLES = {"diff": "Diff", "transcript": "Agent", "judge": "Judge", "prompt": "Prompt"}


def standalone(sight: Sight) -> str:
    """With no script and nothing to fetch, so it holds as many of the tries' parts as fit."""
    state, context = sight.state, _context(sight) | _figures(sight)
    room = _PAGE_LIMIT - len(_render("page.html", context).encode())
    others = [each for each in state.archive.candidates if each.decision != "keep"]
    bodies = {}
    for labels in (
        [*(str(each.label) for each in reversed(state.archive.keeps)), *state.once],
        [*(str(each.label) for each in reversed(others)), *state.abandoned, *context["flying"]],
    ):
        size = min(max(room // len(_TITLES) // (len(labels) + 1), _SMALLEST_PART), _LARGEST_PART)
        for label in labels:
            text = body(sight, label, size) or ""
            if (cost := len(text.encode())) > room:
                break
            bodies[label], room = Markup(text), room - cost
    return _render("page.html", context | {"bodies": bodies})


def served(sight: Sight) -> str:
    return _render("page.html", _context(sight) | _figures(sight) | {"is_served": True})


def changes(sight: Sight, stage: str, rows: int) -> Json:
    """What a served page lacks, given what `seen` last told it."""
    context = _context(sight) | {"is_served": True}
    found: Json = {"seen": seen(sight), "pieces": _render("now.html", context), "rows": None}
    if stage != seen(sight)["stage"]:
        context |= _figures(sight, rows)
        found["pieces"] += _render("figures.html", context) + _render("rest.html", context)
        found["rows"] = _render("rows.html", context)
    return found


def seen(sight: Sight) -> Json:
    # A kill writes no event, and still ends the tries in flight.
    stage = f"{sight.state.events}-{sight.status.state}"
    return {"run": sight.run, "stage": stage, "rows": len(sight.state.archive.candidates)}


def body(sight: Sight, label: str, size: int = _SERVED_PART) -> str | None:
    """What a row shows once it is opened. None unless the log has this label."""
    state = sight.state
    others = {*state.abandoned, *state.once, *flights(sight.status)}
    if not (state.archive.get(label) or label in others):
        return None
    try:
        account = Account.of(sight.status.history, label)
    except Refused:
        # It has been sent out, and has recorded nothing yet.
        account = Account(label, None, "", sight.status.history.folder.evidence / label)
    texts = ((name, title, account.part(name)) for name, title in _TITLES.items())
    parts = [(n, title, cut := ends(text, size), cut != text) for n, title, text in texts if text]
    hints = sight.status.history.hints.anywhere
    return _render("body.html", {"account": account, "parts": parts, "hints": hints})


def policy(*, is_served: bool) -> str:
    """The Content-Security-Policy. It allows our own style and script, by their digests."""

    def allowed(name: str) -> str:
        digest = hashlib.sha256(_asset(name).encode()).digest()
        return f"'sha256-{base64.b64encode(digest).decode()}'"

    rules = ["default-src 'none'", f"style-src {allowed('page.css')}"]
    if is_served:
        rules += [f"script-src {allowed('live.js')}", "connect-src 'self'"]
    return "; ".join([*rules, "base-uri 'none'", "form-action 'none'"])


def _context(sight: Sight) -> Json:
    return {
        "status": sight.status,
        "start": sight.status.history.start,
        "state": sight.state,
        "archive": sight.state.archive,
        "result": sight.status.history.result,
        "figures": run_figures(sight.status.history),
        "is_by_cpu": is_verified_by_cpu(sight.status.history),
        "flying": flights(sight.status),
        "seen": seen(sight),
        "is_served": False,
        "hints": sight.status.history.hints.anywhere,
        "bodies": {},
    }


def _figures(sight: Sight, rows_seen: int = 0) -> Json:
    """All that takes longer as the run grows."""
    state, run = sight.state, sight.status.history.as_json()
    flying = [(label, sent.parent) for label, sent in flights(sight.status).items()]
    has_spent = any(state.spends)
    # As they were read, scores would chart the machine's load.
    levels = (state.archive.level(each).score for each in state.archive.candidates)
    rows = [row | {"score": level} for row, level in zip(run["rows"], levels, strict=True)]
    return {
        "run": run,
        "listed": _listed(sight, rows_seen),
        "by_time": chart.chart(rows, state.times, chart.time_axis),
        "by_spend": has_spent and chart.chart(rows, state.spends, chart.spend_axis),
        "is_levelled": rows != run["rows"],
        "nodes": family.tree(state.archive, flying),
        "flames": _flames(sight),
    }


def _flames(sight: Sight) -> list[tuple[str, Profile, list[flame.Box]]]:
    archive, folder = sight.state.archive, sight.status.history.folder
    rows = {"Baseline": archive.baseline} | ({"Best": archive.best} if archive.keeps else {})
    found = {title: Profile.read(folder.profile(row.label)) for title, row in rows.items()}
    return [(title, each, flame.boxes(each)) for title, each in found.items() if each]


def _listed(sight: Sight, rows_seen: int) -> list[str]:
    """The rows that a page lacks or has otherwise, newest first."""
    archive = sight.state.archive
    rows = archive.candidates[rows_seen:]
    if rows_seen and any(each.decision == "keep" for each in rows):
        once_best = [each for each in archive.candidates[:rows_seen] if each.decision == "keep"]
        rows += [*archive.revised_since(rows_seen), *once_best[-1:]]
    labels = {*flights(sight.status), *(str(each.label) for each in rows)}
    return sorted(labels, key=sight.state.places.__getitem__, reverse=True)


def _render(name: str, context: Json) -> str:
    return _environment().get_template(name).render(context)


@functools.cache
def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text("utf-8"))


def _runs(diff: str) -> Iterator[tuple[str, str]]:
    """Neighbouring lines that start alike, so that a long diff is a few elements."""
    for mark, lines in itertools.groupby(diff.removesuffix("\n").split("\n"), lambda s: s[:1]):
        yield mark, "".join(f"{line}\n" for line in lines)


def _cleaned(value: Any) -> Any:
    """Value by value: cut from the whole page, an unclosed escape would take markup with it."""
    return printable(value) if type(value) is str and not value.isprintable() else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        auto_reload=False,
        autoescape=True,
        finalize=_cleaned,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "duration": format_duration, "line": one_line}
    environment.filters["gist"] = gist
    environment.globals |= {
        "words": wording,
        "case_lines": case_lines,
        "glance": glance,
        "verdicts": verdicts,
        "whiskers": chart.whiskers,
        "to_answer": to_answer,
        "task_output": task_output,
        "as_json": json.dumps,
        "describe": describe,
        "runs": _runs,
        "asset": _asset,
        "policy": policy,
    }
    return environment
