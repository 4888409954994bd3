"""`saggar verify`, `drop` and `land`."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from saggar.cli import options, output, results
from saggar.cli.progress import View, showing
from saggar.deliver import drop as dropping
from saggar.deliver import land as landing
from saggar.deliver import verify as verifying
from saggar.engine import settings
from saggar.engine.judging.comparison import CONFIDENCE, PAIRS, Comparison
from saggar.engine.record.hints import Hints
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.search.verifying import Verification
from saggar.pack.load import load_pack
from saggar.pack.model import Pack
from saggar.report.next_steps import to_deliver, to_measure_again
from saggar.report.wording import headline, movement, rounded, score, tally
from saggar.system.text import counted, one_line

_LABEL = re.compile(r"(\d+\.)?[wefd]?\d+|e[0-9a-f]{7}")
_TOLD = {"calls": "Calls:", "first_pass": "First pass:"}
_SHARES = {
    "earns": ("earns its place", "green"),
    "masked": ("gained by itself, though a later change hides that", ""),
    "nothing": ("earns nothing", "yellow"),
    "needed": ("cannot be taken out alone", ""),
    "conflict": ("cannot be taken out alone", ""),
    "unknown": ("could not be measured", "red"),
}


class _Measuring(View):
    def phase(self, name: str) -> None:
        """Each of many readings passes through the graph, which is one phase to a person."""
        super().phase("measure")


@click.command(epilog=options.example("saggar verify my-pack --each"))
@options.pack_argument
@click.option(
    "--runs",
    type=click.IntRange(min=2),
    metavar="N",
    help=f"Readings of each side. {PAIRS} by default, and fewer if the judge has no noise.",
)
@click.option("--each", is_flag=True, help="Also measure the best without each change.")
@options.capabilities
@options.state_dir
@options.as_json
def verify(
    pack: Pack,
    runs: int | None,
    each: bool,
    capabilities: tuple[str, ...],
    state_dir: Path | None,
    as_json: bool,
) -> int:
    """Measure the baseline and the best afresh. Exits 1 if the gain is not there."""
    with showing(_Measuring()) as progress:
        verdict = verifying.verify(
            _as_run(pack, state_dir),
            state_dir,
            progress,
            runs=runs,
            each=each,
            capabilities=capabilities,
        )
    if as_json:
        output.json(verdict.as_json())
    else:
        _show_verdict(verdict, replace(Hints.of_pack(pack, state_dir), capabilities=capabilities))
    return 0 if verdict.holds else 1


def _show_verdict(verdict: Verification, hints: Hints) -> None:
    unit = verdict.result.unit
    if verdict.result.changes:
        before, after = verdict.result.estimate
        output.say(f"In the run:  {movement(before.score, after.score, unit)}")
    for title, found in {"Afresh:": verdict.comparison, "Holdout:": verdict.holdout}.items():
        if found and found.gain:
            own = "s" if found.is_by_cpu else unit if found is verdict.comparison else ""
            output.say(f"{title:13}{movement(*found.means, own)}; {_gain(found, own)}")
    if figures := verdict.comparison.figures:
        results.show_cases(figures.after, verdict.comparison.cases)
    for check in verdict.checks:
        if check["name"] in _TOLD and check["status"] not in ("fail", "error"):
            output.say(f"{_TOLD[check['name']]:13}{check['reason']}")
    if verdict.holds and verdict.was_overstated:
        output.say(("The run's figure lies above the gain that is measured afresh.", "yellow"))
    for share in verdict.each:
        facts = share.reason or (_gain(share.comparison, unit) if share.comparison else "")
        output.say(f"{share.change.label:>4}  {one_line(headline(share.change), 90)}")
        output.say("      ", _SHARES[share.verdict], f": {facts}")
        if share.own and share.own.gain:
            output.say(f"      over its parent: {_gain(share.own, unit)}")
    if idle := [str(share.change.label) for share in verdict.each if share.verdict == "nothing"]:
        command = hints("drop", idle[0])
        output.say(f"Keeps that earn nothing: {', '.join(idle)}. Take one out with: {command}")
    output.say((verdict.reason, "bold" if verdict.holds else "red"))
    if verdict.evidence and not verdict.holds:
        output.say(f"The judge's output is in {verdict.evidence}.")
    results.show_steps(to_measure_again(verdict.result, hints))


def _gain(found: Comparison, unit: str) -> str:
    gain = found.tiebreak_gain if found.tiebreak_gain and found.tiebreak_gain.mean else found.gain
    assert gain
    unit = "in the tiebreak" if gain != found.gain else "s" if found.is_by_cpu else unit
    words = f"a gain of {score(gain.mean, unit)}"
    words += " in CPU time" * found.is_by_cpu
    pairs = counted(len(found.best), "pair")
    if gain.low == gain.high:
        return f"{words}, the same in {pairs} of readings"
    span = f"{rounded(gain.low, gain.high)} to {rounded(gain.high, gain.low)}"
    return f"{words} ({CONFIDENCE:.0%} interval {span}, {pairs})"


@click.command(epilog=options.example("saggar drop my-pack 3"))
@click.argument("words", metavar="[PACK] N", nargs=-1, required=True)
@click.option("--manifest", type=options.PATH, help="The same as PACK.")
@click.option("--why", metavar="TEXT", help="Your reason, for later turns and the reviewer.")
@options.capabilities
@options.state_dir
@options.as_json
def drop(
    words: tuple[str, ...],
    manifest: Path | None,
    why: str | None,
    capabilities: tuple[str, ...],
    state_dir: Path | None,
    as_json: bool,
) -> None:
    """Take change N out of the result, make the later ones again, and measure what is left."""
    *path, label = words
    if len(path) + bool(manifest) > 1 or (not path and not _LABEL.fullmatch(label)):
        raise click.UsageError("Give the pack and then one change, as in `saggar drop my-pack 3`.")
    pack = _as_run(load_pack(manifest or Path(*path)), state_dir)
    with showing(_Measuring()) as progress:
        done = dropping.drop(pack, label, state_dir, progress, capabilities, why)
    row, result, (before, best) = done.row, done.runs.result, (e.score for e in done.figures)
    if as_json:
        kept = len(done.runs.present.state.archive.kept)
        figures = {"before": before, "best": best, "kept": kept, "result": result.as_json()}
        output.json({"dropped": row.dropped, **figures, "row": row.as_row()})
        return
    went = movement(before, best, result.unit)
    output.say((f"Dropped {done.name}.", "bold"), f" Read side by side, the best went {went}.")
    if row.emptied:
        output.say(f"Gone too, with nothing left to do: {', '.join(map(str, row.emptied))}.")
    output.say(f"{tally(done.runs)}.")
    results.show_changes(result)
    run = done.runs.present
    results.show_steps(to_deliver(run.state, result, run.hints))


@click.command(epilog=options.example("saggar land my-pack", "saggar land my-pack --squash --pr"))
@options.pack_argument
@click.option("--branch", metavar="NAME", help="In place of saggar- and the pack's name.")
@click.option("--squash", is_flag=True, help="Make one commit, and not one for each change.")
@click.option("--pr", is_flag=True, help="Push the keeps alone, and open a GitHub pull request.")
@click.option("--unverified", is_flag=True, help="Land whether or not the gain holds.")
@options.capabilities
@options.state_dir
@options.as_json
def land(pack: Pack, state_dir: Path | None, as_json: bool, **flags: Any) -> None:
    """Put the verified result on a new branch of your repository. Your files stay as they are."""
    with showing(_Measuring()) as progress:
        landed = landing.land(_as_run(pack, state_dir), state_dir, progress, **flags)
    if as_json:
        commands = [each.command for each in landed if each.command]
        output.json({"landed": list(map(asdict, landed)), "commands": commands})
        return
    for each in landed:
        _show_landed(each)


def _as_run(pack: Pack, state_dir: Path | None) -> Pack:
    return settings.as_begun(pack, StateFolder.of(pack, state_dir))


def _show_landed(landed: landing.Landed) -> None:
    of = "" if landed.place == "." else f" of {landed.place}"
    if landed.command is None:
        output.say(f"{landed.base or 'Your code'} has all the kept changes{of} already.")
        return
    if landed.patch:
        why = f"Git does not track the source{of}"
        if landed.repository:
            why = f"The run began with work{of} that you have not committed"
        where = "" if landed.command.startswith("git -C") else ", in your own folder"
        output.say(f"{why}, so the kept changes are a patch. To apply it{where}:")
    else:
        added = counted(len(landed.commits), "new commit") if landed.commits else "nothing new"
        output.say((f"The branch {landed.branch} in {landed.repository} has {added}.", "bold"))
        for commit in landed.commits:
            output.say(f"  {commit['commit'][:8]}  {commit['subject']}")
        if landed.pull_request:
            output.say(f"Its pull request, against {landed.base}, is {landed.pull_request}")
            return
        if landed.other_commits:
            output.say("To take the keeps alone:")
        else:
            is_own = landed.command.startswith("git -C")
            output.say("To merge it:" if is_own else "To merge it, in your own clone:")
    output.say(f"  {landed.command}")
