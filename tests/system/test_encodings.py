import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saggar.system import jsonl
from saggar.system.durations import parse_duration
from saggar.system.errors import SaggarError
from saggar.system.jsondata import number_text, parse_object
from saggar.system.masking import Mask
from saggar.system.text import printable

records = st.lists(st.dictionaries(st.text(max_size=5), st.text(max_size=20), max_size=3))


@given(records, st.data())
def test_a_log_cut_anywhere_keeps_its_whole_lines_and_takes_more(tmp_path, written, data):
    path = tmp_path / "log"
    path.write_bytes(b"")
    for record in written:
        jsonl.append(path, record, sync=False)
    left = path.read_bytes()[: data.draw(st.integers(0, path.stat().st_size))]
    path.write_bytes(left)
    jsonl.append(path, {"last": 1}, sync=False)
    assert list(jsonl.read(path)) == [*written[: left.count(b"\n")], {"last": 1}]


def test_damage_in_the_middle_of_a_log_is_named(tmp_path):
    (tmp_path / "log").write_text('{}\n{"a\n{}\n')
    with pytest.raises(SaggarError, match="log:2"):
        list(jsonl.read(tmp_path / "log"))


def test_outside_json_can_always_be_written_again():
    parsed = parse_object(b'{"a": NaN, "b": [1e999], "c": "\\ud800", "d": "\xff"}')
    assert parsed == {"a": "NaN", "b": ["Infinity"], "c": "?", "d": "\ufffd"}
    for depth in (100, 100_000):
        with pytest.raises(ValueError, match="nested"):
            parse_object('{"a":' + "[" * depth + "]" * depth + "}")


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_survive_as_text(value):
    assert float(number_text(value)) == value


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("10m", 600), ("1h30m", 5400), ("1.5 H", 5400), ("5ms", 0.005)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0s", "-1h", "soon", "1h30", "8 hours", "nan"])
def test_bad_durations(text):
    with pytest.raises(ValueError, match="such as"):
        parse_duration(text)


def test_masks_secrets_in_each_form_and_nothing_else():
    mask = Mask(
        {
            "API_KEY": 'abc"def1',
            "SSH_PRIVATE_KEY": "line-one\nline-two",
            "DATABASE_URL": "postgres://me:hunter22@db/x",
            "USE_TOKEN": "1",
            "KEYBOARD": "dvorak",
        }
    )
    text = f'abc"def1 {json.dumps(chr(34).join(["abc", "def1"]))} +line-two hunter22 1 dvorak'
    assert mask.text(text) == (
        '[masked API_KEY] "[masked API_KEY]" +[masked SSH_PRIVATE_KEY] '
        "[masked DATABASE_URL] 1 dvorak"
    )


@given(st.text(st.sampled_from("\x1b[]0;m\x07\\a\r\x9b\n")))
def test_printable_text_has_no_control_characters(text):
    assert not set(printable(text)) & set("\x1b\x07\r\x9b")
