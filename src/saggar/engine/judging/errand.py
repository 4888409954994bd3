"""A command that a check runs on one side. It goes there and back by value, so also to a worker."""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from saggar.engine.host.shell import Command
from saggar.engine.judging import tallies
from saggar.engine.judging.judge import Judge
from saggar.engine.record.archive import Archive
from saggar.engine.record.evidence import Evidence
from saggar.engine.record.measured import Tallies
from saggar.engine.workspace.checkout import Checkout
from saggar.engine.workspace.clean_room import NoRoom, Room
from saggar.pack.injects import InjectedFile
from saggar.system import files

FOLDER = "SAGGAR_FOLDER"
_MOST_PRINTED = 16 << 20
_MOST_LEFT = 256 << 20


@dataclass(frozen=True)
class Errand:
    name: str
    text: str
    """For the shell, at the top of the side's checkout."""
    variables: Mapping[str, str] = field(default_factory=dict)
    given: Mapping[str, bytes] | None = None
    """Files for a new folder, which SAGGAR_FOLDER names."""
    timeout: float | None = None
    """The judge's by default."""
    needs_build: bool = True
    hidden: tuple[InjectedFile, ...] | None = None
    """Files that are in the room only meanwhile. With any tuple, all that it writes goes too."""
    seal: Literal["all", "but the checkout"] | None = None
    """No network, and only its folder to write. SAGGAR_SEALED is set where that can be had."""
    is_private: bool = True
    """Its output is kept from the agent."""
    counts_tests: bool = False


@dataclass(frozen=True)
class Outcome:
    failure: str | None
    """How it ended, if badly."""
    output: str = ""
    """The last lines that it printed, masked."""
    stdout: bytes = b""
    stderr: bytes = b""
    """Neither is masked. In both, the checkout's path is `.`, since each side has its own."""
    left: Mapping[str, bytes] = field(default_factory=dict)
    """The files that it wrote to `out/` in its folder. The code under test may have made them."""
    has_run: bool = True
    """False where the side could not be built."""
    timed_out: bool = False
    tests: Tallies = field(default_factory=dict)


def run(
    errand: Errand, judge: Judge, room: Room | NoRoom, checkout: Checkout, evidence: Evidence
) -> Outcome:
    needs_check = errand.needs_build and errand.text != judge.table.check_cmd
    if needs_check and (failed := judge.check(checkout, evidence, Archive())):
        return Outcome(f"could not run: {failed.fault}", failed.output, has_run=False)
    checkout.frozen.put_back(keep_new=True)
    streams, variables = [_Printed(), _Printed()], dict(errand.variables)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(files.scratch_folder(judge.shell.context.scratch))
        (folder / "out").mkdir()
        for name, data in (errand.given or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        if errand.given is not None:
            variables[FOLDER] = str(folder)
        if errand.hidden is not None and isinstance(room, Room):
            stack.enter_context(room.with_hidden(errand.hidden))
        own = [folder, checkout.folder] if errand.seal == "but the checkout" else [folder]
        command = Command(
            errand.name,
            errand.text,
            checkout.folder,
            evidence,
            errand.timeout or judge.table.timeout,
            variables,
            taps=[each.feed for each in streams],
            write=own,
            is_sealed=bool(errand.seal),
        )
        shell = judge.shell
        ran, tests = (
            tallies.run(shell, command) if errand.counts_tests else (shell.run(command), {})
        )
        stdout, stderr = (each.text(checkout.folder, folder) for each in streams)
        left = _files_in(folder / "out")
    return Outcome(
        ran.failure, ran.output, stdout, stderr, left, timed_out=ran.timed_out, tests=tests
    )


def _files_in(folder: Path) -> dict[str, bytes]:
    found = folder.iterdir() if files.is_real_folder(folder) else ()
    plain = (path for path in found if path.is_file() and not path.is_symlink())
    return {path.name: files.read_start(path, _MOST_LEFT) for path in plain}


class _Printed:
    """The start of a stream, and a digest of the rest."""

    def __init__(self) -> None:
        self._start, self._rest = bytearray(), hashlib.sha256()

    def feed(self, chunk: bytes) -> None:
        room = _MOST_PRINTED - len(self._start)
        self._start += chunk[:room]
        self._rest.update(chunk[room:])

    def text(self, checkout: Path, folder: Path) -> bytes:
        text = bytes(self._start)
        for path, name in ((checkout, "."), (checkout.parent, ".."), (folder, f"${FOLDER}")):
            text = text.replace(os.fsencode(path), name.encode())
        if len(self._start) == _MOST_PRINTED:
            text += f"\n[the rest has the digest {self._rest.hexdigest()}]\n".encode()
        return text
