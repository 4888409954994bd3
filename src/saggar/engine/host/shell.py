"""Running a pack's shell commands."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.host.context import Context
from saggar.pack import scripts
from saggar.pack.host_env import HostEnv
from saggar.system import process
from saggar.system.durations import format_duration
from saggar.system.text import last_lines

ENV_VALUE_LIMIT = 64 * 1024
_NOT_STARTED = (126, 127)
_SCRIPT_EVIDENCE = 256 * 1024


@dataclass(frozen=True)
class Ran:
    last_line: bytes
    """Of stdout, not blank and not masked."""
    failure: str | None
    """How the command ended, if badly."""
    output: str
    """The last lines of both streams, masked."""
    timed_out: bool

    def explain(self, name: str) -> str:
        return f"{name} {self.failure}" + (f":\n{self.output}" if self.output else ".")


def run_shell(
    context: Context,
    command: str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float | None,
    silence: float | None = None,
    on_stdout: process.LineReader | None = None,
    keep_services: bool = False,
    prefix: Sequence[str] = (),
) -> Ran:
    done = process.run(
        [*prefix, "/bin/sh", "-c", command],
        cwd=cwd,
        env=env,
        timeout=timeout,
        silence=silence,
        on_stdout=on_stdout,
        # A sandbox dies with saggar, and must not get a descriptor that writes to the state.
        watch=None if prefix else context.watch,
        keep_services=keep_services,
    )
    failure = None if done.ok else done.ending
    if done.timed_out and timeout and not silence:
        failure = f"timed out after {format_duration(timeout)}"
    if done.code in _NOT_STARTED and (cause := scripts.why_unrunnable(command, cwd)):
        failure = f"{failure} ({cause})"
    texts = (
        context.mask.text(data.decode(errors="replace")) for data in (done.stdout, done.stderr)
    )
    output = "\n".join(filter(None, (last_lines(text, 10) for text in texts)))
    return Ran(done.stdout.rstrip().rpartition(b"\n")[2].strip(), failure, output, done.timed_out)


@dataclass(frozen=True)
class HostShell:
    """Runs the commands of one table, with what its edition grants them."""

    context: Context
    host_env: HostEnv

    def run(
        self,
        command: str,
        *,
        cwd: Path,
        variables: Mapping[str, str],
        timeout: float | None,
        on_stdout: process.LineReader | None = None,
        keep_services: bool = False,
    ) -> Ran:
        env = {**self.host_env.grant(self.context.environ), **variables}
        confinement = self.context.confinement
        ran = run_shell(
            self.context,
            command,
            cwd=cwd,
            env=env,
            prefix=confinement.prefix(cwd, env) if confinement else (),
            timeout=timeout,
            on_stdout=on_stdout,
            keep_services=keep_services,
        )
        if ran.failure:
            self.suggest_variables(command, cwd, ran.output)
        return ran

    def suggest_variables(self, command: str, cwd: Path, output: str) -> None:
        evidence = [command, output]
        for path in scripts.named_files(command, cwd):
            with contextlib.suppress(OSError), path.open("rb") as script:
                evidence.append(script.read(_SCRIPT_EVIDENCE).decode(errors="replace"))
        if names := self.host_env.likely_needed(self.context.environ, "\n".join(evidence)):
            table = self.host_env.table
            self.context.warn_once(
                f"A {table} command failed. These variables are set here but were withheld from "
                f"it: {', '.join(names)}. If it needs one, declare it in {table}.env."
            )
