"""The hooks that keep state outside the workspace in step with it."""

import os
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.host.context import Context
from saggar.engine.host.shell import ENV_VALUE_LIMIT, HostShell, Ran
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Failed


@dataclass(frozen=True)
class World:
    pack: Pack
    context: Context
    tokens: Path

    def apply(self) -> str | None:
        """Returns the failure, if any."""
        if command := self.pack.manifest.world.apply_cmd:
            ran = self._run(command)
            if ran.failure:
                return ran.explain("apply_cmd")
        return None

    def snapshot(self, name: str) -> None:
        if command := self.pack.manifest.world.snapshot_cmd:
            ran = self._run(command)
            if ran.failure:
                raise Failed(ran.explain("[world].snapshot_cmd"))
            if not 0 < len(ran.last_line) <= ENV_VALUE_LIMIT or b"\0" in ran.last_line:
                raise Failed(
                    "[world].snapshot_cmd printed no usable token. Have it print, as its last "
                    "line, up to 64 KiB of text by which restore_cmd can find this state."
                )
            files.write_atomically(self.tokens / name, ran.last_line, mode=0o600)

    def restore(self, name: str) -> None:
        if command := self.pack.manifest.world.restore_cmd:
            token = os.fsdecode((self.tokens / name).read_bytes())
            ran = self._run(command, CRUCIBLE_TOKEN=token)
            if ran.failure:
                raise RestoreFailed(
                    f"{ran.explain('[world].restore_cmd')}\nThe world may still hold a discarded "
                    "change. Mend the cause, then go on with --resume, which restores it first."
                )

    def has_snapshot(self, name: str) -> bool:
        return (self.tokens / name).exists()

    def _run(self, command: str, **variables: str) -> Ran:
        return HostShell(self.context, self.pack.host_envs["world"]).run(
            command,
            cwd=self.pack.workspace,
            variables=variables,
            timeout=self.pack.manifest.world.timeout,
            keep_services=True,
        )


class RestoreFailed(Failed):
    """The world is in an unknown state."""
