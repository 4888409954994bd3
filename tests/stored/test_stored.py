"""What version 1 of each format looks like on disk. These files are never regenerated."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

from support import cli

from saggar.engine.record import landings
from saggar.engine.record.state_folder import StateFolder

V1 = Path(__file__).with_name("v1")


def test_a_run_log():
    report = json.loads(cli("report", "--state-dir", V1, "--json").stdout)
    assert (report["outcome"], report["best"], report["kept"], len(report["rows"])) == (
        "finished",
        0,
        3,
        5,
    )


def test_a_canary_folder(tmp_path, monkeypatch):
    folder = shutil.copytree(V1 / "canary", tmp_path / "canary")
    monkeypatch.setenv("SAGGAR_AUDIT_KEY", "dummy-key")
    pending = cli("canary", "issues", "--dir", folder, "--dry-run")
    assert ("regression: bad 1.0.0" in pending.stdout, pending.stderr) == (True, "")
    for command in ("verify", "run", "verify"):
        assert cli("canary", command, "--dir", folder).returncode == 0


def test_a_registry(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "registry.db")) as database:
        database.executescript((V1 / "registry.sql").read_text())
    done = cli(
        "registry", "run", "pack", "--db", tmp_path / "registry.db", "--iterations=1", "--json"
    )
    assert json.loads(done.stdout)["best"] == 2


def test_a_record_of_landings():
    [landing] = landings.read(StateFolder(V1), ".")
    assert (landing.at[:7], landing.commit[:7]) == ("4d4965e", "8f0c1b7")
