"""Each command that saggar suggests works as it is printed."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import LOWER_VALUE, ROOT, SAGGAR_PID, cli, git, repository, shell, write

from saggar.engine.record.events import Started
from saggar.engine.record.hints import Hints
from saggar.engine.turns.stand_in import out_of_reach

BESIDE = {"manifest": "../crucible.toml"}
APART = {"manifest": "../my pack/fast.toml"}


@pytest.mark.parametrize(
    ("state", "facts", "words", "expected"),
    [
        ("p/state", BESIDE, "show 3", "show p 3"),
        ("state", BESIDE, "land", "land"),
        ("-p/state", BESIDE, "land", "land ./-p"),
        ("p/state", {"manifest": "../fast.toml"}, "show 3", "show p 3"),
        ("p/state", {"manifest": "../fast.toml"}, "drop 3", "drop p/fast.toml 3"),
        ("s", APART, "stop", "stop --state-dir s"),
        ("s", APART, "verify", "verify 'my pack/fast.toml' --state-dir s"),
        ("p/state", BESIDE | {"needs": ["gpu"]}, "verify", "verify p --cap gpu"),
        ("p/state/archive/run-1", BESIDE, "show 3", "show 3 --state-dir p/state/archive/run-1"),
        ("old/state", {}, "run --resume", "run old --resume"),
        ("s", {}, "run --resume", "run PACK --resume --state-dir s"),
        (
            "p/state",
            BESIDE | {"registered": ["nightly", "/r.db"]},
            "run --resume",
            "registry run nightly --resume --db /r.db",
        ),
    ],
)
def test_a_hint_names_what_finds_the_run(tmp_path, monkeypatch, state, facts, words, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").mkdir()
    (tmp_path / "old/crucible.toml").touch()
    hints = Hints.of(tmp_path / state, Started(limits={}, **facts))
    assert hints(*words.split()) == f"saggar {expected}"


def hinted(text, verb):
    return re.findall(rf"(?m)(?:^  |<code>)(saggar {verb} [^<\n]*)", text)[-1]


def pasted(command, folder):
    """A shell splits it, as the user's would."""
    script = f"printf '%s\\0' {command}"
    words = subprocess.check_output(["sh", "-c", script], text=True).split("\0")[1:-1]
    done = cli(*words, cwd=folder)
    assert done.returncode == 0, (command, done.stderr)
    return done.stdout


def test_a_morning_can_be_pasted_from_any_folder(packs, monkeypatch):
    monkeypatch.setenv("HOME", str(packs.root))
    (packs.root / ".gitconfig").write_text("[user]\nname = You\nemail = you@example.com\n")
    stop = f"kill -INT {SAGGAR_PID}; sleep 100"
    turns = packs.turns(LOWER_VALUE, stop, "echo > other; echo 5 > value")
    pack = packs.make(turns, name="my pack", workspace={"guard": False})
    (pack.folder / "crucible.toml").rename(pack.folder / "it's.toml")
    flags = ("--state-dir", "my state", "--iterations=2", "--no-verify")
    stopped = cli("run", "my pack/it's.toml", *flags, cwd=packs.root)
    finished = pasted(hinted(stopped.stderr, "run"), packs.root)
    assert "Try 2" in pasted(hinted(finished, "show"), packs.root)
    status = cli("status", "--state-dir", "../my state", cwd=packs.out).stdout
    assert "earns its place" in pasted(hinted(status, "verify"), packs.out)
    cli("report", "--state-dir", "my state", "--html", "r.html", cwd=packs.root)
    page = (packs.root / "r.html").read_text()
    assert "Dropped" in pasted(html.unescape(hinted(page, "drop")), packs.out)
    assert "1 new commit" in pasted(html.unescape(hinted(page, "land")), packs.out)


@pytest.mark.long
def test_a_stopped_playbooks_page_leads_to_its_report(tmp_path):
    pack = shutil.copytree(ROOT / "examples/branch-review", tmp_path / "my review")

    def page():
        cli("report", pack, "--html", tmp_path / "r.html")
        return html.unescape((tmp_path / "r.html").read_text())

    cli("run", pack, "--detach", afresh=True)
    while (state := json.loads(cli("status", pack, "--json").stdout)["state"]) != "waiting":
        assert state == "running"
    cli("stop", pack, "--now")
    asking = page()
    assert "Commit these fixes?" in asking and "Commit these fixes?" in cli("report", pack).stdout
    answered = pasted(hinted(asking.replace("=no<", "=yes<"), "answer"), "/")
    assert hinted(answered, "run").endswith("--resume")
    pasted(hinted(asking, "run"), "/")
    top, tasks = page().split('id="tasks"')
    assert "# Review: pass\n" in cli("report", pack).stdout
    for part in ("<pre># Review: pass\n", ">Warning<", "<code>git pull", "<dd>$0.00<"):
        assert part in top
    assert "recorded nothing" not in tasks.split('id="task-summary"')[1]


@pytest.mark.long
@pytest.mark.parametrize(("repo", "subject"), [("../source", "Lower it"), (".", "First")])
def test_a_registry_run_leads_to_the_users_own_code(packs, repo, subject):
    write(Path.home(), {".gitconfig": "[user]\nname = You\nemail = you@example.com\n"})
    pack = packs.make(f"{LOWER_VALUE}; echo Lower it", repo={"path": repo}, files={"value": "10\n"})
    home = repository(pack.folder, {}) if repo == "." else packs.root / "source"
    added = json.loads(cli("registry", "add", pack.folder, "--name=n", "--json").stdout)
    cli("registry", "approve", "n", "--exposure", added["exposure"]["digest"])
    ran = cli("registry", "run", "n", "--iterations=1")
    assert "earns its place" in pasted(hinted(ran.stdout, "verify"), packs.out)
    shell(pasted(hinted(ran.stdout, "land"), packs.out).splitlines()[-1], home)
    assert (git(home, "log", "-1", "--format=%s"), (home / "value").read_text()) == (subject, "9\n")


def test_a_refusal_names_the_pack_in_its_command(packs):
    packs.make(LOWER_VALUE, name="my pack", edition=1)
    refused = cli("plan", "run", "my pack", cwd=packs.root).stderr
    assert "`saggar run 'my pack'`" in refused
    [migrate] = re.findall("`(saggar migrate .*?)`", cli("check", "my pack", cwd=packs.root).stderr)
    assert "+edition" in pasted(migrate, packs.out)


@pytest.mark.parametrize(
    ("command", "is_told"),
    [("sh agent.sh", True), ("sh both.sh", False), ("sh {}/agent.sh", False), ("cat notes", False)],
)
def test_an_agent_cmd_is_told_of_a_script_beside_the_user(tmp_path, monkeypatch, command, is_told):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, dict.fromkeys(["agent.sh", "both.sh", "copy/both.sh", "notes"], ""))
    said = out_of_reach(command.format(tmp_path), tmp_path / "copy")
    assert said.endswith(f"Name that as {tmp_path}/agent.sh.") if is_told else not said
