"""What a profiler is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from saggar.engine.record.profile import Stack

Samples = Iterable[tuple[Stack, float]]
"""Each stack with a weight, in any unit. Its files are named as the profiler names them."""

OUT = '"$SAGGAR_FOLDER"/out'
NATIVE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".rs", ".zig", ".f90", ".swift")


@dataclass(frozen=True)
class Profiler:
    command: Callable[[str], str]
    """Makes the benchmark's command into one that leaves files in OUT."""
    read: Callable[[str], Samples]
    """Reads one of them."""
    suffixes: Sequence[str]
    """Of the source files that it is for."""
    program: str
    """What must be installed."""
    given: Callable[[], Mapping[str, bytes]] = dict
    """Files that the command finds in $SAGGAR_FOLDER."""
    slowdown: float = 1
    fails_at_times: bool = False
    """Its exit code says nothing, so long as it has left samples."""
