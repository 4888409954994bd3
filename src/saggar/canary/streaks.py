"""Which issues a history of probes calls for: a fold over receipts."""

import hashlib
from typing import Literal

from pydantic import BaseModel, ConfigDict

from saggar.system.jsondata import Json, canonical

Kind = Literal["regression", "skip-streak", "failure-streak"]
REGRESSION_THRESHOLD = 2
SKIP_ISSUE_THRESHOLD = 3
FAILURE_STREAK_THRESHOLD = 3


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Proposal(_Record):
    kind: Kind
    receipt_sha256: str
    filed: bool = False


class Streak(_Record):
    """One adapter's latest probes with one verdict."""

    verdict: str
    first_receipt: str
    recent: list[str] = []
    """Their last few fingerprints."""


class Streaks(_Record):
    adapters: dict[str, Streak] = {}
    proposals: dict[str, Proposal] = {}
    """By fingerprint."""

    def observe(self, name: str, receipt: Json) -> str | None:
        """Returns the fingerprint of the issue that this receipt newly calls for, if any."""
        adapter, verdict = receipt["adapter"], receipt["verdict"]
        if verdict == "absent":
            return None
        if adapter not in self.adapters or self.adapters[adapter].verdict != verdict:
            self.adapters[adapter] = Streak(verdict=verdict, first_receipt=name)
        streak = self.adapters[adapter]
        version = receipt["version"] if verdict == "fail" else None
        fingerprint = _fingerprint(verdict, adapter, version, receipt["failures"])
        streak.recent = [*streak.recent[-2:], fingerprint]

        def repeats(times: int) -> bool:
            return streak.recent[-times:] == [fingerprint] * times

        if verdict == "skip" and repeats(SKIP_ISSUE_THRESHOLD):
            return self._propose(fingerprint, "skip-streak", name)
        if verdict == "fail" and repeats(REGRESSION_THRESHOLD):
            return self._propose(fingerprint, "regression", name)
        unreported = sum(each not in self.proposals for each in streak.recent)
        if verdict == "fail" and unreported == FAILURE_STREAK_THRESHOLD:
            return self._propose(_fingerprint(streak.first_receipt), "failure-streak", name)
        return None

    def _propose(self, fingerprint: str, kind: Kind, receipt: str) -> str | None:
        if fingerprint in self.proposals:
            return None
        self.proposals[fingerprint] = Proposal(kind=kind, receipt_sha256=receipt)
        return fingerprint


def _fingerprint(*parts: object) -> str:
    return hashlib.sha256(canonical(parts)).hexdigest()
