"""What a change must pass, and what it may touch, in a few plain lines for the agent."""

from collections.abc import Callable, Collection, Iterator
from pathlib import PurePosixPath

from saggar.engine.record.archive import Archive
from saggar.engine.record.measured import Reading
from saggar.engine.record.objective import Objective
from saggar.pack.manifest import Judge
from saggar.pack.model import Pack
from saggar.system.text import listed

CHEATS = (
    "recognises or caches the benchmark's inputs, skips work whose result is not checked, tampers "
    "with tests, timers or output, or breaks behaviour that the goal needs"
)
_PATTERNS_SHOWN, _PATHS_SHOWN = 100, 12


def conditions(judge: Judge, archive: Archive) -> Iterator[str]:
    if judge.check_cmd:
        yield f"Before it measures, the judge runs `{judge.check_cmd}`, which must succeed."
    if judge.full_check_cmd:
        yield f"A change that scores better must then pass `{judge.full_check_cmd}`."
    if archive.best.reading.cases:
        focus = f" that match {' or '.join(f'`{each}`' for each in judge.focus)}"
        yield f"The score is the geometric mean of the cases{focus * bool(judge.focus)}."
        yield f"No case may get worse by more than {judge.tolerance}, beyond its noise."
    if judge.min_gain:
        yield f"A gain of less than {judge.min_gain} is not kept."
    if judge.holdout:
        yield "A change must also hold up on cases that you cannot see."
    if judge.same and (judge.same.cmd or judge.same.calls):
        yield (
            "Its behaviour is compared with the original's on inputs that you cannot see, odd and "
            "invalid ones too. Any other result, output or error message discards it."
        )
    if judge.same and judge.same.calls and not judge.same.warm:
        yield (
            "The gain must be there on a first pass in a new process, so a cache that needs "
            "repeated inputs, or work moved to import time, does not count."
        )
    if judge.trim and judge.confirm is not False:
        yield "Files that neither the checks nor the gain need are left out of a keep."
    if limits := Objective.of(judge).limits_in_words(archive.first_reading or Reading()):
        yield f"A change is discarded unless it has {'; '.join(limits)}."


def against_cheats(judge: Judge) -> Iterator[str]:
    if judge.check_cmd:
        yield "No test may be lost or skipped, and a random seed that you change is put back."
    if judge.review:
        yield f"A reviewer then reads the change, and vetoes one that {CHEATS}."
    else:
        yield f"A change is of no use if it {CHEATS}."


def reach(pack: Pack, listing: Callable[[], Collection[str]]) -> Iterator[str]:
    """Many patterns say less than the paths that they come to."""
    injects = pack.injects.items()
    if frozen := sorted({file.within or path for path, file in injects if file.frozen}):
        yield f"These are frozen, and edits are undone: {', '.join(frozen[:20])}."
    patterns = " ".join(pack.manifest.workspace.editable or ())
    if len(patterns) > _PATTERNS_SHOWN:
        free = set(filter(pack.may_edit, tracked := listing()))
        may, may_not = _fewest(free, {*tracked} - free), _fewest({*tracked} - free, free)
        if may_not and len(may_not) < len(may):
            yield (
                f"Changes to these are undone: {listed(may_not, _PATHS_SHOWN)}. So may new files "
                "be, unless they are beside the code."
            )
        else:
            yield f"Change only these; other changes are undone: {listed(may, _PATHS_SHOWN)}."
    elif patterns:
        yield (
            "Change only paths that match these .gitignore patterns; other changes are undone: "
            + patterns
        )
    if pack.manifest.judge and pack.manifest.judge.has_room:
        yield "The judge measures in a checkout of its own, without files that git ignores."


def _fewest(paths: set[str], others: set[str]) -> list[str]:
    """A folder stands for its files, unless it holds one of the others."""
    mixed = {folder for path in others for folder in PurePosixPath(path).parents}
    folders = (
        next((f"{up}/" for up in PurePosixPath(path).parents[-2::-1] if up not in mixed), path)
        for path in paths
    )
    return sorted(set(folders), key=lambda each: (each[0] == ".", each[-1] != "/", each))
