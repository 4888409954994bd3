"""Taking one keep out of the best."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from saggar.deliver import sides
from saggar.deliver.gauge import Gauge
from saggar.deliver.reopening import away_from_best, reopened
from saggar.engine.parts import Parts
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.progress import Progress
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.search.referee import with_median
from saggar.engine.turns.brief import Brief
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Failed, Refused
from saggar.system.text import listed


def drop(
    pack: Pack,
    label: str,
    state_dir: Path | None,
    progress: Progress,
    capabilities: Iterable[str] = (),
) -> Archive:
    """Returns the run's candidates, whose best is now the one without that keep."""
    with reopened(pack, StateFolder.of(pack, state_dir), progress, capabilities) as parts:
        keep = _keep(parts.log.state.archive, label)
        if parts.log.state.wide and parts.loop.wide.unsettled:
            raise Refused("The run's wide round is half done. Let `saggar run --resume` end it.")
        try:
            side = sides.without(parts, keep)
        except sides.Entangled as why:
            raise Failed(
                f"Keep {label} cannot be taken out alone: {why}. Nothing was changed. "
                "Drop that keep first, or edit the workspace and resume."
            ) from None
        cut_short = list(parts.log.state.carried.values())
        with away_from_best(parts):
            parts.loop.referee.settle(_measured(parts, keep, side))
        for saved in cut_short:
            progress.warn(
                "A resume will not go on from the edits that a limit cut short, which were made "
                f"on the old best. They are saved as {saved.label}, for `saggar show`."
            )
        return parts.log.state.archive


def _keep(archive: Archive, label: str) -> Candidate:
    kept = {str(each.label): each for each in archive.kept}
    if label in kept:
        return kept[label]
    fault = f"Row {label} is not a kept change."
    if archive.get(f"d{label}"):
        fault = f"Keep {label} has been dropped already."
    elif archive.get(label) is None:
        fault = f"The run has no row {label!r}."
    choice = f"Its keeps are {listed(list(kept), 30)}." if kept else "It has kept nothing."
    raise Refused(f"{fault} {choice}")


def _measured(parts: Parts, keep: Candidate, side: sides.Side) -> Candidate:
    """Like a person's edit, it becomes the best even if it scores worse."""
    referee, archive = parts.loop.referee, parts.log.state.archive
    bench = referee.bench
    change = f"Drop keep {keep.label}" + (f": {keep.change}" if keep.change else "")
    row = Candidate(archive.iteration, "drop", dropped=keep.label, change=change)
    files.remove(parts.folder.evidence / str(row.label))
    iteration = referee.begin(row, Brief(archive.best))
    gauge, confirm = Gauge(parts, side, bench.room, iteration.evidence), bench.judge.table.confirm
    readings = [gauge.read()]
    while confirm and len(readings) < confirm.runs and readings[-1].valid:
        readings.append(gauge.read())
    row, last = iteration.candidate, readings[-1]
    if last.valid:
        row = with_median(row, readings)
        fault = bench.objective.breach(row.reading, archive.baseline.reading)
    else:
        fault = "; ".join(filter(None, [last.fault, last.note])) or "there is no score"
    if fault:
        if not parts.pack.manifest.world.restore_cmd and parts.pack.manifest.world.apply_cmd:
            Gauge(parts, sides.best(parts), bench.room, iteration.evidence).bring_into_effect()
        raise Failed(
            f"Without keep {keep.label}, the best is invalid: {fault}. Nothing was changed. "
            f"See `saggar show {row.label} --judge`."
        )
    row = referee.commit(row, bench.checkout.trees(side.commits))
    return replace(row, decision="keep", reason="the new starting point")
