"""What `run` is asked for, and what that comes to for one pack."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from saggar.engine import pack_changes, settings
from saggar.engine.launch import layered, require_runnable, with_agent
from saggar.engine.record.answers import Answers
from saggar.engine.record.limits import Limits
from saggar.engine.record.log import read_state
from saggar.engine.record.progress import Progress
from saggar.engine.record.state import RunState
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.search import strategy as strategies
from saggar.engine.turns.agents import Agents
from saggar.pack import infrastructure
from saggar.pack.manifest import MOST_SLOTS
from saggar.pack.model import Pack
from saggar.system.clock import Clock, next_time_of_day
from saggar.system.errors import Refused
from saggar.system.jsondata import Json


@dataclass(frozen=True, kw_only=True)
class Options:
    limits: Mapping[str, Any]
    agent: Mapping[str, str | None]
    """Keys of [agent]. In both, None stands for a flag that was not given."""
    folder: StateFolder
    until: str | None
    strategy: str | None
    resume: bool
    fresh: bool
    rehearse: bool
    preflight: bool
    verify: bool
    ray: str | None
    capabilities: frozenset[str]
    answers: Mapping[str, str]
    progress: Progress
    clock: Clock


@dataclass(frozen=True)
class Launch:
    """The options, put over the pack and over any run that they resume."""

    options: Options
    pack: Pack
    limits: Limits
    agents: Agents
    overrides: Json
    changed: list[str]
    """What a person has edited in the pack since the run began."""
    warnings: list[str]

    @classmethod
    def of(cls, pack: Pack, options: Options) -> Self:
        folder = options.folder
        earlier = _to_resume(options) if options.resume else RunState()
        pack = settings.as_begun(pack, folder) if options.resume else pack
        limits, changed = _limits(pack, earlier, options), []
        if earlier.start and earlier.has_progress:
            changed = pack_changes.allowed_changes(pack, earlier.start.files, folder)
        overrides = _overrides(earlier, changed, options)
        written_for = pack.manifest.agent.harness
        is_chosen = not overrides.keys().isdisjoint(["harness", "agent_cmd"])
        warnings = list(infrastructure.lost_confinement(pack.plan, pack, is_chosen=is_chosen))
        pack = _with_search(with_agent(pack, overrides), limits, is_one_agent=is_chosen)
        agent, plan = pack.manifest.agent, pack.plan
        agents = Agents(plan, agent, agent.harness != written_for, pack.manifest.search.agents)
        _require_approaches(pack, limits.wide)
        if limits.target is not None and not (plan.is_loop and pack.manifest.judge):
            raise Refused("--target is a score, and this pack is no loop with a [judge].")
        warnings += require_runnable(plan, agent, limits)
        if (options.limits["iterations"] or 0) > 1 and not plan.is_loop:
            warnings.append(f"This pack is a {plan.type}, which runs once, whatever --tries.")
        Answers.checked(folder.answers, options.answers, plan)
        return cls(options, pack, limits, agents, overrides, changed, warnings)


def _overrides(earlier: RunState, changed: list[str], options: Options) -> Json:
    """An edit to a key is newer than the flag that stood in for it."""
    is_replaced = {"[agent].harness", "[agent].backend"} & set(changed)
    old = earlier.start.overrides if earlier.start and not is_replaced else {}
    old = {key: value for key, value in old.items() if f"[agent].{key}" not in changed}
    return layered(old, {key: value for key, value in options.agent.items() if value})


def _limits(pack: Pack, earlier: RunState, options: Options) -> Limits:
    now, until = options.clock.now(), options.until
    limits = _usual(pack, earlier, now, is_open_ended=bool(until or options.limits["patience"]))
    limits = limits.with_flags(
        **options.limits, until=None if until is None else _moment(until, now)
    )
    return replace(limits, strategy=options.strategy or limits.strategy)


def _usual(pack: Pack, earlier: RunState, now: float, *, is_open_ended: bool) -> Limits:
    """Those that hold where no flag is given."""
    if earlier.start is None:
        limits = Limits(wide=pack.manifest.search.wide, parallel=pack.manifest.search.parallel)
        return replace(limits, iterations=None) if is_open_ended else limits
    until = earlier.limits.until
    if until is None or until > now:
        return earlier.limits
    # Without the time that has passed, the run needs some other end.
    has_end = earlier.limits.iterations or earlier.limits.patience or is_open_ended
    more = (
        earlier.limits.iterations
        if has_end
        else earlier.archive.iteration + (Limits.iterations or 0)
    )
    return replace(earlier.limits, until=None, iterations=more)


def _moment(time_of_day: str, now: float) -> float:
    try:
        return next_time_of_day(time_of_day, now)
    except ValueError as error:
        raise Refused(f"--until {error}") from None


def _to_resume(options: Options) -> RunState:
    folder, fresh = options.folder, options.fresh
    if fresh or options.rehearse:
        raise Refused(f"--resume and --{'fresh' if fresh else 'rehearse'} contradict each other.")
    if not (folder.log.exists() or folder.scratch.exists()):
        raise Refused(f"There is no run to resume in {folder.path}. Did it have a --state-dir?")
    return read_state(folder.log)


def _with_search(pack: Pack, limits: Limits, *, is_one_agent: bool) -> Pack:
    table, name = pack.manifest.search, limits.strategy or pack.manifest.search.strategy
    strategies.named(name, table.tries)
    if not 1 <= limits.parallel <= MOST_SLOTS:
        raise Refused(f"--parallel is {limits.parallel}. Give a number from 1 to {MOST_SLOTS}.")
    hooks, asked = pack.manifest.world, [f"the strategy {name}"] * (name != "greedy")
    asked += [f"--parallel {limits.parallel}"] * (limits.parallel > 1)
    if asked and pack.manifest.is_task_lane:
        raise Refused(f"This pack has no [judge], and {asked[0]} needs one.")
    if asked and not pack.plan.is_loop:
        raise Refused(f"This pack is a {pack.plan.type}, and {asked[0]} is for a loop.")
    if asked and hooks.snapshot_cmd and not hooks.apply_cmd:
        raise Refused(
            f"{pack.path}: {asked[0]} must return to any try's world, and [world] has no "
            "apply_cmd that could. Add one, or run greedy with one try at a time."
        )
    table = table.model_copy(
        update={"strategy": name, "agents": [] if is_one_agent else table.agents}
    )
    return replace(pack, manifest=pack.manifest.model_copy(update={"search": table}))


def _require_approaches(pack: Pack, wide: int) -> None:
    if wide and not pack.plan.is_loop:
        raise Refused(f"--wide is for a loop, and this pack is a {pack.plan.type}.")
    if wide > (listed := len(pack.manifest.search.approaches)):
        raise Refused(
            f"{pack.path}: --wide {wide} needs {wide} [search].approaches. It has {listed}."
        )
