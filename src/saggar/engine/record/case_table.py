"""Each case's change in words, the same for an agent, a terminal and a page."""

from typing import NamedTuple

from saggar.engine.record.measured import Reading
from saggar.system.jsondata import Json


class CaseLine(NamedTuple):
    name: str
    value: str
    change: str
    """With its 95% interval, where there were several pairs."""

    def __str__(self) -> str:
        return f"{self.name}: {self.value}" + (f", {self.change}" if self.change else "")


def plain_changes(before: Reading, after: Reading) -> Json:
    """From one reading of each side, which gives no interval."""
    return {
        name: {"before": old, "change": (case.value - old) / abs(old), "interval": None}
        for name, case in after.cases.items()
        if name in before.cases and (old := before.cases[name].value)
    }


def case_lines(reading: Reading, changes: Json, most: int) -> tuple[list[CaseLine], int]:
    """And how many are left out. Of too many, those that moved most are shown, either way."""
    names = list(reading.cases)
    if len(names) > most:
        by_change = sorted(names, key=lambda name: changes.get(name, {}).get("change", 0))
        shown = (
            {*by_change[: most // 2], *by_change[most // 2 - most :]} if changes else names[:most]
        )
        names = [name for name in names if name in shown]
    lines = []
    for name in names:
        case, words = reading.cases[name], ""
        if found := changes.get(name):
            low, high = found["interval"] or (0, 0)
            words = f"{found['change']:+.1%}" + (f" ({low:+.1%} to {high:+.1%})" * (low != high))
        digits = max(4, len(f"{abs(case.value):.0f}")) if abs(case.value) < 1e15 else 4
        lines.append(CaseLine(name, f"{case.value:.{digits}g} {case.unit}".rstrip(), words))
    return lines, len(reading.cases) - len(names)
