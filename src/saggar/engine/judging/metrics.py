"""Giving a reading its metrics, and its score where that is one of them."""

import contextlib
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from saggar.engine.judging.documents import is_path
from saggar.engine.judging.quantities import Quantity, convert, parse_quantity
from saggar.engine.judging.scanner import BROKEN, MOST_METRICS, Scanner
from saggar.engine.record.measured import Reading
from saggar.pack.manifest import Judge
from saggar.system.masking import Mask
from saggar.system.meter import Usage
from saggar.system.text import one_line

_LONGEST_NAME = 120
_LONGEST_UNIT = 20


def printed_names(table: Judge) -> list[str]:
    """The metrics that the table needs and that saggar does not measure itself."""
    names = [None if table.cases else table.metric, *(limit.metric for limit in table.limit)]
    return [name for name in dict.fromkeys(names) if name and name not in Usage._fields]


def median_metrics(readings: Sequence[Reading]) -> dict[str, float]:
    """For each metric of the last reading, over the readings that have it in the same unit."""
    return {
        name: statistics.median(
            each.metrics[name] for each in readings if each.all_units.get(name) == unit
        )
        for name, unit in readings[-1].all_units.items()
    }


@dataclass(frozen=True)
class Metrics:
    table: Judge
    sources: Sequence[Scanner]
    """A name is read from the first that has it."""
    usage: Usage
    units: Mapping[str, str]
    """Those to convert to, by name."""
    mask: Mask

    def added_to(self, reading: Reading) -> Reading:
        found, notes = {}, [reading.note]
        metric = None if self.table.cases else self.table.metric
        for name in printed_names(self.table):
            try:
                found[name] = self._needed(name)
            except ValueError as error:
                if name == metric:
                    return Reading(note=reading.note, detail=reading.detail, fault=str(error))
                notes.append(f"({error})")
        found |= {name: Quantity(value) for name, value in self.usage._asdict().items()}
        others = list(self._others().items())
        found |= others[max(len(others) + len(found) - MOST_METRICS, 0) :]
        counts = {
            n: sum(each.counts[n] for each in self.sources) for n in printed_names(self.table)
        }
        return replace(
            reading,
            score=found[metric].value if metric else reading.score,
            note=" ".join(filter(None, notes)),
            metrics={name: each.value for name, each in found.items()},
            units={name: each.unit for name, each in found.items() if each.unit},
            count=max(reading.count, counts.get(metric or "", 0)),
            limit_counts={name: n for name, n in counts.items() if name != metric and n > 1},
        )

    def _needed(self, name: str) -> Quantity:
        text = next((each.values[name] for each in self.sources if name in each.values), None)
        if text is None:
            raise ValueError(self._why_missing(name))
        if text == BROKEN:
            raise ValueError(
                f"the JSON that should hold {name} is broken, as by a trailing comma, or cut short"
                + ("" if self.table.metric_file else ". Over 1 MiB, it needs [judge].metric_file")
            )
        try:
            quantity = parse_quantity(text)
        except ValueError as error:
            shown = one_line(self.mask.text(text), 60)
            raise ValueError(f"the last value of {name}, `{shown}`, {error}") from None
        unit = self.units.get(name, quantity.unit)
        if converted := convert(quantity, unit):
            return converted
        ours, theirs = (one_line(self.mask.text(u), 20) or "none" for u in (quantity.unit, unit))
        raise ValueError(
            f"the unit of {name} is {ours} where the baseline's is {theirs}, and saggar cannot "
            "convert it. Print the same unit every time"
        )

    def _why_missing(self, name: str) -> str:
        where = self.table.metric_file or "the judge's output"
        form = "JSON with that path" if is_path(name) else f"`{name}: 12.5`, `{name}=12.5` or JSON"
        others = ", ".join(map(self.mask.text, list(self._others())[-8:]))
        return f"{where} has no {name}, as {form}" + (f". It has {others}" if others else "")

    def _others(self) -> dict[str, Quantity]:
        texts = {n: text for each in reversed(self.sources) for n, text in each.others.items()}
        taken, found = {*printed_names(self.table), *Usage._fields}, {}
        for name, text in texts.items():
            # A secret can pass for a number and a unit.
            if name in taken or len(name) > _LONGEST_NAME or self.mask.text(text) != text:
                continue
            with contextlib.suppress(ValueError):
                quantity = parse_quantity(text)
                if len(quantity.unit) <= _LONGEST_UNIT:
                    found[name] = convert(quantity, self.units.get(name, quantity.unit)) or quantity
        return found
