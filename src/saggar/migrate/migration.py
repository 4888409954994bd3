"""Working out what a pack needs in order to behave the same under a later edition."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from saggar.engine.check import room_for, throwaway_workspace
from saggar.engine.judging.judge import Judge
from saggar.engine.record.archive import Archive
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Reading
from saggar.engine.record.progress import Progress
from saggar.migrate import needed, rewrite
from saggar.pack import editions, host_env
from saggar.pack.editions import Edition
from saggar.pack.fields import split_reference
from saggar.pack.model import Pack
from saggar.pack.scan.commands import Scan
from saggar.pack.scripts import keyed_commands
from saggar.pack.toml_lines import key_lines, line_of
from saggar.system import files
from saggar.system.errors import Refused
from saggar.system.text import decode_document


@dataclass
class Migration:
    edition: int
    to: int
    diff: str = ""
    declared: dict[str, dict[str, str]] = field(default_factory=dict)
    unfollowed: list[str] = field(default_factory=list)
    to_port: list[str] = field(default_factory=list)
    measurements: int = 0
    notes: list[str] = field(default_factory=list)
    written: bool = False


def migrate(
    pack: Pack, to: int | None, *, verify: bool, write: bool, progress: Progress
) -> Migration:
    now, target = pack.edition, _target(pack, to, write)
    migration = Migration(now.number, target.number)
    if target == now:
        return migration
    if target.declared_env and not now.declared_env:
        _scan(pack, migration)
        if verify:
            _verify(pack, migration, progress)
    if target.declared_inputs and not now.declared_inputs:
        migration.to_port = list(_to_port(pack))
    before = pack.files[pack.path.name]
    after = rewrite.rewritten(before, target.number, migration.declared)
    old, new = (decode_document(data).splitlines() for data in (before, after))
    name = pack.path.name
    migration.diff = "\n".join(difflib.unified_diff(old, new, name, name, lineterm=""))
    if write and not migration.to_port:
        if pack.path.read_bytes() != before:
            raise Refused(f"{pack.path} changed meanwhile, so nothing was written. Try again.")
        files.write_atomically(pack.path.resolve(), after, mode=pack.path.stat().st_mode)
        migration.written = True
    return migration


def _target(pack: Pack, to: int | None, write: bool) -> Edition:
    now = pack.edition
    if to is None:
        # Past declared variables an edition is written only by name, so a repeat changes nothing.
        stays = now.declared_env and (write or all(task.op for task in pack.plan.tasks))
        return now if stays else editions.EDITIONS.get(now.number + 1, now)
    try:
        target = editions.edition_of(to)
    except ValueError as error:
        raise Refused(f"--to {error}") from None
    if to < now.number:
        raise Refused(f"The pack is edition {now.number}, and migrate never lowers an edition.")
    return target


def _scan(pack: Pack, migration: Migration) -> None:
    source = decode_document(pack.files[pack.path.name])
    for table, commands in pack.host_commands.items():
        scan = Scan.of(pack)
        for command in commands:
            scan.command(command, _origin(pack, source, table, command))
        given = {*host_env.BASE, *host_env.ENGINE_SET}
        names = sorted(name for name in scan.reads.keys() - given if host_env.NAME.fullmatch(name))
        migration.declared[table] = {name: f"read at {scan.reads[name]}" for name in names}
        migration.unfollowed += dict.fromkeys(scan.unfollowed)


def _origin(pack: Pack, source: str, table: str, command: str) -> str:
    if table == "workflow" and pack.manifest.workflow.file:
        task = next(task for task in pack.plan.tasks if task.command == command)
        return f"{pack.manifest.workflow.file}, in the task {task.name}"
    lines = key_lines(source)
    key = next(key for key, each in keyed_commands(pack) if each == command and key[0] == table)
    return f"{pack.path.name}:{line_of(key, lines)}"


def _verify(pack: Pack, migration: Migration, progress: Progress) -> None:
    if unrun := [f"[{table}]" for table in pack.host_commands if table != "judge"]:
        migration.notes.append(
            f"The commands of {' and '.join(unrun)} can have outside effects, "
            "so they were scanned and not run."
        )
    if pack.manifest.judge is None:
        return
    declared = migration.declared["judge"]
    with throwaway_workspace(pack, None, progress) as (context, checkout, commits):
        quiet = replace(context, progress=Progress())
        judge = Judge.of(pack, quiet)
        evidence = Evidence(context.scratch / "evidence", context.mask)
        room = room_for(pack, context, checkout, commits, evidence, context.scratch)

        def narrowed(names: Sequence[str]) -> host_env.HostEnv:
            return host_env.HostEnv("[judge]", inherits=False, optional=(*declared, *names))

        def measure(names: Sequence[str]) -> Reading:
            migration.measurements += 1
            progress.phase(f"measurement {migration.measurements}")
            return replace(judge, shell=replace(judge.shell, host_env=narrowed(names))).measure(
                room.enter(commits), evidence, Archive()
            )

        withheld = host_env.inherited(context.environ).keys() - narrowed([]).grant(context.environ)
        found = needed.smallest_set(measure, sorted(filter(host_env.NAME.fullmatch, withheld)))
    declared |= dict.fromkeys(found, "the reading changes without it")


def _to_port(pack: Pack) -> Iterator[str]:
    silent = {task.name for task in pack.plan.tasks if task.op in ("propose", "apply")}
    for task in pack.plan.tasks:
        # Its item and a review reach a prompt in every edition, and a route only decides.
        implied = {split_reference(each)[0] for each in (task.over, task.when) if each}
        sources = [name for name in task.depends_on if name not in silent | implied]
        if task.is_turn and sources:
            yield f"{task.name}: its prompt gets the whole output of {', '.join(sources)}"
        elif task.command:
            reads = Scan.of(pack).command(task.command, "its command").reads
            for name in sorted(reads.keys() & {"CRUCIBLE_INPUTS", "CRUCIBLE_INPUTS_FILE"}):
                yield f"{task.name}: {reads[name]} reads {name}"
