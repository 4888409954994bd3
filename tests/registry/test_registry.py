import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from support import READ_VALUE, cli, repository, start_cli, write

import saggar
from saggar import Refused, SaggarError
from saggar.pack import disclosure, editions, plan
from saggar.registry.store import default_path, opened


def add(pack, name="n"):
    with opened(default_path()) as registry:
        return registry.add(name, pack.load())


def approve(pack):
    digest = add(pack).exposure_digest
    with opened(default_path()) as registry:
        return registry.approve("n", digest, "reviewer", None)


def entry():
    with opened(default_path()) as registry:
        return registry.entry("n")


def run():
    return cli("registry", "run", "n", "--iterations=1", "--json")


@pytest.mark.long
@pytest.mark.parametrize("repo", ["../source", "."])
def test_it_runs_the_approved_bytes_whatever_became_of_the_folder(packs, repo):
    pack = packs.make(repo={"path": repo}, files={"value": "10\n"})
    digest = json.loads(cli("registry", "add", pack.folder, "--name=n", "--json").stdout)[
        "exposure"
    ]["digest"]
    assert "nobody has approved" in run().stderr
    assert cli("registry", "approve", "n", "--exposure", "sha256:" + "0" * 64).returncode == 2
    assert run().returncode == 2
    assert cli("registry", "approve", "n", "--exposure", digest).returncode == 0
    write(pack.folder, {"measure.sh": "exit 1"})
    first = json.loads(run().stdout)
    shutil.rmtree(pack.folder)
    copy = write(Path(first["workspace"]).parent, {"measure.sh": "exit 1", "STEER.md": "planted"})
    assert (first["best"], json.loads(run().stdout)["best"]) == (9, 8)
    assert not (copy / "STEER.md").exists()


def test_changed_source_needs_approving_again_and_shows_its_new_reach(packs):
    approve(packs.make())
    assert add(packs.make()).standing()[0] == "approved"
    assert add(packs.make(measure="true")).standing()[0] == "unapproved"
    changed = add(packs.make(judge={"env": ["KUBECONFIG", "GPUS?"]}))
    assert changed.derived["schema"] == {
        "required": ["KUBECONFIG"],
        "optional": ["GPUS"],
        "capabilities": [],
    }
    assert "+ [judge] commands get only KUBECONFIG" in cli("registry", "show", "n").stdout


def test_a_newer_engine_moves_the_approval_and_shows_the_move(packs, monkeypatch):
    before = approve(packs.make())
    with monkeypatch.context() as newer:
        original = disclosure._capabilities
        newer.setattr(disclosure, "_capabilities", lambda pack: [*original(pack), {"kind": "new"}])
        assert entry().exposure_digest == before.exposure_digest
        newer.setattr(saggar, "__version__", "99.0")
        after = entry()
    assert after.standing()[0] == "approved"
    assert after.approval["exposure"]["digest"] == after.exposure_digest != before.exposure_digest
    assert after.reach_change() == {"added": [{"kind": "new"}], "removed": []}
    assert "saggar 99.0" in cli("registry", "show", "n").stdout


@pytest.mark.parametrize("change", ["plan", "parse"])
def test_a_pack_whose_plan_moved_or_that_no_longer_parses_is_held(packs, monkeypatch, change):
    approve(packs.make())
    monkeypatch.setattr(saggar, "__version__", "99.0")
    if change == "plan":
        monkeypatch.setattr(plan, "_ALWAYS_WRITTEN", set())
    else:
        monkeypatch.delitem(editions.EDITIONS, 2)
    with opened(default_path()) as registry, pytest.raises(Refused, match="is held"):
        registry.approved_pack("n")


def test_processes_share_it(packs):
    pack = packs.make()
    adds = [start_cli("registry", "add", pack.folder, "--name", name) for name in "abcd"]
    assert [(each.communicate()[1], each.returncode) for each in adds] == [("", 0)] * 4
    listed = json.loads(cli("registry", "list", "--json").stdout)["packs"]
    assert [each["name"] for each in listed] == list("abcd")


def test_removing_a_pack_withdraws_its_approval(packs):
    approve(packs.make())
    assert cli("registry", "remove", "n").returncode == 0
    assert add(packs.make()).standing()[0] == "unapproved"


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ("UPDATE events SET record = replace(record, 'reviewer', 'other')", "chain of approvals"),
        ("UPDATE blobs SET data = x'00' WHERE CAST(data AS TEXT) LIKE '#!%'", "damaged"),
        ("PRAGMA user_version = 2", "Upgrade saggar"),
    ],
)
def test_damage_is_noticed(packs, edit, expected):
    approve(packs.make())
    with contextlib.closing(sqlite3.connect(default_path(), isolation_level=None)) as database:
        database.execute(edit)
    with pytest.raises(SaggarError, match=expected), opened(default_path()) as registry:
        registry.approved_pack("n")


@pytest.mark.long
def test_links_and_what_set_up_made_survive_from_run_to_run(packs):
    pack = packs.make(
        measure=f"test -e ../made -a -e ../current/file && {READ_VALUE}",
        workspace={"setup_cmd": "mkdir workspace; echo 10 > workspace/value; touch made"},
        files={"v1/file": ""},
    )
    (pack.folder / "current").symlink_to("v1")
    approve(pack)
    assert [json.loads(run().stdout)["best"] for _ in range(2)] == [9, 8]


def test_a_repository_inside_the_pack_keeps_its_history(packs):
    pack = packs.make(repo={"path": "code", "ref": "main"})
    repository(pack.folder / "code", {"value": "30"})
    approve(pack)
    assert json.loads(run().stdout)["best"] == 29
