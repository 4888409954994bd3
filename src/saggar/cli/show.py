"""`saggar show`."""

from pathlib import Path

import click

from saggar.cli import options, output, results
from saggar.cli.progress import decision_part
from saggar.report.account import PARTS, Account
from saggar.report.history import History, state_beside
from saggar.report.wording import metrics
from saggar.system.text import ends

_TITLES = {"diff": "The change", "transcript": "The agent's turn", "judge": "The judge's output"}
_ENTRY_SIZES = {"diff": None, "transcript": 1200, "judge": 4000}
_PART_SIZE = 12_000


@click.command(epilog=options.example("saggar show my-pack 3", "saggar show 3 --judge"))
@click.argument("words", metavar="[PACK] N", nargs=-1, required=True)
@click.option("--prompt", is_flag=True, help="Print only what the agent was told.")
@click.option("--transcript", is_flag=True, help="Print only what it said and did.")
@click.option("--judge", is_flag=True, help="Print only the output of the commands that judged.")
@click.option("--diff", is_flag=True, help="Print only the change.")
@click.option("--manifest", type=options.PATH, help="The same as PACK.")
@options.state_dir
@options.as_json
def show(
    words: tuple[str, ...],
    manifest: Path | None,
    state_dir: Path | None,
    as_json: bool,
    **only: bool,
) -> None:
    """Explain one try. N is its label, such as 3, w2 or 1.3, or the name of a playbook's task."""
    pack, label = options.pack_and_word(words, manifest, "saggar show my-pack 3")
    account = Account.of(History.read(state_dir or state_beside(pack)), label)
    if as_json:
        output.json(account.as_json())
    elif not any(only.values()):
        _overview(account)
    for name in PARTS if not as_json else ():
        if only[name] and (text := account.part(name)):
            output.block(text)
        elif only[name]:
            output.note(f"There is no {name} of try {label}. {_why_missing(account)}".strip())


def _overview(account: Account) -> None:
    output.say((f"Try {account.label}", "bold"))
    if candidate := account.candidate:
        output.say("  decision  ", decision_part(candidate))
        facts = {
            "score": account.score,
            "metrics": metrics(candidate.reading),
            "change": candidate.change,
            "why": candidate.rationale,
            "aim": candidate.aim,
            "repaired": "; ".join(candidate.repairs or ()),
            "parent": "" if candidate.parent is None else str(candidate.parent),
            "builds on": account.carries and f"{', '.join(account.carries)}, which lands too",
            "checks": ", ".join(
                each.name + ("" if each.status == "pass" else f" ({each.status})")
                for each in candidate.checks
            ),
            "cold": candidate.check("first_pass").reason * (candidate.decision == "keep"),
            "commit": " ".join(each[:12] for each in (candidate.commits or {}).values()),
        }
        for name, value in facts.items():
            if value:
                output.say(f"  {name:10}{value}")
    if account.reason:
        output.say(f"  reason    {account.reason}")
    if account.output:
        output.say(("\nIts output", "bold"))
        output.block(ends(account.output, _PART_SIZE))
    if candidate and candidate.reading.cases:
        changes = account.case_changes
        output.say(("\nCases", "bold"), ", beside the best at the time" * bool(changes))
        results.show_cases(candidate.reading, changes)
    for name, title in _TITLES.items():
        if text := ends(account.part(name, _ENTRY_SIZES[name]), _PART_SIZE):
            whole = "" if text == account.part(name) else f" (cut short; --{name} prints all of it)"
            output.say((f"\n{title}", "bold"), whole)
            output.block(text)
    where = f"The files are in {account.folder}." if account.steps else _why_missing(account)
    prompt = " --prompt prints what the agent was told." if account.part("prompt") else ""
    if where:
        output.say((f"\n{where}{prompt}", "dim"))


def _why_missing(account: Account) -> str:
    is_old = account.candidate and account.candidate.evidence is None
    return "The release that made this try kept no prompt and no whole output." if is_old else ""
