from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saggar.agents.resets import JUST_PASSED, reset_time

PARIS = ZoneInfo("Europe/Paris")
ZONES = st.sampled_from(["UTC", "Europe/Paris", "America/Los_Angeles", "Asia/Kathmandu"])
NOWS = st.integers(1_700_000_000, 2_000_000_000)
DAY = 86400


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=PARIS).timestamp()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("or try again at 3:15 PM.", "2026-12-30 15:15"),
        ("Try again at 12:05 AM.", "2026-12-31 00:05"),
        ("Try again at 1:58 PM.", "2026-12-30 13:58"),
        ("Try again at Jan 2nd, 2027 9:00 AM.", "2027-01-02 09:00"),
        ("resets 3am (Asia/Tokyo)", "2026-12-30 19:00"),
        ("resets 3pm (No/Where)", "2026-12-30 15:00"),
        ("resets Jan 3, 3pm", "2027-01-03 15:00"),
        ("resets Jan 3 at 3:30pm (UTC)", "2027-01-03 16:30"),
        ("resets Mon 12:00am", "2027-01-04 00:00"),
        ("You will regain access on 2027-01-01 at 00:00 UTC.", "2027-01-01 01:00"),
        ("will reset at 2026-12-30 18:00:07", "2026-12-30 18:00:07"),
        ("Your quota will reset after 3h0m0s.", "2026-12-30 17:00"),
        ("try again in 2 days 3 hours 1 minute.", "2027-01-01 17:01"),
        ("Please retry in 500ms", "2026-12-30 14:00:00.5"),
        ("Please wait 2 minutes and 5 seconds", "2026-12-30 14:02:05"),
        ('"retry-after": "90"', "2026-12-30 14:01:30"),
        ("Try again later.", None),
        ("Retrying in 0.2 seconds...", None),
        ("retry 3 more times", None),
        ("try again at 27:99", None),
        ("resets Feb 30, 3pm", None),
    ],
)
def test_each_wording(text, expected):
    assert reset_time(text, at("2026-12-30 14:00"), PARIS) == (expected and at(expected))


@given(NOWS, st.integers(60 - JUST_PASSED, DAY - 2 * 3600), ZONES, st.booleans())
def test_a_clock_time_is_read_as_the_start_of_its_minute(now, ahead, name, named):
    zone = ZoneInfo(name)
    reset = datetime.fromtimestamp(now + ahead, zone)
    text = f"resets {reset:%-I:%M%p} ({name})" if named else f"try again at {reset:%-I:%M %p}."
    repeated = reset.replace(fold=1).timestamp() - reset.timestamp()
    assert -60 < reset_time(text, now, PARIS if named else zone) - now - ahead - repeated <= 0


@given(NOWS, st.integers(0, 300 * DAY), ZONES, st.sampled_from(["th, %Y", ",", " at"]))
def test_a_date_is_read_with_or_without_its_year(now, ahead, name, joint):
    reset = datetime.fromtimestamp(now + ahead, ZoneInfo(name))
    found = reset_time(reset.strftime(f"try again at %b %-d{joint} %-I:%M %p."), now, reset.tzinfo)
    assert -60 < found - reset.replace(fold=1).timestamp() <= 0


@given(NOWS, st.integers(0, 9 * DAY))
def test_a_span_counts_from_now(now, span):
    assert (
        reset_time(f"reset after {span // 3600}h{span // 60 % 60}m{span % 60}s.", now) == now + span
    )


@given(st.from_regex(r"(try again|resets) (at |in )?(Feb \d\d, \d{4} )?[\d:. apmhs(/)-]{1,20}"))
def test_no_text_makes_it_fail(text):
    assert isinstance(reset_time(text, 1.8e9), float | None)
