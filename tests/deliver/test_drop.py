import pytest
from support import SAGGAR_PID, cli, shell, write

from saggar.report.history import History


def savings(folder):
    return " ".join(sorted(path.name for path in folder.glob("savings/*")))


def test_a_drop_is_a_row_on_a_branch_that_moves_forward(packs, saving, ask):
    pack = saving()
    shell(pack.run(3).bring_home[0])
    row = ask("drop", pack.folder, 2)["row"]
    assert [row[key] for key in ("decision", "phase", "dropped", "score")] == [
        "keep",
        "drop",
        2,
        89,
    ]
    pack.assert_at_best()
    report = ask("report", pack.folder)
    assert (report["outcome"], report["kept"], report["dropped"]) == ("finished", 2, [2])
    assert "Kept 2 of 3 changes" in cli("report", pack.folder).stdout
    assert [each.is_remade for each in History.read(pack.state).result.changes] == [False, True]
    assert "-5" in cli("show", pack.folder, "d2", "--diff").stdout
    shell(pack.run(3, resume=True).bring_home[0])
    assert savings(packs.root / "source") == "a c"
    for label, words in {"2": "dropped already", "d2": "not a kept", "9": "no try"}.items():
        assert words in ask("drop", pack.folder, label, exits=2)["error"]
    assert ask("drop", pack.folder, 1)["best"] == 99


@pytest.mark.parametrize("resume", [True, False])
def test_a_dropped_change_does_not_come_back(packs, saving, ask, resume):
    pack = saving("echo 5 > savings/b; echo 3 > savings/d", "echo 2 > savings/d")
    pack.run(3)
    ask("drop", pack.folder, 2)
    *_, back, other = pack.run(5 if resume else 2, resume=resume).rows
    assert (back["decision"], "brings back keep 2" in back["reason"]) == ("discard", True)
    assert (other["decision"], other["score"]) == ("keep", 87)
    kept, _, dropped = (packs.out / "prompt").read_text().partition("## Dropped by a person")
    assert ("Add b" in dropped, "| Add b" in kept) == (True, False)


def test_a_source_that_has_the_dropped_keep_is_not_taken_for_up_to_date(packs, saving, ask):
    pack = saving()
    shell(pack.run(3).bring_home[0])
    ask("drop", pack.folder, 3)
    assert pack.run(0).baseline == 85


@pytest.mark.parametrize(("label", "words"), [(2, "keep 4 builds on it"), (1, "is invalid")])
def test_a_conflict_or_an_invalid_result_changes_nothing(saving, ask, label, words):
    pack = saving("echo 7 > savings/b", before="[ -f savings/c ] && [ ! -f savings/a ] && exit 1")
    pack.run(4)
    before = ask("report", pack.folder)
    assert words in ask("drop", pack.folder, label, exits=1)["error"]
    assert ask("report", pack.folder) == before
    pack.assert_at_best()


@pytest.mark.parametrize("name", ["savings/a", "new", "measure.sh"])
def test_a_persons_edits_are_not_lost(saving, ask, name):
    pack = saving()
    pack.run(2)
    write(pack.workspace, {name: "11\n"})
    assert name in ask("drop", pack.folder, 2, exits=2)["error"]
    assert (pack.workspace / name).read_text() == "11\n"


def test_a_persons_own_edit_can_be_dropped(saving, ask):
    pack = saving()
    pack.run(1)
    write(pack.workspace, {"savings/mine": "2\n"})
    pack.run(2, resume=True)
    assert ask("drop", pack.folder, "e1")["best"] == 85


def test_an_unfinished_run_stays_so(saving, ask):
    pack = saving(f"touch savings/half; kill -9 {SAGGAR_PID}", "true")
    cli("run", pack.folder, "--iterations=4")
    ask("drop", pack.folder, 1)
    assert "did not finish" in ask("run", pack.folder, exits=2)["error"]
    assert (ask("run", pack.folder, "--resume")["best"], savings(pack.workspace)) == (94, "b c")


@pytest.mark.long
@pytest.mark.parametrize("where", ["measure", "snapshot", "restore"])
def test_a_kill_leaves_a_run_that_resumes(packs, saving, ask, where):
    def kill(name):
        return f"rm {packs.out}/{name} 2> /dev/null && kill -9 $(cat {packs.out}/pid); true"

    live = write(packs.out, {"live": "\n"}) / "live"
    world = {
        "apply_cmd": f"echo $(ls savings) > {live}",
        "snapshot_cmd": f"{kill('snapshot')}; echo x$(cat {live})",
        "restore_cmd": f"{kill('restore')}; echo ${{CRUCIBLE_TOKEN#x}} > {live}",
    }
    pack = saving(before=kill("measure"), world=world)
    pack.run(3)
    (packs.out / where).touch()
    shell(f"! sh -c 'echo $$ > {packs.out}/pid; exec saggar drop {pack.folder} 2'")
    assert ask("report", pack.folder)["outcome"] == "finished"
    summary = ask("run", pack.folder, "--resume")
    assert (summary["best"], len(summary["rows"]), live.read_text()) == (84, 4, "a b c\n")
    ask("drop", pack.folder, 2)
    pack.run(4, resume=True)
    assert live.read_text() == "a c\n"
