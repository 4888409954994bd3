"""A graph of tasks that has been checked, and its canonical form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from saggar.pack.editions import Edition
from saggar.pack.fields import any_case
from saggar.pack.task import Task
from saggar.system.errors import Refused
from saggar.system.jsondata import Json

PlanType = Annotated[Literal["autoresearch", "playbook", "custom"], any_case()]

# Other keys appear only where they differ from their defaults, so a new key moves no old plan.
_ALWAYS_WRITTEN = {"depends_on", "required", "join", "needs", "stage"}


@dataclass(frozen=True)
class Plan:
    edition: Edition
    type: PlanType
    tasks: tuple[Task, ...]
    result: str | None = None
    budget_usd: float | None = None

    @property
    def is_loop(self) -> bool:
        return self.type == "autoresearch"

    @property
    def commands(self) -> list[str]:
        return [task.command for task in self.tasks if task.command]

    def stage(self, stage: str) -> list[Task]:
        return [task for task in self.tasks if task.stage == stage]

    def as_json(self) -> Json:
        plan: Json = {"version": self.edition.plan_version, "type": self.type}
        if self.result:
            plan["result"] = self.result
        if self.budget_usd is not None:
            plan["budget"] = {"usd": self.budget_usd}
        return plan | {"tasks": [_task_json(task) for task in self.tasks]}

    def require_capabilities(self, capabilities: frozenset[str]) -> None:
        if unmet := list(self._unmet(capabilities)):
            raise Refused("\n".join(unmet))

    def _unmet(self, capabilities: frozenset[str]) -> Iterator[str]:
        for task in self.tasks:
            if task.required and task.stage != "epilogue" and not can_run(task, capabilities):
                yield (
                    f"The required task {task.name!r} needs {task.needs!r}. "
                    f"If this machine has that, add --cap {task.needs}."
                )


def can_run(task: Task, capabilities: frozenset[str]) -> bool:
    return task.needs == "any" or task.needs in capabilities


def default_loop() -> Sequence[Task]:
    return (
        Task(name="propose", kind="engine", op="propose"),
        Task(name="apply", kind="engine", op="apply", depends_on=["propose"]),
        Task(name="measure", kind="engine", op="measure", depends_on=["apply"]),
        Task(name="decide", kind="engine", op="decide", depends_on=["measure"]),
    )


def _task_json(task: Task) -> Json:
    written = task.model_dump(include=_ALWAYS_WRITTEN) | task.model_dump(exclude_defaults=True)
    if task.op in ("grade", "decide"):
        written["source"] = task.reads_from
    return written
