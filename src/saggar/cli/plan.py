"""`saggar plan`."""

from dataclasses import asdict
from pathlib import Path

import click

from saggar.cli import options, output
from saggar.cli.progress import showing_progress
from saggar.engine.plan_run import run_plan_file
from saggar.pack import drawing
from saggar.pack.load import load_pack
from saggar.pack.model import Pack
from saggar.pack.plan_file import compile_pack, read_plan

_FILE_HELP = "A plan in TOML or JSON, or the output of `plan compile`."
_manifest = click.option(
    "--manifest", type=options.PATH, help="The pack that gives the edition, agent and workspace."
)


@click.group(epilog=options.example("saggar plan compile my-pack > plan.json"))
def plan() -> None:
    """Compile, draw and run graphs of tasks."""


@plan.command("compile", epilog=options.example("saggar plan compile my-pack > plan.json"))
@options.pack_argument
@click.option("--json", is_flag=True, expose_value=False, help="The output is JSON either way.")
def compile_(pack: Pack) -> None:
    """Print a pack's workflow as canonical JSON."""
    output.raw(compile_pack(pack))


@plan.command(epilog=options.example("saggar plan show --file plan.toml --mermaid"))
@click.argument("path", metavar="[PACK]", type=options.PATH, required=False)
@click.option("--file", type=options.PATH, help=_FILE_HELP)
@_manifest
@click.option("--mermaid", is_flag=True, help="Draw it as a Mermaid flowchart.")
@options.as_json
def show(
    path: Path | None, file: Path | None, manifest: Path | None, mermaid: bool, as_json: bool
) -> None:
    """Draw the graph of a plan file, or of a pack's workflow."""
    named = path or manifest
    if file:
        graph = read_plan(file, load_pack(named) if named else None).plan
    else:
        graph = load_pack(named or ".").plan
    if as_json:
        output.json(graph.as_json())
    else:
        output.say(drawing.as_mermaid(graph) if mermaid else drawing.as_text(graph))


@plan.command(epilog=options.example("saggar plan run --file plan.toml --agent-cmd ./stand-in.sh"))
@click.option("--file", type=options.PATH, required=True, help=_FILE_HELP)
@_manifest
@click.option("--agent-cmd", metavar="CMD", help="A shell command that stands in for the agent.")
@options.capabilities
@options.max_input_bytes
@options.as_json
def run(
    file: Path,
    manifest: Path | None,
    agent_cmd: str | None,
    capabilities: tuple[str, ...],
    max_input_bytes: int | None,
    as_json: bool,
) -> int:
    """Run a plan once, in a pack's workspace or else in the current folder."""
    pack = load_pack(manifest) if manifest else None
    with showing_progress() as progress:
        report = run_plan_file(
            file, pack, agent_cmd, frozenset(capabilities), progress, max_input_bytes
        )
    if not report.valid:
        output.error(f"The plan failed: {report.reason}")
    if as_json:
        output.json(asdict(report))
    elif report.valid:
        output.say(("Every required task passed.", "green"))
    return 0 if report.valid else 1
