"""A real cluster of two nodes, from which the folder of the driver's packs is hidden."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from support import LOWER_VALUE, Packs, alive, cli, loop_with, task

from saggar.system import process_tree

pytestmark = pytest.mark.real
BIN = Path(sys.executable).parent
SWITCHES = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "d" * 64}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def cluster():
    # Short, because Ray puts sockets in it.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        root, port = Path(name), free_port()
        (root / "driver").mkdir()
        hide = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs x {root}/driver && exec "$@"', "sh"]
        if subprocess.run([*hide, "true"], capture_output=True).returncode:
            hide = []
        roles = {
            "head": ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={root}"],
            "special": [f"--address=127.0.0.1:{port}", '--resources={"special": 4}'],
        }
        nodes = []
        try:
            for node, flags in roles.items():
                (root / node).mkdir()
                env = {"PATH": f"{BIN}:{os.defpath}", "HOME": str(root / node), "WORKERS_OWN": "1"}
                start = [BIN / "ray", "start", "--block", "--disable-usage-stats", "--num-cpus=2"]
                start += ["--node-ip-address=127.0.0.1", "--object-store-memory=200000000"]
                with (root / f"{node}.log").open("w") as log:
                    nodes.append(
                        subprocess.Popen(
                            [*hide, *start, *flags],
                            env=env | SWITCHES | {"PYTHONUNBUFFERED": "1"},
                            stdout=log,
                            stderr=log,
                            start_new_session=True,
                        )
                    )
                while "Ray runtime started" not in (said := (root / f"{node}.log").read_text()):
                    assert nodes[-1].poll() is None, said
                    time.sleep(0.2)
            yield root, f"127.0.0.1:{port}"
        finally:
            process_tree.stop(node.pid for node in nodes)
            for node in nodes:
                node.wait()


@pytest.fixture
def packs(cluster):
    return Packs(Path(tempfile.mkdtemp(dir=cluster[0] / "driver")))


def run(pack, cluster, *flags, env=None):
    flags = ["--ray", cluster[1], *flags] if cluster else flags
    done = cli("run", pack.folder, "--json", *flags, env=SWITCHES | (env or {}))
    return json.loads(done.stdout)


def playbook(packs, *tasks, **workflow):
    return packs.make(edition=3, workflow={"type": "playbook", "task": list(tasks), **workflow})


def test_a_task_lands_on_its_node_with_the_uncommitted_state_and_declared_variables(packs, cluster):
    report = (
        "python -c 'import json, os, pathlib; print(json.dumps(dict(env=dict(os.environ), "
        'draft=open("draft").read(), staged=open("inputs/write/draft").read())))\''
    )
    tasks = [
        task("write", command="printf unsaved > draft; echo {}", emits_files=["draft"]),
        task("far", after=["write"], command=report, isolation="worktree", needs="special"),
        task("nowhere", command="true", isolation="worktree", needs="gpu", required=False),
    ]
    env = {"DECLARED": "the driver's", "DRIVERS_OWN": "1"}
    results = run(playbook(packs, *tasks, env=["DECLARED", "WORKERS_OWN?"]), cluster, env=env)[
        "tasks"
    ]
    seen = results["far"]["output"]
    assert (seen["draft"], seen["staged"], results["nowhere"]["status"]) == (
        "unsaved",
        "unsaved",
        "skipped",
    )
    assert (Path(seen["env"]["HOME"]).name, seen["env"]["DECLARED"]) == ("special", "the driver's")
    assert not [name for name in seen["env"] if name.endswith("_OWN") or "RAY" in name]


def test_a_worker_killed_in_mid_task_is_retried_and_leaves_nothing(packs, cluster):
    kill = "mkdir ~/once && { echo $$ > ~/pid; kill -9 $PPID; sleep 1000; }; echo {}"
    pack = playbook(packs, task("t", command=kill, isolation="worktree", needs="special"))
    assert run(pack, cluster)["outcome"] == "finished"
    assert not alive(cluster[0] / "special/pid")


def test_the_results_equal_a_local_runs(packs, cluster):
    turn = f"to=$(sed -n '/^set=/s/set=//p' $CRUCIBLE_PROMPT_FILE); {LOWER_VALUE}"
    turn += '; [ -z "$to" ] || { echo $to > value; ln -s value link; }'
    check = task(
        "check", "evaluate", ["apply"], command="grep -qv 3 value && echo {}", isolation="worktree"
    )
    tables = {"search": {"wide": 3, "approaches": ["set=5", "set=3", "set=8"]}}
    tables["workflow"] = {"task": loop_with(check)}
    summaries = []
    for name, where in (("near", None), ("far", cluster)):
        pack = packs.make(turn, name=name, **tables)
        rows = run(pack, where, "--iterations=2")["rows"]
        summaries.append([{key: row[key] for key in row.keys() - {"commits"}} for row in rows])
        assert (pack.value, len(pack.log("budget"))) == (4, 5)
        pack.assert_at_best()
    assert summaries[0] == summaries[1]


def test_what_the_cluster_cannot_do_is_refused(packs, cluster):
    pack = playbook(packs, task("t", command="true", isolation="worktree", needs="gpu"))
    assert "no node of the cluster" in run(pack, cluster)["error"]
    assert "No Ray cluster answers" in run(pack, (None, f"127.0.0.1:{free_port()}"))["error"]
    newer = "import saggar; saggar.__version__ = '99'; from saggar.cli.main import main; main()"
    argv = [sys.executable, "-c", newer, "run", packs.make().folder, "--ray", cluster[1]]
    done = subprocess.run(argv, env=os.environ | SWITCHES, capture_output=True, text=True)
    assert (done.returncode, "Install saggar 99 on it" in done.stderr) == (2, True)
