"""Profiling each best once, while nothing is read."""

import itertools
import threading
from dataclasses import dataclass, field

from saggar.engine.judging.profiling import NoProfile, Profiling
from saggar.engine.record.evidence import Evidence
from saggar.engine.search.night import Night
from saggar.engine.turns.brief import Brief
from saggar.engine.workflow.attempt import Attempt
from saggar.engine.workflow.slot import Slot
from saggar.engine.workflow.stage import Version
from saggar.engine.workflow.walk import NoVerdict


@dataclass
class HotSpots:
    night: Night
    _failed: set[str] = field(default_factory=set)
    """The bests that could not be profiled."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def update(self, slot: Slot) -> None:
        """For a slot that has no try in hand."""
        night = self.night
        if not self._is_due():
            return
        with self._lock, night.lab.seat(slot.checkout) as seat, night.lab.pen():
            if not self._is_due():
                return
            state, table, context = night.state, night.lab.terms.table, night.context
            best = state.archive.best
            path = night.best.folder.profile(best.label)
            evidence = Evidence(path.with_suffix(""), context.mask)
            attempt = Attempt(night.graph, Brief(best), None, evidence, evidence, best.iter)
            version = Version(state.commits, str(len(state.archive.keeps)))
            side, pack = seat.side(attempt, version), night.graph.pack
            context.progress.phase("profile")
            profiling = Profiling(
                pack, night.best.checkout, state.commits, best.reading, side.run, context.mask
            )
            try:
                profiling.by(table.profile).save(path)
            except (NoProfile, NoVerdict) as why:
                if not self._failed:
                    context.progress.warn(
                        f"The agent gets no profile, since {context.mask.text(str(why))}. "
                        f"{evidence.whereabouts}"
                    )
                self._failed.add(str(best.label))
            if not table.has_room or night.graph.world.has_hooks:
                night.best.restore()

    def _is_due(self) -> bool:
        """A profiler that has failed twice running is given up."""
        night, table = self.night, self.night.lab.terms.table
        if not (table.profile or table.profile_cmd) or night.context.is_asked_to_stop:
            return False
        archive = night.state.archive
        labels = [str(each.label) for each in (archive.baseline, *archive.keeps)]
        is_broken = any(map(self._failed.issuperset, itertools.pairwise(labels)))
        is_done = labels[-1] in self._failed or night.best.folder.profile(labels[-1]).exists()
        return archive.best.reading.valid and not (is_done or is_broken)
