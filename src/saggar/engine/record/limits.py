"""How much a run may do."""

from dataclasses import asdict, dataclass

from saggar.engine.record.log import RunLog
from saggar.system.durations import format_duration
from saggar.system.errors import Refused
from saggar.system.jsondata import Json, is_number

DEFAULT_ITERATIONS = 10
DEFAULT_INPUT_BYTES = 64 * 1024


@dataclass(frozen=True)
class Limits:
    """None is not given. Each is a total over the run and its resumes."""

    iterations: int | None = None
    max_cost: float | None = None
    max_time: float | None = None
    early_stop: bool | None = None
    max_input_bytes: int | None = None
    wide: int | None = None

    def __post_init__(self) -> None:
        for name in ("iterations", "max_cost", "max_time", "max_input_bytes", "wide"):
            value = getattr(self, name)
            if value is not None and not (is_number(value) and value >= 0):
                raise Refused(f"--{name.replace('_', '-')} is {value}. Give a number, 0 or more.")

    def over(self, earlier: Json) -> Json:
        """A resume keeps each limit that it is not given again."""
        defaults = asdict(
            Limits(DEFAULT_ITERATIONS, early_stop=True, max_input_bytes=DEFAULT_INPUT_BYTES, wide=0)
        )
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return defaults | earlier | given


def exhausted(log: RunLog) -> str | None:
    """Why no further turn may start."""
    max_cost, max_time = log.state.limits["max_cost"], log.state.limits["max_time"]
    if max_cost is not None and log.state.spent_usd >= max_cost:
        return f"the limit of ${max_cost:g} is spent"
    if max_time is not None and log.elapsed >= max_time:
        return f"the limit of {format_duration(max_time)} has passed"
    return None
