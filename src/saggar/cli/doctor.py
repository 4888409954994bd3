"""`saggar doctor`."""

from dataclasses import asdict

import click

from saggar.canary.doctor import examine
from saggar.cli import options, output
from saggar.system import times

_STYLES = {"ok": "green", "warn": "yellow", "error": "red"}


@click.command(epilog=options.example("saggar doctor"))
@options.as_json
def doctor(as_json: bool) -> int:
    """Check git, bubblewrap, and each installed agent against last-green. Warnings exit 0."""
    findings = list(examine(times.now()))
    if as_json:
        output.json({"checks": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            words = " ".join(filter(None, [finding.name, finding.version, finding.message]))
            output.say((f"{finding.status:<6}", _STYLES[finding.status]), words)
            if finding.fix:
                output.say(f"        {finding.fix}")
        if not any(finding.standing for finding in findings):
            output.say("No agent CLI is installed. For one: saggar adapters install claude")
    return int(any(finding.status == "error" for finding in findings))
