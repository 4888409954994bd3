"""Where the marks of a chart go, in hundredths of its width and height."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from saggar.engine.record.measured import Reading
from saggar.system.jsondata import Json

LEFT, RIGHT, TOP, BOTTOM = 2, 97, 3, 93
UNSCORED_Y = 98
_MOST_MARKS = 300

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Mark:
    index: int
    row: Json
    x: float
    y: float
    off_scale: bool


@dataclass(frozen=True)
class Chart:
    marks: list[Mark]
    cloud: str
    """In a long run the discards are not marks but one path, which a browser draws quickly."""
    unscored: str
    best_line: str
    x_ticks: Ticks
    y_ticks: Ticks


class Whisker(NamedTuple):
    x: float
    low: float
    high: float
    kind: str


class Whiskers(NamedTuple):
    marks: dict[str, Whisker]
    ticks: Ticks


def chart(
    rows: Sequence[Json], along: Sequence[float], axis: Callable[[float], Ticks]
) -> Chart | None:
    """`along` has each row's place on the axis, which starts at 0."""
    scored = [row for row in rows if row["score"] is not None]
    if not scored:
        return None
    low, high = _range(scored)
    last = max(along) or 1

    def x(place: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * place / last, 1)

    def y(value: float | None) -> float:
        if value is None:
            return UNSCORED_Y
        return round(BOTTOM - (BOTTOM - TOP) * min(max((value - low) / (high - low), 0), 1), 1)

    marks = [
        Mark(index, row, x(place), height := y(row["score"]), height in (TOP, BOTTOM))
        for index, (row, place) in enumerate(zip(rows, along, strict=True))
    ]
    bests = [m for m in marks if m.row["decision"] != "discard" and m.y != UNSCORED_Y]
    steps = "".join(f"H{mark.x}V{mark.y}" for mark in bests[1:])
    discards = [mark for mark in marks if mark.row["decision"] == "discard"]
    many = discards if len(rows) > _MOST_MARKS else []
    kept = [mark for mark in marks if mark.row["decision"] != "discard"]
    return Chart(
        # Keeps are drawn last, on top.
        kept[:1] + kept[1:][-_MOST_MARKS:] if many else discards + kept,
        "".join(dict.fromkeys(f"M{m.x} {m.y}h.01" for m in many if m.y != UNSCORED_Y)),
        "".join(dict.fromkeys(f"M{m.x} {m.y - 1}v2" for m in many if m.y == UNSCORED_Y)),
        f"M{bests[0].x} {bests[0].y}{steps}H{x(last)}" if bests else "",
        [(x(place), label) for place, label in axis(last)],
        [(y(tick), f"{tick:,.10g}") for tick in _ticks(low, high, 7)],
    )


def whiskers(reading: Reading, changes: Json, names: Sequence[str]) -> Whiskers | None:
    """Each case's change and its interval, on one scale that has 0."""
    spans = {
        name: (found["change"], *(found["interval"] or [found["change"]] * 2))
        for name in names
        if (found := changes.get(name)) and math.isfinite(found["change"])
    }
    if not spans:
        return None
    # One wild interval must not flatten the rest. It runs off the scale.
    reach = min(max(3 * max(abs(span[0]) for span in spans.values()), 0.1), 1e6)
    ends = [min(max(end, -reach), reach) for span in spans.values() for end in span]
    low, high = min(*ends, -0.01), max(*ends, 0.01)

    def x(share: float) -> float:
        return round(min(max(6 + 88 * (share - low) / (high - low), 0), 100), 1)

    marks = {}
    for name, (change, first, last) in spans.items():
        is_better = (change < 0) == (reading.cases[name].direction == "lower")
        kind = "unclear" if first <= 0 <= last else "better" if is_better else "worse"
        # Without an interval, nothing tells a change from noise.
        kind = kind if changes[name]["interval"] else "unproven"
        marks[name] = Whisker(x(change), x(first), x(last), kind)
    ticks = _ticks(100 * low, 100 * high, 6)
    return Whiskers(marks, [(x(each / 100), f"{each:+g}%" if each else "0") for each in ticks])


def time_axis(seconds: float) -> Ticks:
    unit, name = (3600, "h") if seconds > 3 * 3600 else (60, "m") if seconds > 180 else (1, "s")
    return [(tick * unit, f"{tick:g}{name}") for tick in _ticks(0, seconds / unit, 6)]


def spend_axis(usd: float) -> Ticks:
    ticks = _ticks(0, usd, 5)
    digits = 0 if ticks[1] >= 1 else max(2, -math.floor(math.log10(ticks[1])))
    return [(tick, f"${tick:,.{digits}f}") for tick in ticks]


def _range(scored: Sequence[Json]) -> tuple[float, float]:
    """One wild discard must not flatten the line that matters."""
    ordered = sorted(row["score"] for row in scored)
    tenth = (len(ordered) + 8) // 10 if len(ordered) > 3 else 0
    core = [ordered[tenth], ordered[-1 - tenth]]
    core += [row["score"] for row in scored if row["decision"] != "discard"]
    reach = 2 * (max(core) - min(core)) or math.inf
    shown = [value for value in ordered if min(core) - reach <= value <= max(core) + reach]
    low, high = (min(max(value, -1e300), 1e300) for value in (shown[0], shown[-1]))
    margin = max(0.06 * (high - low or abs(high) or 1), 1e-9 * abs(high), 1e-300)
    return low - margin, high + margin


def _ticks(low: float, high: float, most: int) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(unit * n for n in (1, 2, 5, 10, 20) if (high - low) / (unit * n) <= most)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
