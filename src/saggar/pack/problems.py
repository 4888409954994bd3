"""Saying what is wrong with a document, in its author's terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from pydantic_core import ErrorDetails

from saggar.pack.fields import Table
from saggar.pack.toml_lines import Location
from saggar.system.text import one_line, suggestion

_EXPECTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "finite_number": "a finite number",
    "bool_type": "true or false, without quotes",
    "list_type": 'a list, such as ["A", "B"]',
    "dict_type": "a table",
    "model_type": "a table",
}


@dataclass(frozen=True)
class Problem:
    location: Location
    message: str

    @property
    def key(self) -> str:
        """As the docs spell it: `edition`, `[judge].env`, `[workflow].task[2].name`."""
        if not self.location:
            return ""
        first, *rest = self.location
        tail = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in rest)
        return one_line(f"[{first}]{tail}" if rest else str(first), 200)


def explain(error: ErrorDetails, model: type[Table]) -> Problem:
    return Problem(error["loc"], _message(error, model))


def _message(error: ErrorDetails, model: type[Table]) -> str:
    kind, location, given = error["type"], error["loc"], one_line(repr(error["input"]), 60)
    context = error.get("ctx", {})
    if kind == "extra_forbidden":
        return _unknown_key(str(location[-1]), _table_at(model, location[:-1]), model)
    if kind == "missing":
        field = _table_at(model, location[:-1]).by_key()[str(location[-1])]
        words = [word for word in get_args(field.annotation) if isinstance(word, str)]
        choices = f" It is one of {', '.join(map(repr, words))}." if words else ""
        return f"is missing. Add it. {field.description}{choices}"
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        return f"is {given}. Write {context['expected']}."
    if kind in _EXPECTED:
        return f"is {given}. Write {_EXPECTED[kind]}."
    return f"is {given}. {error['msg'].replace('Input should', 'It must')}."


def _unknown_key(key: str, table: type[Table], root: type[Table]) -> str:
    if key in table.unsupported:
        return "is a Crucible feature that is not supported by saggar. Remove it."
    if key == "edition" and key in root.by_key():
        return "belongs at the top level. Move it to the top of the file, above the first [table]."
    nearest = suggestion(key, table.by_key())
    homes = [
        f"[{name}]"
        for name, field in root.by_key().items()
        if any(key in inner.by_key() for inner in tables_in(field.annotation))
    ]
    if homes:
        return f"is not a key here. Move it to {' or '.join(homes)}.{nearest}"
    return "is not a known key." + (nearest or f" The keys are {', '.join(table.by_key())}.")


def _table_at(model: type[Table], location: Location) -> type[Table]:
    for part in location:
        if isinstance(part, str) and part in model.by_key():
            model = next(tables_in(model.by_key()[part].annotation), model)
    return model


def tables_in(annotation: Any) -> Iterator[type[Table]]:
    if isinstance(annotation, type) and issubclass(annotation, Table):
        yield annotation
    for argument in get_args(annotation):
        yield from tables_in(argument)
