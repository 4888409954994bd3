"""The one place where a run's parts are put together."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from saggar.engine import pack_changes
from saggar.engine.host.context import Context
from saggar.engine.host.shell import HostShell
from saggar.engine.judging import noise
from saggar.engine.judging.contest import Terms
from saggar.engine.judging.judge import Judge
from saggar.engine.judging.no_judge import KeepEverything, NoJudge
from saggar.engine.record.answers import Answers
from saggar.engine.record.drops import dropped_so_far
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.log import RunLog
from saggar.engine.record.objective import Objective
from saggar.engine.record.profiles import Profiles
from saggar.engine.record.runs import Runs
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.remote.ray_executor import RayExecutor
from saggar.engine.remote.ray_station import RayStation, tie_to_this_machine
from saggar.engine.search import strategy
from saggar.engine.search.aims import choices
from saggar.engine.search.dispatch import Dispatcher
from saggar.engine.search.loop import Loop
from saggar.engine.search.night import Night
from saggar.engine.search.setbacks import Setbacks
from saggar.engine.search.slots import Slots
from saggar.engine.turns.admissions import Admissions
from saggar.engine.turns.lessons import Known
from saggar.engine.turns.notes import Notes
from saggar.engine.turns.prompt import Prompter
from saggar.engine.turns.turn import Turns
from saggar.engine.turns.waits import Waits
from saggar.engine.workflow.best import Best
from saggar.engine.workflow.executor import Executor
from saggar.engine.workflow.graphs import Graphs
from saggar.engine.workflow.halves import Halves
from saggar.engine.workflow.inputs import Inputs
from saggar.engine.workflow.lab import Lab, Place
from saggar.engine.workflow.loop_graph import LoopGraph
from saggar.engine.workflow.maker import Maker
from saggar.engine.workflow.playbook import Playbook
from saggar.engine.workflow.routes import People
from saggar.engine.workflow.runner import Runner
from saggar.engine.workflow.slot import Slot
from saggar.engine.workflow.undo import Undo
from saggar.engine.workspace import kept_rooms
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.clean_room import Room
from saggar.engine.workspace.world import World
from saggar.pack.host_env import HostEnv
from saggar.pack.model import Pack
from saggar.pack.plan import Offer


def runner(
    context: Context,
    log: RunLog,
    admissions: Admissions,
    host_env: HostEnv | None,
    *,
    rehearsing: bool = False,
) -> Runner:
    return Runner(
        Waits(Turns(admissions, context, log, rehearsing)),
        HostShell(context, host_env) if host_env else None,
        Inputs(admissions.agents.plan, log.state.limits.max_input_bytes),
    )


@dataclass(frozen=True)
class Parts:
    """Each is made when it is first needed, from the log as it then stands."""

    pack: Pack
    folder: StateFolder
    context: Context
    log: RunLog
    admissions: Admissions
    offer: Offer
    executor: Executor
    rehearsing: bool = False
    presets: Mapping[str, str] = field(default_factory=dict)
    """The answers that were given beforehand."""

    @cached_property
    def best(self) -> Best:
        pack, folder, context, start = self.pack, self.folder, self.context, self.log.state.start
        return Best(
            Checkout(
                pack, pack.workspace, folder.stores, context, start.residents if start else None
            ),
            World(pack, context, folder.private),
            Notes(folder.notes, pack.workspace, context.mask),
            self.log,
            folder,
        )

    @cached_property
    def playbook(self) -> Playbook:
        checkout, host_env = self.best.checkout, self.pack.host_envs.get("workflow")
        tasks = runner(
            self.context, self.log, self.admissions, host_env, rehearsing=self.rehearsing
        )
        plan, folder = self.pack.plan, self.folder
        people = People(plan, self.log, self.context, Answers(folder.answers, self.presets))
        graphs = Graphs(tasks, self.executor, self.offer, people)
        undo = None if plan.is_loop else self.undo
        return Playbook(plan, graphs, folder, checkout.folder, checkout.frozen, undo)

    @cached_property
    def undo(self) -> Undo:
        return Undo(self.best.checkout, self.folder.private, self.folder)

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.folder, self.log.state)

    @cached_property
    def night(self) -> Night:
        pack, context, best, state = self.pack, self.context, self.best, self.log.state
        kinds = (NoJudge, KeepEverything) if pack.manifest.is_task_lane else (Judge, Objective)
        judge, dropped = kinds[0].of(pack, context), dropped_so_far(self.runs)
        objective, table = kinds[1].of(judge.table), pack.manifest.search
        graph = LoopGraph(
            pack, Halves(pack.plan), self.playbook.graphs, judge, objective, best.world
        )
        terms = Terms(
            pack, judge.table, objective, state, self.folder, best.checkout, context, dropped
        )
        same_judge = partial(pack_changes.require_same_judge, pack, self.folder)

        def smallest_gain() -> str | None:
            gain = noise.visible_gain(state.archive, judge.table.confirm)
            return noise.in_words(gain, state.archive.best.score) if gain else None

        def aims() -> list[str]:
            profile, cases = profiles.of(state.archive.best), state.archive.best.reading.cases
            is_shared_out = profile or state.limits.parallel > 1
            return choices(profile, [*filter(judge.table.in_focus, cases)]) if is_shared_out else []

        profiles, tracked = Profiles(self.folder), partial(best.checkout.tracked, state.commits)
        known = Known(dropped, smallest_gain, profiles, objective, tracked)
        prompter = Prompter(pack, self.log, self.runs, context, best.notes, known)
        chosen = strategy.named(table.strategy, table.tries)
        return Night(
            graph,
            Dispatcher(table, chosen, objective, self.log, aims),
            Maker(graph, best),
            Lab(graph, best, terms, self._places(), same_judge),
            best,
            self.runs,
            Slot(1, best.checkout, prompter, is_workspace=True),
            self.slots,
        )

    @property
    def loop(self) -> Loop:
        watch_pack = partial(pack_changes.warn_of_changes, self.pack, self.folder, self.context)
        return Loop(self.night, Setbacks(self.night), self.playbook, watch_pack)

    @property
    def in_rooms(self) -> Night:
        """The night with clean rooms, even where the pack asks for none."""
        lab = self.night.lab
        places = self._places(has_rooms=True) if None in lab.places else lab.places
        return replace(self.night, lab=replace(lab, places=places))

    @cached_property
    def slots(self) -> Slots:
        return Slots(self.pack, self.best, self.context, isinstance(self.executor, RayExecutor))

    @cached_property
    def preparation(self) -> Evidence:
        return Evidence(self.folder.evidence / "prepare", self.context.mask)

    def _places(self, *, has_rooms: bool = False) -> list[Place]:
        """One for each reading that may be taken at once. Rooms are made when first entered."""
        judge, start = self.pack.manifest.judge, self.log.state.start
        assert start
        if judge is None:
            return [None]
        if isinstance(self.executor, RayExecutor) and judge.parallel > 1:
            if not (tie := tie_to_this_machine(self.pack)):
                checkout, context = self.best.checkout, self.context
                return [
                    RayStation(self.executor, number, self.pack, checkout, start.commits, context)
                    for number in range(judge.parallel)
                ]
            self.context.progress.note(f"Readings are taken on this machine, since {tie}.")
        home = kept_rooms.home(self.pack, self.folder, self.context)
        room = partial(
            Room,
            self.pack,
            self.best.checkout,
            start.commits,
            context=self.context,
            evidence=self.preparation,
        )
        # Their paths are equally long, so that neither side is favoured.
        return [
            (
                room(home / f"room-a{number}"),
                room(home / f"room-b{number}"),
            )
            if judge.has_room or has_rooms
            else None
            for number in ["", *range(2, judge.parallel + 1)]
        ]
