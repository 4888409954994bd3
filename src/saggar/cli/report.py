"""`saggar report`."""

import contextlib
from pathlib import Path

import click

from saggar.cli import options, output, questions, results
from saggar.cli.progress import report_part, row_parts, task_parts
from saggar.report import markdown, page, wording
from saggar.report.history import History, state_beside
from saggar.report.measure import run_figures
from saggar.report.server import Server
from saggar.report.watch import Watch
from saggar.system import files
from saggar.system.durations import format_duration
from saggar.system.errors import Refused


@click.command(
    epilog=options.example(
        "saggar report my-pack --serve", "saggar report my-pack --html report.html"
    )
)
@click.argument("path", metavar="[PACK]", type=options.PATH, default=".")
@click.option("--manifest", type=options.PATH, help="The same as PACK.")
@click.option("--html", type=options.FILE, help="Write a page that needs no network.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print it for a pull request.")
@click.option("--serve", is_flag=True, help="Serve the page on loopback, and keep it up to date.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="P", help="For --serve. Default: a free one."
)
@options.state_dir
@options.as_json
def report(
    path: Path,
    manifest: Path | None,
    html: Path | None,
    as_markdown: bool,
    serve: bool,
    port: int | None,
    state_dir: Path | None,
    as_json: bool,
) -> None:
    """Print a run's history, during the run or after it."""
    if port is not None and not serve:
        raise Refused("--port is for --serve. Add that, or leave --port out.")
    if serve and (html or as_markdown):
        raise Refused("--serve does not go with --html or --markdown. Give one of them.")
    folder = state_dir or state_beside(manifest or path)
    if serve:
        _serve(folder, port or 0, as_json)
        return
    sight = Watch(folder).look()
    history = sight.status.history
    if html:
        files.write_atomically(html, page.standalone(sight).encode())
        output.say(f"Wrote {html}.", stderr=as_json or as_markdown)
    if as_json:
        text = {"markdown": markdown.render(history)} if as_markdown else {}
        output.json(history.as_json() | text)
    elif as_markdown:
        output.block(markdown.render(history))
    elif not html:
        _show(history)
        for asked in sight.status.questions:
            questions.show(asked, history.hints, stderr=False)


def _serve(folder: Path, port: int, as_json: bool) -> None:
    with contextlib.suppress(KeyboardInterrupt), Server(folder, port) as server:
        if as_json:
            output.json({"url": server.url})
        else:
            output.say(f"The report is at {server.url}")
            output.note("Ctrl-C ends this server, and leaves the run as it is.")
        server.serve_forever()


def _show(history: History) -> None:
    state, archive = history.state, history.state.archive
    for candidate in archive.candidates:
        output.say(*row_parts(state, candidate, history.hints))
    for task in sorted(state.once.values(), key=lambda task: task.position):
        output.say(*task_parts(task))
    for each in state.reports.values():
        output.say(report_part(each))
    if history.result.changes and not history.start.gate:
        output.say(results.verdict(history.result))
    reason = state.end and state.end.reason
    output.say((f"{history.outcome.capitalize()}{f': {reason}' if reason else '.'}", "bold"))
    facts = [wording.spent(state), format_duration(state.elapsed)]
    if archive.candidates:
        facts.insert(0, wording.tally(history.runs))
    output.say("; ".join(facts) + ".")
    baseline, best = run_figures(history)
    for name in best.metrics:
        output.say(f"  {wording.metric(name, best, baseline)}")
    results.show_cases(history.result.figures.after, history.result.cases)
    results.show_changes(history.result)
    if len(by_agent := history.as_json()["by_agent"]) > 1:
        for each in by_agent:
            gain = wording.score(each["gain"], state.unit)
            kept = f"kept {each['kept']} of {each['tries']}, for a gain of {gain}"
            output.say(f"  {each['agent']}: {kept}; {wording.spend(each['cost_usd'], 0)}")
    if state.abandoned:
        show = history.hints("show", next(reversed(state.abandoned)))
        output.say(f"These tries got no verdict: {', '.join(state.abandoned)}. See `{show}`.")
    for admission in state.admissions:
        output.say(wording.agent(admission))
