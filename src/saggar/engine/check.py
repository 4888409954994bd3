"""Trying a pack's judge in a throwaway copy of its workspace."""

import contextlib
import os
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from saggar.canary.targets import target_of
from saggar.engine.host.confinement import Confinement
from saggar.engine.host.context import Context, open_context
from saggar.engine.judging.judge import Judge
from saggar.engine.judging.noise import median_reading
from saggar.engine.record.candidate import Commits, Reading
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.log import read_state
from saggar.engine.record.objective import Objective
from saggar.engine.record.progress import Progress
from saggar.engine.record.state_folder import Busy, StateFolder
from saggar.engine.turns.agents import Agents, not_installed
from saggar.engine.workspace.checkout import Checkout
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
    agents = Agents(pack.plan, pack.manifest.agent)
    agents.require_capable(cost_limit=None)
    for target in map(target_of, agents.harnesses):
        pinned = agents.agent.version and target.contract.adapter == agents.agent.harness
        if not (target.executable or pinned):
            findings.warnings.append(not_installed(target))
    try:
        with throwaway_workspace(pack, state_dir, progress) as (context, checkout, commits):
            findings.warnings += advice.unfrozen_judge(pack, checkout.folder)
            if absent := list(scripts.never_injected(pack, checkout.folder)):
                raise Failed("\n".join(absent))
            if pack.manifest.judge:
                files.remove(kept := StateFolder.of(pack, state_dir).path / "check")
                trial = _Trial(
                    Judge.of(pack, context), checkout, commits, Evidence(kept, context.mask)
                )
                _try_judge(trial, findings, runs)
    except Failed as failure:
        findings.failure = str(failure)
    return findings


@contextlib.contextmanager
def throwaway_workspace(
    pack: Pack, state_dir: Path | None, progress: Progress
) -> Iterator[tuple[Context, Checkout, Commits]]:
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
        checkout = Checkout(pack, copy, scratch / ".stores", context)
        yield context, checkout, checkout.adopt(save_changes=idle)


class _Trial(NamedTuple):
    judge: Judge
    checkout: Checkout
    commits: Commits
    evidence: Evidence


def _try_judge(trial: _Trial, findings: Findings, runs: int) -> None:
    judge, checkout, commits, evidence = trial
    table, objective = judge.table, Objective.of(judge.table)
    judge.shell.context.progress.phase("measure")
    try:
        readings = judge.measure_repeatedly("The reading", checkout, commits, evidence, runs)
        findings.reading = median_reading(readings)
        if runs > 1:
            _note_spread([each.score or 0 for each in readings], judge, findings)
    except Failed as failure:
        if not table.skip_baseline:
            raise
        findings.warnings.append(f"{failure}\nA run skips this reading, by skip_baseline.")
    if table.selftest:
        findings.selftest = {
            control: list(_control_scores(trial, table.selftest, control))
            for control in ("good", "bad")
        }
        good, bad = map(statistics.fmean, findings.selftest.values())
        if objective.cost(good) >= objective.cost(bad):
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


def _control_scores(trial: _Trial, selftest: Selftest, control: str) -> Iterator[float]:
    judge, checkout, commits, evidence = trial
    judge.shell.context.progress.phase(f"selftest: {control}")
    checkout.reset(commits)
    ran = judge.stage(f"{control}_cmd", getattr(selftest, f"{control}_cmd"), checkout, evidence)
    if ran.failure:
        raise Failed(ran.explain(f"[judge.selftest].{control}_cmd"))
    for _ in range(selftest.runs):
        score = judge.measure_untouched(
            f"The selftest's {control} control", checkout, evidence
        ).score
        assert score is not None
        yield score
