"""What is refused before anything executes."""

import os

from saggar.pack import host_env
from saggar.pack.host_env import HostEnv
from saggar.pack.manifest import Agent
from saggar.pack.plan import Plan
from saggar.system.errors import Refused


def require_runnable(
    plan: Plan, agent: Agent, host_envs: list[HostEnv], capabilities: frozenset[str]
) -> None:
    host_env.require(host_envs, os.environ)
    plan.require_capabilities(capabilities)
    if agent.backend != "command" and any(task.is_turn for task in plan.tasks):
        raise Refused(
            f'There is no adapter for {agent.harness!r}. Set [agent].backend = "command".'
        )


def require_priced(plan: Plan, agent: Agent, max_cost: float | None) -> None:
    if max_cost is not None and any(task.is_turn for task in plan.tasks):
        raise Refused(
            "--max-cost cannot be honoured, because agent_cmd reports no cost. "
            "Limit the run with --max-time instead."
        )
