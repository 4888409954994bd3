"""`land --pr`. Git rewrites each address on GitHub to a folder, so nothing leaves the machine."""

import os
import shlex
import shutil
import subprocess

import pytest
import yaml
from fake_github import FakeGitHub
from support import (
    LOWER_VALUE,
    READ_VALUE,
    ROOT,
    SAGGAR,
    cli,
    git,
    on_path,
    repository,
    shell,
    write,
)

BRANCH = "saggar-pack"
HUB = "https://github.com/"
LINES = "".join(f"{n}\n" for n in range(1, 21))
FIRST_LINE = "(echo v$(cat value); tail -n +2 text) > new; mv new text"


@pytest.fixture
def github(monkeypatch):
    with FakeGitHub() as server:
        for name in ("GITHUB_API_URL", "GITHUB_TOKEN"):
            monkeypatch.setenv(name, server.environment[name])
        monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
        yield server


@pytest.fixture
def source(packs):
    names = {"value": "10\n", "text": LINES, "part/value": "10\n", "part/text": LINES}
    return repository(packs.root / "source", names)


@pytest.fixture
def host(packs, source, github):
    def make(name, parent=None):
        github.parents[name] = parent
        folder = packs.root / "hub" / name
        git(source, "clone", "-q", "--bare", "--no-local", ".", folder)
        return folder

    git(source, "config", "--global", f"url.{packs.root}/hub/.insteadOf", HUB)
    return make


@pytest.fixture
def remote(source, host):
    folder = host("owner/repo")
    shell(f"git remote add origin {HUB}owner/repo; git push -qu origin main", source)
    return folder


@pytest.fixture
def colleague(packs, remote):
    def push(commands):
        shutil.rmtree(packs.root / "theirs", ignore_errors=True)
        git(packs.root, "clone", "-q", remote, "theirs")
        shell(f"{commands} && git commit -qam Theirs && git push -qf", packs.root / "theirs")

    return push


@pytest.fixture
def pack(packs, remote):
    return packs.make(f"{LOWER_VALUE}; {FIRST_LINE}; echo Lower to $(cat value)")


def held(remote):
    """Every object, whether or not a ref leads to it."""
    return subprocess.check_output(
        ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=remote
    )


def proposed(remote):
    return git(remote, "log", "--reverse", "--format=%s", f"main..{BRANCH}").splitlines()


@pytest.mark.long
@pytest.mark.parametrize("landed_before", [False, True])
@pytest.mark.parametrize("then", ["true", "git reset -q --hard HEAD~"])
def test_an_unpushed_commit_stays_at_home(pack, source, remote, ask, then, landed_before):
    shell("echo PRIVATE | tee notes >> text; git add .; git commit -qm PRIVATE", source)
    pack.run(2)
    shell(then, source)
    if landed_before:
        ask("land", pack.folder)
    assert "1 commit that origin/main lacks" in cli("land", pack.folder, "--pr").stderr
    first = git(remote, "rev-parse", BRANCH)
    assert ask("land", pack.folder, "--pr")["landed"][0]["commits"] == []
    pack.run(3, resume=True)
    ask("land", pack.folder)
    pack.run(4, resume=True)
    ask("land", pack.folder, "--pr")
    assert proposed(remote) == [f"Lower to {n}" for n in (9, 8, 7, 6)]
    assert git(remote, "rev-parse", f"{BRANCH}~2") == first
    assert git(remote, "rev-parse", BRANCH) == git(source, "rev-parse", BRANCH)
    assert b"PRIVATE" not in held(remote)


@pytest.mark.parametrize("how", ["uncommitted", "seed", "set-up"])
def test_what_the_baseline_took_in_stays_at_home(packs, source, remote, ask, how):
    seed = {"src": "seed", "dst": "text", "frozen": False}
    set_up = f"git clone -q {source} workspace; echo PRIVATE >> workspace/text"
    tables = {
        "uncommitted": {"repo": {"path": "../source/part"}},
        "seed": {"workspace": {"inject": ["measure.sh", seed]}},
        "set-up": {"workspace": {"setup_cmd": set_up}},
    }
    write(source, {"part/text": f"{LINES}PRIVATE\n", "part/notes": "PRIVATE"})
    files = {"seed": f"{LINES}PRIVATE\n"}
    pack = packs.make(f"{LOWER_VALUE}; {FIRST_LINE}", files=files, **tables[how])
    pack.run()
    ask("land", pack.folder, "--branch", BRANCH)
    ask("land", pack.folder, "--pr")
    path = "part/text" if how == "uncommitted" else "text"
    assert git(remote, "show", f"{BRANCH}:{path}").split() == ["v9", *LINES.split()[1:]]
    assert b"PRIVATE" not in held(remote)


@pytest.mark.long
@pytest.mark.parametrize("attributes", ["", "text merge=union"])
def test_changes_that_need_unpushed_work_are_refused(pack, source, remote, github, ask, attributes):
    write(source, {"text": LINES.replace("2", "PRIVATE", 1), ".git/info/attributes": attributes})
    git(source, "commit", "-qam", "Unready")
    pack.run()
    before = held(remote)
    error = ask("land", pack.folder, "--pr", exits=2)["error"]
    assert "do not apply to origin/main: they conflict in text" in error
    assert (held(remote), github.items, git(source, "branch")) == (before, [], "* main")
    git(source, "push", "-q")
    ask("land", pack.folder, "--pr")
    assert proposed(remote) == ["Lower to 9"]


@pytest.mark.long
def test_a_start_that_git_has_thrown_away(pack, source, remote, ask):
    shell("echo PRIVATE > notes; git add .; git commit -qm PRIVATE", source)
    pack.run()
    shell("git reset -q --hard HEAD~; git reflog expire --expire=now --all", source)
    git(source, "gc", "-q", "--prune=now")
    shell(ask("land", pack.folder, "--pr", exits=2)["error"].partition("Fetch it with: ")[2])
    ask("land", pack.folder, "--pr")
    assert (proposed(remote), b"PRIVATE" in held(remote)) == (["Lower to 9"], False)


@pytest.mark.long
def test_no_tag_or_submodule_goes_along(packs, pack, source, remote, host, ask):
    inner = host("owner/inner")
    shell(f"git submodule -q add {HUB}owner/inner inner; git commit -qm Inner; git push -q", source)
    pack.run()
    shell("git tag -am PRIVATE private; git -C inner commit -q --allow-empty -m PRIVATE", source)
    shell("git commit -qam Bump; git push -q; git config push.followTags true", source)
    git(source, "config", "push.recurseSubmodules", "on-demand")
    ask("land", pack.folder, "--pr")
    assert (proposed(remote), b"PRIVATE" in held(remote) + held(inner)) == (["Lower to 9"], False)


@pytest.mark.long
def test_a_base_that_moves_on(pack, source, remote, colleague, ask):
    pack.run()
    colleague("echo theirs >> text; git mv text moved")
    refs = git(source, "for-each-ref", "refs/remotes")
    ask("land", pack.folder, "--pr")
    first = git(remote, "rev-parse", BRANCH)
    assert git(remote, "rev-parse", f"{BRANCH}~") == git(remote, "rev-parse", "main")
    assert refs in git(source, "for-each-ref", "refs/remotes")
    colleague("echo more >> moved")
    pack.run(2, resume=True)
    ask("land", pack.folder, "--pr")
    assert git(remote, "rev-parse", f"{BRANCH}~") == first
    assert git(remote, "show", f"{BRANCH}:moved").split() == ["v8", *LINES.split()[1:], "theirs"]
    colleague("echo 50 > value")
    pack.run(3, resume=True)
    before = held(remote)
    assert "conflict in value" in ask("land", pack.folder, "--pr", exits=2)["error"]
    assert held(remote) == before


@pytest.mark.long
def test_a_commit_that_the_base_has_lost_does_not_come_back(pack, remote, colleague, ask):
    pack.run()
    colleague("echo regretted >> text")
    ask("land", pack.folder, "--pr")
    git(remote, "update-ref", "refs/heads/main", "main~")
    ask("land", pack.folder, "--pr")
    assert proposed(remote) == ["Lower to 9"]


@pytest.mark.long
@pytest.mark.parametrize("how", ["--no-ff --no-commit", "--squash"])
def test_after_the_request_is_merged(pack, source, remote, github, colleague, ask, how):
    pack.run(2)
    ask("land", pack.folder, "--pr")
    colleague(f"git merge -q {how} origin/{BRANCH}")
    github.items[0]["state"] = "closed"
    assert "origin/main has all the kept changes" in cli("land", pack.folder, "--pr").stdout
    pack.run(3, resume=True)
    ask("land", pack.folder, "--pr")
    assert (proposed(remote), len(github.items)) == (["Lower to 7"], 2)
    colleague(f"git merge -q {how} origin/{BRANCH}")
    colleague("echo 5 > value")
    git(source, "pull", "-q")
    assert pack.run(0).baseline == 5


@pytest.mark.long
def test_what_was_squashed_and_merged_at_home_is_still_proposed(pack, source, remote, ask):
    pack.run(2)
    shell(ask("land", pack.folder, "--squash")["commands"][0])
    ask("land", pack.folder, "--pr")
    assert proposed(remote) == ["Lower to 8, and 1 more change"]


@pytest.mark.long
@pytest.mark.parametrize(
    "settings",
    [
        "git config remote.pushDefault mine",
        "git config remote.pushDefault origin; git config branch.main.pushRemote mine",
        f"git config remote.origin.pushurl {HUB}ada/repo",
        "git config branch.main.remote mine",
        "git remote remove origin; git remote rename mine origin",
    ],
)
def test_a_fork_gets_the_branch_and_its_upstream_the_request(
    pack, source, remote, host, github, ask, settings
):
    shell("touch only-in-the-fork; git add .; git commit -qm Forked", source)
    fork, before = host("ada/repo", "owner/repo"), held(remote)
    shell(f"git remote add mine {HUB}ada/repo; {settings}", source)
    for iterations in (1, 2):
        pack.run(iterations, resume=iterations > 1)
        ask("land", pack.folder, "--pr")
    [pull] = github.items
    assert (pull["repository"], pull["head"]) == ("owner/repo", f"ada:{BRANCH}")
    assert git(fork, "rev-parse", f"{BRANCH}~2") == git(remote, "rev-parse", "main")
    assert held(remote) == before


@pytest.mark.long
@pytest.mark.parametrize("why", ["gh", "variable", "branch"])
def test_a_request_stays_in_a_fork(pack, source, host, github, monkeypatch, ask, why):
    if why == "branch":
        git(source, "switch", "-qc", "topic")
    if why == "gh":
        git(source, "config", "remote.origin.gh-resolved", "base")
    if why == "variable":
        monkeypatch.setenv("GITHUB_REPOSITORY", "ada/repo")
    host("ada/repo", "owner/repo")
    git(source, "remote", "set-url", "origin", f"{HUB}ada/repo")
    pack.run()
    ask("land", pack.folder, "--pr")
    assert [(pull["repository"], pull["head"]) for pull in github.items] == [("ada/repo", BRANCH)]


def test_a_push_remote_that_is_no_fork_gets_nothing(pack, source, host, ask):
    other = host("ada/other")
    shell(f"git remote add mine {HUB}ada/other; git config remote.pushDefault mine", source)
    pack.run()
    assert "no fork of owner/repo" in ask("land", pack.folder, "--pr", exits=2)["error"]
    assert BRANCH not in git(other, "branch")


@pytest.mark.long
def test_a_repository_that_has_moved(pack, github, ask):
    github.moved, github.parents = {"owner/repo": "new/name"}, {"new/name": None}
    pack.run()
    for _ in range(2):
        ask("land", pack.folder, "--pr")
    assert [(pull["repository"], pull["head"]) for pull in github.items] == [("new/name", BRANCH)]


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
@pytest.mark.parametrize("address", ["git@work:", "ssh://git@work/", "far:"])
def test_an_ssh_alias(packs, pack, source, remote, monkeypatch, ask, address):
    hosts = "Host work\n HostName github.com\nHost far\n HostName ssh.github.com\n"
    write(packs.root, {"ssh-config": hosts})
    git(source, "config", "core.sshCommand", f"ssh -F {packs.root}/ssh-config")
    git(source, "config", f"url.{packs.root}/hub/.insteadOf", address)
    git(source, "remote", "set-url", "origin", f"{address}owner/repo")
    monkeypatch.delenv("GITHUB_TOKEN")
    on_path(monkeypatch, packs.root, gh='[ "$4" = github.com ] && echo dummy-token')
    pack.run()
    ask("land", pack.folder, "--pr")
    assert proposed(remote) == ["Lower to 9"]
    on_path(monkeypatch, packs.root, gh="exit 1")
    monkeypatch.delenv("GITHUB_API_URL")
    assert "needs a token" in ask("land", pack.folder, "--pr", exits=2)["error"]
    write(packs.root, {"ssh-config": "Host *\n HostName elsewhere.example\n"})
    assert "needs a remote on github.com" in ask("land", pack.folder, "--pr", exits=2)["error"]


@pytest.mark.long
def test_an_unpushed_base_is_named(pack, source, remote, github, ask):
    git(source, "switch", "-qc", "topic")
    pack.run()
    before = held(remote)
    assert "origin has no branch topic" in ask("land", pack.folder, "--pr", exits=2)["error"]
    assert held(remote) == before
    git(source, "branch", "-u", "origin/main")
    ask("land", pack.folder, "--pr")
    assert [pull["base"] for pull in github.items] == ["main"]
    shutil.rmtree(remote)
    assert "could not read origin" in ask("land", pack.folder, "--pr", exits=2)["error"]


@pytest.mark.long
@pytest.mark.parametrize("edited", ["title", "body", "whole body"])
def test_what_a_person_wrote_is_kept(pack, github, ask, edited):
    pack.run()
    ask("land", pack.folder, "--pr")
    [pull] = github.items
    # As a browser sends it.
    pull["body"] = pull["body"].replace("\n", "\r\n")
    field = edited.split()[-1]
    pull[field] = "Mine. " + ("" if edited == "whole body" else pull[field])
    for iterations in (2, 3):
        pack.run(iterations, resume=True)
        assert "A person has edited" in cli("land", pack.folder, "--pr").stderr
    assert pull[field].startswith("Mine. ")
    assert ("2 more changes" in pull["title"], "Kept 3" in pull["body"]) == (
        edited == "body",
        edited == "title",
    )


def test_a_secret_that_a_run_kept_is_not_pushed(packs, remote, monkeypatch):
    pack = packs.make(f"{LOWER_VALUE}; {packs.turns('echo dummy-4f9c2e > key', 'rm key')}")
    pack.run(2)
    monkeypatch.setenv("SERVICE_API_KEY", "dummy-4f9c2e")
    done = cli("land", pack.folder, "--pr")
    assert (done.returncode, "value of SERVICE_API_KEY" in done.stderr) == (2, True)
    assert b"dummy-4f9c2e" not in held(remote)


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
@pytest.mark.parametrize(
    ("turn", "holds"),
    [(LOWER_VALUE, "true"), ("echo 11 > value", "null"), ("echo 0 > value", "false")],
)
def test_the_weekly_job(packs, source, remote, colleague, github, monkeypatch, turn, holds):
    """Its own steps, in a shallow clone whose git knows nobody, while the base moves on."""
    workflow = yaml.safe_load((ROOT / "examples/weekly.yml").read_text())
    *_, run, propose = workflow["jobs"]["improve"]["steps"]
    # A value of 0 is a gain that no new checkout shows.
    measure = f"case $PWD in */room-*) grep -qx 0 value && echo 10 > value;; esac\n{READ_VALUE}"
    packs.make(turn, measure, name="source/perf", repo={"path": ".."})
    shell("git add .; git commit -qm Pack; git push -q", source)
    git(packs.root, "clone", "-q", "--depth=1", f"file://{remote}", clone := packs.root / "runner")
    git(clone, "remote", "set-url", "origin", f"{HUB}owner/repo")
    git(clone, "config", "--global", "--remove-section", "user")
    on_path(monkeypatch, packs.root, gh="true", saggar=f'exec {shlex.join(SAGGAR)} "$@"')
    given = {name: str(packs.out / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    given |= {"RUNNER_TEMP": str(packs.out), "GITHUB_RUN_NUMBER": "7", "GITHUB_RUN_ATTEMPT": "1"}
    given |= workflow["env"] | {"GITHUB_REPOSITORY": "owner/repo"}

    def take(step):
        # A scripted agent has no cost to limit.
        script = step["run"].replace("--tries 20 --max-cost 10", "--tries 1")
        subprocess.run(["bash", "-ec", script], cwd=clone, env=os.environ | given, check=True)

    take(run)
    assert (packs.out / "GITHUB_OUTPUT").read_text() == f"holds={holds}\n"
    assert propose["if"] == "steps.run.outputs.holds == 'true'"
    if holds == "true":
        colleague("echo 21 >> text")
        take(propose)
        [pull] = github.items
        assert (pull["head"], pull["base"]) == ("saggar-7-1", "main")
        assert pull["title"].endswith("(10% lower score)")
        assert "cp perf/measure.sh measure.sh\n" in pull["body"]
        assert "not in the repository" not in pull["body"]
        assert git(remote, "log", "--format=%an", "main..saggar-7-1") == "github-actions[bot]"
