"""A registered pack, and whether it may run: a fold over its events."""

from dataclasses import dataclass

from saggar.system.jsondata import Json


@dataclass(frozen=True)
class Entry:
    name: str
    source: str
    engine: str
    derived: Json
    """Its `schema`, `exposure` and `plan_digest`, or the `error` of parsing it."""
    events: list[Json]

    @property
    def approval(self) -> Json | None:
        last = self.events[-1] if self.events else None
        return last if last and last["event"] != "removed" else None

    @property
    def exposure_digest(self) -> str | None:
        digest: str | None = self.derived.get("exposure", {}).get("digest")
        return digest

    def standing(self) -> tuple[str, str]:
        """A status, and the reason for it."""
        if "error" in self.derived:
            return "held", f"this saggar cannot read it: {self.derived['error']}"
        if self.approval is None:
            return "unapproved", "nobody has approved it"
        if self.approval["source"] != self.source:
            return "unapproved", "its source has changed since it was approved"
        if self.approval["plan_digest"] != self.derived["plan_digest"]:
            return "held", "this saggar compiles it to another plan than the approved one"
        return "approved", f"by {self.approval['by']}"

    def reach_change(self) -> Json:
        """Since a person last approved it."""
        accepted = [event for event in self.events if event["event"] == "approved"]
        if not (self.approval and "exposure" in self.derived):
            return {"added": [], "removed": []}
        old, new = (
            accepted[-1]["exposure"]["capabilities"],
            self.derived["exposure"]["capabilities"],
        )
        return {
            "added": [c for c in new if c not in old],
            "removed": [c for c in old if c not in new],
        }

    def as_json(self) -> Json:
        status, reason = self.standing()
        own = {"name": self.name, "status": status, "reason": reason, "source": self.source}
        history = {"reach_change": self.reach_change(), "events": self.events}
        return own | {"engine": self.engine} | self.derived | history
