"""`saggar report`."""

from pathlib import Path

import click

from saggar.cli import options, output
from saggar.cli.progress import row_parts
from saggar.pack.model import STATE_FOLDER
from saggar.report import page, wording
from saggar.report.history import History
from saggar.system import files
from saggar.system.durations import format_duration
from saggar.system.text import gist


@click.command(epilog=options.example("saggar report my-pack --html report.html"))
@click.argument("path", metavar="[PACK]", type=options.PATH, default=".")
@click.option("--manifest", type=options.PATH, help="The same as PACK.")
@click.option("--html", type=options.FILE, help="Write a page that needs no network.")
@options.state_dir
@options.as_json
def report(
    path: Path, manifest: Path | None, html: Path | None, state_dir: Path | None, as_json: bool
) -> None:
    """Print a run's history, during the run or after it."""
    # The manifest is not read, so a run can be looked at whatever has become of that.
    named = manifest or path
    history = History.read(state_dir or (named.parent if named.is_file() else named) / STATE_FOLDER)
    if html:
        files.write_atomically(html, page.render(history).encode())
        output.say(f"Wrote {html}.", stderr=as_json)
    if as_json:
        output.json(history.as_json())
    elif not html:
        _show(history)


def _show(history: History) -> None:
    state, reason = history.state, history.state.shutdown.get("reason")
    for row in state.rows:
        output.say(*row_parts(row))
    for name, task in state.once.items():
        output.say(f"{task['status']:<8}{name}  {gist(task['reason'], 400)}".rstrip())
    output.say((f"{history.outcome.capitalize()}{f': {reason}' if reason else '.'}", "bold"))
    facts = [wording.spend(state.cost_usd, state.unpriced_turns), format_duration(state.elapsed)]
    if state.rows:
        facts.insert(0, wording.tally(state.kept, state.rows, state.best["score"]))
    output.say("; ".join(facts) + ".")
    for admission in state.admissions:
        output.say(wording.agent(admission))
