"""The playbook's commands. Each prints its output as a line of JSON."""

import importlib
import json
import os
import sys
from pathlib import Path


def sample():
    text = "".join(f"{n} squared is {n * n}\n" for n in range(20_000))
    return {"bytes": Path("sample.txt").write_text(text)}


def compress(codec):
    original = json.loads(Path(os.environ["CRUCIBLE_INPUTS_DIR"], "original.json").read_text())
    packed = importlib.import_module(codec).compress(Path("inputs/sample/sample.txt").read_bytes())
    return {"score": len(packed) / original}


step, *arguments = sys.argv[1:]
print(json.dumps({"sample": sample, "compress": compress}[step](*arguments)))
