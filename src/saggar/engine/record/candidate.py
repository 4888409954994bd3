"""One try, and what its checks found."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from saggar.engine.record.measured import Reading
from saggar.system.jsondata import Json
from saggar.system.masking import Mask
from saggar.system.text import gist, listed, one_line

Trees = dict[str, str]
"""A git tree for each repository, by its place in the workspace."""
Commits = dict[str, str]
Label = int | str
"""A try's number; or w1, a wide proposal; e1, a person's edit; f1, an abandoned try;
d3, the best without change 3; 1.3, try 3 of the archived run 1."""

NO_CHANGE = "no change"
LONGEST_CHANGE = 200
_ALWAYS_WRITTEN = ("decision", "reason", "change", "touched", "diff")
Status = Literal["pass", "fail", "warn", "skipped", "error"]
_REVIEWS: dict[Status, str] = {"pass": "approved", "fail": "vetoed", "error": "failed"}


@dataclass(frozen=True)
class CheckResult:
    status: Status
    reason: str = ""
    data: Json = field(default_factory=dict)
    """What the check measured, as fields of the candidate."""
    name: str = ""

    @property
    def stops(self) -> bool:
        return self.status in ("fail", "error")

    def as_json(self) -> Json:
        return {"name": self.name, "status": self.status, "reason": self.reason}


@dataclass(frozen=True)
class Candidate:
    """Its fields are keys of its row in the log."""

    iter: int
    phase: Literal["wide", "edit", "drop"] | None = None
    slot: int | None = None
    edit: int | None = None
    dropped: Label | None = None
    """The change that a person took out."""
    drop_reason: str | None = None
    parent: Label | None = None
    commits: Commits | None = None
    trees: Trees | None = None
    change: str = ""
    rationale: str | None = None
    """The agent's reason for it, in a few sentences."""
    repairs: list[str] | None = None
    """Each failure for which it went back to the agent."""
    aim: str | None = None
    """The hot spot or case that it was sent to work on."""
    touched: list[str] = field(default_factory=list)
    """Frozen files that were put back."""
    seeds: list[str] | None = None
    """Random seeds that were put back."""
    diff: str | None = None
    evidence: str | None = None
    reading: Reading = field(default_factory=Reading)
    decision: Literal["baseline", "baseline-skipped", "keep", "discard"] = "discard"
    reason: str = ""
    checks: tuple[CheckResult, ...] = ()
    failed_task: str | None = None
    same_as: Label | None = None
    agent: str | None = None
    merged_with: Label | None = None
    """The best that had come since it went out. Its commits and its reading are of the merge."""
    alone: Commits | None = None
    """Its commits before that merge, or before near misses were left out."""
    emptied: list[Label] | None = None
    """Changes that a merge or a drop has left with nothing to do, or that were left out."""
    left_out: list[str] | None = None
    """The files and near misses that neither the checks nor the gain needed."""
    redo: Label | None = None
    """Where that merge failed: whichever of the two is not in the best."""
    redoes: Label | None = None
    undoes: list[Label] | None = None
    """The keeps that came since it went out, and that it lacks. Each is to be made again."""
    confirm: Json | None = None
    """Its scores and the best's, as they read side by side."""
    readings: list[float] | None = None
    """The scores of a baseline or other starting point, where it has several."""
    approach: str | None = None
    runner_up: bool | None = None

    @property
    def label(self) -> Label:
        if self.dropped:
            return f"d{self.dropped}"
        return f"w{self.slot}" if self.slot else f"e{self.edit}" if self.edit else self.iter

    @property
    def score(self) -> float | None:
        return self.reading.score

    @property
    def why(self) -> str:
        touched = self.touched and f"frozen files put back: {', '.join(self.touched)}"
        merged = "" if self.merged_with is None else f"merged with {self.merged_with}"
        if self.undoes:
            merged = f"in place of {', '.join(map(str, self.undoes))}"
        suspect = self.suspect and f"suspect: {self.suspect}"
        seeds = self.seeds and f"random seeds put back: {listed(self.seeds, 5)}"
        trimmed = self.left_out and f"left out, as not needed: {listed(self.left_out, 10)}"
        calls = self.check("calls").reason if self.decision == "keep" else ""
        told = suspect, self.reason, merged, self.reading.note, touched or "", trimmed or "", calls
        mended = self.repairs and f"sent back to the agent after: {gist(self.repairs[-1], 120)}"
        return "; ".join(filter(None, (*told, seeds or "", mended or "")))

    def check(self, name: str) -> CheckResult:
        found = (each for each in self.checks if each.name == name)
        return next(found, None) or CheckResult("skipped", name=name)

    def checked(self, result: CheckResult) -> Self:
        """A later result of one check takes the place of the earlier."""
        checks = {each.name: each for each in self.checks} | {result.name: replace(result, data={})}
        reason = result.reason if result.stops else self.reason
        return replace(self, **{"reason": reason, **result.data}, checks=tuple(checks.values()))

    @property
    def has_failed(self) -> bool:
        return any(each.stops for each in self.checks)

    @property
    def suspect(self) -> str | None:
        """Why a keep looks too good to be true."""
        return self.check("suspect").reason or None if self.decision == "keep" else None

    def rival(self, best: "Candidate") -> Reading:
        """The best as it read beside this one, since the machine may have drifted."""
        if not (self.confirm and (scores := self.confirm.get("incumbent"))):
            return best.reading
        metrics = self.confirm.get("metrics", best.reading.metrics)
        score, fresh = float(statistics.median(scores)), self.confirm.get("cases", {})
        if (cpu := self.confirm.get("cpu")) and (own := statistics.mean(cpu["candidate"])):
            # The clock would mostly tell of the machine.
            score = (self.score or 0) * statistics.mean(cpu["incumbent"]) / own
        cases = {
            name: case._replace(value=fresh[name]["before"]) if name in fresh else case
            for name, case in best.reading.cases.items()
        }
        return replace(best.reading, score=score, metrics=metrics, cases=cases)

    @property
    def was_turned_down(self) -> bool:
        """For what its files are, whatever they scored."""
        return any(c.status == "fail" and c.name not in ("valid", "better") for c in self.checks)

    @property
    def may_be_parent(self) -> bool:
        is_sound = not any(each.stops and each.name != "better" for each in self.checks)
        return bool(is_sound and self.reading.valid and self.commits and not self.failed_task)

    def masked(self, mask: Mask) -> Self:
        # The names of a large suite, for each try of a night, would fill the memory.
        tests = None if self.decision == "discard" else self.reading.tests
        return replace(
            self,
            change=one_line(mask.text(self.change), LONGEST_CHANGE),
            rationale=self.rationale and one_line(mask.text(self.rationale), 1500),
            repairs=self.repairs and [gist(mask.text(each), 1000) for each in self.repairs],
            touched=mask.data(self.touched),
            left_out=mask.data(self.left_out),
            seeds=mask.data(self.seeds),
            reading=replace(self.reading.masked(mask), tests=tests),
            reason=gist(mask.text(self.reason), 1000),
            checks=tuple(replace(c, reason=gist(mask.text(c.reason), 1000)) for c in self.checks),
            drop_reason=self.drop_reason and one_line(mask.text(self.drop_reason), 1000),
            approach=mask.data(self.approach),
        )

    def as_row(self) -> Json:
        own = {k: v for k, v in vars(self).items() if v is not None or k in _ALWAYS_WRITTEN}
        del own["reading"]
        holdout, review = self.check("holdout").status, self.check("review").status
        derived = {
            "over_limit": self.check("limits").status == "fail",
            "holdout": holdout in ("pass", "fail") and holdout,
            "review": _REVIEWS.get(review),
            "suspect": self.suspect,
        }
        own |= {key: value for key, value in derived.items() if value}
        return own | {"checks": [each.as_json() for each in self.checks]} | self.reading.as_row()

    @classmethod
    def from_row(cls, row: Json, solved: bool = False) -> Self:
        fields = {key: row[key] for key in row.keys() & cls.__dataclass_fields__.keys()}
        checks = (CheckResult(**each) for each in row["checks"]) if "checks" in row else _told(row)
        fields["checks"] = tuple(checks)
        return cls(reading=Reading.from_row(row, solved), **fields)


def _told(row: Json) -> Iterator[CheckResult]:
    """The checks of a row from before there was a list, as far as its fields tell of them."""
    if row.get("same_as") is not None:
        yield CheckResult("fail", row["reason"], name="repeat")
    if row.get("over_limit"):
        yield CheckResult("fail", row["reason"], name="limits")
    if holdout := row.get("holdout"):
        yield CheckResult(holdout, name="holdout")
    if suspect := row.get("suspect"):
        yield CheckResult("warn", suspect, name="suspect")
    yield from (
        CheckResult(s, name="review") for s, v in _REVIEWS.items() if v == row.get("review")
    )
