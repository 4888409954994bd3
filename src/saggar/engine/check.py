"""Trying a pack's judge in a throwaway copy of its workspace."""

import contextlib
import os
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from saggar.canary.targets import target_of
from saggar.engine.host.confinement import Confinement
from saggar.engine.host.context import Context, open_context
from saggar.engine.judging.judge import Judge
from saggar.engine.judging.noise import median_reading
from saggar.engine.judging.reading import Reading, better
from saggar.engine.record.log import read_state
from saggar.engine.record.progress import Progress
from saggar.engine.record.state_folder import Busy, StateFolder
from saggar.engine.turns.agents import Roster, not_installed
from saggar.engine.workspace.checkout import Commits, Workspace
from saggar.engine.workspace.setup import set_up
from saggar.pack import advice, host_env, scripts
from saggar.pack.manifest import Selftest
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Failed
from saggar.system.jsondata import Json


@dataclass
class Findings:
    warnings: list[str]
    reading: Reading | None = None
    selftest: dict[str, list[float]] = field(default_factory=dict)
    spread: dict[str, float] | None = None
    failure: str | None = None

    def as_json(self) -> Json:
        return {
            "ok": self.failure is None,
            "failure": self.failure,
            "warnings": self.warnings,
            "reading": self.reading and self.reading.as_json(),
            "spread": self.spread,
            "selftest": self.selftest or None,
        }


def check(pack: Pack, state_dir: Path | None, progress: Progress, runs: int = 1) -> Findings:
    host_env.require(pack.host_envs.values(), os.environ)
    findings = Findings([*advice.inheritance(pack.edition), *advice.untested_judge(pack)])
    roster = Roster(pack.plan, pack.manifest.agent)
    roster.require_capable(cost_limit=None)
    for target in map(target_of, roster.harnesses):
        pinned = roster.agent.version and target.contract.adapter == roster.agent.harness
        if not (target.executable or pinned):
            findings.warnings.append(not_installed(target))
    try:
        with throwaway_workspace(pack, state_dir, progress) as (context, workspace, commits):
            findings.warnings += advice.unfrozen_judge(pack, workspace.folder)
            if absent := list(scripts.never_injected(pack, workspace.folder)):
                raise Failed("\n".join(absent))
            if pack.manifest.judge:
                _try_judge(Judge.of(pack, context, workspace), commits, findings, runs)
    except Failed as failure:
        findings.failure = str(failure)
    return findings


@contextlib.contextmanager
def throwaway_workspace(
    pack: Pack, state_dir: Path | None, progress: Progress
) -> Iterator[tuple[Context, Workspace, Commits]]:
    """A copy of what the next run would start from, or of the best of one that is under way."""
    folder = StateFolder.of(pack, state_dir)
    confinement = Confinement.of(pack, folder.path)
    with (
        files.scratch_folder() as scratch,
        open_context(scratch / "tmp", progress, pack.manifest.agent.env, confinement) as context,
    ):
        idle = False
        try:
            with folder.held(pack):
                idle = not (read_state(folder.log).unfinished and pack.workspace.exists())
                if idle:
                    set_up(pack, folder, context)
        except Busy:
            if not read_state(folder.log).start:
                raise
        copy = scratch / "pack" / pack.workspace.name
        files.copy_tree(pack.workspace, copy)
        # So that a command which reaches for `../something` finds it, as it does in a run.
        for neighbour in pack.workspace.parent.iterdir():
            if neighbour != pack.workspace and neighbour.name != ".git":
                (copy.parent / neighbour.name).symlink_to(neighbour)
        workspace = Workspace(pack, copy, scratch / ".stores", context)
        yield context, workspace, workspace.adopt(save_changes=idle)


def _try_judge(judge: Judge, commits: Commits, findings: Findings, runs: int) -> None:
    table = judge.table
    judge.shell.context.progress.phase("measure")
    try:
        readings = judge.measure_repeatedly("The reading", commits, runs)
        findings.reading = median_reading(readings)
        if runs > 1:
            _note_spread([each.score or 0 for each in readings], judge, findings)
    except Failed as failure:
        if not table.skip_baseline:
            raise
        findings.warnings.append(f"{failure}\nA run skips this reading, by skip_baseline.")
    if table.selftest:
        findings.selftest = {
            control: list(_control_scores(judge, commits, table.selftest, control))
            for control in ("good", "bad")
        }
        good, bad = map(statistics.fmean, findings.selftest.values())
        if not better(good, bad, table.direction):
            raise Failed(
                f"The selftest failed: the good control scores {good:g} and the bad one {bad:g}, "
                f"where {table.direction} is better. Check the judge, [judge].direction, and that "
                "[judge.selftest] stages changes which this judge measures."
            )


def _note_spread(scores: list[float], judge: Judge, findings: Findings) -> None:
    findings.spread = {"min": min(scores), "max": max(scores), "stdev": statistics.stdev(scores)}
    if findings.spread["stdev"] and not judge.table.confirm:
        findings.warnings.append(
            "The judge is noisy, so a run would keep some changes by luck. "
            "Add an empty [judge.confirm] table to have each win measured again."
        )


def _control_scores(
    judge: Judge, commits: Commits, selftest: Selftest, control: str
) -> Iterator[float]:
    judge.shell.context.progress.phase(f"selftest: {control}")
    judge.workspace.reset(commits)
    ran = judge.stage(getattr(selftest, f"{control}_cmd"))
    if ran.failure:
        raise Failed(ran.explain(f"[judge.selftest].{control}_cmd"))
    for _ in range(selftest.runs):
        score = judge.measure_untouched(f"The selftest's {control} control").score
        assert score is not None
        yield score
