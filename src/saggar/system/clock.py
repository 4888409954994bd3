"""The passing of time, which a simulation can stand in for."""

import re
import time
from datetime import datetime, timedelta

_TIME_OF_DAY = re.compile(r"(\d{1,2})(?:[:.](\d\d)(?::(\d\d))?)? ?([ap]m)?")


class Clock:
    def now(self) -> float:
        """Seconds since the epoch. Unlike `monotonic`, it goes on while a laptop sleeps."""
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def next_time_of_day(text: str, now: float) -> float:
    """When the local clock next shows a time such as "07:00" or "7am". Raises ValueError."""
    found = _TIME_OF_DAY.fullmatch(text.strip().lower())
    hour, minute, second = (int(part or 0) for part in found.groups()[:3]) if found else (0, 0, 0)
    is_clear = found and (1 <= hour <= 12 if found[4] else found[2])
    if not (found and is_clear) or hour > 23 or minute > 59 or second > 59:
        raise ValueError(f'{text!r} is not a time of day. Write one such as "07:00" or "11:30pm".')
    hour = hour % 12 + 12 * (found[4] == "pm") if found[4] else hour
    today = datetime.fromtimestamp(now).replace(
        hour=hour, minute=minute, second=second, microsecond=0
    )
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def local_time(moment: float, now: float) -> str:
    """With the day, unless that is today, and with seconds where it is near."""
    then = datetime.fromtimestamp(moment)
    day = "" if then.date() == datetime.fromtimestamp(now).date() else " on %a %d %b"
    return then.strftime(("%H:%M:%S" if abs(moment - now) < 600 else "%H:%M") + day)
