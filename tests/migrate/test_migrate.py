import json
import random

import pytest
from support import cli, loop_with, on_path, task, write

from saggar import Failed
from saggar.engine.record.measured import Reading
from saggar.engine.record.progress import Progress
from saggar.migrate.migration import migrate
from saggar.migrate.needed import smallest_set
from saggar.pack.scan.commands import Scan

MANIFEST = """\
# A pack from before editions.
[repo]
path = "../source"   # the code

[workspace]
inject = [ "measure.sh" ]

# How it is scored.
[judge]
measure_cmd = './measure.sh'
direction   = "lower"

# Who proposes.
[agent]
backend = "command"
agent_cmd = "true"
"""
JUDGE = 'size=${N:-10}\necho "{\\"valid\\": true, \\"score\\": $((size + $(tool)))}"'


def migrated(pack, to=None, write=True):
    return migrate(pack.load(), to, verify=False, write=write, progress=Progress())


def test_the_score_survives_with_exactly_the_variables_that_matter(packs, monkeypatch):
    on_path(monkeypatch, packs.root, tool="echo ${#TOOL_HOME}")
    for name in ("N", "TOOL_HOME", *(f"NOISE_{n}" for n in range(100))):
        monkeypatch.setenv(name, "123")
    pack = packs.make(measure=JUDGE, files={"crucible.toml": MANIFEST})
    manifest = pack.folder / "crucible.toml"
    assert "+edition = 2" in cli("migrate", pack.folder).stdout
    assert (manifest.read_text(), pack.run(0).baseline) == (MANIFEST, 126)

    report = json.loads(cli("migrate", pack.folder, "--verify", "--write", "--json").stdout)
    after = manifest.read_text()
    assert (pack.load().manifest.judge.env, pack.run(0).baseline) == (["N?", "TOOL_HOME?"], 126)
    assert report["measurements"] <= 20
    assert report["unfollowed"] == ["measure.sh:3: the program tool"]
    assert '"N?",  # read at measure.sh:2' in after
    assert [line for line in after.splitlines() if line and line in MANIFEST.splitlines()] == [
        line for line in MANIFEST.splitlines() if line
    ]
    assert "]\n\n# Who proposes.\n[agent]" in after
    assert cli("migrate", pack.folder, "--verify", "--write").returncode == 0
    assert manifest.read_text() == after


@pytest.mark.parametrize("noise", [0, 1])
def test_bisection_is_cheap_and_not_fooled_by_noise(noise):
    names, exact = [f"V{n}" for n in range(100)], 0
    for seed in range(100):
        generator, calls = random.Random(seed), []
        needed = sorted(generator.sample(names, seed % 3))

        def measure(given, generator=generator, calls=calls, needed=needed):
            calls.append(given)
            return Reading(generator.gauss(0, noise) + 20 * len({*needed} - {*given}))

        found = smallest_set(measure, names)
        exact += found == needed
        assert len(found) <= len(needed) + 2
        assert len(calls) <= 60
    assert exact >= (97 if noise else 100)


def test_solved_counts_as_part_of_the_reading():
    assert smallest_set(lambda given: Reading(1, solved="B" in given), ["A", "B", "C"]) == ["B"]


def test_nothing_is_concluded_from_a_judge_that_fails():
    with pytest.raises(Failed, match="nothing to compare"):
        smallest_set(lambda _: Reading(fault="it broke"), ["A"])


@pytest.mark.parametrize(
    ("files", "reads", "unfollowed"),
    [
        ({"m.sh": """echo $A "${B:-x}" $((C + 1)) '$NO' \\$NO # $NO"""}, "A B C", 0),
        (
            {
                "m.sh": "L=1; echo $L $1 $? $RANDOM; for i in 1; do echo $i; done; "
                "read -r R; echo $R"
            },
            "",
            0,
        ),
        ({"m.sh": "f() { local v; echo $v $LATER $A; }\nLATER=1; A=${A:-1}; f"}, "A", 0),
        ({"m.sh": "cat <<E\n$A\nE\ncat <<'E'\n$NO\nE\nprintenv B"}, "A B", 0),
        ({"m.sh": '. "$(dirname "$0")/lib.sh"; echo $L', "lib.sh": "L=$A"}, "A", 0),
        (
            {"m.sh": "export E=1; H=1; P=1 timeout 5 ./c.sh; ./m.sh", "c.sh": "echo $E $P $H"},
            "H",
            0,
        ),
        ({"m.sh": "sh -ec 'echo $A'; python3 -c 'import os; os.getenv(\"B\")'"}, "A B", 0),
        ({"m.sh": "python3 - <<'E'\nimport os\nos.environ['A']\nE\n"}, "A", 0),
        (
            {
                "m.sh": "python3 -B j.py",
                "j.py": "import os as o, lib, json\no.environ.get('A')\n'B' in o.environ\n"
                "o.environ['NO'] = '1'\no.system('echo $D')",
                "lib.py": "from os import environ\nenviron['C']",
            },
            "A B C D",
            0,
        ),
        ({"m.sh": "if :; then N=1; L=2; fi; : && S=5; echo ${N:-10} ${S-0} $L"}, "N S", 0),
        ({"m.sh": """trap 'rm $T' EXIT; awk '{print ENVIRON["W"]}'"""}, "T W", 0),
        ({"m.sh": "kubectl get; echo ${!A}; $RUN; eval x"}, "A RUN", 4),
        ({"m.sh": "python3 j.py", "j.py": "import os\nos.getenv(name)\ndict(os.environ)"}, "", 2),
    ],
)
def test_the_scan(packs, files, reads, unfollowed):
    pack = packs.make(workspace={"inject": list(files)}, files=files).load()
    scan = Scan.of(pack).command("sh m.sh", "manifest")
    assert (sorted(scan.reads), len(scan.unfollowed)) == (reads.split(), unfollowed)


def test_each_table_gets_its_own_and_hooks_are_not_run(packs):
    pack = packs.make(
        edition=1,
        world={"apply_cmd": f"touch {packs.out}/ran $W"},
        workflow={
            "task": loop_with(task("t", after=["apply"], command="echo $T $CRUCIBLE_TASK $HOME"))
        },
    )
    assert "scanned and not run" in cli("migrate", pack.folder, "--verify", "--write").stderr
    manifest = pack.load().manifest
    assert (manifest.judge.env, manifest.world.env, manifest.workflow.env) == (None, ["W?"], ["T?"])
    assert not (packs.out / "ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "judge",
    [
        "judge = {measure_cmd = 'echo $A', direction = 'lower'}",
        "judge.measure_cmd = 'echo $A'\njudge.direction = 'lower'",
        "[judge]\nmeasure_cmd = 'echo $A'\ndirection = 'lower'\n"
        "[judge.selftest]\ngood_cmd = ':'\nbad_cmd = ':'",
    ],
)
def test_any_spelling_and_encoding_is_kept(packs, encoding, judge):
    text = f"repo.path = '.'\n{judge}\n".replace("\n", "\r\n")
    pack = packs.make(files={"crucible.toml": text.encode(encoding)})
    migrated(pack)
    data = (pack.folder / "crucible.toml").read_bytes()
    assert (pack.load().edition.number, pack.load().manifest.judge.env) == (2, ["A?"])
    assert data[:2] == text.encode(encoding)[:2]
    assert "\n" not in data.decode(encoding).replace("\r\n", "")


def test_edition_3_lists_what_a_person_must_port(packs):
    tasks = [
        task("a", command="echo {}"),
        task("b", after="a", command="sh b.sh"),
        task("c", "agent", "a", prompt="p"),
    ]
    pack = packs.make(workflow={"type": "playbook", "task": tasks})
    write(packs.root / "source", {"b.sh": "cat $CRUCIBLE_INPUTS_FILE"})
    migration = migrated(pack, 3)
    assert [each[0] for each in migration.to_port] == ["b", "c"]
    assert pack.load().edition.number == 2
    assert migrated(packs.make(), 3).written
    assert cli("migrate", pack.folder, "--to", "2").returncode == 2
