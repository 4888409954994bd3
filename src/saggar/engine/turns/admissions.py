"""Admitting each agent before its first turn, and again whenever its version changes."""

import os
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from saggar.agents import acp, advisories, catalog, features, install
from saggar.canary import admission, last_green
from saggar.canary.admission import Admission
from saggar.canary.asking import version_of
from saggar.canary.probe import installed_version
from saggar.canary.targets import Target
from saggar.engine.record.events import Admitted
from saggar.engine.record.log import RunLog
from saggar.engine.record.progress import Progress
from saggar.engine.turns.agents import Agents, not_installed
from saggar.engine.turns.tryout import try_own_flags
from saggar.pack.task import Task
from saggar.system import times
from saggar.system.errors import Failed, Refused


class NotAdmitted(Failed):
    def __init__(self, cause: str, advice: str = "", pin: str | None = None) -> None:
        super().__init__(cause, advice)
        self.pin = pin
        """The --agent-version that would make the run work."""


@dataclass
class Admissions:
    agents: Agents
    progress: Progress
    preflight: bool = True
    cost_limit: str | None = None
    """The name of the limit on spending, if there is one."""
    _targets: dict[str, Target] = field(default_factory=dict)
    _admitted: dict[str, Admission] = field(default_factory=dict)
    _fallbacks: list[str] = field(default_factory=list)
    _logged: dict[str, Admission] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def admit_all(self) -> None:
        for name in self.agents.harnesses:
            target = self._targets[name] = self.agents.target(name, self.progress.note)
            if target.executable is None:
                raise self._refusal(name, not_installed(target))
            self._admit(target, self._version(target))

    def settle_payers(self, environ: Mapping[str, str] = os.environ) -> None:
        """Say what pays for each agent, and refuse a bill that nobody asked for."""
        for name in self.agents.harnesses:
            self._settle_payer(name, environ)

    def _settle_payer(self, name: str, environ: Mapping[str, str]) -> None:
        find, added = self.agents.adapter(name).payer, self.agents.agent.env
        if not (payer := find and find({**environ, **added})):
            return
        is_unasked = payer.variable and payer.variable not in added and not self.cost_limit
        if payer.has_subscription and is_unasked:
            raise Refused(
                f"{name} is logged in to a subscription, but {payer.variable} is set, so every "
                "request would be charged to that key.\nTo use the subscription, run "
                f"`unset {payer.variable}`. To use the key, give --max-cost."
            )
        if payer.other:
            instead = ", and not to your subscription" if payer.has_subscription else ""
            self.progress.note(f"{name}'s turns are charged to {payer.other}{instead}.")
        elif payer.has_subscription:
            self.progress.note(f"{name}'s turns use your subscription.")

    def admit_fallbacks(self) -> None:
        """One that cannot serve is left out, since the night may never need it."""
        names = self.agents.agent.fallback if self.agents.harnesses else []
        for name in dict.fromkeys(catalog.get(name).name for name in names):
            turns = [self.agents.dealt_to(name, task) for task in self.agents.turns]
            try:
                for task in turns:
                    replace(self.agents, only=task).require_capable(cost_limit=self.cost_limit)
                if name not in self._admitted:
                    target = self._targets[name] = self.agents.target(name, self.progress.note)
                    if target.executable is None:
                        raise Failed(not_installed(target))
                    self._settle_payer(name, os.environ)
                    self._admit(target, self._version(target))
                self._fallbacks.append(name)
            except (Failed, Refused) as refusal:
                self.progress.warn(f"The fallback {name} is left out. {refusal}")

    def choices(self, task: Task) -> dict[str, Task]:
        """The task as each agent would take it, from its own agent on."""
        choices = {self.agents.casting(task).harness: task}
        for name in self._fallbacks:
            choices.setdefault(name, self.agents.dealt_to(name, task))
        return choices

    def before_turn(self, name: str, log: RunLog) -> tuple[Target, str | None]:
        """The CLI and its version, which is on record from here on."""
        with self._lock:
            target, earlier = self._targets[name], self._admitted[name].version
            if name in self._logged and (version := self._version(target)) != earlier:
                self.progress.warn(f"{name} changed from {earlier} to {version} during the run.")
                self._admit(target, version)
            current = self._admitted[name]
            if self._logged.get(name) != current:
                log.append(Admitted(facts={"preflight": self.preflight, **asdict(current)}))
                self._logged[name] = current
        return target.at(current.version).without(current.lacks), current.version

    def _version(self, target: Target) -> str | None:
        if target.contract.adapter != acp.NAME:
            return installed_version(target)
        # An unknown program might take --version for anything.
        program = self.agents.speaker and install.find(acp.program(self.agents.agent.acp_cmd or ""))
        return version_of(program) if program else None

    def _admit_acp(self, target: Target, version: str | None) -> None:
        """No canary has seen its command, so only a rehearsal here and now can prove it."""
        speaker, verdict = self.agents.speaker, "unchecked"
        if speaker and version and (breach := advisories.breach(speaker.name, version)):
            if self.preflight:
                raise NotAdmitted(f"[agent].acp_cmd starts {speaker.name} {version}, {breach}.")
            self.progress.warn(f"{speaker.name} {version} is {breach}.")
        if speaker and self.agents.agent.acp_cmd:
            adapter = acp.speaking_to(
                self.agents.agent.acp_cmd, catalog.generation(speaker, version)
            )
            target = self._targets[acp.NAME] = replace(target, adapter=adapter)
        if self.preflight:
            verdict = "pass" if try_own_flags(self.agents, target, self.progress) else "skip"
        self._admitted[acp.NAME] = Admission(acp.NAME, version, "CANARY_UNKNOWN", verdict)

    def _admit(self, target: Target, version: str | None) -> None:
        if target.contract.adapter == acp.NAME:
            self._admit_acp(target, version)
            return
        target = target.at(version)
        name, now = target.contract.adapter, times.now()
        row = last_green.known().get(name)
        rank = admission.standing(version, row, now)
        who = f"{name} {version or '(no version)'}"
        if not self.preflight:
            result = admission.unchecked(name, version, row, now)
        elif proven := admission.proven(target, version, row, now):
            result = proven
        else:
            self.progress.note(f"{who} ({rank}) is probed first.")
            self.progress.phase(f"probe {name}")
            result = admission.probe_now(target, row, now)
        causes = "; ".join(result.failures)
        if not result.admitted:
            raise self._refusal(name, f"{who} is not admitted ({result.verdict}): {causes}.")
        for feature in result.lacks:
            loss = f"{who} {features.LOSSES[feature]}, since it lacks the flag for that."
            if need := self._need(name, feature):
                raise self._refusal(name, f"{loss} So {need} cannot be honoured.")
            self.progress.warn(loss)
        if result.verdict == "unchecked" and causes:
            self.progress.warn(f"{who} is {causes}. It runs only because of --no-preflight.")
        elif result.verdict == "pass":
            self.progress.note(
                f"{who} is admitted: {rank}, receipt {str(result.receipt_sha256)[:12]}."
            )
        else:
            self.progress.warn(f"{who} is not proven to work: {causes or '--no-preflight'}.")
        if self.preflight:
            try_own_flags(self.agents, target.without(result.lacks), self.progress)
        self._admitted[name] = result

    def _need(self, name: str, feature: str) -> str | None:
        """What this run asks for that depends on a feature."""
        agents = self.agents
        turns = [task for task in agents.turns if agents.casting(task).harness == name]
        turns = turns or [agents.dealt_to(name, task) for task in agents.turns]
        needs = {
            "tokens": self.cost_limit,
            "effort": "the effort" if any(agents.casting(task).effort for task in turns) else None,
            "conversations": "a task's session" if any(task.session for task in turns) else None,
        }
        return needs.get(feature)

    def _refusal(self, name: str, cause: str) -> NotAdmitted:
        if name == acp.NAME:
            return NotAdmitted(cause)
        row = last_green.known().get(name)
        if row is None or self._targets[name].contract.install.method == "manual":
            return NotAdmitted(f"{cause}\nNo release that saggar can install is known to work.")
        known = f"Its last-green version is {row.version}."
        if name == self.agents.agent.harness:
            return NotAdmitted(cause, f"{known} Pin that with --agent-version", row.version)
        install = f"saggar adapters install {name}@{row.version}"
        return NotAdmitted(cause, f"{known} Run `{install}`, and put that copy first on PATH.")
