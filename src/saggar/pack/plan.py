"""A graph of tasks that has been checked, and its canonical form."""

from collections.abc import Sequence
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


@dataclass(frozen=True)
class Offer:
    """What a task's `needs` may name."""

    here: frozenset[str] = frozenset()
    on_cluster: frozenset[str] | None = None

    def lack(self, task: Task) -> str | None:
        if task.isolation and self.on_cluster is not None:
            met, where = task.needs in self.on_cluster, "which no node of the cluster has"
        else:
            met, where = task.needs in self.here, f"which only --cap {task.needs} offers"
        return None if met or task.needs == "any" else f"needs {task.needs!r}, {where}"

    def require(self, plan: Plan) -> None:
        required = (task for task in plan.stage("iteration") if task.required)
        if unmet := [f"The task {t.name!r} {lack}." for t in required if (lack := self.lack(t))]:
            raise Refused("\n".join(unmet))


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
