"""`saggar migrate`."""

from dataclasses import asdict

import click

from saggar.cli import options, output
from saggar.cli.progress import showing_progress
from saggar.migrate import migration as migrations
from saggar.pack import editions
from saggar.pack.model import Pack
from saggar.system.text import counted

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


@click.command(epilog=options.example("saggar migrate my-pack --verify --write"))
@options.pack_argument
@click.option("--to", type=int, metavar="N", help="The edition to reach. The next by default.")
@click.option("--verify", is_flag=True, help="Measure, to find variables that a scan cannot see.")
@click.option("--write", is_flag=True, help="Apply the diff. Edition 3 also needs --to 3.")
@options.as_json
def migrate(pack: Pack, to: int | None, verify: bool, write: bool, as_json: bool) -> int:
    """Print the diff that raises a pack's edition. Exits 1 if a person must port tasks first."""
    with showing_progress() as progress:
        migration = migrations.migrate(pack, to, verify=verify, write=write, progress=progress)
    if as_json:
        output.json(asdict(migration))
    else:
        for line in migration.diff.splitlines():
            output.say((line, _DIFF_STYLES.get(line[:1], "")))
        _explain(migration)
    return int(bool(migration.to_port))


def _explain(migration: migrations.Migration) -> None:
    if migration.unfollowed:
        hint = "" if migration.measurements else " For the judge's, --verify finds out."
        output.note(f"The scan could not follow these, which may read more variables.{hint}")
        output.note("\n".join(f"  {each}" for each in migration.unfollowed))
    for note in migration.notes:
        output.note(note)
    if migration.measurements:
        count = counted(migration.measurements, "measurement")
        output.note(f"The judge reads the same under both editions, by {count}.")
    if migration.to_port:
        output.note(
            "Nothing was written. Give these tasks `inputs`, then raise the edition yourself:"
        )
        output.note("\n".join(f"  {each}" for each in migration.to_port))
    elif migration.written:
        output.note(f"The pack is now edition {migration.to}.")
    elif migration.diff:
        output.note(f"Nothing was written. To apply this, add --to {migration.to} --write.")
    else:
        later = editions.EDITIONS.get(migration.to + 1)
        offer = f" With --to {later.number}, {later.adds}." if later else ""
        output.note(f"The pack is edition {migration.to} already.{offer}")
