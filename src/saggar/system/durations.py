"""Lengths of time as people write them."""

import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d) ?"


def parse_duration(text: str) -> float:
    """Seconds in "90s", "10m" or "1h30m". A bare number is seconds."""
    spelled = text.strip().lower()
    if spelled[-1:].isdigit() and not re.search("[a-z]", spelled):
        spelled += "s"
    if re.fullmatch(f"(?:{_PART})+", spelled):
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, spelled))
        if seconds > 0:
            return seconds
    raise ValueError(
        f'{text!r} is not a length of time. Write one such as "90s", "10m" or "1h30m".'
    )


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if not minutes:
        return f"{seconds:.3g}s" if seconds >= 1 else f"{seconds:.1g}s"
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s"
