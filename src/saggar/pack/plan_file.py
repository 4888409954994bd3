"""Plans outside a manifest: files that people write, and the compiled form of a workflow."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from saggar.pack import editions, graph_rules
from saggar.pack.document import Document
from saggar.pack.fields import Declarations, Table, Text
from saggar.pack.host_env import HostEnv
from saggar.pack.model import Pack
from saggar.pack.plan import Plan, PlanType
from saggar.pack.problems import Problem
from saggar.pack.task import Task
from saggar.system.jsondata import Json, canonical


class Budget(Table):
    usd: Annotated[float, Field(ge=0)]
    """The most that agent tasks may cost, in dollars."""


class PlanFile(Table):
    version: int
    """The plan format's version, as in `version = 1`."""
    type: PlanType = "custom"
    """As in a workflow."""
    result: Text | None = None
    """The task whose output is the result."""
    budget: Budget | None = None
    """The limit on spending."""
    task: list[Task] = []
    """The tasks."""


class _Compiled(Table):
    edition: int
    """The manifest's edition."""
    env: Declarations = []
    source: Json = Field(default_factory=dict)
    plan: Json


@dataclass(frozen=True)
class StandalonePlan:
    plan: Plan
    host_env: HostEnv


def compile_pack(pack: Pack) -> bytes:
    compiled = {
        "edition": pack.edition.number,
        "env": sorted(set(pack.manifest.workflow.env or ())),
        "source": pack.plan_source,
        "plan": pack.plan.as_json(),
    }
    return canonical(compiled)


def read_plan(path: Path, pack: Pack | None = None) -> StandalonePlan:
    """The rules are the pack's if there is one, else the compiled form's, else edition 1's."""
    document = Document.read(path)
    edition, declared = editions.DEFAULT, []
    if "plan" in document.data:
        edition, declared = document.edition(), document.validate(_Compiled).env
        document = replace(document, data=document.data["plan"])
    if pack:
        edition, declared = pack.edition, pack.manifest.workflow.env or []
    if "tasks" in document.data and "task" not in document.data:
        data = {("task" if key == "tasks" else key): value for key, value in document.data.items()}
        document = replace(document, data=data)
    document.refuse_if(_version_problems(document.data.get("version", 1), edition))
    file = document.validate(PlanFile)
    budget = file.budget.usd if file.budget else None
    plan = Plan(edition, file.type, tuple(file.task), file.result, budget)
    oldest_alike = next(e for e in editions.EDITIONS.values() if e.plan_version == file.version)
    document.refuse_if(graph_rules.problems_in(replace(plan, edition=oldest_alike)))
    return StandalonePlan(plan, HostEnv.declared("workflow", declared, edition))


def _version_problems(version: object, edition: editions.Edition) -> list[Problem]:
    known = sorted({each.plan_version for each in editions.EDITIONS.values()})
    if not isinstance(version, int) or version not in known:
        supported = ", ".join(map(str, known))
        return [Problem(("version",), f"is {version!r}. This saggar reads versions {supported}.")]
    if version > edition.plan_version:
        needed = next(e.number for e in editions.EDITIONS.values() if e.plan_version == version)
        message = (
            f"is {version}, which needs edition {needed}. Give --manifest a pack of that edition."
        )
        return [Problem(("version",), message)]
    return []
