"""Measuring a run's result afresh, in checkouts that no agent has been in."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from saggar.deliver import sides
from saggar.deliver.comparison import CONFIDENCE, Comparison
from saggar.deliver.gauge import Gauge
from saggar.deliver.reopening import away_from_best, reopened
from saggar.engine.parts import Parts
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.progress import Progress
from saggar.engine.record.state_folder import StateFolder
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Failed
from saggar.system.jsondata import Json

_NOT_IN_GIT = (
    "A new checkout has no file that git ignores. If the judge needs some, a pack gives them by "
    "[workspace].prepare_cmd or copy."
)


@dataclass(frozen=True)
class Share:
    """What one keep adds to the best."""

    keep: Candidate
    verdict: Literal["earns", "nothing", "needed", "conflict", "unknown"]
    reason: str = ""
    comparison: Comparison | None = None

    def as_json(self) -> Json:
        keep, figures = self.keep, self.comparison.as_json("without") if self.comparison else {}
        named = {"label": keep.label, "change": keep.change}
        return named | {"verdict": self.verdict, "reason": self.reason} | figures


@dataclass(frozen=True)
class Verdict:
    archive: Archive
    holds: bool
    reason: str
    comparison: Comparison
    evidence: Path | None = None
    holdout: Comparison | None = None
    each: list[Share] = field(default_factory=list)

    @property
    def was_overstated(self) -> bool:
        before, after = self.archive.baseline.score, self.archive.best.score
        gain, cost = self.comparison.gain, self.comparison.objective.cost
        if gain is None or before is None or after is None:
            return False
        return cost(before) - cost(after) > gain.high

    def as_json(self) -> Json:
        return {
            "holds": self.holds,
            "reason": self.reason,
            **self.comparison.as_json("baseline"),
            "confidence": CONFIDENCE,
            "claimed": {"baseline": self.archive.baseline.score, "best": self.archive.best.score},
            "holdout": self.holdout and self.holdout.as_json("baseline"),
            "each": [share.as_json() for share in self.each],
            "evidence": self.evidence and str(self.evidence),
        }


def verify(
    pack: Pack,
    state_dir: Path | None,
    progress: Progress,
    *,
    runs: int | None = None,
    each: bool = False,
    capabilities: Iterable[str] = (),
) -> Verdict:
    with reopened(pack, StateFolder.of(pack, state_dir), progress, capabilities) as parts:
        parts = replace(parts, always_in_rooms=True)
        archive, bench = parts.log.state.archive, parts.loop.referee.bench
        if not archive.kept:
            reason = "The run has kept nothing, so there is no gain to verify."
            return Verdict(archive, False, reason, Comparison(bench.objective))
        folder, private = parts.folder.path / "verify", parts.folder.holdout / "verify"
        files.remove(folder)
        files.remove(private)

        def gauge(name: str, side: sides.Side) -> Gauge:
            room = bench.room if name == "best" else bench.rivals_room
            return Gauge(parts, side, room, Evidence(folder / name, parts.context.mask))

        best, baseline = gauge("best", sides.best(parts)), gauge("baseline", sides.baseline(parts))
        parts.best.checkout.reopen()
        with _world_put_back(parts, best):
            progress.note("Measuring the baseline and the best in turn, in new checkouts.")
            main = Comparison(bench.objective).take(best.read, baseline.read, runs)
            holdout, shares = None, []
            if bench.judge.table.holdout and not main.best_fault:
                progress.note("Measuring both on the holdout.")
                reads = [
                    partial(side.read_holdout, Evidence(private / name, parts.context.mask))
                    for name, side in {"best": best, "baseline": baseline}.items()
                ]
                holdout = Comparison(bench.objective).take(reads[0], reads[1], runs)
            for keep in archive.kept if each and not main.best_fault else ():
                progress.note(f"Measuring the best without keep {keep.label}.")
                try:
                    rival = gauge(f"without-{keep.label}", sides.without(parts, keep))
                except sides.Entangled as why:
                    shares.append(Share(keep, "conflict", str(why)))
                else:
                    found = Comparison(bench.objective).take(best.read, rival.read, runs)
                    shares.append(_share(keep, found, main))
        holds, reason = _ruling(main, holdout, archive)
        return Verdict(archive, holds, reason, main, folder, holdout, shares)


@contextlib.contextmanager
def _world_put_back(parts: Parts, best: Gauge) -> Iterator[None]:
    """Without hooks, neither the workspace nor the log is touched."""
    hooks = parts.pack.manifest.world
    if not hooks.commands:
        yield
        return
    with away_from_best(parts):
        try:
            yield
        finally:
            if not hooks.restore_cmd and (fault := best.bring_into_effect()):
                raise Failed(f"The world could not be put back at the best: {fault}")


def _ruling(main: Comparison, holdout: Comparison | None, archive: Archive) -> tuple[bool, str]:
    if main.best_fault:
        return False, f"The best is invalid in a new checkout: {main.best_fault}. {_NOT_IN_GIT}"
    if main.other_fault and archive.baseline.reading.valid:
        fault = f"The baseline is invalid in a new checkout: {main.other_fault}."
        return False, f"{fault} {_NOT_IN_GIT}"
    if main.breach:
        return False, f"The best breaks a limit: {main.breach}."
    if holdout and holdout.best_fault:
        return False, f"The best is invalid on the holdout: {holdout.best_fault}."
    if holdout and holdout.is_loss:
        return False, "The best is worse than the baseline on the holdout."
    if main.other_fault:
        return True, "The best is valid, and the baseline is not."
    if main.is_gain:
        how = ", in the tiebreak" if main.tiebreak_gain and not main.is_newly_solved else ""
        return True, f"The gain holds{how}."
    if main.is_loss:
        return False, "The gain is not there: the best is worse than the baseline."
    if main.is_steady:
        return False, (
            "The gain is not there: both read the same. The run's score may have come from "
            "something that no commit holds, such as a file that git ignores."
        )
    return False, "The gain cannot be told from noise. More --runs would show a smaller one."


def _share(keep: Candidate, found: Comparison, main: Comparison) -> Share:
    if found.best_fault:
        return Share(keep, "unknown", f"the best was invalid: {found.best_fault}")
    if found.other_fault:
        return Share(keep, "needed", f"the rest is invalid without it: {found.other_fault}")
    if not main.breach and (breach := replace(main, best=found.other).breach):
        return Share(keep, "needed", f"without it, {breach}", found)
    return Share(keep, "earns" if found.is_gain else "nothing", comparison=found)
