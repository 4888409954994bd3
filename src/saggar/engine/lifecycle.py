"""A run from start to shutdown: beginning it, taking it up again, and leaving it resumable."""

import contextlib
import os
from dataclasses import dataclass, replace

from saggar import __version__
from saggar.engine import pack_changes as pack_copy
from saggar.engine.host.context import Context
from saggar.engine.judging.judge import Judge
from saggar.engine.record.ending import Ending
from saggar.engine.record.log import RunLog
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.search.best import Incumbent
from saggar.engine.search.loop import Loop
from saggar.engine.search.referee import Referee
from saggar.engine.summary import Summary
from saggar.engine.turns.admissions import Gate
from saggar.engine.turns.turn import Turns
from saggar.engine.workflow import playbook as once
from saggar.engine.workflow.executor import Executor
from saggar.engine.workflow.inputs import Handoff
from saggar.engine.workflow.runner import Tasks
from saggar.engine.workspace.checkout import Workspace
from saggar.engine.workspace.setup import Setup, set_up
from saggar.engine.workspace.world import RestoreFailed, World
from saggar.pack import advice
from saggar.pack.disclosure import disclose
from saggar.pack.model import Pack
from saggar.pack.plan import Offer
from saggar.system import times
from saggar.system.errors import Failed, Refused, SaggarError
from saggar.system.jsondata import Json


class Interrupted(KeyboardInterrupt):
    def __init__(self, summary: Summary) -> None:
        self.summary = summary


@dataclass
class Session:
    pack: Pack
    folder: StateFolder
    context: Context
    log: RunLog
    gate: Gate
    offer: Offer
    executor: Executor
    overrides: Json
    """The flags that stand in for keys of [agent]. A resume keeps them."""
    rehearsing: bool = False

    @property
    def has_progress(self) -> bool:
        return bool(self.log.state.rows or self.log.state.once)

    def clear_away_last_run(self, *, fresh: bool) -> None:
        last = self.log.state
        if last.unfinished and not fresh:
            raise Refused(
                f"The last run in {self.folder.path} did not finish. Go on with it by --resume, "
                "or archive it and start a new one from its best by --fresh."
            )
        if last.start and not last.shutdown.get("restored") and self._same_workspace():
            self._recover(self._incumbent())
        if self.folder.log.exists():
            orphaned = last.kept > 0 and not self._same_workspace()
            archive = self.folder.archive_run(with_commits=orphaned)
            self.context.progress.note(f"The last run is archived in {archive}.")
            if orphaned:
                self.context.progress.warn(
                    "Its workspace is gone, so this run starts from the source and not from its "
                    f"best. Its kept commits are in the git repositories under {archive / 'git'}."
                )
            self.log = RunLog(self.folder.log)

    def begin(self, limits: Json) -> Incumbent:
        pack = self.pack
        if not self.rehearsing:
            set_up(pack, self.folder, self.context)
        incumbent = self._incumbent()
        commits = incumbent.workspace.adopt()
        for warning in advice.unfrozen_judge(pack, pack.workspace):
            self.context.progress.warn(warning)
        pack_copy.save(pack, self.folder)
        self.log.append(
            "start",
            saggar=__version__,
            name=composite.name if (composite := pack.manifest.composite) else pack.folder.name,
            time=times.format_time(times.now()),
            edition=pack.edition.number,
            type=pack.plan.type,
            goal=self.context.mask.text(pack.goal),
            objective=pack.manifest.judge and pack.manifest.judge.objective,
            direction=pack.manifest.judge and pack.manifest.judge.direction,
            disclosure=disclose(pack).as_json(),
            files=pack_copy.digests(pack),
            workspace=os.path.relpath(pack.workspace, pack.folder),
            residents=sorted(incumbent.workspace.frozen.residents),
            commits=commits,
            limits=limits,
            overrides=self.overrides,
        )
        return incumbent

    def resume(self, limits: Json) -> Incumbent:
        state = self.log.state
        pack_copy.require_unchanged(self.pack, state.start["files"], self.folder)
        incumbent = self._incumbent()
        self.pack.workspace.mkdir(parents=True, exist_ok=True)
        after = state.shutdown.get("outcome", "killed")
        saved = self._recover(incumbent)
        self.log.append(
            "recovery",
            after=after,
            diff=saved,
            limits=limits,
            overrides=self.overrides,
        )
        return incumbent

    def carry_on(self, incumbent: Incumbent) -> Summary:
        self.context.progress.begin(self.log.state)
        try:
            ending = self._execute(incumbent)
        except RestoreFailed as failure:
            return self._shut_down(Ending("error", str(failure)), restored=False)
        except Failed as failure:
            return self._break_off(incumbent, Ending("error", str(failure)))
        except KeyboardInterrupt:
            raise Interrupted(self._break_off(incumbent, Ending("stopped"))) from None
        except (SaggarError, OSError) as error:
            with contextlib.suppress(SaggarError, OSError):
                self._break_off(incumbent, Ending("error", str(error)))
            raise
        return self._shut_down(ending, restored=True)

    def _execute(self, incumbent: Incumbent) -> Ending:
        pack, workspace = self.pack, incumbent.workspace
        tasks = Tasks(
            self.context,
            self.log,
            Turns(self.gate, self.context, self.log, self.rehearsing),
            pack.host_envs.get("workflow"),
            workspace.folder,
            workspace.frozen,
            self.offer,
            Handoff(pack.plan, self.log.state.limits["max_input_bytes"]),
            self.executor,
        )
        if not pack.plan.is_loop:
            return once.run_plan(pack.plan, tasks)
        judge = Judge.of(pack, self.context, workspace)
        return Loop(pack, Referee(incumbent, judge, self.log), tasks).run()

    def _incumbent(self) -> Incumbent:
        pack, folder, state = self.pack, self.folder, self.log.state
        residents = state.start.get("residents")
        workspace = Workspace(pack, pack.workspace, folder.stores, self.context, residents)
        return Incumbent(workspace, World(pack, self.context, folder.private), state, folder)

    def _same_workspace(self) -> bool:
        start, pack = self.log.state.start, self.pack
        return (
            (pack.folder / start["workspace"]).resolve() == pack.workspace
            and start["commits"].keys() == {component.place for component in pack.components}
            and pack.workspace.exists()
        )

    def _recover(self, incumbent: Incumbent) -> str | None:
        """Only a loop has a best to return to. A playbook's work stays in the workspace."""
        if self.log.state.start["type"] != "autoresearch":
            return None
        self.context.progress.phase("restore")
        if saved := incumbent.abandon_work():
            self.context.progress.note(f"Unsettled work is saved in {self.folder.path / saved}.")
        return saved

    def _break_off(self, incumbent: Incumbent, ending: Ending) -> Summary:
        self.log.reread()
        try:
            self._recover(incumbent)
        except (SaggarError, OSError) as error:
            self.context.progress.warn(f"The best could not be restored: {error}")
            return self._shut_down(ending, restored=False)
        return self._shut_down(ending, restored=True)

    def _shut_down(self, ending: Ending, *, restored: bool) -> Summary:
        pack = self.pack
        pack_copy.warn_of_changes(pack, self.folder, self.context)
        self.log.append(
            "shutdown",
            outcome=ending.outcome,
            reason=self.context.mask.text(ending.reason),
            restored=restored,
            pack_changed=pack_copy.changed_on_disk(pack),
        )
        setups = (Setup(pack, each, self.folder, self.context) for each in pack.components)
        commands = [command for setup in setups if (command := setup.command_to_fetch())]
        summary = Summary.of(self.log.state, pack.workspace, commands)
        return replace(summary, bring_home=[], scripted=True) if self.rehearsing else summary
