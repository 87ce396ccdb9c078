"""With fields, only their values decide."""

import pytest

from brime_common import ResearchResult
from brime_common.changes import Change, compare
from brime_common.fields import with_fields


def days(kind, written, tolerance=None):
    """The change of each day, with its baseline passed on through JSON as a batch does."""
    old = baseline = None
    for day, value in enumerate(written):
        answer = f"Revenue is {day} million." + ("" if value is None else f"\n\nx: {value}")
        new = with_fields(ResearchResult(answer=answer, credits_used=5), {"x": kind})
        change = compare(old, new, question="?", fields={"x": kind}, tolerance=tolerance, baseline=baseline)
        change = Change.model_validate_json(change.model_dump_json())
        yield [(each.old, each.new) for each in change.fields] or change.kind
        old, baseline = new, change.baseline


@pytest.mark.parametrize(
    ("kind", "written"),
    [
        ("number", ["$48 billion", "48bn", "48,000,000,000.00"]),
        ("date", ["March 1, 2026", "2026-03-01"]),
        ("text", ["Inés Voss", "INES  VOSS", "Dr. Ines Voss", "Ines Voss (since 2020)"]),
        ("text", ["Acme & Sons, Inc.", "acme and sons"]),
        ("text", ["$48 billion on 1 March 2026", "$48bn on March 1, 2026"]),
        ("text", ["1.50 billion", "1.5 billion"]),
    ],
)
def test_another_spelling_is_no_change(kind, written):
    assert list(days(kind, written)) == ["new"] + ["text"] * (len(written) - 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("C++", "C#"),
        ("AA", "AA-"),
        ("3.1", "3.10"),
        ("1.2.3", "12.3"),
        ("-5%", "5%"),
        ("A (x)", "A (y)"),
        ("カ", "ガ"),
    ],
)
def test_texts_that_differ_by_little_still_differ(old, new):
    assert list(days("text", [old, new])) == ["new", [(old, new)]]


def test_unknown_is_no_change_and_the_last_known_value_stays_the_baseline():
    written = ["5", "unknown", "5", "4-6", None, "6"]
    assert list(days("number", written)) == ["new", "text", "text", "text", "text", [(5, 6)]]


def test_a_value_that_was_unknown_is_news_but_one_that_was_not_read_is_not():
    assert list(days("boolean", ["unknown", "no", "yes"])) == ["new", [(None, False)], [(False, True)]]
    assert list(days("boolean", [None, "no", "no"])) == ["new", "new", "text"]


def test_drift_adds_up():
    assert list(days("number", ["1", "1.03", "1.05", "1.06", "1.09"], {"x": "5%"})) == [
        "new", "text", "text", [(1, 1.06)], "text"
    ]  # fmt: skip
    dates = ["2026-03-01", "2026-03-03", "2026-03-04"]
    assert list(days("date", dates, {"x": 2})) == ["new", "text", [("2026-03-01", "2026-03-04")]]


def test_a_field_that_is_new_or_has_another_type_is_no_change():
    fields = {"a": "number", "b": "date", "c": "text", "d": "text"}
    new = with_fields(ResearchResult(answer="a: 1\nb: 2026-03-01\nc: C\nd: D", credits_used=5), fields)
    change = compare(new, new, question="?", fields=fields, baseline={"a": "one", "b": 5, "c": "C", "e": 1})
    assert (change.kind, change.baseline) == ("identical", {"a": 1, "b": "2026-03-01", "c": "C", "d": "D"})
