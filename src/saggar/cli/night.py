"""`saggar status`, `stop`, `steer` and `answer`."""

import time
from pathlib import Path

import click

from saggar.cli import options, output, questions, results
from saggar.cli.progress import STYLES, View, showing
from saggar.engine import control
from saggar.engine.record.hints import Hints
from saggar.engine.record.live import doing
from saggar.engine.record.log import Follower
from saggar.engine.record.state_folder import StateFolder
from saggar.report import glance, wording
from saggar.report.history import state_beside
from saggar.report.next_steps import to_go_on
from saggar.report.status import Status
from saggar.system.durations import format_duration
from saggar.system.errors import Refused

_path = click.argument("path", metavar="[PACK]", type=options.PATH, default=".")
_manifest = click.option("--manifest", type=options.PATH, help="The same as PACK.")


@click.command(epilog=options.example("saggar status my-pack --follow"))
@_path
@_manifest
@click.option("--follow", is_flag=True, help="Watch until the run ends. Ctrl-C leaves it running.")
@options.state_dir
@options.as_json
def status(
    path: Path, manifest: Path | None, follow: bool, state_dir: Path | None, as_json: bool
) -> None:
    """Say whether a run is running, waiting, ended or dead, and how far it has come."""
    folder = StateFolder(state_dir or state_beside(manifest or path))
    if follow:
        _follow(folder)
    _show(Status.read(folder), as_json)


@click.command(epilog=options.example("saggar stop my-pack"))
@_path
@_manifest
@click.option("--now", is_flag=True, help="Do not wait for the turn in hand to be judged.")
@options.state_dir
@options.as_json
def stop(
    path: Path, manifest: Path | None, now: bool, state_dir: Path | None, as_json: bool
) -> None:
    """Stop a run once the turn in hand has been judged. Returns when the run has ended."""
    folder = StateFolder(state_dir or state_beside(manifest or path))
    if not doing(folder):
        Status.read(folder)
        output.note("No run is under way.")
    elif not now:
        output.note("The run stops once the turn in hand is judged. To stop at once, add --now.")
    if orphans := control.stop(folder, now=now):
        output.note(f"Stopped {orphans} of the processes that the dead run had left behind.")
    _show(Status.read(folder), as_json)


@click.command(epilog=options.example("saggar steer my-pack 'Leave the parser alone.'"))
@click.argument("words", metavar="[PACK] TEXT", nargs=-1, required=True)
@_manifest
@options.as_json
def steer(words: tuple[str, ...], manifest: Path | None, as_json: bool) -> None:
    """Add to STEER.md, which the agent is shown from its next turn on."""
    pack, text = options.pack_and_word(words, manifest, "saggar steer my-pack 'Try a cache.'")
    if not options.is_pack(pack):
        raise Refused(f"There is no pack in {pack.absolute()}. Give its folder before the text.")
    path = control.steer(pack if pack.is_dir() else pack.parent, text)
    if as_json:
        output.json({"written": str(path)})
    else:
        output.say(
            f"Added to {path}. The agent sees it from its next turn on, until you remove it."
        )


@click.command(epilog=options.example("saggar answer my-pack gate.ship=yes"))
@click.argument("words", metavar="[PACK] ROUTE.QUESTION=LABEL...", nargs=-1, required=True)
@_manifest
@options.state_dir
@options.as_json
@click.pass_context
def answer(
    context: click.Context,
    words: tuple[str, ...],
    manifest: Path | None,
    state_dir: Path | None,
    as_json: bool,
) -> None:
    """Answer a question that a run waits on. `saggar status` shows it."""
    has_pack = "=" not in words[0] or options.is_pack(Path(words[0]))
    if has_pack and len(words) == 1:
        raise click.UsageError("Give the answer too, as in `saggar answer my-pack gate.ship=yes`.")
    given = options.pairs(context, context.command.params[0], words[has_pack:])
    folder = StateFolder(state_dir or state_beside(manifest or Path(*words[:has_pack])))
    found = Status.read(folder)
    control.answer(folder, given)
    if as_json:
        output.json({"answered": given, "running": bool(found.doing)})
    else:
        output.say("Answered.")
        if not found.doing:
            results.show_steps(to_go_on(found.history.state, found.history.hints))


def _follow(folder: StateFolder) -> None:
    follower = Follower(folder.log)
    follower.catch_up()
    view = View(elapsed=Status.read(folder).elapsed)
    view.state, view.hints = follower.state, Hints.of(folder.path, follower.state.start)
    for candidate in follower.state.archive.candidates[-10:]:
        view.row(candidate)
    with showing(view):
        while True:
            now = doing(folder)
            for event in follower.catch_up():
                view.event(event)
            if now is None:
                return
            view.phase(now.phase)
            view.activity(now.activity)
            view.slots = now.slots
            time.sleep(0.2)


def _show(found: Status, as_json: bool) -> None:
    if as_json:
        output.json(found.as_json())
        return
    state, archive, now = found.history.state, found.history.state.archive, found.doing
    output.say((f"{found.state.capitalize()}: ", "bold"), _doing(found))
    for line in glance.slots(state, now.slots) if now else ():
        output.say(f"  {line}")
    for asked in found.questions:
        questions.show(asked, found.history.hints, stderr=False)
    facts = [wording.spent(state), format_duration(int(found.elapsed))]
    if archive.candidates:
        facts.insert(0, wording.tally(found.history.runs))
    if (result := found.history.result).verdict:
        output.say(results.verdict(result))
    output.say("; ".join(facts) + ".")
    results.show_changes(result)
    if bars := glance.chart(archive):
        output.say("Scores: ", *((bar, STYLES.get(kind, "dim")) for bar, kind in bars))
    if now and (used := glance.limits_used(state, found.elapsed)):
        output.say(used)
    results.show_steps(found.next_steps(found.history.hints))


def _doing(found: Status) -> str:
    state = found.history.state
    if found.doing and state.waiting:
        return glance.wait(state.waiting)
    if found.doing and found.questions:
        return f"for an answer (process {found.doing.pid})"
    if found.doing:
        step = ", ".join(filter(None, [glance.at_work_on(state), found.doing.phase]))
        return f"{step} (process {found.doing.pid})"
    if state.end:
        return f"{state.end.outcome}. {state.end.reason}".strip()
    return "it was killed, or its machine went down."
