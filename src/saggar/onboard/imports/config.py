"""Reading the few keys that matter from another tool's YAML file."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from saggar.onboard.imports.task import text_of
from saggar.system.errors import Refused


class Config:
    def __init__(self, path: Path | None) -> None:
        self.path = path
        try:
            self._data = yaml.safe_load(text_of(path)) if path else None
        except yaml.MarkedYAMLError as error:
            # Not str(error), which quotes the line, and that may hold an API key.
            where = f", at line {error.problem_mark.line + 1}" if error.problem_mark else ""
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise Refused(f"{path} is not valid YAML{where}: {cause}. Correct it.") from None
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise Refused(f"{path} is not valid YAML: {error}. Correct it.") from None

    def get(self, key: str, wanted: str, accepts: Callable[[Any], object], default: Any) -> Any:
        """The value at a dotted key. `wanted` says in words what `accepts` does."""
        value, parts = self._data, key.split(".")
        for depth, part in enumerate(parts):
            if value is not None and not isinstance(value, dict):
                holder = ".".join(parts[:depth]) or "the top level"
                raise Refused(f"{self.path}: {holder} must hold keys, such as `{part}: ...`.")
            value = (value or {}).get(part)
        if value is not None and not accepts(value):
            raise Refused(f"{self.path}: {key} must be {wanted}, not {repr(value)[:60]}.")
        return default if value is None else value

    def text(self, key: str) -> str:
        return str(self.get(key, "text", lambda value: isinstance(value, str), "")).strip()

    def arguments(self, key: str) -> dict[str, Any]:
        found = self.get(key, "names with values", lambda value: isinstance(value, dict), {})
        return dict(json.loads(json.dumps(found, default=str, skipkeys=True)))


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def is_seconds(value: Any) -> bool:
    return is_number(value) and 0 < value < 1e8


def list_of(accepts: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(accepts, value))
