import pytest

from brime_common import Source
from brime_common.fields.citations import Citations

SOURCES = [Source(url=f"https://example.com/{n}", title=f"Page {n}") for n in range(1, 10)]


def cited(text, own_list="", sources=SOURCES):
    return [url.rpartition("/")[2] for url in Citations(f"{text}\n\n{own_list}", sources).urls(text)]


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        ("[3, 7]", "37"),
        ("[6-8]", "678"),
        ("[6–8; 1]", "6781"),
        ("**[5]**", "5"),
        ("【3】", "3"),
        ("【3†L4-L9】", "3"),
        ("[^2][2] [4]", "24"),
        ("[Source 2]", "2"),
        ("[1](https://example.com/9)", "9"),
        ("[0] [10] [2024] [8-6] [1-999] [a]", ""),
    ],
)
def test_markers(text, pages):
    assert cited(text) == list(pages)


def test_a_source_without_a_url_keeps_its_place():
    assert cited("[1][2][3]", sources=[SOURCES[0], Source(url=""), SOURCES[2]]) == ["1", "3"]


@pytest.mark.parametrize(
    "own_list",
    [
        "### Sources\n- [1] https://example.com/7\n- [2] https://example.com/4",
        "[1] http://www.example.com/7/\n\n[2] https://example.com/4?utm_source=x",
        "## References\n\n1. *A title*. https://example.com/7\n2. *Another*. https://example.com/4.",
        "**Sources:**\n1. [A title](https://example.com/7)\n2. Another\n   https://example.com/4",
        '[1]: https://example.com/7 "A title"\n[2]: https://example.com/4',
        "Sources: [1] https://example.com/7, [2] https://example.com/4",
        "Sources\n[1] Page 7\n[2] Page 4",
        "## Sources\n| # | URL |\n|---|---|\n| 1 | https://example.com/7 |\n| 2 | https://example.com/4 |",
    ],
)
def test_an_answers_own_list_decides(own_list):
    citations = Citations(f"It is so [1].\n\n{own_list}", SOURCES)
    assert [citations.position_of(citations.url(n)) for n in (1, 2)] == [7, 4]
    assert [citations.url(n) for n in (1, 3)] == ["https://example.com/7", None]
    assert "example.com" not in citations.body


@pytest.mark.parametrize(
    "own_list",
    [
        "Sources:\n1. The annual report\n2. An interview",
        "[1] The annual report, 2025\n[2] An interview",
        "Sources: [1] The annual report; [2] An interview",
        "[1] https://example.com/7\n[1] https://example.com/4",
    ],
)
def test_an_entry_that_names_no_one_page_gives_none(own_list):
    assert cited("It is so [1].", own_list) == []


def test_a_listed_page_that_is_not_among_the_sources_has_no_position():
    citations = Citations("So [1].\n\n[1] https://other.example/a", SOURCES)
    assert citations.url(1) == "https://other.example/a"
    assert citations.position_of(citations.url(1)) is None


@pytest.mark.parametrize(
    "rest",
    [
        "1. Open [the page](https://example.com/7)\n2. Count",
        "[2][3]",
        "Sources: [1], [2]",
        "[2] says so too.",
    ],
)
def test_other_lists_are_not_source_lists(rest):
    assert cited("It is so [1].", rest) == ["1"]
