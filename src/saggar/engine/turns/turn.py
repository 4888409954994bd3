"""Giving an agent a turn, and charging it to the run."""

import functools
import json
import os
import re
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from saggar.agents import acp, rehearsal
from saggar.agents.adapter import Line, Request
from saggar.agents.logins import Login
from saggar.agents.model_server.script import Script
from saggar.agents.turn import Agent, Turn
from saggar.agents.usage import Ledger
from saggar.canary.probe import probe_target
from saggar.canary.targets import Target
from saggar.engine.host.context import Context
from saggar.engine.host.shell import ENV_VALUE_LIMIT, Command, run_shell
from saggar.engine.record.events import Greeted, Spending, TurnEnded
from saggar.engine.record.evidence import Evidence, Step
from saggar.engine.record.log import RunLog
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.turns.admissions import Admissions
from saggar.engine.turns.stand_in import Said, out_of_reach
from saggar.engine.turns.surroundings import Surroundings
from saggar.engine.workspace.checkout import TASK_RESULT
from saggar.pack import emits, manifest
from saggar.pack.task import Task
from saggar.system import files, process
from saggar.system.errors import Failed
from saggar.system.jsondata import Json
from saggar.system.text import decode, one_line


@dataclass
class Timer:
    """The seconds that some turns have between them. A wait for a limit to lift uses none."""

    left: float
    ends_with_the_run: bool


@dataclass(frozen=True)
class Assignment:
    task: Task
    prompt: str
    folder: Path
    evidence: Evidence
    variables: Mapping[str, str]
    timer: Timer | None = None
    is_greeting: bool = False


@dataclass(frozen=True)
class Turns:
    admissions: Admissions
    context: Context
    log: RunLog
    rehearsing: bool = False

    @property
    def table(self) -> manifest.Agent:
        return self.admissions.agents.agent

    @functools.cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings(self.context, self.table.env, self._private)

    @property
    def _private(self) -> Path:
        return StateFolder(self.log.path.parent).private

    def take(self, work: Assignment) -> Turn:
        work = replace(work, prompt=self.context.mask.text(work.prompt).replace("\0", ""))
        take = self._by_command if self.table.backend == "command" else self._by_cli
        began = time.monotonic()
        with files.scratch_folder(self.context.scratch) as scratch:
            turn = take(work, scratch)
        if work.timer and turn.outcome == "done":
            work.timer.left -= time.monotonic() - began
        return turn

    def _timeout(self, work: Assignment) -> float:
        timer = work.timer or Timer(self.table.timeout, ends_with_the_run=False)
        return self.log.within_the_limit(timer.left) if timer.ends_with_the_run else timer.left

    def _by_command(self, work: Assignment, scratch: Path) -> Turn:
        assert self.table.agent_cmd
        task, data = work.task, work.prompt.encode()
        (scratch / "prompt.md").write_bytes(data)
        harness, model, effort = self.admissions.agents.casting(task)
        session = task.session and f"command/{task.session}"
        earlier = self.log.state.conversations.get(session or "", {}).get("id")
        conversation = session and (earlier or str(uuid.uuid4()))
        variables = {
            "CRUCIBLE_AGENT_SESSION_ID": conversation,
            "CRUCIBLE_AGENT_SESSION_ACTION": session and ("resume" if earlier else "start"),
            "CRUCIBLE_PROMPT_FILE": str(scratch / "prompt.md"),
            "CRUCIBLE_PROMPT": os.fsdecode(data) if len(data) < ENV_VALUE_LIMIT else None,
            "CRUCIBLE_AGENT_SESSION": task.session,
            "CRUCIBLE_TASK": task.own_name,
            "CRUCIBLE_HARNESS": harness,
            "CRUCIBLE_MODEL": model,
            "CRUCIBLE_EFFORT": effort,
        }
        given = {name: value for name, value in variables.items() if value}
        env = self._surroundings.environment(Login(), work.variables) | given
        command = Command(task.name, self.table.agent_cmd, work.folder, work.evidence)
        said = Said()
        taps = [self._show_last_line(work.evidence, also) for also in (said.feed, None)]

        def charge(turn: Turn) -> Turn:
            is_limited = self.log.state.limits.max_cost is not None
            cost = said.cost_usd or 0.0 if is_limited else said.cost_usd
            carried = {"id": conversation} if conversation else None
            self.log.append(
                TurnEnded(
                    task=task.label,
                    outcome=turn.outcome,
                    cost_usd=cost,
                    session=session,
                    conversation=carried,
                )
            )
            return replace(turn, usage=replace(turn.usage, cost_usd=cost))

        try:
            with self._surroundings.around(work.folder, env, Login()) as wrapper:
                ran = run_shell(
                    self.context,
                    replace(command, timeout=self._timeout(work), taps=taps),
                    env,
                    wrapper=wrapper,
                    silence=self.table.idle_timeout,
                    prompt=work.prompt,
                )
        except KeyboardInterrupt:
            charge(Turn("stopped"))
            raise
        said.finish()
        turn = Turn("done", decode(said.ending if task.op else said.ending.rpartition(b"\n")[2]))
        if ran.failure:
            why = ran.explain("agent_cmd") + out_of_reach(self.table.agent_cmd, work.folder)
            turn = Turn("timeout" if ran.timed_out else "crash", why)
        return charge(turn)

    def _by_cli(self, work: Assignment, scratch: Path) -> Turn:
        task = work.task
        harness, model, effort = self.admissions.agents.casting(task)
        target, version = self.admissions.before_turn(harness, self.log)
        assert target.adapter and target.executable
        session = task.session and f"{harness}/{task.session}"
        earlier = self.log.state.conversations.get(session or "", {})
        request = Request(
            prompt=work.prompt,
            folder=work.folder,
            notes=self._private / "conversations" / session if session else scratch,
            model=model,
            effort=effort,
            conversation=earlier.get("id"),
            max_cost=self._allowance,
        )
        request = self.admissions.agents.tailored(harness, request)
        login = self._surroundings.login(target.adapter, model)
        agent = Agent(
            target.adapter,
            target.executable,
            self._surroundings.environment(login, work.variables),
            self._timeout(work),
            self.table.idle_timeout,
            watch=self.context.watch,
        )

        name = uuid.uuid4().hex[:8]

        def charge(turn: Turn) -> Turn:
            if self.rehearsing:
                turn = replace(turn, usage=replace(turn.usage, cost_usd=0.0), estimated=False)
            if work.is_greeting:
                facts = Greeted(
                    harness=harness,
                    model=model,
                    outcome=turn.outcome,
                    cost_usd=turn.usage.cost_usd,
                    estimated=turn.estimated,
                )
                self.log.append(facts)
                return turn
            self.log.append(
                TurnEnded(
                    task=task.label,
                    outcome=turn.outcome,
                    input_tokens=turn.usage.input_tokens,
                    output_tokens=turn.usage.output_tokens,
                    cost_usd=turn.usage.cost_usd,
                    estimated=turn.estimated,
                    harness=harness,
                    session=session,
                    conversation=self._carried_over(turn, earlier) if session else None,
                    turn=name,
                    model=model,
                )
            )
            return turn

        def take(agent: Agent, request: Request) -> Turn:
            ledger = Ledger.from_json(dict(earlier))
            show = functools.partial(self._show, work.evidence)
            is_followed = not (self.rehearsing or work.is_greeting)
            spend = functools.partial(self._spend, name, harness) if is_followed else None
            return charge(agent.take_turn(request, recording.taps, show, charge, ledger, spend))

        step = Step(task.name, "turn", harness=harness)
        with (
            work.evidence.recording(step, work.prompt) as recording,
            files.kept_unlocked(work.folder),
        ):
            if self.rehearsing:
                turn = self._rehearse(agent, request, task, take)
            else:
                with self._surroundings.confined(agent, request, login) as confined:
                    turn = take(*confined)
            recording.ending = turn.outcome
        self._require_workable(turn, request, target, version)
        if turn.outcome == "budget" and (limit := self.log.state.limits.max_cost) is not None:
            return replace(turn, text=f"the limit of ${limit:g} is spent")
        return turn

    @property
    def _allowance(self) -> float | None:
        state = self.log.state
        if state.limits.max_cost is None or self.rehearsing:
            return None
        return max(state.limits.max_cost - state.spent_usd, 0.0)

    def _spend(self, turn: str, harness: str, cost: float) -> bool:
        """Whether the limit is reached, from which all the turns under way spend."""
        state = self.log.state
        if cost > (known.cost_usd if (known := state.spending.get(turn)) else 0):
            self.log.append(Spending(turn=turn, harness=harness, cost_usd=cost))
        return bool(state.limits.spent(state.spent_so_far))

    def _show_last_line(self, evidence: Evidence, also: process.Tap | None) -> process.Tap:
        """Whole lines only, since half of a secret would get past the mask."""
        rest = b""

        def tap(chunk: bytes) -> None:
            nonlocal rest
            if also:
                also(chunk)
            lines, _, rest = (rest + chunk).rpartition(b"\n")
            rest = rest[:ENV_VALUE_LIMIT]
            self._show(evidence, Line("said", decode(lines.rstrip().rpartition(b"\n")[2])))

        return tap

    def _show(self, evidence: Evidence, line: Line) -> None:
        if text := one_line(self.context.mask.text(line.text).strip().partition("\n")[0], 200):
            evidence.last_words = text
            self.context.progress.activity(text)

    def _carried_over(self, turn: Turn, earlier: Mapping[str, Any]) -> Json:
        if turn.outcome == "overflow":
            self.context.progress.warn("The conversation grew too long. A new one begins.")
            return {}
        if earlier and turn.outcome == "crash" and not turn.conversation:
            self.context.progress.warn("The conversation could not be continued. A new one begins.")
            return {}
        if not (identifier := turn.conversation or earlier.get("id")):
            return {}
        return {"id": identifier, **turn.ledger.as_json()}

    def _require_workable(
        self, turn: Turn, request: Request, target: Target, version: str | None
    ) -> None:
        """Another turn would only fail in the same way, or spend without a count."""
        name = target.contract.adapter
        if turn.outcome == "rejected" and name == acp.NAME:
            raise Failed(f"The agent that [agent].acp_cmd starts cannot take turns: {turn.text}")
        if turn.outcome == "rejected":
            named = re.findall(r"[\w-]+", turn.text)
            failures = probe_target(target, "help").failures
            causes = "; ".join([turn.text, *(f for f in failures if f.split()[-1] not in named)])
            pin = "Check [agent].args, or pin" if request.args else "Pin"
            raise Failed(
                f"{name} {version} rejected its command line: {causes}",
                f"{pin} a release that works, with --agent-version.",
            )
        limited = self.log.state.limits.max_cost is not None
        has_spent = turn.outcome == "done" or turn.usage.output_tokens
        if limited and has_spent and turn.usage.cost_usd is None:
            raise Failed(
                f"The limit on cost cannot be honoured: {name} reported no cost for this model, "
                "and no price is known for it.",
                "Name another with --model, or start again with --fresh and limit the run with "
                "--max-time.",
            )

    def _rehearse(
        self, agent: Agent, request: Request, task: Task, take: Callable[[Agent, Request], Turn]
    ) -> Turn:
        cue = f"rehearsal-{uuid.uuid4().hex[:8]}"
        name, content = f"{cue}.txt", "Written by a scripted model.\n"
        if task.kind == "agent":
            fields = {name: emits.sample(wanted) for name, wanted in task.fields.items()}
            name, content = TASK_RESULT, json.dumps(fields) + "\n"
        step = rehearsal.step(
            agent.adapter, cue, request.folder / name, content, f"CHANGE: Wrote {name}"
        )
        home = self.context.scratch / f"rehearsal-{agent.adapter.name}"
        home.mkdir(exist_ok=True)
        script = Script([step])
        with rehearsal.staged(agent, script, home) as (staged, model):
            cued = replace(request, prompt=f"{request.prompt}\n{cue}", model=model)
            login = Login(write=[Path(staged.env["HOME"])])
            with self._surroundings.confined(staged, cued, login) as confined:
                turn = take(*confined)
        if turn.outcome == "done" and not rehearsal.holds(request.folder / name, content):
            cause = f"`saggar adapters check {agent.adapter.name}` may show why."
            if obstacle := rehearsal.obstacle(script):
                cause = f'The cause: {obstacle}. Allow them, or set [agent].access = "full".'
            raise Failed(f"{agent.adapter.name} wrote nothing in its rehearsal. {cause}")
        return turn
