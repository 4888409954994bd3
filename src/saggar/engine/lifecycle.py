"""A run from start to shutdown: beginning it, taking it up again, and leaving it resumable."""

import contextlib
import os
from dataclasses import asdict, replace

from saggar import __version__
from saggar.engine import pack_changes, settings
from saggar.engine.options import Launch
from saggar.engine.parts import Parts
from saggar.engine.record.candidate import Commits
from saggar.engine.record.events import EditFound, Ended, Ending, Resumed, RunEnds, Started
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.hints import Hints
from saggar.engine.record.log import RunLog
from saggar.engine.search import verifying
from saggar.engine.summary import Summary
from saggar.engine.turns.greeting import greet
from saggar.engine.workspace.preparing import made_in, prepare
from saggar.engine.workspace.reproduction import reproduction
from saggar.engine.workspace.setup import Setup, set_up
from saggar.engine.workspace.world import RestoreFailed
from saggar.pack import advice
from saggar.pack.disclosure import disclose
from saggar.system import files, times
from saggar.system.errors import Failed, Refused, SaggarError


class Interrupted(KeyboardInterrupt):
    def __init__(self, summary: Summary) -> None:
        self.summary = summary


def after_last_run(parts: Parts, *, fresh: bool) -> Parts:
    """Put the last run away, and return the parts for a new one."""
    last, folder, context = parts.log.state, parts.folder, parts.context
    if last.unfinished and not fresh:
        hints = Hints.of_pack(parts.pack, folder.path)
        raise Refused(
            f"The last run in {folder.path} did not finish. Go on with it by `{hints.resume}`, "
            f"or archive it and start a new one from its best by `{hints('run', '--fresh')}`."
        )
    if not folder.log.exists():
        return parts
    is_same = has_its_workspace(parts)
    if is_same and not (last.end and last.end.restored):
        recover(parts, "The run was killed.")
    files.remove(folder.slots)
    archive = folder.archive_run()
    context.progress.note(f"The last run is archived in {archive}.")
    if last.archive.keeps and not is_same:
        context.progress.warn(
            "Its workspace is gone, so this run starts from the source and not from its "
            f"best. Its kept commits are in the git repositories under {archive / 'git'}."
        )
    return replace(parts, log=RunLog(folder.log, context.mask, context.progress, context.clock))


def begin(parts: Parts, launch: Launch) -> None:
    pack, context, judge = parts.pack, parts.context, parts.pack.manifest.judge
    if not parts.rehearsing:
        set_up(pack, parts.folder, context)
    checkout = parts.best.checkout
    commits = checkout.adopt()
    # A rehearsal lifts `editable`, for its scripted model's sake.
    unfrozen = advice.unfrozen_judge(pack, pack.workspace, made_in(pack, pack.workspace))
    for warning in () if parts.rehearsing else unfrozen:
        context.progress.warn(warning)
    pack_changes.save(pack, parts.folder)
    settings.save(pack, parts.folder)
    parts.log.append(
        Started(
            saggar=__version__,
            name=composite.name if (composite := pack.manifest.composite) else pack.folder.name,
            time=times.format_time(times.now()),
            edition=pack.edition.number,
            type=pack.plan.type,
            goal=pack.goal,
            objective=judge.objective if judge else None,
            direction=judge.direction if judge else None,
            disclosure=disclose(pack).as_json(),
            files=pack_changes.digests(pack),
            workspace=os.path.relpath(pack.workspace, pack.folder),
            residents=sorted(checkout.frozen.residents),
            commits=commits,
            limits=asdict(launch.limits),
            overrides=launch.overrides,
            home=None if parts.rehearsing else _home(parts),
            gate="task" if pack.manifest.is_task_lane else None,
            variant=pack.variant,
            params=pack.plan.params.values or None,
            reproduction=reproduction(pack, _setups(parts)),
            manifest=os.path.relpath(pack.path, parts.folder.path),
            registered=list(pack.registered) if pack.registered else None,
            sources=pack.own_sources if pack.registered else None,
            needs=sorted(launch.options.capabilities) or None,
        )
    )


def _setups(parts: Parts) -> list[Setup]:
    return [Setup(parts.pack, each, parts.folder, parts.context) for each in parts.pack.components]


def _home(parts: Parts) -> Commits | None:
    setups = _setups(parts)
    return {each.component.place: home for each in setups if (home := each.last_home())} or None


def resume(parts: Parts, launch: Launch) -> None:
    pack, state, best, changed = parts.pack, parts.log.state, parts.best, launch.changed
    end, saved = state.end, None
    best.checkout.reopen()
    if end and end.restored and pack.plan.is_loop and state.archive.candidates:
        _find_edit(parts)
    else:
        saved = recover(parts, "The run was killed.")
    resumed = Resumed(
        after=end.outcome if end else "killed",
        diff=saved,
        limits=asdict(launch.limits),
        overrides=launch.overrides,
    )
    if changed:
        parts.context.progress.note(f"From here on the run uses the edited {', '.join(changed)}.")
        digests, disclosure = pack_changes.digests(pack), disclose(pack).as_json()
        resumed = replace(
            resumed, changed=changed, goal=pack.goal, files=digests, disclosure=disclosure
        )
    parts.log.append(resumed)
    pack_changes.save(pack, parts.folder)


def carry_on(parts: Parts, *, verify: bool) -> Summary:
    parts.context.progress.begin(parts.log.state)
    try:
        _test_logins(parts)
        _prepare(parts)
        ending = parts.loop.run() if parts.pack.plan.is_loop else parts.playbook.run()
    except RestoreFailed as failure:
        return _shut_down(parts, Ending("error", str(failure)), restored=False)
    except Failed as failure:
        ending = failure.ending if isinstance(failure, RunEnds) else Ending("error", str(failure))
        if not _recovered(parts, ending):
            return _shut_down(parts, ending, restored=False)
    except KeyboardInterrupt:
        raise Interrupted(_break_off(parts, Ending("stopped"))) from None
    except (SaggarError, OSError) as error:
        with contextlib.suppress(SaggarError, OSError):
            _break_off(parts, Ending("error", str(error)))
        raise
    try:
        if verify and ending.outcome != "stopped":
            _verify(parts)
    except KeyboardInterrupt:
        parts.log.reread()
        raise Interrupted(_shut_down(parts, ending, restored=True)) from None
    return _shut_down(parts, ending, restored=True)


def _verify(parts: Parts) -> None:
    """Not where that would move a world, or take turns that --max-cost could cut short."""
    state = parts.log.state
    if not state.archive.keeps or parts.pack.manifest.is_task_lane or parts.best.world.has_hooks:
        return
    result, halves = parts.runs.result, parts.night.graph.halves
    is_limited = state.limits.max_cost is not None
    if result.verdict or not result.changes or (halves.is_scored_by_a_turn and is_limited):
        return
    try:
        parts.context.stop_if_asked()
        parts.night.lab.forget_caches()
        verifying.verify(parts.in_rooms)
    except (SaggarError, OSError) as error:
        parts.context.progress.warn(f"The result could not be verified: {error}")


def _test_logins(parts: Parts) -> None:
    """Only where a baseline comes before the first turn. Ray's workers have logins of their own."""
    state, admissions = parts.log.state, parts.admissions
    has_turns = admissions.agents.harnesses and (state.limits.iterations != 0 or state.limits.wide)
    is_due = parts.pack.plan.is_loop and has_turns and not state.archive.candidates
    is_afar = is_due and parts.slots.are_on_a_cluster and state.limits.parallel > 1
    if is_due and not is_afar and admissions.preflight and not parts.rehearsing:
        evidence = Evidence(parts.folder.evidence / "login", parts.context.mask)
        greet(parts.playbook.graphs.runner.waits, parts.pack.workspace, evidence)
        parts.best.restore()


def _prepare(parts: Parts) -> None:
    pack, state, best = parts.pack, parts.log.state, parts.best
    assert state.start
    # A playbook's work is uncommitted, so it cannot go back to the baseline's files.
    may_reset = pack.plan.is_loop or not state.has_progress
    if may_reset and prepare(
        pack, best.checkout, state.start.commits, parts.context, parts.preparation
    ):
        best.restore()


def has_its_workspace(parts: Parts) -> bool:
    start, pack = parts.log.state.start, parts.pack
    return (
        start is not None
        and (pack.folder / start.workspace).resolve() == pack.workspace
        and start.commits.keys() == {component.place for component in pack.components}
        and pack.workspace.exists()
    )


def _find_edit(parts: Parts) -> None:
    """The run left the workspace in order, so what differs now is a person's work."""
    state, checkout = parts.log.state, parts.best.checkout
    found = checkout.save_edits(state.commits) if checkout.is_there else state.edit or state.commits
    edit = None if checkout.trees(found) == checkout.trees(state.commits) else found
    if edit != state.edit:
        parts.log.append(EditFound(commits=edit))
    if edit:
        parts.context.progress.note("The workspace has been edited, so that is measured first.")
    parts.best.restore()


def recover(parts: Parts, reason: str) -> str | None:
    """Only a loop has a best to return to. A playbook's work stays in the workspace."""
    start, progress = parts.log.state.start, parts.context.progress
    if not start or start.type != "autoresearch":
        if note := parts.undo.what_was_cut_short(parts.log.state.tasks_ended):
            progress.note(note)
        return None
    progress.phase("restore")
    parts.slots.clear_away(reason)
    if (saved := parts.best.abandon_work(reason)) and saved.diff:
        progress.note(
            f"Unsettled work is saved as {saved.label}, in {parts.folder.path / saved.diff}."
        )
    return saved.diff if saved else None


def _break_off(parts: Parts, ending: Ending) -> Summary:
    return _shut_down(parts, ending, restored=_recovered(parts, ending))


def _recovered(parts: Parts, ending: Ending) -> bool:
    parts.log.reread()
    try:
        recover(parts, ending.reason or "The run was stopped.")
    except (SaggarError, OSError) as error:
        parts.context.progress.warn(f"The best could not be restored: {error}")
        return False
    return True


def _shut_down(parts: Parts, ending: Ending, *, restored: bool) -> Summary:
    pack, folder, context = parts.pack, parts.folder, parts.context
    pack_changes.warn_of_changes(pack, folder, context)
    changed = pack_changes.changed_on_disk(pack)
    end = Ended(
        outcome=ending.outcome, reason=ending.reason, restored=restored, pack_changed=changed
    )
    commands = []
    try:
        commands = [command for each in _setups(parts) if (command := each.command_to_fetch())]
    finally:
        parts.log.append(replace(end, bring_home=commands or None))
    summary = Summary.of(parts.runs, pack.workspace, commands)
    return replace(summary, bring_home=[], scripted=True) if parts.rehearsing else summary
