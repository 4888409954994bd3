"""Moments in time, as stored: ISO 8601 in UTC."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def parse_time(text: str) -> datetime:
    """A time without a zone is UTC. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise ValueError(error) from None


def format_epoch(seconds: float) -> str:
    return format_time(datetime.fromtimestamp(round(seconds, 3), UTC))


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
