import random

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brime_common.batch.changes import Change, compare


def changed(old, new):
    return compare(old, [], new, [])


def side(change, op):
    return "".join(text for piece_op, text in change.diff if piece_op in ("same", op))


def pieces(change, op):
    return [text for piece_op, text in change.diff if piece_op == op]


def test_a_first_answer_is_new():
    assert compare(None, None, "5%", ["https://a.example"]) == Change(kind="new")


def test_an_unchanged_answer_is_identical():
    assert compare("5%", ["https://a.example"], "5%", ("https://a.example",)) == Change(kind="identical")


def test_an_empty_previous_answer_is_still_an_answer():
    assert changed("", "Yes") == Change(kind="text", diff=[("added", "Yes")])


def test_a_change_is_frozen_and_survives_json():
    change = compare("It is 5%.", ["https://a.example"], "It is 7%.", ["https://b.example"])
    assert Change.model_validate_json(change.model_dump_json()) == change
    with pytest.raises(pydantic.ValidationError):
        change.kind = "text"


def test_sources_are_reported_as_given():
    kept, old, new = "https://k.example", "https://a.example/?utm_source=x", "https://B.example/#top"
    change = compare("Same", [kept, old], "Same", [new, kept, new])
    assert change == Change(kind="facts", sources_added=[new], sources_dropped=[old])


@pytest.mark.parametrize(
    "url",
    [
        "https://a.example/café?x=1&y=2&utm_source=n&UTM_medium=m&gclid=1&fbclid=2",
        "https://A.Example:443/café/?y=2&x=1#part",
        "http://www.a.example/caf%C3%A9?x=1&y=2",
    ],
)
def test_another_spelling_of_a_url_is_the_same_source(url):
    assert compare("A", ["https://a.example/café?x=1&y=2"], "A", [url]).kind == "identical"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("https://a.example/?id=1", "https://a.example/?id=2"),
        ("https://a.example/Page", "https://a.example/page"),
        ("https://a.example/", "https://a.example:8443/"),
        ("https://a.example/%93%FA", "https://a.example/%96%FB"),
        ("http://[broken", "https://a.example:port/"),
    ],
)
def test_another_page_is_another_source(old, new):
    assert compare("A", [old], "A", [new]).sources_added == [new]


@pytest.mark.parametrize(("old", "new"), [(None, ["https://a.example"]), (["https://a.example"], None)])
def test_unknown_sources_are_not_compared(old, new):
    assert compare("A", old, "A", new).kind == "identical"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("5%", "7%"),
        ("5%", "-5%"),
        ("+5%", "−5%"),
        ("5%", "5 points"),
        ("<5%", ">5%"),
        (".5%", "5%"),
        ("$3.2 billion", "$3.2 million"),
        ("$3.2 billion", "€3.2 billion"),
        ("$3.2B", "$3.2M"),
        ("$5", "-$5"),
        ("US$5", "A$5"),
        ("USD 5", "EUR 5"),
        ("$5 per month", "$5 per year"),
        ("3.2 billion euros", "3.2 billion dollars"),
        ("5 km", "5 miles"),
        ("5 km/h", "5 km/s"),
        ("5 mW", "5 MW"),
        ("2000 km", "2000 miles"),
        ("20°C", "20°F"),
        ("3,2 Mio", "3,2 Mrd"),
        ("1,200", "1.200"),
        ("1 200 000 €", "1 300 000 €"),
        ("three plants", "four plants"),
        ("2026-03-05", "2026-05-03"),
        ("March 5, 2026", "April 5, 2026"),
        ("5th of March 2026", "6th of March 2026"),
        ("Mar. 5", "Apr. 5"),
        ("March", "April"),
        ("Monday", "Friday"),
        ("05/03/2026", "05/04/2026"),
        ("10:30 am", "10:30 pm"),
        ("Q1 2026", "Q2 2026"),
        ("GPT-4", "GPT-5"),
        ("fell 5%", "rose 5%"),
        ("5% higher", "5% lower"),
        ("more than 5%", "less than 5%"),
        ("5.2", "(5.2)"),
    ],
)
def test_a_changed_figure_is_reported_as_written(old, new):
    change = changed(f"We saw {old} in the report.", f"We saw {new} in the report.")
    assert (change.kind, change.figures_dropped, change.figures_added) == ("facts", [old], [new])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A has 5%, B has 7%.", "A has 7%, B has 5%."),
        ("A 5%, B 5%, C 7%", "A 5%, B 7%, C 7%"),
        ("**3.2** billion", "**3.2** million"),
        ("3.2\nbillion", "3.2\nmillion"),
        ("$5 [1] million", "$5 [1] billion"),
        ("[Up 5%](https://a.example)", "[Up 6%](https://a.example)"),
        ("Smith [2024]", "Smith [2025]"),
        ("2024. A year", "2025. A year"),
        ("5-10%", "5-12%"),
        ("1e5", "1e6"),
        ("10⁵ m", "10⁶ m"),
        ("5 m²", "5 m³"),
        ("|https://a.example|5|", "|https://a.example|6|"),
        ("https://a.example/を見ると5%", "https://a.example/を見ると6%"),
        ("売上は三億円です", "売上は五億円です"),
        ("매출 3억 원", "매출 3조 원"),
    ],
)
def test_these_do_not_pass_as_text_only(old, new):
    assert changed(old, new).kind == "facts"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("It grew [1].", "It grew [2][3, 4][^5]【6】."),
        ("It is 5% [1](https://a.example/1).", "It is 5% [2](https://a.example/2)."),
        ("1. Tea\n2. Rice", "1. Oats\n2. Tea\n  3) Rice\n## 4. Rye"),
        ("See [it](https://a.example/2025/1).", "See [it](https://a.example/2026/2)."),
        ("See https://a.example/A_(1)?p=1 now", "See https://a.example/A_(2)?p=2 now"),
        ("Sales rose 5% overall.", "Revenue climbed **5 %** in total."),
        ("In 2026 sales were $5 million overall.", "In 2026, revenue was $5 million."),
        ("It is -5%.", "It is −5%."),
        ("A b", "A  b"),
    ],
)
def test_these_are_changes_in_text_only(old, new):
    change = changed(old, new)
    assert (change.kind, change.figures_added, change.figures_dropped) == ("text", [], [])


def test_only_the_figures_that_differ_are_listed():
    change = changed("Sales rose 5% to $3 million in 2026.", "Sales rose 7% to $3 million in 2026.")
    assert (change.figures_dropped, change.figures_added) == (["5%"], ["7%"])
    assert change.diff == [
        ("same", "Sales rose "),
        ("dropped", "5%"),
        ("added", "7%"),
        ("same", " to $3 million in 2026."),
    ]


def test_text_without_spaces():
    change = changed(
        "2026年3月5日の売上は3億円でした。好調です。", "2026年3月5日の売上は3兆円でした。好調です。"
    )
    assert (change.figures_dropped, change.figures_added) == (["3億円"], ["3兆円"])
    assert (pieces(change, "dropped"), pieces(change, "added")) == (["億"], ["兆"])


def test_long_unchanged_stretches_are_elided():
    filler = "Nothing happens here. " * 50
    change = changed(f"{filler}Cats. {filler}Tea. {filler}", f"{filler}Dogs. {filler}Rum. {filler}")
    before, between, after = pieces(change, "same")
    assert before.startswith("… ")
    assert " … " in between
    assert after.endswith(" …")
    assert len(before + between + after) < 300


@pytest.mark.parametrize("unit", ["word ", "The same sentence. ", "line\n", "同じ文です。"])
def test_scattered_edits_in_long_repetitive_text_stay_small(unit):
    change = changed(" cat ".join([unit * 5000] * 4), " dog ".join([unit * 5000] * 4))
    assert [text.strip() for text in pieces(change, "added")] == ["dog"] * 3
    assert len(change.model_dump_json()) < 2000


def test_a_huge_rewrite_degrades_to_a_coarse_diff():
    rng = random.Random(0)
    old, new = (" ".join(rng.choices("abcdefgh", k=250_000)) for _ in range(2))
    change = changed(old, new)
    assert len(change.diff) <= 4
    assert (side(change, "dropped"), side(change, "added")) == (old, new)


short_text = st.text(st.sampled_from("ab1.,%$ \n[]()日。") | st.characters(codec="utf-8"), max_size=60)


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(short_text, short_text)
def test_the_diff_of_short_texts_holds_both_whole(old, new):
    change = changed(old, new + "!" * (old == new))
    assert side(change, "dropped") == old
    assert side(change, "added") == new + "!" * (old == new)
