"""py-spy, which samples Python from outside."""

import re

from saggar.engine.judging.profilers import folded
from saggar.engine.judging.profilers.profiler import OUT, Profiler, Samples

# From a file, since py-spy puts each process's command line into its stacks.
_SCRIPT = """cat > "$SAGGAR_FOLDER/benchmark" <<'SAGGAR_END'
{command}
SAGGAR_END
spy=$(PATH=$PATH:$PWD/.venv/bin; command -v py-spy) || {{ echo py-spy is not installed; exit 1; }}
"$spy" record --subprocesses --rate 250 --format raw --full-filenames --output {out}/stacks \\
    -- /bin/sh "$SAGGAR_FOLDER/benchmark"
"""
_PROCESSES = re.compile(r'^.*";', re.MULTILINE)


def read(text: str) -> Samples:
    return (each for each in folded.read(_PROCESSES.sub("", text)) if each[0][-1].file)


PROFILER = Profiler(
    lambda command: _SCRIPT.format(command=command, out=OUT),
    read,
    [".py"],
    "py-spy",
    # It exits 1 when the benchmark ends while it looks.
    fails_at_times=True,
)
