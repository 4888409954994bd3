"""Where a run stands: a fold over its events."""

from dataclasses import dataclass, field, replace

from saggar.engine.record import events
from saggar.engine.record.archive import Archive
from saggar.engine.record.candidate import Candidate, Commits
from saggar.engine.record.limits import Limits
from saggar.system.jsondata import Json

_NOT_THE_WORKS_FAULT = ("rate-limit", "transport", "auth", "no-credit")


@dataclass
class RunState:
    start: events.Started | None = None
    """With the goal, files and flags of the last resume."""
    limits: Limits = field(default_factory=Limits)
    archive: Archive = field(default_factory=Archive)
    wide: dict[int, events.WideStep] = field(default_factory=dict)
    edit: Commits | None = None
    """A person's work that has no row yet."""
    abandoned: dict[str, events.Abandoned] = field(default_factory=dict)
    was_cut_short: bool = False
    """The try in hand has met a limit or an outage, and has neither a row nor a failed turn."""
    carried: Commits | None = None
    """Its edits, where the run stopped meanwhile."""
    waiting: events.Waiting | None = None
    once: dict[str, events.TaskEnded] = field(default_factory=dict)
    """Results of tasks that run once: a playbook's, or the epilogue's on the present best."""
    conversations: dict[str, Json] = field(default_factory=dict)
    admissions: list[Json] = field(default_factory=list)
    spent_usd: float = 0.0
    cost_estimated: bool = False
    """Some of the spend comes from list prices."""
    turns: int = 0
    unpriced_turns: int = 0
    elapsed: float = 0.0
    end: events.Ended | None = None
    """None while the run goes on, and after a kill."""

    def apply(self, event: events.Event, elapsed: float) -> None:
        self.elapsed = elapsed
        # What `drop` and `verify` log after the end does not take the run up again.
        if isinstance(event, events.Ended | events.Started | events.Resumed | events.EditFound):
            self.end = event if isinstance(event, events.Ended) else None
        self.waiting = event if isinstance(event, events.Waiting) else None
        match event:
            case events.Started():
                self.start, self.limits = event, Limits(**event.limits)
            case events.Resumed():
                self._resume(event)
            case events.Settled(candidate=candidate):
                self._settle(candidate)
            case events.WideStep(candidate=candidate):
                self.wide[candidate.slot or 0] = event
                self.archive.note_reading(candidate)
            case events.EditFound():
                self.edit = event.commits
            case events.Abandoned():
                self.abandoned[event.label] = event
                self.carried = (event.carried and event.commits) or self.carried
            case events.TaskEnded(iter=None):
                self.once[event.task] = event
            case events.TurnEnded():
                self._charge(event)
            case events.Admitted() if event.facts not in self.admissions:
                self.admissions.append(event.facts)

    def _settle(self, candidate: Candidate) -> None:
        self.archive.add(candidate)
        self.was_cut_short, self.carried = False, None
        if candidate.decision != "discard":
            self.once, self.edit = {}, None

    def _resume(self, event: events.Resumed) -> None:
        assert self.start
        names = ["overrides", *(("goal", "files", "disclosure") if event.files else ())]
        self.start = replace(self.start, **{name: getattr(event, name) for name in names})
        self.limits = Limits(**event.limits)

    def _charge(self, turn: events.TurnEnded) -> None:
        self.turns += 1
        if turn.outcome in _NOT_THE_WORKS_FAULT:
            self.was_cut_short = True
        elif turn.outcome not in ("done", "stopped"):
            self.was_cut_short, self.carried = False, None
        self.unpriced_turns += turn.cost_usd is None
        self.spent_usd += turn.cost_usd or 0.0
        self.cost_estimated |= turn.estimated
        if turn.session:
            self.conversations[turn.session] = turn.conversation or {}

    @property
    def commits(self) -> Commits:
        """Those of the best."""
        assert self.start
        return self.archive.best.commits or self.start.commits

    @property
    def cost_usd(self) -> float | None:
        """What turns reported. None where there were turns and none reported a cost."""
        return None if 0 < self.turns == self.unpriced_turns else round(self.spent_usd, 8)

    @property
    def has_progress(self) -> bool:
        return bool(self.archive.candidates or self.once or self.turns)

    @property
    def unfinished(self) -> bool:
        if self.end and self.end.outcome == "error":
            return bool(self.archive.candidates)
        return bool(self.start) and (not self.end or self.end.outcome in ("stopped", "stalled"))

    @property
    def tasks(self) -> Json:
        return {
            each.task: {"status": each.status, "output": each.output, "reason": each.reason}
            for each in sorted(self.once.values(), key=lambda each: each.position)
        }
