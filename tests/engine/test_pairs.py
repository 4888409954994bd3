"""Every figure and every keep comes from readings that were taken side by side."""

import json
import re

import pytest
from support import LOWER_VALUE, PLAIN, READ_VALUE, SAGGAR_PID, cli, git, write


def on_a_machine(packs, metrics=""):
    """A judge whose times are multiplied by `speed`, which a turn may change."""
    write(packs.out, {"speed": "100"})
    reading = '{\\"valid\\": true, \\"score\\": $((v * s)), \\"metrics\\": {\\"load\\": ' + (
        f"$(({metrics or 5} * s))" + "}}"
    )
    return (
        f'v=$(cat value); s=$(cat {packs.out}/speed); echo $v >> {packs.out}/read; echo "{reading}"'
    )


def speed(packs, percent):
    return f"echo {percent} > {packs.out}/speed"


def readings(packs):
    return " ".join((packs.out / "read").read_text().split())


@pytest.mark.parametrize(("judge", "expected"), [({}, "10 12 9 10 9"), (PLAIN, "10 12 9")])
def test_only_a_win_gets_one_fresh_pair(packs, judge, expected):
    pack = packs.make(packs.turns("echo 12 > value", LOWER_VALUE), on_a_machine(packs), judge=judge)
    assert (pack.run(2).best, readings(packs)) == (900, expected)


def test_a_win_that_is_the_machines_is_not_kept(packs):
    pack = packs.make(f"touch other; {speed(packs, 50)}", on_a_machine(packs))
    summary = pack.run()
    assert (summary.kept, summary.gain) == (0, 0)
    assert "the best now reads 500" in summary.rows[1]["reason"]


def test_once_the_machine_has_moved_no_try_is_set_against_a_stored_score(packs):
    turns = f"touch other; {speed(packs, 50)}", f"echo 8 > value; {speed(packs, 150)}"
    pack = packs.make(
        packs.turns(*turns, f"cp $CRUCIBLE_PROMPT_FILE {packs.out}"),
        on_a_machine(packs),
        judge={"limit": [{"metric": "load", "max": 1000}]},
    )
    done = cli("run", pack.folder, "--iterations=3", "--no-verify")
    assert "best is try 2 (-20.0% beside the baseline)" in done.stdout
    status = json.loads(cli("status", pack.folder, "--json").stdout)
    assert (status["baseline"], status["best"], status["gain"]) == (1000, 1200, pytest.approx(0.2))
    [prompt] = (p for p in packs.out.iterdir() if p.name not in ("speed", "read", "turns"))
    assert "Best so far: 1200. Baseline: 1500." in prompt.read_text()
    assert "load: 500 (baseline 500)" in cli("report", pack.folder).stdout
    assert "from 1000 to 800 (-20.0%)" in cli("report", pack.folder, "--markdown").stdout
    cli("report", pack.folder, "--html", packs.root / "page.html")
    page = (packs.root / "page.html").read_text()
    assert "<data>800</data>" in page and "<dt>Baseline</dt><dd>1000</dd>" in page
    [(baseline, best)] = re.findall(r'class="best" d="M\S+ ([\d.]+)H[\d.]+V([\d.]+)', page)
    assert float(best) > float(baseline), "the best is drawn lower"


@pytest.mark.parametrize(("load", "decision"), [("5", "keep"), ("(15 - v)", "discard")])
def test_a_limit_over_the_baseline_allows_for_the_machine(packs, load, decision):
    judge = {"limit": [{"metric": "load", "within": "10%"}]}
    turn = f"echo 2 > value; {speed(packs, 150 if decision == 'keep' else 30)}"
    row = packs.make(turn, on_a_machine(packs, load), judge=judge).run().rows[1]
    assert (row["decision"], row.get("over_limit")) == (decision, decision == "discard" or None)


def test_a_near_miss_that_was_read_alone_gives_no_figure_once_the_machine_has_moved(packs):
    turns = packs.turns(f"echo 8 > value; {speed(packs, 150)}", "echo 5 > value")
    pack = packs.make(turns, on_a_machine(packs), search={"strategy": "best-first", "tries": 1})
    assert [each["gain"] for each in pack.run(2).result["changes"]] == [None, 0.5]


def test_a_limit_holds_even_against_a_solution(packs):
    solved = on_a_machine(packs, "(15 - v)").replace('\\"score', '\\"solved\\": true, \\"score')
    measure = f"if [ -e done ]; then {solved}; else {on_a_machine(packs)}; fi"
    judge = {"limit": [{"metric": "load", "max": 500}]}
    row = packs.make(f"touch done; {LOWER_VALUE}", measure, judge=judge).run().rows[1]
    assert (row["decision"], row["reason"]) == ("discard", "load is 600, over its limit of 500")


def test_a_wide_round_chooses_by_the_pairs(packs):
    slow_down = (
        f"[ $(cat value) = 5 ] && {speed(packs, 150)}; [ $(cat value) = 7 ] && {speed(packs, 100)}"
    )
    turn = "grep -q Seven $CRUCIBLE_PROMPT_FILE && echo 7 > value || echo 5 > value"
    search = {"wide": 2, "approaches": ["Seven", "Five"]}
    pack = packs.make(turn, f"{slow_down}; {on_a_machine(packs)}", search=search)
    assert (pack.run(0).best, pack.value) == (750, 5)


def test_hooks_that_keep_only_their_last_snapshot_still_keep_a_win(packs):
    live = write(packs.out, {"live": "10\n"}) / "live"
    world = {
        "snapshot_cmd": f"cp {live} {live}.old; echo old",
        "restore_cmd": f"cp {live}.old {live}",
    }
    turn = packs.turns(*(f"echo {n} > {live}" for n in (7, 9)))
    pack = packs.make(turn, READ_VALUE.replace("value", str(live)), world=world)
    assert (pack.run(2).best, live.read_text()) == (7, "7\n")


def test_a_row_lists_its_checks(packs):
    judge = {"limit": [{"metric": "load", "max": 1000}]}
    pack = packs.make(packs.turns(LOWER_VALUE, "touch other"), on_a_machine(packs), judge=judge)
    kept, tied = ([(c["name"], c["status"]) for c in r["checks"]] for r in pack.run(2).rows[1:])
    first = ("secrets", "dropped", "repeat", "valid", "orderly", "limits")
    alike = [(name, "pass") for name in first]
    assert kept == [*alike, ("better", "pass"), ("suspect", "pass")]
    assert tied == [*alike, ("better", "fail")]


def test_a_run_ends_by_verifying_and_leads_with_the_verdict(packs):
    pack = packs.make(measure=on_a_machine(packs))
    first = cli("run", pack.folder, "--iterations=1").stdout.split("\n")[0]
    assert first == "The gain holds. Measured afresh in 3 pairs, it went from 1000 to 900 (-10.0%)."
    before = readings(packs)
    git(".", "config", "--global", "user.name", "Ada")
    git(".", "config", "--global", "user.email", "ada@example.com")
    assert (cli("land", pack.folder).returncode, readings(packs)) == (0, before)
    assert pack.run(2, resume=True).result["verdict"] is None


@pytest.mark.parametrize(
    ("flags", "tables", "second"),
    [
        (["--no-verify"], {}, "true"),
        ([], {"world": {"apply_cmd": "true"}}, "true"),
        ([], {}, f"kill -INT {SAGGAR_PID}; sleep 30"),
    ],
)
def test_some_runs_do_not(packs, flags, tables, second):
    pack = packs.make(packs.turns(LOWER_VALUE, second), **tables)
    summary = json.loads(cli("run", pack.folder, "--iterations=2", "--json", *flags).stdout)
    assert (summary["kept"], summary["result"]["verdict"]) == (1, None)


@pytest.mark.parametrize("flags", [[], ["--no-verify"]])
def test_land_refuses_a_gain_that_does_not_hold(packs, flags):
    git(".", "config", "--global", "user.name", "Ada")
    git(".", "config", "--global", "user.email", "ada@example.com")
    measure = f"[ -f x.cache ] && echo 1 > value; {READ_VALUE}"
    pack = packs.make("touch x.cache other", measure, judge=PLAIN)
    assert cli("run", pack.folder, "--iterations=1", *flags).returncode == 0
    done = cli("land", pack.folder)
    assert (done.returncode, "The gain is not there" in done.stderr) == (1, True)
    assert git(packs.root / "source", "branch", "--list", "saggar-*") == ""
    assert cli("land", pack.folder, "--unverified").returncode == 0


def test_python_does_not_run_one_sides_bytecode_for_the_other(packs):
    write(packs.root / "source", {"code_.py": "N = 9\n", ".gitignore": "__pycache__\n"})
    measure = """python -c 'import code_; print(code_.N)'"""
    pack = packs.make(
        "sleep 1; echo N = 8 > code_.py", f"echo cost: $({measure})", judge={"metric": "cost"}
    )
    assert pack.run().rows[1]["confirm"]["incumbent"] == [9]
