"""What happens in a run. The log stores these, and the terminal and the page read them."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

from saggar.engine.record.candidate import Candidate, Commits, Label
from saggar.system.errors import Failed
from saggar.system.jsondata import Json
from saggar.system.masking import Mask

Outcome = Literal["finished", "solved", "budget", "stopped", "escalated", "stalled", "error"]
Status = Literal["pass", "fail", "blocked", "skipped", "not_taken", "transport"]

KINDS: dict[str, type["Event"]] = {}


class Ending(NamedTuple):
    outcome: Outcome
    reason: str = ""


class RunEnds(Failed):
    """For an ending that is met deep inside a turn."""

    def __init__(self, ending: Ending, cause: str = "") -> None:
        super().__init__(cause or ending.reason)
        self.ending, self.args = ending, (ending,)

    def __str__(self) -> str:
        return self.ending.reason


@dataclass(frozen=True, kw_only=True)
class Event:
    kind: ClassVar[str]
    """Its name in the log."""
    texts: ClassVar[tuple[str, ...]]
    """The fields that can hold a secret. Masking the others could damage a name or a digest."""
    sparse: ClassVar[tuple[str, ...]]
    """The fields that are written only where they have a value."""

    def __init_subclass__(
        cls, kind: str, texts: tuple[str, ...] = (), sparse: tuple[str, ...] = ()
    ) -> None:
        cls.kind, cls.texts, cls.sparse, KINDS[kind] = kind, texts, sparse, cls

    def masked(self, mask: Mask) -> Self:
        return replace(self, **{name: mask.data(getattr(self, name)) for name in self.texts})

    def as_json(self) -> Json:
        return {k: v for k, v in vars(self).items() if v is not None or k not in self.sparse}

    @classmethod
    def from_json(cls, record: Json) -> Self:
        return cls(**{key: record[key] for key in record.keys() & cls.__annotations__.keys()})


@dataclass(frozen=True, kw_only=True)
class Started(
    Event,
    kind="start",
    texts=("goal", "params", "reproduction"),
    sparse=(
        *("gate", "variant", "params", "home", "reproduction"),
        *("manifest", "registered", "sources", "needs"),
    ),
):
    saggar: str = ""
    name: str = ""
    time: str = ""
    edition: int = 1
    type: str = "playbook"
    goal: str = ""
    objective: str | None = None
    direction: str | None = None
    disclosure: Json = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """A digest of each of the pack's files."""
    workspace: str = ""
    residents: list[str] = field(default_factory=list)
    """The repository's own files in frozen folders."""
    commits: Commits = field(default_factory=dict)
    limits: Json
    overrides: Json = field(default_factory=dict)
    """The flags that stand in for keys of [agent]."""
    gate: Literal["task"] | None = None
    """Set where nothing is measured."""
    variant: str | None = None
    params: Json | None = None
    home: Commits | None = None
    """The workspace's newest commits whose work the source had taken in since set-up."""
    reproduction: Json | None = None
    """The commands and files that take the measurement without saggar."""
    manifest: str | None = None
    """Its path from the state folder."""
    registered: list[str] | None = None
    """Its name in a registry, and the path of that."""
    sources: dict[str, str] | None = None
    """For a registry's copy: the user's own repositories, by their places in the workspace."""
    needs: list[str] | None = None
    """The values of --cap, which each later command must be given too."""


@dataclass(frozen=True, kw_only=True)
class Resumed(Event, kind="recovery", texts=("goal",)):
    after: str
    diff: str | None
    limits: Json
    overrides: Json
    changed: list[str] = field(default_factory=list)
    """The keys and files of the pack that a person has edited. The fields below then apply."""
    goal: str | None = None
    files: dict[str, str] | None = None
    disclosure: Json | None = None


@dataclass(frozen=True, kw_only=True)
class Sent(Event, kind="sent", texts=("hint",), sparse=("aim",)):
    """A try goes out to a slot."""

    iter: int
    parent: Label
    slot: int
    agent: str | None = None
    hint: str = ""
    redo: Label | None = None
    aim: str | None = None


@dataclass(frozen=True, kw_only=True)
class CutShort(Event, kind="cut_short"):
    """A try has met a limit, an outage or a bad login, none of which is the fault of its work."""

    label: str


@dataclass(frozen=True, kw_only=True)
class Settled(Event, kind="row"):
    candidate: Candidate

    def masked(self, mask: Mask) -> Self:
        return replace(self, candidate=self.candidate.masked(mask))

    def as_json(self) -> Json:
        return {"row": self.candidate.as_row(), "solved": self.candidate.reading.solved}

    @classmethod
    def from_json(cls, record: Json) -> Self:
        return cls(candidate=Candidate.from_row(record["row"], record["solved"]))


@dataclass(frozen=True, kw_only=True)
class WideStep(Event, kind="wide"):
    """A proposal of the wide round is made, or is ruled on. Rows follow once all have been."""

    candidate: Candidate
    ruled: bool

    def masked(self, mask: Mask) -> Self:
        return replace(self, candidate=self.candidate.masked(mask))

    def as_json(self) -> Json:
        row = self.candidate.as_row()
        ruling = {
            "row": row,
            "solved": self.candidate.reading.solved,
            "trees": row.get("trees", {}),
        }
        return {"slot": row["slot"]} | ({"ruling": ruling} if self.ruled else {"proposal": row})

    @classmethod
    def from_json(cls, record: Json) -> Self:
        ruling = record.get("ruling", {})
        row = Candidate(0, "wide", record["slot"], trees=ruling.get("trees") or None).as_row()
        row |= ruling["row"] if ruling else record["proposal"]
        return cls(
            candidate=Candidate.from_row(row, ruling.get("solved", False)), ruled=bool(ruling)
        )


@dataclass(frozen=True, kw_only=True)
class EditFound(Event, kind="edit"):
    """A person's work is in the workspace. Until its row is written, nothing may undo it."""

    commits: Commits | None
    """None once the person has taken it back."""


@dataclass(frozen=True, kw_only=True)
class Verified(Event, kind="verdict", texts=("reason", "checks", "machine"), sparse=("machine",)):
    """The best has been measured afresh, beside the code that the user has."""

    base: Commits
    best: Commits
    holds: bool
    reason: str
    checks: list[Json]
    before: Json | None
    """The base's reading, as in a row. None where a side was invalid, as are the next two."""
    after: Json | None
    interval: list[float] | None
    """Of the gain, in the score's unit."""
    pairs: int
    by_cpu_time: bool = False
    cases: Json = field(default_factory=dict)
    """Each one's change, and the interval of that."""
    machine: Json | None = None
    """Its `cpu`, `cores` and `os`. None where the readings were taken on a cluster."""


@dataclass(frozen=True, kw_only=True)
class Abandoned(Event, kind="abandoned", texts=("reason",)):
    """A try that ended with no verdict, as after a failed turn or a kill."""

    label: str
    was: Label
    reason: str
    diff: str | None = None
    commits: Commits | None = None
    parent: Label | None = None
    carried: bool = False
    """A limit or an outage cut it short, so the next turn goes on from its edits."""


@dataclass(frozen=True, kw_only=True)
class Waiting(Event, kind="wait", texts=("reason",)):
    harness: str
    outcome: str
    cause: str
    reason: str
    """In the CLI's own words."""
    until: str


@dataclass(frozen=True, kw_only=True)
class Woke(Event, kind="wait_ended"):
    pass


@dataclass(frozen=True, kw_only=True)
class HandedOver(Event, kind="fallback"):
    to: str
    own: str
    """The agent whose turns they are."""


@dataclass(frozen=True, kw_only=True)
class TaskEnded(
    Event, kind="task_result", texts=("output", "reason", "repairs"), sparse=("cost_usd", "repairs")
):
    iter: int | None
    """None for a task that runs once."""
    task: str
    status: Status
    output: Json | None
    reason: str
    position: int = 0
    """In the order of starting. Tasks that run together are logged as they end."""
    cost_usd: float | None = None
    repairs: list[Json] | None = None


@dataclass(frozen=True, kw_only=True)
class Asked(Event, kind="question"):
    """A route waits for a person."""

    iter: int | None
    route: str
    serial: str
    """It ties an answer to this asking."""
    questions: Json
    review: str
    until: str | None

    def masked(self, mask: Mask) -> Self:
        questions = {name: mask.data(question) for name, question in self.questions.items()}
        return replace(self, questions=questions, review=mask.text(self.review))


@dataclass(frozen=True, kw_only=True)
class Reported(Event, kind="report", texts=("text",)):
    task: str
    text: str
    severity: str | None


@dataclass(frozen=True, kw_only=True)
class TurnEnded(Event, kind="budget", sparse=("model",)):
    task: str
    outcome: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    estimated: bool = False
    harness: str | None = None
    session: str | None = None
    conversation: Json | None = None
    turn: str | None = None
    model: str | None = None

    @classmethod
    def after_losing(cls, last: "Spending") -> Self:
        """For a turn whose end nobody saw."""
        return cls(
            task="",
            outcome="stopped",
            cost_usd=last.cost_usd,
            estimated=True,
            harness=last.harness,
            turn=last.turn,
        )


@dataclass(frozen=True, kw_only=True)
class Greeted(Event, kind="greeting"):
    """An agent was asked for one word, to test its login. That is charged, and is no turn."""

    harness: str
    model: str | None
    outcome: str
    cost_usd: float | None
    estimated: bool


@dataclass(frozen=True, kw_only=True)
class Spending(Event, kind="spending"):
    """What a turn has cost so far. It is the charge if a kill leaves the turn without an end."""

    turn: str
    harness: str
    cost_usd: float


@dataclass(frozen=True, kw_only=True)
class Admitted(Event, kind="admission"):
    facts: dict[str, Any]

    def as_json(self) -> Json:
        return self.facts

    @classmethod
    def from_json(cls, record: Json) -> Self:
        return cls(facts={k: v for k, v in record.items() if k not in ("v", "kind", "elapsed")})


@dataclass(frozen=True, kw_only=True)
class Ended(Event, kind="shutdown", texts=("reason", "bring_home"), sparse=("bring_home",)):
    outcome: Outcome
    reason: str
    restored: bool
    """The workspace was left as the log has it, so whatever differs later is a person's."""
    pack_changed: list[str]
    bring_home: list[str] | None = None
    """The git commands that fetch the workspace's commits."""
