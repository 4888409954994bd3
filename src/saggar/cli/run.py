"""`saggar run`."""

import shlex
import sys
from collections.abc import Callable
from typing import Any

import click

from saggar.cli import detach as detaching
from saggar.cli import options, output, results
from saggar.cli.progress import View, showing
from saggar.engine import run as engine
from saggar.engine import settings
from saggar.engine.lifecycle import Interrupted
from saggar.engine.record.hints import Hints
from saggar.engine.record.limits import Limits
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.summary import Summary
from saggar.engine.turns.admissions import NotAdmitted
from saggar.pack.model import Pack
from saggar.report.next_steps import to_deliver, to_go_on
from saggar.report.wording import spend, tally
from saggar.system.errors import Failed

_HEADLINES = {
    "finished": "Finished",
    "solved": "Solved",
    "budget": "Out of budget",
    "stopped": "Stopped",
    "escalated": "The agent asks for a person",
    "stalled": "Stalled",
    "error": "Failed",
}


_OPTIONS = [
    click.option(
        "--tries",
        "--iterations",
        "iterations",
        type=click.IntRange(min=0),
        metavar="N",
        help=f"How many changes to try in all. {Limits.iterations} by default, unless --until or "
        "--patience ends the run.",
    ),
    click.option("--max-cost", type=float, metavar="USD", help="Stop once this is spent."),
    click.option(
        "--max-time",
        callback=options.duration,
        metavar="TIME",
        help="Start no turn after, say, 8h. In a playbook, also stop what still runs.",
    ),
    click.option("--until", metavar="HH:MM", help="Start no turn after this local time."),
    click.option(
        "--patience",
        type=click.IntRange(min=1),
        metavar="N",
        help="Finish after N tries in a row without a keep.",
    ),
    click.option("--target", type=float, metavar="VALUE", help="Finish once the best reaches it."),
    click.option(
        "--max-wait",
        callback=options.duration,
        metavar="TIME",
        help="How long to wait out one usage limit or outage. 12h by default.",
    ),
    click.option("--detach", is_flag=True, help="Once it has begun, go on in the background."),
    click.option("--resume", is_flag=True, help="Go on with the last run."),
    click.option(
        "--fresh", is_flag=True, help="Archive an unfinished run, and start from its best."
    ),
    click.option("--no-early-stop", is_flag=True, help="Go on after the judge says solved."),
    click.option("--agent", metavar="NAME", help="Use this agent CLI, whatever the pack says."),
    options.agent_cmd,
    click.option("--model", metavar="MODEL", help="Use this model."),
    click.option(
        "--agent-version", metavar="VERSION", help="Install and use a release, or last-green."
    ),
    click.option("--rehearse", is_flag=True, help="Try the pack in a copy, with a scripted model."),
    click.option("--no-preflight", is_flag=True, help="Do not probe the agent or its login."),
    click.option("--no-verify", is_flag=True, help="Do not end by measuring the result afresh."),
    click.option("--parallel", type=int, metavar="N", help="Keep N tries in flight."),
    click.option("--strategy", metavar="NAME", help="greedy, best-first, or another package's."),
    click.option(
        "--wide", type=click.IntRange(min=0), metavar="N", help="Tries to make at once, first."
    ),
    click.option(
        "--ray", metavar="ADDRESS", help="Run those, slots and isolated tasks on a Ray cluster."
    ),
    options.answers,
    options.capabilities,
    options.max_input_bytes,
    options.state_dir,
    options.as_json,
]


def run_options(command: options.Command) -> options.Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command(epilog=options.example("saggar run my-pack --tries 100 --max-time 8h"))
@options.pack_with_settings
@run_options
def run(pack: Pack, **flags: Any) -> int:
    """Run a pack: propose, measure, and keep what is better."""
    if flags["resume"]:
        pack = settings.as_begun(pack, StateFolder.of(pack, flags["state_dir"]))
    return run_and_show(pack, **flags)


def run_and_show(
    pack: Pack,
    no_early_stop: bool,
    no_preflight: bool,
    no_verify: bool,
    as_json: bool,
    detach: bool,
    **flags: Any,
) -> int:
    view = View(on_sound=_detach(pack, flags, as_json) if detach else None)
    hints = None if flags["rehearse"] else Hints.of_pack(pack, flags["state_dir"])
    view.attend(hints, as_json=as_json)
    try:
        with showing(view, may_redraw=not detach) as progress:
            early_stop = False if no_early_stop else None
            flags |= {"preflight": not no_preflight, "verify": not no_verify}
            summary = engine.run(pack, early_stop=early_stop, progress=progress, **flags)
    except Interrupted as interrupt:
        _show(interrupt.summary, as_json)
        return 130
    except NotAdmitted as refusal:
        if refusal.pin is None:
            raise
        raise Failed(f"{refusal}:\n  {_again_with('--agent-version', refusal.pin)}") from None
    _show(summary, as_json)
    return 0 if summary.ok else 1


def _again_with(flag: str, value: str) -> str:
    """This command line, with the flag in place of any that it had."""
    words, kept = iter(sys.argv[1:]), []
    for word in words:
        if word == flag:
            next(words, None)
        elif not word.startswith(f"{flag}="):
            kept.append(word)
    end = kept.index("--") if "--" in kept else len(kept)
    return shlex.join(["saggar", *kept[:end], flag, value, *kept[end:]])


def _detach(pack: Pack, flags: dict[str, Any], as_json: bool) -> Callable[[], None]:
    if flags["rehearse"]:
        raise click.UsageError("--detach and --rehearse contradict each other. Give one of them.")
    folder = StateFolder.of(pack, flags["state_dir"])
    hints = Hints.of_pack(pack, folder.path)

    def tell(pid: int) -> None:
        if as_json:
            output.json({"pid": pid, "state_dir": str(folder.path), "output": str(folder.output)})
            return
        output.say(f"The run goes on in the background, and prints to {folder.output}.")
        output.say(f"  {hints('status', '--follow')}")
        output.say(f"  {hints('stop')}")

    let_go = detaching.fork(tell)
    return lambda: let_go(folder.output)


def _show(summary: Summary, as_json: bool) -> None:
    headline = _HEADLINES[summary.outcome] + (f": {summary.reason}" if summary.reason else ".")
    if not summary.ok:
        output.say((headline, "red"), stderr=True)
    show_way_on(summary)
    if as_json:
        output.json(summary.as_json())
        return
    _show_result(summary, headline)


def show_way_on(summary: Summary) -> None:
    if summary.runs and not summary.scripted:
        run = summary.runs.present
        results.show_steps(to_go_on(run.state, run.hints), stderr=True)


def _show_result(summary: Summary, headline: str) -> None:
    assert summary.runs
    result, is_measured = summary.runs.result, not summary.runs.present.start.gate
    if result.changes and is_measured and not summary.scripted:
        output.say(results.verdict(result))
    if summary.ok:
        output.say((headline, "bold"))
    if summary.rows:
        spent = spend(summary.cost_usd, summary.unpriced_turns, summary.cost_estimated)
        output.say(f"{tally(summary.runs)}; {spent}.")
        results.show_changes(result)
    elif summary.tasks:
        output.say(f"The work is in {summary.workspace}.")
    if summary.suspect:
        labels = ", ".join(map(str, summary.suspect))
        output.say((f"These keeps are suspect: {labels}. Read each before you merge.", "yellow"))
    if summary.scripted:
        output.say("The model was scripted, so this shows that the pack runs and no more.")
    else:
        run = summary.runs.present
        results.show_steps(to_deliver(run.state, result, run.hints))
