"""Starts a module of saggar_judge, as in `run.py shinka`."""

import os
import sys

if __name__ == "__main__":
    # Last, so that no file here stands in for the standard library or an installed package.
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [*(each for each in sys.path if os.path.realpath(each) != here), here]
    __import__(f"saggar_judge.{sys.argv[1]}", fromlist=["main"]).main()
