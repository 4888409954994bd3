import shutil

import pytest
from support import SAGGAR_PID, cli, git, on_path, read_env, repository, shell, write

from saggar import Refused, disclose

SUM = 'echo "{\\"valid\\": true, \\"score\\": $(($(sh a/read.sh) + $(sh b2/read.sh)))}"'
BOTH = "n=$(cat a/value); echo $((n - 1)) | tee a/value > b2/value"


@pytest.fixture
def composite(packs):
    def make(turn, **tables):
        repository(packs.root / "source-b", {"value": "10\n"})
        domain = {"edition": 1, "files": {"read.sh": 'cat "$(dirname "$0")/value"'}}
        packs.make(name="a", workspace={"inject": ["read.sh"]}, **domain)
        setup = {"inject": ["read.sh"], "setup_cmd": "git clone -q ../source-b workspace"}
        packs.make(name="b", repo={"path": "../source-b"}, workspace=setup, **domain)
        components = [{"domain": "a"}, {"domain": "b", "workspace_dir": "b2"}]
        tables = {"repo": None, "composite": {"name": "both"}, "component": components} | tables
        return packs.make(turn, f"env -0 > {packs.out}/env; {SUM}", name="both", **tables)

    return make


def history(pack):
    return [git(pack.workspace / place, "rev-list", "--count", "HEAD") for place in ("a", "b2")]


def test_components_are_kept_and_discarded_together(packs, composite):
    rig = "echo echo 0 | tee a/read.sh > b2/read.sh; touch stray"
    turns = packs.turns(BOTH, f"echo 1 > a/value; echo 99 > b2/value; {rig}", "echo 8 > b2/value")
    pack = composite(turns)
    summary = pack.run(3)
    assert [row["score"] for row in summary.rows] == [20, 18, 100, 17]
    assert summary.rows[2]["touched"] == ["a/read.sh", "b2/read.sh"]
    assert "+++ b/b2/value" in (pack.state / "diffs/2.diff").read_text()
    assert history(pack) == ["2", "3"]
    assert not (pack.workspace / "stray").exists()
    assert not (packs.root / "b/workspace").exists()
    pack.assert_at_best()
    for command in summary.bring_home:
        shell(command)
    assert [(packs.root / n / "value").read_text() for n in ("source", "source-b")] == [
        "9\n",
        "8\n",
    ]


@pytest.mark.long
def test_a_kill_between_the_two_commits(packs, composite, monkeypatch):
    pack = composite(f"{BOTH}; for d in */; do touch $d/new$$; done; touch {packs.out}/armed")
    second = '[ "$1" = fetch -a "${PWD##*/}" = b2 ]'
    second += f" && rm {packs.out}/armed && kill -9 {SAGGAR_PID} && exit"
    with monkeypatch.context() as patch:
        on_path(patch, packs.root, git=f'{second}\nexec {shutil.which("git")} "$@"')
        assert cli("run", pack.folder, "--iterations=2").returncode == -9
    assert history(pack) == ["2", "1"]
    assert pack.run(None, resume=True).best == 16
    assert (pack.decisions(), history(pack)) == (
        [(0, "baseline"), (1, "keep"), (2, "keep")],
        ["3", "3"],
    )
    pack.assert_at_best()


@pytest.mark.parametrize(("edition", "env"), [(None, "inherited"), (2, "declared")])
def test_its_edition_is_its_own_and_its_disclosure_is_whole(
    packs, composite, monkeypatch, edition, env
):
    monkeypatch.setenv("UNDECLARED", "1")
    pack = composite(BOTH, edition=edition, world={"apply_cmd": "true"})
    capabilities = disclose(pack.load()).capabilities
    said = {each["table"]: each["env"] for each in capabilities if each["kind"] == "host-env"}
    assert said == {"[judge]": env, "[world]": env}
    assert {"kind": "setup", "env": "inherited"} in capabilities
    assert cli("check", pack.folder).returncode == 0
    assert ("UNDECLARED" in read_env(packs.out / "env")) == (env == "inherited")


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ({"component": [{"domain": "a"}]}, "two or more"),
        ({"component": [{"domain": "a"}, {"domain": "a"}]}, "shares the folder a"),
        (
            {"component": [{"domain": "a"}, {"domain": "c"}]},
            r"\[component\]\[1\].domain leads to no",
        ),
        ({"repo": {"path": "."}}, "no place in a composite"),
        ({"composite": None}, r"needs a \[composite\] table"),
        ({"edition": 1, "judge": {"env": []}}, "needs edition 2"),
        ({"edition": 99}, "supports editions"),
    ],
)
def test_mistakes(composite, tables, expected):
    with pytest.raises(Refused, match=expected):
        composite(BOTH, **tables).load()


def test_the_users_files_at_the_top_are_refused_or_saved(composite):
    pack = composite(BOTH)
    write(pack.workspace, {"notes": "mine"})
    with pytest.raises(Refused, match="did not put there"):
        pack.run()
    (pack.workspace / "notes").unlink()
    pack.run()
    write(pack.workspace, {"notes": "mine"})
    pack.run()
    assert (pack.state / "archive/strays-1/notes").read_text() == "mine"
