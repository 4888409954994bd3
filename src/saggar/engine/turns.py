"""Giving an agent a turn, and charging it to the run."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from saggar.agents.turn import Turn
from saggar.engine.context import Context
from saggar.engine.log import RunLog
from saggar.engine.shell import ENV_VALUE_LIMIT, run_shell
from saggar.pack.host_env import inherited
from saggar.pack.manifest import Agent
from saggar.pack.task import Task
from saggar.system import files


@dataclass(frozen=True)
class Turns:
    agent: Agent
    context: Context
    log: RunLog

    def take(self, task: Task, prompt: str, folder: Path) -> Turn:
        prompt = self.context.mask.text(prompt).replace("\0", "")
        with files.scratch_folder(self.context.scratch) as scratch:
            turn = self._by_command(task, prompt, folder, scratch)
        self.log.append("budget", task=task.name, outcome=turn.outcome, **asdict(turn.usage))
        return (
            turn
            if turn.outcome == "done"
            else replace(turn, text=self.context.mask.text(turn.text))
        )

    def _by_command(self, task: Task, prompt: str, folder: Path, scratch: Path) -> Turn:
        assert self.agent.agent_cmd
        data = prompt.encode(errors="replace")
        files.write_atomically(scratch / "prompt.md", data, sync=False)
        variables = {
            "CRUCIBLE_PROMPT_FILE": str(scratch / "prompt.md"),
            "CRUCIBLE_PROMPT": data.decode() if len(data) < ENV_VALUE_LIMIT else None,
            "CRUCIBLE_AGENT_SESSION": task.session,
            "CRUCIBLE_TASK": task.name,
            "CRUCIBLE_HARNESS": task.harness or self.agent.harness,
            "CRUCIBLE_MODEL": task.model or self.agent.model,
            "CRUCIBLE_EFFORT": task.effort or self.agent.reasoning_effort,
        }
        ran = run_shell(
            self.context,
            self.agent.agent_cmd,
            cwd=folder,
            env=inherited(self.context.environ)
            | self.agent.env
            | {name: value for name, value in variables.items() if value is not None},
            timeout=self.agent.timeout,
        )
        if ran.failure:
            return Turn("timeout" if ran.timed_out else "crash", ran.explain("agent_cmd"))
        return Turn("done", ran.last_line.decode(errors="replace"))
