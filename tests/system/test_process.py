import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import alive

from saggar.system import process


def sh(command, **options):
    options.setdefault("timeout", 60)
    return process.run(["sh", "-c", command], cwd=Path("/"), env=os.environ, **options)


def test_gives_only_the_environment_passed():
    done = process.run(["/usr/bin/env"], cwd=Path("/"), env={"A": "1"}, timeout=60)
    assert done.stdout == b"A=1\n"


def test_a_large_input_and_output_do_not_deadlock():
    data = os.urandom(3 << 20)
    assert sh("cat", stdin=data, cap=None).stdout == data


def test_input_that_is_never_read_is_no_error():
    assert sh("exit 4", stdin=bytes(1 << 20)).code == 4


def test_does_not_wait_for_a_grandchild_that_holds_the_pipe(tmp_path):
    done = sh(f"sleep 1000 & echo $! > {tmp_path}/pid; echo hello", timeout=None)
    assert (done.code, done.stdout) == (0, b"hello\n")
    assert not alive(tmp_path / "pid")


def test_a_timeout_stops_children_in_other_sessions(tmp_path):
    child = f"{sys.executable} -c 'import os, time; os.setsid(); time.sleep(1000)'"
    done = sh(f"{child} & echo $! $$ > {tmp_path}/pids; wait", timeout=1)
    assert done.timed_out
    assert not alive(tmp_path / "pids")


def test_silence_times_out():
    assert sh("echo start; sleep 1000", timeout=None, silence=0.2).timed_out


def test_a_service_can_be_left_running_and_can_log(tmp_path):
    service = f"(sleep 0.5; echo log; echo done > {tmp_path}/done) &"
    assert sh(service, keep_services=True).ok
    assert sh(f"until [ -s {tmp_path}/done ]; do sleep 0.05; done").ok


@given(
    st.lists(st.binary(max_size=30).map(lambda line: line.replace(b"\n", b"") * 999), max_size=9)
)
def test_a_reader_gets_whole_lines(lines):
    data, blocks = b"".join(line + b"\n" for line in lines), []
    sh("cat", stdin=data, on_stdout=blocks.append)
    assert b"".join(blocks) == data
    assert all(block.endswith(b"\n") for block in blocks)


def test_taps_get_all_of_each_stream_whatever_the_cap():
    data, stdout, stderr = os.urandom(1 << 20), bytearray(), bytearray()
    sh("cat; printf oops >&2", stdin=data, cap=2, taps=(stdout.extend, stderr.extend))
    assert (stdout, stderr) == (data, b"oops")


def test_a_tap_gets_part_of_a_line_while_the_command_runs(tmp_path):
    taps = [(tmp_path / name).write_bytes for name in ("stdout", "stderr")]
    assert sh(f"printf part; until [ -s {tmp_path}/stdout ]; do sleep 0.01; done", taps=taps).ok


def test_a_missing_program_raises():
    with pytest.raises(FileNotFoundError):
        process.run(["no-such-program"], cwd=Path("/"), env={}, timeout=1)


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")
def test_a_dead_orphan_is_reaped_while_other_commands_run():
    program = """
import os, psutil
from saggar.system import process, process_tree
process_tree.adopt_orphans()
def sh(command, **options):
    return process.run(["sh", "-c", command], cwd="/", env=os.environ, timeout=60, **options)
def meanwhile(_):
    sh("sleep 1000 &")
    print([each.status() for each in psutil.Process().children()].count("zombie"))
    return True
sh("echo; exec sleep 1000", on_stdout=meanwhile)
"""
    done = process.run([sys.executable, "-c", program], cwd=Path("/"), env=os.environ, timeout=60)
    assert done.stdout == b"0\n", done.stderr
