"""Real libraries, changed by a real CLI on the scripted model."""

import json
import os
import shlex
import tarfile
from pathlib import Path

import pytest
from support import ROOT, cli, repository, write

from saggar.agents import catalog
from saggar.agents.adapter import ToolCall
from saggar.agents.model_server.script import Script, Step
from saggar.agents.model_server.server import serving

pytestmark = pytest.mark.real
_lines = Path(__file__).with_name("pins.txt").read_text().splitlines()
CLAUDE = next(line for line in _lines if line.startswith("claude@")).partition("@")[2]

COUNT_CALLS = """
import cProfile, json, pstats, mistune

text = "".join(f"[page {n}](/docs/page-{n}.html)\\n\\n" for n in range(300))
mistune.html(text)
with cProfile.Profile() as profile:
    mistune.html(text)
print(json.dumps({"valid": True, "score": pstats.Stats(profile).total_calls}))
"""
SKIP_QUOTING = """

_plain_url, _escape_any_url = re.compile(r'[A-Za-z0-9:/._-]*').fullmatch, escape_url


def escape_url(link: str):
    return link if _plain_url(link) else _escape_any_url(link)
"""
SKIP_ESCAPING = "\n\ndef escape(s, quote=True):\n    return s\n"


def unpacked(name, folder):
    with tarfile.open(next(ROOT.glob(f".cache/libraries/{name}*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return next(path for path in folder.iterdir() if path.name.lower().startswith(name))


def append(path, text):
    return f"printf %s {shlex.quote(text)} >> {path}"


def run_claude(pack, *turns):
    """Each turn is a shell command and the answer that follows it."""
    steps = [
        Step(f"is iteration {number}.", ToolCall("Bash", {"command": command}), answer)
        for number, (command, answer) in enumerate(turns, 1)
    ]
    with serving(script := Script(steps), cut_off=False) as endpoint:
        stage = catalog.get("claude").stage(endpoint.url)
        write(Path(os.environ["HOME"]), stage.home_files)
        flags = ["--agent=claude", f"--agent-version={CLAUDE}", f"--iterations={len(turns)}"]
        done = cli("run", pack, *flags, "--json", env=stage.env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), script


def test_a_win_a_break_and_a_repeat_are_each_explained(packs):
    source = repository(unpacked("mistune", packs.root), {".gitignore": "__pycache__\n"})
    pack = packs.make(
        measure="export PYTHONPATH=src; python -B -m unittest discover -f && python -B calls.py",
        repo={"path": str(source)},
        workspace={"inject": ["measure.sh", "calls.py"]},
        files={"calls.py": COUNT_CALLS},
    )
    util = "src/mistune/util.py"
    summary, script = run_claude(
        pack.folder,
        (append(util, SKIP_QUOTING), "CHANGE: Skip quoting plain URLs\nAnything else?"),
        (append(util, SKIP_ESCAPING), "Let me know if you need anything else!"),
        (f"git show HEAD~1:{util} > {util}", "CHANGE: Quote every URL"),
    )
    assert [(row["decision"], row["reason"], row["change"]) for row in summary["rows"][1:]] == [
        ("keep", "better than the best", "Skip quoting plain URLs"),
        ("discard", "the judge exited 1", f"Changed {util}"),
        ("discard", "same as 0", "Quote every URL"),
    ]
    first, second, third = (cli("show", pack.folder, number).stdout for number in (1, 2, 3))
    for part in ("+def escape_url", "> Bash", "Anything else?", "Ran 941 tests"):
        assert part in first
    assert ('"type":' in first, "AssertionError" in second, "same as 0" in third) == (
        False,
        True,
        True,
    )
    assert "AssertionError" in cli("show", pack.folder, 3, "--prompt").stdout
    assert any("is iteration 3." in each and "AssertionError" in each for each in script.requests)
