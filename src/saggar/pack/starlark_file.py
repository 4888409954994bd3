"""Evaluating a workflow.star, in a child: the interpreter bounds no memory, and can crash."""

import contextlib
import json
import os
import re
import resource
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from saggar.system import process
from saggar.system.errors import Refused
from saggar.system.jsondata import Json

_CPU_SECONDS = 4
_MEMORY = 1 << 30
_OUTPUT_LIMIT = 32 * process.MIB


@dataclass(frozen=True)
class Evaluated:
    workflow: Json
    prompt_files: list[str]


def evaluate(path: Path, source: str, pack: Path) -> Evaluated:
    done = process.run(
        [sys.executable, "-P", "-m", __name__, str(pack)],
        cwd=pack,
        env=os.environ,
        timeout=120,
        stdin=source.encode(),
        cap=_OUTPUT_LIMIT,
    )
    if done.timed_out or done.code == -signal.SIGXCPU:
        raise Refused(f"{path} ran for over {_CPU_SECONDS} seconds. Look for an endless loop.")
    if not done.ok or len(done.stdout) == _OUTPUT_LIMIT:
        raise Refused(
            f"{path} is nested too deeply, or needs over 1 GiB of memory. Make it simpler. "
            f"(The interpreter {done.ending}.)"
        )
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise Refused(f"{path}{answer['error']}")
    return Evaluated(**answer)


def line_of(source: str, task: str | None) -> int:
    """Where a task's name is written, or else where the workflow is made."""
    patterns = [rf"name\s*=\s*[\"']{re.escape(task)}[\"']"] if task else []
    for pattern in (*patterns, r"\b(workflow|default_autoresearch)\("):
        if found := re.search(pattern, source):
            return source.count("\n", 0, found.start()) + 1
    return 1


def _in_child(source: str, pack: Path) -> Json:
    import starlark

    from saggar.pack.starlark_api import Api

    for limit, most in ((resource.RLIMIT_CPU, _CPU_SECONDS), (resource.RLIMIT_AS, _MEMORY)):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    api, module, dialect = Api(pack), starlark.Module(), starlark.Dialect.extended()
    dialect.enable_load = False
    for name, function in api.functions().items():
        module.add_callable(name, function)
    try:
        tree = starlark.parse("source", source + "\nNone\n", dialect)
        starlark.eval(module, tree, starlark.Globals.standard())
    except starlark.StarlarkError as error:
        found = re.search(
            r"^error: (?:ValueError: )?(.*?)\n *--> source:(\d+)", str(error), re.S | re.M
        )
        line = found and min(int(found[2]), source.rstrip().count("\n") + 1)
        return {"error": f":{line}: {found[1][:1000]}" if found else f": {error}"[:1000]}
    if api.result is None:
        return {"error": " makes no workflow. End it with workflow(type = ..., tasks = [...])."}
    return {"workflow": api.result, "prompt_files": api.prompt_files}


if __name__ == "__main__":
    json.dump(_in_child(sys.stdin.buffer.read().decode(), Path(sys.argv[1])), sys.stdout)
