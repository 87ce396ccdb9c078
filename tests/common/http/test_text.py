import pytest

from brime_common.http.text import parse_json


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r'{"a\u0000": ["\ud800", "\uDFFF"]}', {"a\ufffd": ["\ufffd", "\ufffd"]}),
        ('"raw\0"', "raw\ufffd"),
        (r'"\ud83d\ude42"', "🙂"),
        (r'"\\u0000"', r"\u0000"),
        ("[NaN, Infinity]", [None, None]),
        ("{", None),
        pytest.param("[" * 100_000, None, id="deep"),
        pytest.param("9" * 100_000, None, id="long number"),
    ],
)
def test_parse_json(text, value):
    assert parse_json(text) == value
