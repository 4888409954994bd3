"""A run's result, on a terminal."""

from collections.abc import Iterable

from saggar.cli import output
from saggar.engine.record.case_table import case_lines
from saggar.engine.record.measured import Reading
from saggar.engine.record.result import Result
from saggar.report import wording
from saggar.report.next_steps import Step
from saggar.system.jsondata import Json
from saggar.system.text import counted, listed, one_line

_MOST_SHOWN = 20


def verdict(result: Result) -> output.Part:
    style = "" if result.verdict is None else "green" if result.verdict.holds else "red"
    return wording.verdict(result), style


def show_steps(steps: Iterable[Step], *, stderr: bool = False) -> None:
    for words, commands in steps:
        output.say("\n  ".join([f"{words}:", *commands]), stderr=stderr)


def show_changes(result: Result) -> None:
    if changes := result.changes:
        last = f" The last {_MOST_SHOWN}:" if len(changes) > _MOST_SHOWN else ""
        output.say(f"The result has {counted(len(changes), 'change')}{'.' if last else ':'}{last}")
    for each in changes[-_MOST_SHOWN:]:
        effect = wording.effect(each)
        output.say(
            f"{each.label:>4}  {one_line(wording.headline(each), 100)}",
            (effect and f" ({effect})", "dim"),
        )
    if undone := [str(each.label) for each in result.undone]:
        output.say(f"Kept, and then undone by a better try: {listed(undone, _MOST_SHOWN)}.")


def show_cases(reading: Reading, changes: Json) -> None:
    lines, left_out = case_lines(reading, changes, _MOST_SHOWN)
    names, values = (max((len(line[n]) for line in lines), default=0) for n in range(2))
    for name, value, change in lines:
        output.say(f"  {name:{min(names, 50)}}  {value:>{values}}  {change}".rstrip())
    if left_out:
        output.say(f"  And {left_out:,} more, which --json gives.")
