"""Trying a pack's judge in a throwaway copy of its workspace."""

import contextlib
import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from saggar.engine.host.confinement import Confinement
from saggar.engine.host.context import Context, open_context
from saggar.engine.judging import tallies
from saggar.engine.judging.calls import scores
from saggar.engine.judging.judge import Judge
from saggar.engine.judging.noise import median_reading
from saggar.engine.judging.profiling import NoProfile
from saggar.engine.judging.proofs import Proofs
from saggar.engine.record.candidate import Commits
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.log import read_state
from saggar.engine.record.measured import Reading
from saggar.engine.record.profile import Profile
from saggar.engine.record.profile_text import spot_lines
from saggar.engine.record.progress import Progress
from saggar.engine.record.state_folder import Busy, StateFolder
from saggar.engine.search import strategy
from saggar.engine.turns.agents import Agents, not_installed
from saggar.engine.turns.own_sandbox import what_is_open
from saggar.engine.workspace import kept_rooms
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.clean_room import NoRoom, Room, link_neighbours
from saggar.engine.workspace.preparing import made_in
from saggar.engine.workspace.setup import set_up
from saggar.pack import advice, host_env, infrastructure, manifest, scripts, secrets
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Failed
from saggar.system.jsondata import Json

NOISY = (
    "The judge is noisy, so one reading can hide a gain or fake one. "
    "Add an empty [judge.confirm] table to have every try measured beside the best."
)
_MOST_OF_IT = 0.5
_QUIET_GO = (
    "Without -v, `go test` does not say which tests it skips, so a change that makes one skip "
    "would be kept. Add -v where [judge].check_cmd runs it."
)


@dataclass(frozen=True)
class NewPack:
    """What `init` asks of a check."""

    onlooker: Callable[[list[str]], None] | None = None
    profilers: Sequence[str] = ()
    """The first that works is the one, where the score is a speed."""
    is_an_agents: bool = False
    """An agent wrote its commands, so more has to be shown."""


@dataclass
class Findings:
    warnings: list[str]
    guard: str | None = None
    reading: Reading | None = None
    readings: list[Reading] = field(default_factory=list)
    """Those that `reading` is the median of."""
    selftest: dict[str, list[float]] = field(default_factory=dict)
    spread: dict[str, float] | None = None
    failure: str | None = None
    longest_seconds: float = 0
    """That a reading took, with its check_cmd."""
    calls: str | None = None
    """How many were recorded, unless a warning tells of that."""
    profile: Profile | None = None

    def as_json(self) -> Json:
        return {
            "ok": self.failure is None,
            "failure": self.failure,
            "warnings": self.warnings,
            "guard": self.guard,
            "reading": self.reading and self.reading.as_json(),
            "spread": self.spread,
            "calls": self.calls,
            "profile": self.profile and self.profile.as_json(),
            "selftest": self.selftest or None,
        }


def check(
    pack: Pack,
    state_dir: Path | None,
    progress: Progress,
    runs: int = 1,
    new: NewPack | None = None,
) -> Findings:
    host_env.require(pack.host_envs.values(), os.environ)
    folder = StateFolder.of(pack, state_dir)
    confinement = Confinement.of(pack, folder)
    findings = Findings([*advice.of_a_run(pack), *advice.untested_judge(pack)], confinement.guard)
    progress.note(confinement.in_force)
    if asked := infrastructure.confinement_asked(pack.plan, pack.manifest.agent):
        findings.warnings.append(
            f"saggar cannot confine the agent as {', '.join(asked)} asks, so a run needs --agent "
            "or --agent-cmd."
        )
    if missing := pack.plan.params.missing:
        findings.warnings.append(f"A run needs --param for {', '.join(missing)}.")
    agents = Agents(pack.plan, pack.manifest.agent, dealt=pack.manifest.search.agents)
    agents.require_capable(cost_limit=None)
    findings.warnings += agents.warnings()
    strategy.named(pack.manifest.search.strategy, pack.manifest.search.tries)
    for name in agents.harnesses:
        is_pinned = agents.agent.version and name == agents.agent.harness
        if not (is_pinned or (target := agents.target(name, progress.note)).executable):
            findings.warnings.append(not_installed(target))
    try:
        findings.warnings += what_is_open(confinement, agents)
        with (
            _held_if_free(pack, folder) as is_held,
            throwaway_workspace(pack, state_dir, progress, is_held=is_held) as copy,
        ):
            context, checkout, commits = copy
            prepared = made_in(pack, pack.workspace)
            findings.warnings += advice.unfrozen_judge(pack, checkout.folder, prepared)
            if absent := list(scripts.never_injected(pack, checkout.folder)):
                raise Failed("\n".join(absent))
            if pack.manifest.judge:
                kept = (folder.path / "check", folder.holdout / "check")
                for each in kept:
                    files.remove(each)
                evidence, private = (Evidence(each, context.mask) for each in kept)
                home = kept_rooms.home(pack, folder, context) if is_held else context.scratch
                room = room_for(pack, context, checkout, commits, evidence, home)
                spare = Room(pack, checkout, commits, home / "room-b", context, evidence)
                judge = replace(Judge.of(pack, context), onlooker=new.onlooker if new else None)
                proofs = Proofs(pack, judge, room, spare, commits, evidence)
                _try_judge(proofs, findings, runs, private, new)
                if judge.table.records_calls and findings.reading:
                    told, is_well = proofs.calls(folder, private)
                    findings.calls = context.mask.text(told) if is_well else None
                    findings.warnings += [] if is_well else [context.mask.text(told)]
    except Failed as failure:
        findings.failure = str(failure)
    return findings


@contextlib.contextmanager
def _held_if_free(pack: Pack, folder: StateFolder) -> Iterator[bool]:
    """The rooms that a run will use are for whoever holds the folder."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(folder.held(pack))
        except Busy:
            is_held = False
        else:
            is_held = True
            if not folder.scratch.exists():
                # It would pass for the start of a run.
                stack.callback(files.remove, folder.scratch)
        yield is_held


@contextlib.contextmanager
def throwaway_workspace(
    pack: Pack, state_dir: Path | None, progress: Progress, *, is_held: bool = False
) -> Iterator[tuple[Context, Checkout, Commits]]:
    """A copy of what the next run would start from, or of the best of one that is under way."""
    folder = StateFolder.of(pack, state_dir)
    confinement = Confinement.of(pack, folder)
    with (
        files.scratch_folder() as scratch,
        # In the folder's own scratch, it stops what a kill left running in the rooms.
        open_context(
            folder.scratch if is_held else scratch / "tmp", progress, secrets.of(pack), confinement
        ) as context,
    ):
        idle = False
        try:
            with contextlib.nullcontext() if is_held else folder.held(pack):
                idle = not (read_state(folder.log).unfinished and pack.workspace.exists())
                if idle:
                    set_up(pack, folder, context)
        except Busy:
            if not read_state(folder.log).start:
                raise
        copy = scratch / "pack" / pack.workspace.name
        files.copy_tree(pack.workspace, copy)
        link_neighbours(pack, copy)
        checkout = Checkout(pack, copy, scratch / ".stores", context)
        yield context, checkout, checkout.adopt(save_changes=idle)


def room_for(
    pack: Pack, context: Context, copy: Checkout, commits: Commits, evidence: Evidence, home: Path
) -> Room | NoRoom:
    """What was prepared in the workspace may point at it, so a copy of that will not do."""
    judge = pack.manifest.judge
    if (judge and judge.has_room) or any(c.prepare_cmd or c.copied for c in pack.components):
        return Room(pack, copy, commits, home / "room-a", context, evidence)
    return NoRoom(copy)


def _try_judge(
    proofs: Proofs, findings: Findings, runs: int, private: Evidence, new: NewPack | None
) -> None:
    pack, table = proofs.pack, proofs.judge.table
    proofs.judge.shell.context.progress.phase("measure")
    try:
        readings = proofs.readings(runs)
    except Failed as failure:
        if not table.skip_baseline:
            raise
        findings.warnings.append(f"{failure}\nA run skips this reading, by skip_baseline.")
    else:
        findings.reading, findings.readings = median_reading(readings), readings
        findings.longest_seconds = max(proofs.judge.durations)
        if tests := readings[0].tests:
            said = f"Tests: {tallies.in_words(tests)}. A keep must still pass them."
            proofs.judge.shell.context.progress.note(said)
            findings.warnings += [_QUIET_GO] if tallies.hides_skips(tests) else []
        if runs > 1:
            _note_spread([each.score or 0 for each in readings], table, findings)
        _profile(proofs, findings, new)
        is_an_agents = bool(new and new.is_an_agents)
        if is_an_agents:
            _require_editable_time(findings)
        # With hooks, the judge may read the world and no file.
        may_share = pack.has_prepare_cmd and not pack.manifest.world.commands
        if pack.has_editable or may_share:
            findings.warnings += proofs.sees_the_checkout(readings)
        if table.holdout:
            proofs.holdout(private)
        if table.same and table.same.cmd:
            _try_same(proofs, findings, private, is_an_agents=is_an_agents)
    if table.selftest:
        findings.selftest = {name: proofs.control(name) for name in ("good", "bad")}
        deviation = findings.spread["stdev"] if findings.spread else 0
        proofs.tells_apart(findings.selftest["good"], findings.selftest["bad"], deviation)


def _profile(proofs: Proofs, findings: Findings, new: NewPack | None) -> None:
    table, reading, faults = proofs.judge.table, findings.reading, []
    assert reading
    names: Sequence[str | None] = [table.profile] if table.profile or table.profile_cmd else []
    if new:
        names = new.profilers if scores.kind(table, reading) == "speed" else ()
    for name in names:
        try:
            findings.profile = proofs.profile(name, reading)
        except NoProfile as why:
            faults.append(proofs.judge.shell.context.mask.text(str(why)).rstrip("."))
        else:
            return
    if faults:
        findings.warnings.append(f"The agent will get no profile: {'; '.join(faults)}.")


def _require_editable_time(findings: Findings) -> None:
    if not (profile := findings.profile):
        findings.warnings.append(
            "Without a profile, it is not shown that the benchmark's time is in the editable code, "
            "nor that [judge.same].cmd notices a small fault. Read both yourself."
        )
    elif profile.editable_share <= _MOST_OF_IT:
        others = "\n".join(spot_lines(profile.others, 8))
        raise Failed(
            f"Only {profile.editable_share:.0%} of the benchmark's time is in the editable code, "
            f"and most of it should be. The rest is in these:\n{others}"
        )


def _try_same(proofs: Proofs, findings: Findings, private: Evidence, *, is_an_agents: bool) -> None:
    doubts = proofs.same(private)
    if is_an_agents and doubts:
        raise Failed("\n".join(doubts))
    if is_an_agents and findings.profile:
        proofs.same_notices_faults(findings.profile, private)
    findings.warnings += doubts


def _note_spread(read: list[float], table: manifest.Judge, findings: Findings) -> None:
    findings.spread = {"min": min(read), "max": max(read), "stdev": statistics.stdev(read)}
    if findings.spread["stdev"] and not table.confirm:
        findings.warnings.append(NOISY)
