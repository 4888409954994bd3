import os
import shutil
from pathlib import Path

import pytest
from support import ROOT

NODE = shutil.which("node") or "/usr/bin/node"


@pytest.fixture(autouse=True)
def pinned_clis(hermetic, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(ROOT / ".cache"))
    monkeypatch.setenv("PATH", str(Path(NODE).parent), prepend=os.pathsep)
