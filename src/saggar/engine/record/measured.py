"""What one run of the judge measured."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from saggar.system.jsondata import Json, is_number
from saggar.system.masking import Mask
from saggar.system.meter import Activity
from saggar.system.text import one_line, printable

OWN_UNITS = {"wall_seconds": "s", "cpu_seconds": "s", "peak_mb": "MiB"}
"""Of the metrics that saggar takes itself."""
_DETAIL_LIMIT = 16 * 1024
_NAME_LIMIT = 200
_READING_KEYS = ("score", "tiebreak", "note", "detail")


class Case(NamedTuple):
    """One benchmark of a suite."""

    value: float
    unit: str = ""
    direction: Literal["lower", "higher"] = "lower"


@dataclass(frozen=True)
class Tally:
    """The tests of one runner."""

    count: int
    """Of those that passed."""
    passed: Sequence[str] = ()
    unpassed: Sequence[str] = ()

    @property
    def has_names(self) -> bool:
        return len(self.passed) == self.count


Tallies = dict[str, Tally]
"""By runner."""


@dataclass(frozen=True)
class Reading:
    score: float | None = None
    tiebreak: float | None = None
    solved: bool = False
    note: str = ""
    detail: Any = None
    fault: str | None = None
    """Why the reading is invalid."""
    output: str = field(default="", compare=False)
    """The end of what the judge printed."""
    metrics: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    """Of the metrics that were printed with one."""
    count: int = 1
    """How many readings, or values of the metric, the judge printed. This is the last."""
    limit_counts: dict[str, int] = field(default_factory=dict)
    """The same for each limited metric that was printed more than once."""
    cases: dict[str, Case] = field(default_factory=dict)
    """By name, each in the unit of the run's first reading."""
    left_running: Sequence[str] = field(default=(), compare=False)
    """The programs that outlived the benchmark."""
    tests: Tallies | None = field(default=None, compare=False)
    """Those of the check_cmd that built it. No log holds them."""
    failed_task: str | None = field(default=None, compare=False)
    """The task whose output explains the fault."""
    activity: Activity = field(default_factory=Activity, compare=False)
    machine: int = field(default=0, compare=False)
    """Readings from two machines make no pair."""

    @property
    def valid(self) -> bool:
        return self.score is not None

    @property
    def all_units(self) -> dict[str, str]:
        return dict.fromkeys(self.metrics, "") | self.units

    def scored_by(self, objective: str) -> str:
        """The metric that is the score, which a pack may call by another name."""
        same = (name for name, value in self.metrics.items() if value == self.score)
        return objective if objective in (*self.metrics, "score") else next(same, objective)

    def unit_of(self, metric: str) -> str:
        return self.units.get(metric) or OWN_UNITS.get(metric, "")

    def metric_text(self, name: str) -> str:
        return self.in_unit_of(name, self.metrics[name])

    def in_unit_of(self, name: str, value: float) -> str:
        return f"{value:.10g} {self.units.get(name, '')}".rstrip()

    @property
    def metrics_text(self) -> str:
        return ", ".join(f"{name} = {self.metric_text(name)}" for name in self.metrics)

    def as_json(self) -> Json:
        return {"valid": self.valid, "solved": self.solved} | self.as_row()

    def as_row(self) -> Json:
        sparse: Json = {
            "metrics": self.metrics,
            "units": self.units,
            "limits_printed": self.limit_counts,
        }
        sparse["cases"] = {name: case._asdict() for name, case in self.cases.items()}
        row = {key: getattr(self, key) for key in _READING_KEYS}
        row |= {key: value for key, value in sparse.items() if value}
        return row | ({} if self.count == 1 else {"readings_printed": self.count})

    @classmethod
    def from_row(cls, row: Json, solved: bool) -> Self:
        return cls(
            solved=solved,
            metrics=row.get("metrics", {}),
            units=row.get("units", {}),
            count=row.get("readings_printed", 1),
            limit_counts=row.get("limits_printed", {}),
            cases={name: Case(**case) for name, case in row.get("cases", {}).items()},
            **{key: row[key] for key in _READING_KEYS},
        )

    def masked(self, mask: Mask) -> Self:
        """Cut only once it is masked, since half of a secret is not recognised."""
        detail = mask.data(self.detail)
        if len(json.dumps(detail)) > _DETAIL_LIMIT:
            total = detail.get("total") if isinstance(detail, dict) else None
            detail = {"truncated": True, "total": total if is_number(total) else None}
        return replace(
            self,
            note=one_line(mask.text(self.note), 2000),
            detail=detail,
            metrics={_name(mask.text(name)): value for name, value in self.metrics.items()},
            cases={
                _name(mask.text(name)): case._replace(unit=_name(mask.text(case.unit)))
                for name, case in self.cases.items()
            },
            units={_name(mask.text(name)): _name(mask.text(u)) for name, u in self.units.items()},
        )


def _name(text: str) -> str:
    return printable(text).replace("\n", " ")[:_NAME_LIMIT]
