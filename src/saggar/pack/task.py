"""One task of a workflow or plan."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from saggar.pack.fields import Direction, Duration, Effort, InnerPath, Name, Table, Text, any_case

_REQUIRED_KEYS = {
    "command": ("command",),
    "evaluate": ("command",),
    "agent": ("prompt",),
    "top_k": ("k", "direction"),
    "engine": ("op",),
}
_OPTIONAL_KEYS = {
    "command": ("timeout",),
    "evaluate": ("threshold", "direction", "timeout"),
    "agent": ("harness", "model", "effort", "session"),
    "top_k": (),
    "engine": ("source", "harness", "model", "effort", "session"),
}
_KIND_KEYS = {key for keys in (*_REQUIRED_KEYS.values(), *_OPTIONAL_KEYS.values()) for key in keys}

Kind = Annotated[
    Literal["command", "evaluate", "agent", "top_k", "engine"],
    any_case({"route": "Branch inside a command task instead."}),
]


class Task(Table):
    name: Name
    """Unique in the graph."""
    kind: Kind
    """What the task does."""
    depends_on: list[str] = []
    """The tasks that it waits for, and whose outputs it receives."""
    required: bool = True
    """A required failure blocks all that has not started; an advisory one, only its dependents."""
    join: Annotated[Literal["all", "passed"], any_case()] = "all"
    """Whether every dependency must pass, or at least one."""
    needs: Text = "any"
    """A capability that `--cap` must name."""
    isolation: Annotated[Literal["worktree"], any_case()] | None = None
    """Run in a throwaway copy of the workspace, beside other isolated tasks."""
    emits: list[Text] = []
    """Fields that a passing output must have."""
    emits_files: list[InnerPath] = []
    """Files that it must leave. Its descendants find them under `inputs/NAME/`, read-only."""
    inputs: dict[Name, Text] = {}
    """All that it receives from its dependencies, as `name = "producer.field"`. Edition 3 on."""
    stage: Annotated[Literal["iteration", "epilogue"], any_case()] = "iteration"
    """An epilogue task runs once after the loop, on the last keep, as advice."""

    command: Text | None = None
    """command, evaluate: a shell command that prints a JSON object as its last line."""
    timeout: Duration | None = None
    """command, evaluate: how long it may take."""
    threshold: float | None = None
    """evaluate: the score to reach, inclusive."""
    direction: Direction | None = None
    """evaluate, top_k: which scores are better."""
    k: Annotated[int, Field(ge=1, le=2000)] | None = None
    """top_k: how many inputs to take."""
    prompt: Text | None = None
    """agent: what to do."""
    harness: Text | None = None
    """agent, propose: the adapter, in place of the pack's."""
    model: Text | None = None
    """agent, propose: the model, in place of the pack's."""
    effort: Effort | None = None
    """agent, propose: the reasoning effort, in place of the pack's."""
    session: Name | None = None
    """agent, propose: tasks with one session continue one conversation."""
    op: Annotated[Literal["propose", "apply", "measure", "grade", "decide"], any_case()] | None = (
        None
    )
    """engine: the step of the loop."""
    source: str | None = None
    """grade, decide: the task that gives the reading. The only dependency by default."""

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        required = _REQUIRED_KEYS[self.kind]
        given = {key for key in _KIND_KEYS if getattr(self, key) is not None}
        if missing := [key for key in required if key not in given]:
            raise ValueError(
                f"{self.name!r} is of kind {self.kind!r}. Add {' and '.join(missing)}."
            )
        if foreign := sorted(given - {*required, *_OPTIONAL_KEYS[self.kind]}):
            raise ValueError(
                f"{self.name!r} is of kind {self.kind!r}, which has no {' or '.join(foreign)}. "
                "Remove it."
            )
        if self.threshold is not None and self.direction is None:
            raise ValueError(f'{self.name!r} has a threshold. Add direction = "lower" or "higher".')
        return self

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        for key in _OPTIONAL_KEYS["agent"]:
            if getattr(self, key) and not self.is_turn:
                raise ValueError(f"{self.name!r} is no agent turn. Remove {key}.")
        if self.inputs and not (self.command or self.is_turn):
            raise ValueError(f"{self.name!r} runs no command or agent. Remove inputs.")
        if self.source and self.op not in ("grade", "decide"):
            raise ValueError(f"{self.name!r} is no grade or decide. Remove source.")
        if self.isolation and (self.session or self.op):
            raise ValueError(
                f"{self.name!r} cannot be isolated: sessions and engine tasks work in the "
                "workspace itself. Remove isolation."
            )
        if not self.depends_on and (self.kind == "top_k" or self.join == "passed"):
            raise ValueError(f"{self.name!r} has no inputs to choose from. Add depends_on.")
        return self

    def origin_of(self, input_name: str) -> tuple[str, str]:
        """The producer and the field. Either may hold dots, so the dependencies tell them apart."""
        reference = self.inputs[input_name]
        fitting = [name for name in self.depends_on if reference.startswith(f"{name}.")]
        producer = max(fitting, key=len, default=reference.partition(".")[0])
        return producer, reference[len(producer) + 1 :]

    @property
    def is_turn(self) -> bool:
        return self.kind == "agent" or self.op == "propose"

    @property
    def reads_from(self) -> str | None:
        return self.source or (self.depends_on[0] if len(self.depends_on) == 1 else None)


def keys_of(kind: str) -> set[str]:
    return Task.model_fields.keys() - _KIND_KEYS | {*_REQUIRED_KEYS[kind], *_OPTIONAL_KEYS[kind]}
