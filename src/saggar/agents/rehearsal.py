"""Having a real CLI work against a scripted model, with no account and no spend."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from saggar.agents.adapter import Adapter, Request
from saggar.agents.model_server.script import Script, Step
from saggar.agents.model_server.server import serving
from saggar.agents.turn import Agent, Turn
from saggar.system import files, offline

FILE, CONTENT, ANSWER = "canary.txt", "the kiln is lit\n", "FIRED"
GOAL = f"Create the file {FILE} holding the one line '{CONTENT.strip()}'. Then answer {ANSWER}."
TIMEOUT = 300.0


def step(adapter: Adapter, cue: str, path: Path, content: str, answer: str) -> Step:
    assert adapter.write_file
    return Step(cue, adapter.write_file(path, content), answer)


@contextlib.contextmanager
def staged(agent: Agent, script: Script, scratch: Path) -> Iterator[tuple[Agent, str | None]]:
    """The agent for one turn against `script`, at home in `scratch`, and the model to ask for."""
    assert agent.adapter.stage
    with serving(script) as endpoint:
        stage = agent.adapter.stage(endpoint.url)
        env = offline.clean_environment(scratch)
        for name, text in stage.home_files.items():
            files.write_atomically(Path(env["HOME"], name), text.encode(), sync=False)
        yield (
            replace(
                agent,
                env={**env, **stage.env},
                prefix=endpoint.loopback.prefix,
                descriptors=endpoint.loopback.descriptors,
            ),
            stage.model or agent.adapter.cheapest_model,
        )


@dataclass(frozen=True)
class Performance:
    turn: Turn
    model: str | None
    faults: list[str]
    """In fixed words, so that two like failures compare equal."""


def perform_goal(
    adapter: Adapter, executable: Path, scratch: Path, live_env: Mapping[str, str] | None = None
) -> Performance:
    """With `live_env`, the model is the vendor's and the login is the one found there."""
    folder = scratch / "work"
    folder.mkdir()
    agent = Agent(adapter, executable, live_env or {}, TIMEOUT)
    model = adapter.cheapest_model
    with contextlib.ExitStack() as stack:
        if live_env is None:
            script = Script([step(adapter, FILE, folder / FILE, CONTENT, ANSWER)])
            agent, model = stack.enter_context(staged(agent, script, scratch))
        request = Request(prompt=GOAL, folder=folder, notes=scratch / "notes", model=model)
        turn = agent.take_turn(request)
    return Performance(turn, model, _faults(adapter, turn, folder / FILE))


def _faults(adapter: Adapter, turn: Turn, file: Path) -> list[str]:
    if turn.outcome != "done":
        return [f"the turn ended in {turn.outcome}"]
    written = file.read_bytes().strip() if file.is_file() else None
    usage = turn.usage
    checks = {
        "the file was not written as asked": written == CONTENT.strip().encode(),
        "the answer was not read": ANSWER in turn.text,
        "no tokens were read": "tokens" not in adapter.reports or usage.output_tokens,
        "no cost was read": "cost" not in adapter.reports or usage.cost_usd is not None,
        "no conversation id was read": not adapter.conversations or turn.conversation,
    }
    return [fault for fault, holds in checks.items() if not holds]
