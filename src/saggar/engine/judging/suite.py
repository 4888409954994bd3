"""Giving a reading the cases of a suite, and their geometric mean as its score."""

import hashlib
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from saggar.engine.judging import readers
from saggar.engine.judging.quantities import Quantity, convert, is_time
from saggar.engine.judging.readers.reader import CaseFailed, Printed
from saggar.engine.record.measured import Case, Reading
from saggar.pack.manifest import GEOMEAN, Judge
from saggar.system.jsondata import is_number
from saggar.system.masking import Mask
from saggar.system.text import listed, one_line, printable

_LONGEST_NAME = 200


class _Invalid(Exception):
    pass


@dataclass(frozen=True)
class Suite:
    table: Judge
    first: Mapping[str, Case]
    """The run's first reading settles which cases there are, and their units."""
    mask: Mask

    def added_to(self, reading: Reading, texts: Sequence[str]) -> Reading:
        """The cases are those of the first text that has any."""
        try:
            found = self._found(texts)
            cases = self._medians(found)
            score, unit = self._score(cases)
        except _Invalid as fault:
            return Reading(note=reading.note, detail=reading.detail, fault=str(fault))
        name = self.table.metric or GEOMEAN
        return replace(
            reading,
            score=score,
            cases=cases,
            metrics={name: score} | reading.metrics | {name: score},
            units={n: u for n, u in (reading.units | {name: unit}).items() if u},
            count=max(reading.count, *(len(found[each]) for each in cases)),
        )

    def failure(self, texts: Sequence[str]) -> str | None:
        """Names the case that made the harness fail, if it says which."""
        try:
            self._found(texts)
        except _Invalid as fault:
            return str(fault) if isinstance(fault.__cause__, CaseFailed) else None
        return None

    def _found(self, texts: Sequence[str]) -> dict[str, list[Case]]:
        table, found = self.table, defaultdict(list)
        reader, where = readers.named(table.cases or ""), table.metric_file or "the judge's output"
        for text in texts:
            try:
                for name, case in reader.read(Printed(text, table.metric, table.direction)):
                    found[self._name(name)].append(self._checked(name, case))
            except CaseFailed as failure:
                why = failure.why and f": {self._shown(failure.why)}"
                raise _Invalid(f"the case {self._name(failure.name)} failed{why}") from failure
            except Exception as error:
                # The text is a candidate's, and no shape of it may end the run.
                why = self._shown(f"{type(error).__name__}: {error}")
                raise _Invalid(f"{where} cannot be read as {table.cases} ({why})") from error
            if found:
                return found
        if table.metric:
            raise _Invalid(f"{where} has no cases, such as `large {table.metric}: 12.5`")
        raise _Invalid(f'{where} has nothing that [judge].cases = "{table.cases}" can read')

    def _checked(self, name: str, case: Case) -> Case:
        if not is_number(case.value):
            raise CaseFailed(name, "its value is not a finite number")
        if case.direction not in ("lower", "higher"):
            raise CaseFailed(name, "its direction is neither lower nor higher")
        return Case(float(case.value), self._shown(case.unit), case.direction)

    def _medians(self, found: Mapping[str, list[Case]]) -> dict[str, Case]:
        """A case that is new is left out, or adding a quick one would pass for a gain."""
        first = self.first or {name: repeats[0] for name, repeats in found.items()}
        if missing := [name for name in first if name not in found]:
            raise _Invalid(f"it lacks {listed(missing)}, which the first reading had")
        return {
            name: model._replace(
                value=statistics.median(_in_unit(name, each, model) for each in found[name])
            )
            for name, model in first.items()
        }

    def _score(self, cases: Mapping[str, Case]) -> Quantity:
        table, names = self.table, sorted(cases)
        for pattern in table.focus:
            if not any(table.in_focus(name, pattern) for name in names):
                raise _Invalid(f"[judge].focus has {pattern!r}, and the cases are {listed(names)}")
        factors, units = [], list[str]()
        for name in filter(table.in_focus, names):
            case = cases[name]
            if case.value < 0:
                raise _Invalid(f"the case {name} is below 0, so there is no geometric mean")
            own = Quantity(_above_zero(case, self.first.get(name, case)), case.unit)
            # Times have one unit, and sizes another.
            common = next(filter(None, (convert(own, unit) for unit in units)), None)
            units += [] if common else [own.unit]
            factors.append(((common or own).value, case.direction == table.direction))
        is_plain = all(agrees for _, agrees in factors)
        unit = units[0] if is_plain and len(units) == 1 else ""
        if is_plain and not any(cases[name].value for name in filter(table.in_focus, names)):
            return Quantity(0.0, unit)
        mean = statistics.geometric_mean(v if agrees else 1 / v for v, agrees in factors)
        # Logarithms leave dust in the last digits.
        return Quantity(float(f"{mean:.13g}"), unit)

    def _name(self, name: str) -> str:
        """As a row will hold it."""
        name = printable(self.mask.text(name)).replace("\n", " ")
        if len(name) <= _LONGEST_NAME:
            return name
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
        return f"{name[: _LONGEST_NAME - 11]}...{digest[:8]}"

    def _shown(self, text: str) -> str:
        return one_line(self.mask.text(text), 100)


def _in_unit(name: str, case: Case, model: Case) -> float:
    if case.unit == model.unit:
        return case.value
    if converted := convert(Quantity(case.value, case.unit), model.unit):
        return converted.value
    raise _Invalid(
        f"the unit of the case {name} is {case.unit or 'none'} where the baseline's is "
        f"{model.unit or 'none'}, and saggar cannot convert it. Print the same unit every time"
    )


def _above_zero(case: Case, first: Case) -> float:
    """A 0 would hide every other case, so the last step down to it counts as a halving."""
    if case.value and is_time(case.unit):
        return case.value
    step = 1 if first.value == int(first.value) else abs(first.value) / 1000
    return max(case.value, (case.value + step) / 2)
