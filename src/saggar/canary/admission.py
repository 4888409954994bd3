"""Whether an installed agent is proven to work, before a run depends on it."""

from dataclasses import dataclass
from datetime import datetime

from saggar.agents import advisories
from saggar.agents.versions import order
from saggar.canary import places, receipts
from saggar.canary.last_green import Row
from saggar.canary.probe import probe_target
from saggar.canary.store import Store
from saggar.canary.targets import Target
from saggar.system.times import format_time


@dataclass(frozen=True)
class Admission:
    adapter: str
    version: str | None
    standing: str
    verdict: str
    """A probe's, or `unchecked` under --no-preflight."""
    receipt_sha256: str | None = None
    failures: tuple[str, ...] = ()

    @property
    def admitted(self) -> bool:
        return self.verdict in ("pass", "skip", "unchecked")


def standing(version: str | None, row: Row | None, now: datetime) -> str:
    if row is None or version is None:
        return "CANARY_UNKNOWN"
    if order(version) != order(row.version):
        return "CANARY_AHEAD" if order(version) > order(row.version) else "CANARY_BEHIND"
    return "CANARY_STALE" if row.is_stale(now) else "CANARY_GREEN"


def proof(target: Target, version: str | None, row: Row | None, now: datetime) -> str | None:
    """The receipt of a fresh pass of this version: last-green's, or an earlier admission's."""
    name = target.contract.adapter
    if version is None or advisories.breach(name, version):
        return None
    local = Store(places.default_folder())
    if (streak := local.read_state().adapters.get(name)) and streak.verdict == "fail":
        return None
    # A contract from a file may share an adapter's name, and proves nothing about the adapter.
    backing = receipts.read(local.receipts, row and row.receipt_sha256) or {}
    is_green = standing(version, row, now) == "CANARY_GREEN"
    if row and is_green and not backing.get("contract_from_file"):
        return row.receipt_sha256
    folder = places.user_state() / "admissions"
    for path in folder.glob("*.json"):
        receipt = receipts.read(folder, path.stem) or {}
        facts = tuple(map(receipt.get, ("verdict", "version", "contract_digest")))
        is_pass = facts == ("pass", version, target.contract.digest)
        if is_pass and not Row.of(path.stem, receipt).is_stale(now):
            return path.stem
    return None


def probe_now(target: Target, row: Row | None, now: datetime) -> Admission:
    probe = probe_target(target, "rehearsal")
    receipt = receipts.seal(probe.as_json(), format_time(now))
    receipts.write(places.user_state() / "admissions", receipt)
    return Admission(
        probe.adapter,
        probe.version,
        standing(probe.version, row, now),
        probe.verdict,
        receipts.identity(receipt),
        tuple(probe.failures),
    )
