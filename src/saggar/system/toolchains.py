"""The folders that the programs on PATH need in order to run.

Never a whole prefix: `~/.cargo` holds credentials beside `bin`, and `~/.local` holds much else.
"""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from saggar.system.sandbox import is_system

_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pkg", "pyvenv.cfg")
_BESIDE_SHIMS = ("bin", "libexec", "versions", "version", "installs", "plugins", "pyenv.d")


@functools.cache
def for_path(search_path: str, home: Path, untrusted: Path) -> frozenset[Path]:
    """Links under `untrusted` are not followed, since an agent may have made them."""
    found: set[Path] = set()
    for folder in map(Path, search_path.split(os.pathsep)):
        if folder.is_absolute() and not (is_system(folder) or folder.is_relative_to(untrusted)):
            found.update(_with_companions(folder))
            with contextlib.suppress(OSError):
                for program in filter(Path.is_symlink, folder.iterdir()):
                    found.update(for_program(program))
    return frozenset(
        p for p in found if p.exists() and not (is_system(p) or home.is_relative_to(p))
    )


def for_program(program: Path) -> Iterator[Path]:
    """Along its chain of links, as from pipx's or npm's `bin` to the package."""
    for _ in range(10):
        if "node_modules" in program.parts:
            yield Path(*program.parts[: program.parts.index("node_modules") + 1])
        elif program.parent.name == "bin":
            yield from _with_companions(program.parent)
        else:
            yield program
        if not program.is_symlink():
            return
        program = Path(os.path.normpath(program.parent / os.readlink(program)))


def _with_companions(folder: Path) -> Iterator[Path]:
    yield folder
    names = {"bin": _BESIDE_BIN, "shims": _BESIDE_SHIMS}.get(folder.name, ())
    yield from (folder.with_name(name) for name in names)
    with contextlib.suppress(OSError):
        settings = os.fsdecode((folder.parent / "pyvenv.cfg").read_bytes())
        base = re.search(r"^home *= *(/.+)$", settings, re.M)
        if base and Path(base[1]) != folder:
            yield from _with_companions(Path(base[1]))
