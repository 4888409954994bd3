"""Reading from a CLI's words when its limit lifts."""

import contextlib
import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

JUST_PASSED = 15 * 60
"""A clock time this many seconds ago is late news or a skewed clock, and not tomorrow's."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}

_CUE = r"\b(?:try\sagain|retry|resets?|regain\saccess|wait)"
_AMOUNT = (
    r"(\d{1,9}(?:\.\d+)?) ?"
    r"(ms|milliseconds?|s|sec(?:ond)?s?|m|min(?:ute)?s?|h|hr|hours?|d|days?)(?![a-z])"
)
_SPAN = re.compile(rf"{_CUE}(?: in| after| for)? ((?:{_AMOUNT}(?:,? (?:and )?)?)+)", re.I)
_HEADER = re.compile(r"""retry[-_]after["']?[:=] ?["']?(\d{1,9})\b""", re.I)
_CLOCK = re.compile(
    rf"""{_CUE}(?:\ at|\ on)?\ (?:
        (?P<iso>\d{{4}}-\d\d-\d\d)(?:T|\ at\ |\ )
        | (?P<month>{"|".join(_MONTHS)})[a-z]*\ (?P<day>\d\d?)(?:st|nd|rd|th)?,?
          (?:\ (?P<year>\d{{4}}),?)?(?:\ at)?\s
        | (?P<weekday>{"|".join(_WEEKDAYS)})[a-z]*,?(?:\ at)?\s
    )?
    (?P<hour>\d\d?)(?=:\d\d|\s?[ap]m\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?
    (?:\s?(?P<half>[ap])m\b)?
    (?:\ \((?P<zone>[\w/+-]+)\)|\ ?(?P<utc>UTC|GMT|Z)\b)?""",
    re.I | re.VERBOSE,
)


def reset_time(text: str, now: float, local: tzinfo | None = None) -> float | None:
    """In epoch seconds. A time that names no zone is in `local`, by default this machine's."""
    if clock := _CLOCK.search(text):
        with contextlib.suppress(ValueError, OverflowError):
            return _on_the_clock(clock, now, local)
    if span := _SPAN.search(text):
        amounts = re.findall(_AMOUNT, span[1].lower())
        return now + sum(float(count) * _seconds(unit) for count, unit in amounts)
    header = _HEADER.search(text)
    return now + int(header[1]) if header else None


def zone_named(name: str | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (LookupError, ValueError, OSError):
        return None


def _seconds(unit: str) -> float:
    return next(seconds for start, seconds in _SECONDS.items() if unit.startswith(start))


def _on_the_clock(found: re.Match[str], now: float, local: tzinfo | None) -> float:
    zone = zone_named("UTC" if found["utc"] else found["zone"]) or local
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
    clock = time(hour, int(found["minute"] or 0), int(found["second"] or 0), tzinfo=zone)
    moments = [
        # Of an hour that the clocks go through twice, the later.
        max(datetime.combine(day, clock.replace(fold=fold)).timestamp() for fold in (0, 1))
        for day in _days(found, datetime.fromtimestamp(now, zone).date())
    ]
    if not moments:
        raise ValueError("no such day")
    return next((moment for moment in moments if moment >= now - JUST_PASSED), moments[-1])


def _days(found: re.Match[str], today: date) -> Iterator[date]:
    """Those that the words could mean, in order."""
    month = _MONTHS.index(found["month"].lower()) + 1 if found["month"] else 0
    if found["iso"]:
        yield date.fromisoformat(found["iso"])
    elif found["year"]:
        yield date(int(found["year"]), month, int(found["day"]))
    else:
        for day in (today + timedelta(days) for days in range(-1, 366 if month else 8)):
            is_date = not month or (day.month, day.day) == (month, int(found["day"]))
            if is_date and (found["weekday"] or "").lower() in ("", _WEEKDAYS[day.weekday()]):
                yield day
