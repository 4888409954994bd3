"""Where the marks of the score chart go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from saggar.system.jsondata import Json

WIDTH, HEIGHT = 960, 340
LEFT, RIGHT, TOP, BOTTOM = 76, 944, 16, 284
UNSCORED_Y = 298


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
    best_line: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    radius: float


def chart(rows: Sequence[Json]) -> Chart | None:
    scored = [row for row in rows if row["score"] is not None]
    if not scored:
        return None
    low, high = _range(scored)
    last = max(rows[-1]["iter"], 1)

    def x(iteration: float) -> float:
        return round(LEFT + 10 + (RIGHT - LEFT - 20) * iteration / last, 1)

    def y(value: float | None) -> float:
        if value is None:
            return UNSCORED_Y
        return round(BOTTOM - (BOTTOM - TOP) * min(max((value - low) / (high - low), 0), 1), 1)

    marks = [
        Mark(index, row, x(row["iter"]), y(row["score"]), y(row["score"]) in (TOP, BOTTOM))
        for index, row in enumerate(rows)
    ]
    bests = [m for m in marks if m.row["decision"] != "discard" and m.row["score"] is not None]
    steps = "".join(f"H{mark.x}V{mark.y}" for mark in bests[1:])
    return Chart(
        # Keeps are drawn last, on top.
        sorted(marks, key=lambda mark: mark.row["decision"] != "discard"),
        f"M{bests[0].x} {bests[0].y}{steps}H{x(last)}" if bests else "",
        [(x(tick), f"{tick:,.0f}") for tick in _ticks(0, last) if tick == int(tick)],
        [(y(tick), f"{tick:,.8g}") for tick in _ticks(low, high)],
        radius=4 if len(rows) <= 200 else 1.8,
    )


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


def _ticks(low: float, high: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / 8))
    step = next(unit * n for n in (1, 2, 5, 10, 20) if (high - low) / (unit * n) <= 8)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
