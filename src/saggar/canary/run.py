"""A canary run: probe, record, and bring the projection and the streaks up to date."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from saggar.canary import issues, last_green, places, receipts
from saggar.canary.last_green import Projection, Row
from saggar.canary.probe import Probe
from saggar.canary.store import State, Store
from saggar.system import files, times
from saggar.system.errors import Refused
from saggar.system.jsondata import Json

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Night:
    results: list[Json]
    issues: list[issues.Issue]


@dataclass(frozen=True)
class Canary:
    store: Store
    projection_path: Path | None = None
    page: Path | None = None

    def run(self, probe: Callable[[], Iterable[Probe]], at: datetime | None = None) -> Night:
        key = places.ensure_audit_key(self.store.folder)
        # Refuse what could not be recorded before anything is spent on probing.
        with self.store.held():
            self.store.require_sound_chain(key)
            self._rendered_page(self._repaired_projection(), times.now())
        probes = list(probe())
        with self.store.held():
            moment = at or times.now()
            sealed = [receipts.seal(each.as_json(), times.format_time(moment)) for each in probes]
            state = self.store.read_state()
            projection = self._repaired_projection().merged(_rows(self.store.history(state.folded)))
            self.store.catch_up(state)
            self.store.record(sealed, key)
            self._publish(projection, sealed, moment)
            proposed = self.store.catch_up(state)
            self._remember_places(state)
            self.store.save_state(state)
            drafts = [issues.draft(self.store, state, fingerprint) for fingerprint in proposed]
        shown = ("adapter", "verdict", "version", "failures")
        results = [
            {name: receipt[name] for name in shown} | {"receipt_sha256": receipts.identity(receipt)}
            for receipt in sealed
        ]
        return Night(results, drafts)

    @property
    def _path(self) -> Path:
        return self.projection_path or self.store.folder / last_green.FILE_NAME

    def _repaired_projection(self) -> Projection:
        """Only the folder's own file is a projection of its receipts alone, and can be rebuilt."""
        is_own = self._path.resolve().parent == self.store.folder.resolve()
        try:
            if self._path.exists() or not is_own:
                return last_green.load(self._path)
            return Projection(_rows(self.store.history()))
        except last_green.Unreadable as error:
            rebuilt = Projection(_rows(self.store.history()))
            damaged = self._path.read_text(errors="replace")
            named = set(re.findall(r'"([^"]+)"\s*:\s*\{', damaged)) - {"adapters"}
            if not (is_own and rebuilt.rows and named <= rebuilt.rows.keys()):
                raise Refused(
                    f"{error} It may have held rows that these receipts cannot give back, so it is "
                    "left alone. Restore it, or delete it to start again."
                ) from None
            _log.warning("%s It is rebuilt from the receipts.", error)
            files.write_atomically(self._path, rebuilt.encode())
            return rebuilt

    def _publish(self, earlier: Projection, sealed: Sequence[Json], moment: datetime) -> None:
        rows = {**earlier.rows, **_rows((receipts.identity(each), each) for each in sealed)}
        absent = {each["adapter"] for each in sealed if each["verdict"] == "absent"}
        probed, before = {each["adapter"] for each in sealed}, earlier.others.get("not_probed")
        absent |= set(map(str, before)) - probed if isinstance(before, list) else set()
        others = earlier.others | {"not_probed": sorted(absent & rows.keys())}
        projection = replace(earlier, rows=rows, others=others)
        files.write_atomically(self._path.resolve(), projection.encode())
        if self.page:
            files.write_atomically(self.page.resolve(), self._rendered_page(projection, moment))

    def _rendered_page(self, projection: Projection, moment: datetime) -> bytes:
        if self.page is None:
            return b""
        try:
            return projection.into_page(self.page.read_bytes().decode(), moment).encode()
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise Refused(f"The table cannot go into {self.page}: {cause}.") from None

    def _remember_places(self, state: State) -> None:
        state.folder = str(self.store.folder)
        state.last_green = str(self.projection_path.resolve()) if self.projection_path else None
        state.page = str(self.page.resolve()) if self.page else None


def _rows(history: Iterable[tuple[str, Json]]) -> dict[str, Row]:
    return {r["adapter"]: Row.of(name, r) for name, r in history if r["verdict"] == "pass"}
