"""`saggar check`, `disclose` and `schema`."""

import statistics
from collections.abc import Mapping
from pathlib import Path

import click

from saggar.cli import options, output
from saggar.cli.progress import showing_progress
from saggar.engine.check import check as check_pack
from saggar.engine.record.measured import Reading
from saggar.onboard import profiler
from saggar.pack import disclosure, manifest
from saggar.pack.model import Pack
from saggar.pack.schema import json_schema
from saggar.report.wording import score
from saggar.system.text import counted

_CASES_SHOWN = 12


@click.command(epilog=options.example("saggar disclose my-pack --json"))
@options.pack_with_settings
@options.as_json
def disclose(pack: Pack, as_json: bool) -> None:
    """Say what a pack can reach. Runs none of its commands."""
    if as_json:
        output.json(disclosure.disclose(pack).as_json())
    else:
        show_disclosure(disclosure.disclose(pack))


@click.command(epilog=options.example("saggar check my-pack --runs 10"))
@options.pack_with_settings
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Measure N times, to see the noise.",
)
@options.state_dir
@options.as_json
def check(pack: Pack, runs: int, state_dir: Path | None, as_json: bool) -> int:
    """Check a pack, and try its judge in a throwaway copy of the workspace."""
    disclosed = disclosure.disclose(pack)
    if not as_json:
        show_disclosure(disclosed)
    with showing_progress() as progress:
        findings = check_pack(pack, state_dir, progress, runs)
    for warning in findings.warnings:
        output.warn(warning)
    if findings.failure:
        output.error(findings.failure)
    if as_json:
        output.json(findings.as_json() | {"disclosure": disclosed.as_json()})
    elif not findings.failure:
        if findings.reading and (judge := pack.manifest.judge):
            show_cases(findings.reading, judge)
            measured = f"{judge.objective} = {score(findings.reading.score)}"
            output.say(
                f"Measured {measured}; {judge.direction} is better. {findings.reading.note}".strip()
            )
        if findings.reading and findings.reading.metrics:
            output.say(f"Metrics: {findings.reading.metrics_text}.")
        if spread := findings.spread:
            low, high, deviation = (f"{spread[key]:.6g}" for key in ("min", "max", "stdev"))
            output.say(f"{runs} readings run from {low} to {high}; standard deviation {deviation}.")
        for line in filter(None, [findings.calls, *profiler.in_words(findings.profile)]):
            output.say(line)
        if findings.selftest:
            good, bad = (score(statistics.fmean(each)) for each in findings.selftest.values())
            output.say(f"The selftest passed: good {good}, bad {bad}.")
        output.say(("The pack is ready to run.", "green"))
    return 1 if findings.failure else 0


@click.command(epilog=options.example("saggar schema > crucible.schema.json"))
def schema() -> None:
    """Print the manifest's JSON Schema, for editors."""
    output.json(json_schema())


def show_cases(
    reading: Reading,
    judge: manifest.Judge,
    remarks: Mapping[str, str] = {},
    *,
    stderr: bool = False,
) -> None:
    """Those in focus come first, and a long list is cut short."""
    if not (cases := reading.cases):
        return
    names = sorted(cases, key=lambda name: not judge.in_focus(name))[:_CASES_SHOWN]
    values = {
        name: f"{float(f'{cases[name].value:.4g}'):.10g} {cases[name].unit}" for name in names
    }
    left, right = (max(map(len, column)) for column in (names, values.values()))
    lines = [f"The suite has {counted(len(cases), 'case')}:"]
    for name, value in values.items():
        remark = remarks.get(name, "") if judge.in_focus(name) else "not in focus"
        lines.append(f"  {name:{min(left, 80)}}  {value:>{right}}  {remark}".rstrip())
    if more := len(cases) - len(names):
        lines.append(f"  and {more:,} more, which --json lists")
    for line in lines:
        output.say(line, stderr=stderr)


def show_disclosure(disclosed: disclosure.Disclosure) -> None:
    output.say((f"Edition {disclosed.edition}. What this pack can reach:", "bold"))
    for sentence in disclosed.sentences():
        output.say(f"  - {sentence}")
    output.say(f"Exposure digest: {disclosed.digest}")
