import re
import shutil
import tarfile

import pytest
from fake_github import FakeGitHub
from support import LOWER_VALUE, READ_VALUE, ROOT, cli, git, on_path, repository, shell, write

BRANCH = "saggar-pack"


@pytest.fixture
def source(packs):
    return packs.root / "source"


def subjects(folder, span=f"main..{BRANCH}"):
    return git(folder, "log", "--reverse", "--format=%s", span).splitlines()


def merge(landed):
    for command in landed["commands"]:
        shell(command)


def test_only_the_kept_changes_land_and_the_source_stays_as_it_is(saving, source, ask):
    pack = saving(
        workspace={"inject": ["measure.sh", {"src": "seed", "dst": "seed", "frozen": False}]},
        files={"seed": ""},
    )
    pack.run(1)
    pack.run(2)
    ask("drop", pack.folder, 1)
    start = git(source, "rev-parse", "HEAD")
    shell(
        "git commit -q --allow-empty -m Later; echo 1 > staged; git add staged; echo 2 > value",
        source,
    )
    before = (source / ".git/index").read_bytes(), git(source, "rev-parse", "HEAD")
    done = cli("land", pack.folder)
    assert "began with seed" in done.stderr
    assert done.stdout.splitlines()[-1].endswith(f"merge --no-edit {BRANCH}")
    assert ((source / ".git/index").read_bytes(), git(source, "rev-parse", "HEAD")) == before
    assert (subjects(source), git(source, "rev-parse", f"{BRANCH}~2")) == (
        ["Add a", "Add c"],
        start,
    )
    assert git(source, "diff", "--name-only", start, BRANCH).split() == ["savings/a", "savings/c"]
    assert git(source, "log", "-1", "--format=%an %ce %b", f"{BRANCH}~") == (
        "Ada ada@example.com The benchmark's score went from 100 to 90 (-10.0%), in 1 pair of\n"
        "readings."
    )


@pytest.mark.long
@pytest.mark.parametrize("flags", [[], ["--squash"]])
@pytest.mark.parametrize("how", [None, "merge -q", "merge -q --squash"])
def test_a_second_landing_adds_only_what_is_new(packs, source, ask, flags, how):
    pack = packs.make(f"{LOWER_VALUE}; echo Lower to $(cat value)")
    pack.run(2)
    assert len(ask("land", pack.folder, *flags)["landed"][0]["commits"]) == (1 if flags else 2)
    assert ask("land", pack.folder)["landed"][0]["commits"] == []
    if how:
        shell(f"git {how} {BRANCH}; touch x; git add x; git commit -qm Merged", source)
        assert ask("land", pack.folder)["commands"] == []
    pack.run(3, resume=True)
    landed = ask("land", pack.folder, *flags)
    assert [each["subject"] for each in landed["landed"][0]["commits"]] == ["Lower to 7"]
    merge(landed)
    assert (source / "value").read_text() == "7\n"
    ask("drop", pack.folder, 3)
    landed = ask("land", pack.folder, *flags)
    assert subjects(source) == ['Take out "Lower to 7"']
    merge(landed)
    assert (source / "value").read_text() == "8\n"


@pytest.mark.long
@pytest.mark.parametrize("how", ["merge -q", "merge -q --squash"])
def test_the_next_run_follows_the_source_after_a_merge(packs, source, ask, how):
    seed = {"src": "seed", "dst": "seed", "frozen": False}
    pack = packs.make(workspace={"inject": ["measure.sh", seed]}, files={"seed": "x"})
    pack.run(2)
    ask("land", pack.folder)
    shell(
        f"git {how} {BRANCH}; git commit -qm Squashed; echo 5 > value; git commit -qam Mine", source
    )
    assert (pack.run().baseline, "source lacks" in pack.messages) == (5, False)
    merge(ask("land", pack.folder))
    assert (source / "value").read_text() == "4\n"


@pytest.mark.long
def test_later_landings_keep_what_the_user_changed_with_a_squash(packs, source, ask):
    repository(source, {"value": "10\n", "text": "10\n\n\n\n"})
    pack = packs.make(f"{LOWER_VALUE}; (cat value; tail -n +2 text) > new; mv new text")
    pack.run(1)
    ask("land", pack.folder)
    shell(f"git merge -q --squash {BRANCH}; git commit -qm Squashed", source)
    shell("echo mine >> text; git commit -qam Mine", source)
    for iterations in (2, 3):
        pack.run(iterations, resume=True)
        ask("land", pack.folder)
    assert git(source, "show", f"{BRANCH}:text").split() == ["7", "mine"]


@pytest.mark.long
def test_after_a_cherry_pick_the_warning_gives_a_way_on(saving, source, ask):
    pack = saving()
    pack.run(3)
    ask("land", pack.folder)
    git(source, "cherry-pick", f"{BRANCH}~1")
    assert pack.run(0).baseline == 84
    shell(re.search("`(mv .*)`", pack.messages)[1])
    assert pack.run(0, fresh=True).baseline == 95


@pytest.mark.long
def test_what_was_pulled_does_not_land_again(saving, source, ask):
    pack = saving()
    shell(pack.run(2).bring_home[0])
    pack.run(3, resume=True)
    ask("land", pack.folder)
    assert subjects(source) == ["Add c"]


def test_no_branch_but_its_own_is_moved(saving, source, ask):
    pack = saving()
    pack.run(1)
    git(source, "branch", BRANCH)
    for name in ("main", BRANCH, "a..b"):
        ask("land", pack.folder, "--branch", name, exits=2)
    assert ask("land", pack.folder)["landed"][0]["branch"] == f"{BRANCH}-2"
    git(source, "switch", f"{BRANCH}-2")
    pack.run(2, resume=True)
    merge(ask("land", pack.folder))
    assert (subjects(source), subjects(source, "main..HEAD")) == ([], ["Add a", "Add b"])


@pytest.mark.parametrize("leave", ["switch -q main", "reset -q --hard HEAD~"])
def test_the_command_brings_in_keeps_alone(saving, source, ask, leave):
    pack = saving()
    shell("git switch -qc experiment; touch unready; git add .; git commit -qm Unready", source)
    extra = git(source, "rev-parse", "HEAD")
    pack.run(2)
    shell(f"git {leave}", source)
    done = cli("land", pack.folder)
    assert f'1 commit that your branch lacks: {extra[:8]} "Unready".' in done.stderr
    assert done.stdout.splitlines()[-2] == "To take the keeps alone:"
    shell(done.stdout.splitlines()[-1])
    assert ask("land", pack.folder)["commands"] == []
    pack.run(3, resume=True)
    landed = ask("land", pack.folder)
    assert landed["landed"][0]["other_commits"] == [{"commit": extra, "subject": "Unready"}]
    merge(landed)
    assert subjects(source, "HEAD") == ["First", "Add a", "Add b", "Add c"]


@pytest.mark.long
@pytest.mark.parametrize("worktree", [".", "../linked"])
@pytest.mark.parametrize("how", ["rebase --merge main", "rebase --apply main", "bisect start"])
def test_a_branch_that_git_is_at_work_on_is_not_moved(packs, source, ask, worktree, how):
    pack = packs.make()
    pack.run(1)
    ask("land", pack.folder)
    tip = git(source, "rev-parse", BRANCH)
    pack.run(2, resume=True)
    shell("echo 50 > value; git commit -qam Conflicting", source)
    git(source, *(["switch"] if worktree == "." else ["worktree", "add", worktree]), BRANCH)
    shell(f"git {how} && git checkout -q --detach || true", source / worktree)
    assert "being rebased" in ask("land", pack.folder, "--branch", BRANCH, exits=2)["error"]
    assert ask("land", pack.folder)["landed"][0]["branch"] == f"{BRANCH}-2"
    assert git(source, "rev-parse", BRANCH) == tip


@pytest.mark.long
def test_squash_says_what_it_leaves_unsquashed(saving, source):
    pack = saving()
    pack.run(3)
    assert "--squash" not in cli("land", pack.folder).stderr
    said = cli("land", pack.folder, "--squash").stderr
    assert f"not rewrite the 3 commits that {BRANCH} has" in said
    assert "give a new --branch" in said
    for _ in range(2):
        assert "--squash" not in cli("land", pack.folder, "--squash", "--branch=one").stderr
    assert (len(subjects(source)), len(subjects(source, "main..one"))) == (3, 1)


def test_a_name_that_another_branch_rules_out(packs, source, ask):
    pack = packs.make()
    pack.run()
    git(source, "branch", f"{BRANCH}/x")
    for name, other in {"main/x": "main", "main/x/y": "main", BRANCH: f"{BRANCH}/x"}.items():
        error = ask("land", pack.folder, "--branch", name, exits=2)["error"]
        assert f"has a branch {other}, so git cannot make one named {name}." in error
    assert ask("land", pack.folder)["landed"][0]["branch"] == f"{BRANCH}-2"


def test_git_must_know_the_user(packs, ask):
    pack = packs.make()
    pack.run()
    git(".", "config", "--global", "--unset", "user.email")
    assert "git config --global user.email" in ask("land", pack.folder, exits=2)["error"]


def test_an_agents_text_stays_text(packs, source, ask):
    words = "Co-authored-by: @eve fixes #1 GH-2 <img src=x> [a](https://x.test) | [skip ci] " * 2
    pack = packs.make(f"echo 0.0123456789 > value; echo '{words}'")
    pack.run()
    ask("land", pack.folder)
    message = git(source, "log", "-1", "--format=%B", BRANCH)
    for text in (message, cli("report", pack.folder, "--markdown").stdout):
        assert not re.search(r"-by:|@eve|#1|GH-2|<img|://|\[skip", text)
        assert ("uspect" in text, "10 to 0.01235" in text) == (True, True)
    assert git(source, "log", "-1", "--format=%(trailers)", BRANCH) == ""
    assert len(message.split("\n")[0]) <= 72


@pytest.mark.parametrize("folder", [".", "lib/part"])
@pytest.mark.parametrize("kind", ["sha256", "crlf", "lfs"])
def test_files_land_as_the_users_git_would_commit_them(packs, source, ask, folder, kind):
    if kind == "lfs" and not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    write(source / folder, {"value": "10", "a.txt": "a\r\n", "gone": "x"})
    git(
        source, "init", "-qb", "main", f"--object-format={'sha256' if kind == 'sha256' else 'sha1'}"
    )
    git(source, "config", "--global", "core.autocrlf", str(kind == "crlf"))
    if kind == "lfs":
        shell("git lfs install; git lfs track '*.txt'", source)
    repository(source, {"outside": ""})
    turn = r"printf 9 > value; printf 'b\r\n' >> a.txt; rm gone; ln -s a.txt link; chmod +x value"
    pack = packs.make(turn, repo={"path": f"../source/{folder}"})
    pack.run()
    merge(ask("land", pack.folder))
    part = source / folder
    assert ((part / "a.txt").read_bytes(), (part / "link").is_symlink()) == (b"a\r\nb\r\n", True)
    assert not (part / "gone").exists()
    shell("git add --renormalize .; git diff --cached --exit-code", source)
    pack.run(0)
    assert "out of date" in pack.messages


def test_a_ref_is_landed_on_and_merged_into(packs, source, ask):
    pack = packs.make(repo={"ref": "dev"})
    shell("git switch -qc dev; echo 20 > value; git commit -qam Dev; git switch -q main", source)
    pack.run()
    merge(ask("land", pack.folder))
    assert [git(source, "show", f"{name}:value") for name in ("main", "dev")] == ["10", "19"]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["repository", "plain folder"])
def test_a_seed_that_a_keep_changed_lands_whole(packs, source, ask, kind):
    (repository if kind == "repository" else write)(source, {"other": ""})
    seed = {"src": "seed", "dst": "value", "frozen": False}
    pack = packs.make(workspace={"inject": ["measure.sh", seed]}, files={"seed": "30\n"})
    for iterations in (1, 2):
        pack.run(iterations, resume=iterations > 1)
        landed = ask("land", pack.folder)
        assert bool(landed["landed"][0]["patch"]) == (kind == "plain folder")
        merge(landed)
        assert (source / "value").read_text() == f"{30 - iterations}\n"
    assert ask("land", pack.folder)["commands"] == []
    pack.run(0)
    assert "source lacks" not in pack.messages


@pytest.mark.parametrize("by_url", [False, True])
def test_a_pull_request(packs, source, ask, monkeypatch, by_url):
    remote = packs.root / "remote.git"
    pack = packs.make(repo={"path": None, "url": f"file://{remote}"} if by_url else {})
    shell(f"git clone -q --bare . {remote}; git remote add origin {remote}", source)
    pack.run()
    with FakeGitHub() as github:
        for name in ("GITHUB_API_URL", "GITHUB_REPOSITORY"):
            monkeypatch.setenv(name, github.environment[name])
        on_path(monkeypatch, packs.root, gh="exit 1")
        assert "needs a token" in ask("land", pack.folder, "--pr", exits=2)["error"]
        on_path(monkeypatch, packs.root, gh="echo dummy-token")
        assert ask("land", pack.folder, "--pr")["landed"][0]["pull_request"] == "/1"
        pack.run(2, resume=True)
        landed = ask("land", pack.folder, "--pr")
        git(remote, "branch", "theirs", "main")
        ask("land", pack.folder, "--pr", "--branch=theirs", exits=2)
    [pull] = github.items
    assert (pull["head"], pull["base"], len(subjects(remote))) == (BRANCH, "main", 2)
    assert pull["body"].startswith(cli("report", pack.folder, "--markdown").stdout)
    shell(landed["commands"][0], source)
    assert (source / "value").read_text() == "8\n"


@pytest.mark.long
def test_a_composite(packs, source, ask):
    other = repository(packs.root / "other", {"value": "10\n"})
    packs.make(name="a")
    packs.make(name="b", repo={"path": "../other"})
    pack = packs.make(
        packs.turns("echo 9 | tee a/value > b/value", "echo 8 > b/value", "echo 7 > a/value"),
        READ_VALUE.replace("$(cat value)", "$(($(cat a/value) + $(cat b/value)))"),
        repo=None,
        composite={"name": "both"},
        component=[{"domain": "a"}, {"domain": "b"}],
    )
    pack.run(3)
    assert "b/value" in ask("drop", pack.folder, 1, exits=1)["error"]
    ask("drop", pack.folder, 2)
    assert ask("verify", pack.folder)["gain"] == 4
    merge(ask("land", pack.folder))
    assert [len(subjects(each, "HEAD")) for each in (source, other)] == [3, 2]
    assert [(each / "value").read_text() for each in (source, other)] == ["7\n", "9\n"]


@pytest.mark.long
@pytest.mark.parametrize(("name", "keeps"), [("finished", [1, 4]), ("killed-in-turn", [1])])
def test_a_run_of_the_first_release(tmp_path, source, ask, name, keeps):
    with tarfile.open(ROOT / f"tests/stored/v1/runs/{name}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="tar")
    pack = tmp_path / "pack"
    assert [each["label"] for each in ask("verify", pack, "--each")["each"]] == keeps
    ask("land", pack)
    assert (subjects(source)[0], len(subjects(source))) == ("Set the value to 8", len(keeps))
    assert ask("drop", pack, keeps[-1])["kept"] == len(keeps) - 1


@pytest.mark.long
def test_the_summarys_commands_work_as_printed(packs, source):
    pack = packs.make(name="my pack")
    done = cli("run", pack.folder, "--iterations=2", "--state-dir=elsewhere", cwd=packs.root)
    commands = [line.replace(" N", " 2") for line in done.stdout.split("\n") if "  saggar " in line]
    assert [command.split()[1] for command in commands] == ["verify", "show", "drop", "land"]
    shell(" && ".join(commands), packs.root)
    assert git(source, "show", "saggar-my-pack:value") == "9"


def test_a_folder_lands_on_the_commit_that_it_was_copied_at(packs, source, ask):
    repository(source, {"part/value": "10\n"})
    write(source, {"part/unsaved": ""})
    start = git(source, "rev-parse", "HEAD")
    pack = packs.make(repo={"path": "../source/part"})
    pack.run()
    write(pack.workspace, {"mine": ""})
    pack.run(resume=True)
    git(source, "commit", "-q", "--allow-empty", "-m", "Later")
    assert "began with unsaved" in cli("land", pack.folder).stderr
    assert (subjects(source)[1], git(source, "rev-parse", f"{BRANCH}~2")) == ("Edit mine", start)
