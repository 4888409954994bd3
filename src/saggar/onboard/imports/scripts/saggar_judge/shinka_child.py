"""Running a ShinkaEvolve evaluator as the script that it is."""

import contextlib
import gc
import io
import os
import runpy
import sys

from .child import Child


def main() -> None:
    with Child() as child:
        paths = {"program_path": child.candidate, "results_dir": child.results}
        for name, value in {**child.settings["arguments"], **paths}.items():
            sys.argv += [f"--{name}", str(value)]
        try:
            runpy.run_path(child.evaluator, run_name="__main__")
        except SystemExit as ending:
            # Many exit 1 for a wrong program, having written why.
            if ending.code and not os.path.exists(f"{child.results}/correct.json"):
                raise
        _flush_open_files()


def _flush_open_files() -> None:
    """A script may leave that to the normal exit, which this process skips."""
    for each in gc.get_objects():
        if type(each) in (io.TextIOWrapper, io.BufferedWriter):
            with contextlib.suppress(OSError, ValueError):
                each.flush()
