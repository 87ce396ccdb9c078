import re
import tracemalloc
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from brime_common import BrimeClient, JobError, Source
from brime_common.batch import report
from brime_common.batch.changes import Change, compare
from brime_common.batch.report import outline
from brime_common.batch.stored import Changes, Manifest, Row
from brime_common.testing import Plan

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=https://evil.example/a onerror=alert(1)>",
    "![a](https://evil.example/a) !![a](https://evil.example/a) \\![a](https://evil.example/a)",
    "![a][1] ![1] [b][1]\n\n[1]: javascript:alert(1)",
    "[a](javascript:alert(1)) [1](data:text/html,a) <javascript:alert(1)> [a](//evil.example) [a](file:///a)",
    "[![a](https://evil.example/a)](https://evil.example/b)",
    '[a](https://evil.example/"onclick="alert(1))',
    'https://evil.example/"><img src=a>)![a](https://evil.example/a)',
    "javascript:alert(1)//https://",
    "```mermaid\ngraph TD\n```\n\n~~~mermaid\ngraph TD\n~~~",
    "a\r# Forged\r\n</style></title></svg><base href=https://evil.example>",
    "\x1b[2J\u202e{{ 7 * 7 }}",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(html)
        self.tags = [tag for tag, _ in self.elements]
        self.links = [attributes["href"] for _, attributes in self.elements if "href" in attributes]
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)


def manifest(**fields):
    paths = dict.fromkeys(["path", "results", "report_md", "report_html"], "")
    counts = {"questions": 1, "answered": 1, "reused": 0, "failed": 0, "not_sent": 0, "changed": 0}
    rest = {"run": "today", "started_at": NOON, "finished_at": NOON, "changes": Changes(), "errors": {}}
    return Manifest(**paths | counts | rest | {"credits_used": 5, "max_credits": None} | fields)


def row(**fields):
    return Row(**{"id": "sky", "question": "Why?", "status": "answered", "answer": "Because."} | fields)


def as_html(rows):
    return "".join(report.html(manifest(), iter(rows), [manifest()]))


def as_viewed_markdown(rows):
    return viewed("".join(report.markdown(manifest(), iter(rows))))


def viewed(markdown):
    """As the most trusting viewer would show it."""
    viewer = MarkdownIt("js-default", {"html": True})
    viewer.validateLink = lambda url: True
    return viewer.render(markdown)


both_forms = pytest.mark.parametrize("render", [as_html, as_viewed_markdown])


def rows_with_everywhere(text):
    lists = dict.fromkeys(["sources_added", "sources_dropped", "figures_added", "figures_dropped"], (text,))
    change = Change(kind="facts", diff=[("same", text), ("dropped", text), ("added", text)], **lists)
    sources = [Source(title=text, url=text), Source(title=text, url="https://a.example", published_date=text)]
    error = JobError(text, code=text, remedy=text, partial_answer=text).to_dict()
    return [
        row(id=text, question=text, answer=text, sources=sources, change=change, compared_with=text),
        row(status="failed", answer=None, error=error, job_id=text),
        row(status="reused", reused_from=text, question=text, change=Change(kind="identical")),
    ]


def assert_inert(render, text):
    html = render(rows_with_everywhere(text))
    page, plain = Page(html), Page(render(rows_with_everywhere("plain")))
    formatting = {"h4", "h5", "h6", "code", "pre", "em", "strong", "s", "br", "hr", "ul", "blockquote"}
    table = {"table", "thead", "tbody", "tr", "th", "td"}

    assert set(page.tags) <= {*plain.tags, *formatting, *table}
    assert all(page.tags.count(tag) == plain.tags.count(tag) for tag in ("meta", "style", "article"))
    assert all(re.match("https?://|#", link) for link in page.links)
    assert not [name for _, attributes in page.elements for name in attributes if name.startswith("on")]
    return html


@both_forms
@pytest.mark.parametrize("text", HOSTILE)
def test_remote_text_stays_text(render, text):
    assert_inert(render, text)


@both_forms
@settings(derandomize=True, database=None, max_examples=100, deadline=None)
@example(["[1]", "(", ")"])
@given(
    st.lists(st.sampled_from([*"![]()<>\\`~*:1 \n\r", "[1]", "https://a.b", "javascript:a", "<img src=a>"]))
)
def test_any_mixture_of_markup_stays_text(render, pieces):
    assert_inert(render, "".join(pieces))


@pytest.mark.parametrize("text", HOSTILE)
def test_markdown_has_no_fences_no_escapes_and_no_forged_headings(text):
    markdown = "".join(report.markdown(manifest(), rows_with_everywhere(text)))

    assert not re.search("```|~~~|<|\x1b|\u202e|\r|^# Forged", markdown, re.MULTILINE)


def test_the_page_forbids_fetching():
    (policy,) = [a["content"] for _, a in Page(as_html([])).elements if "Policy" in a.get("http-equiv", "")]

    assert policy.startswith("default-src 'none'; style-src 'unsafe-inline';")


@both_forms
def test_a_question_reads_as_it_was_written(render):
    question = r"Is <b>a_b</b> *or* _c_ [1](d) `e` &amp; ~~f~~ \g | C# better! #" + " a\u200cb #"

    assert question in Page(render([row(question=question)])).text


@both_forms
def test_an_answer_keeps_its_formatting_and_web_links(render):
    answer = "**Bold** `code` [a](https://a.example/b_(c))\n\n| x | y |\n| - | - |\n| 1 | 2 |"

    page = Page(render([row(answer=answer)]))

    assert {"strong", "code", "table"} <= set(page.tags)
    assert [link for link in page.links if link.startswith("https://a.example/b_")]


def test_a_citation_links_to_its_source_if_there_is_one():
    page = Page(as_html([row(answer="Yes [1], no [2].", sources=[Source(url="https://a.example")])]))

    assert page.links == ["#q1-1", "https://a.example"]
    assert ("li", {"id": "q1-1"}) in page.elements


@both_forms
def test_a_source_shows_its_real_host(render):
    source = Source(title="Your bank", url="https://bank.example@evil.example/a")

    assert re.search("Your bank (— )?evil.example", Page(render([row(sources=[source])])).text)


@both_forms
@pytest.mark.parametrize(
    ("fields", "mark"),
    [
        ({"status": "reused", "reused_from": "monday"}, "Reused from monday"),
        ({"partial": True}, "Partial answer"),
        ({"sources_complete": False}, "Source list incomplete"),
        ({"status": "not_sent", "answer": None}, "Not sent"),
        ({"duplicate": True}, "bought once"),
    ],
)
@pytest.mark.parametrize("kind", ["new", "identical", "text"])
def test_an_answer_that_needs_care_is_marked(render, fields, mark, kind):
    assert mark in Page(render([row(change=Change(kind=kind), **fields)])).text
    assert mark not in Page(render([row(change=Change(kind=kind))])).text


@pytest.mark.parametrize(
    ("fields", "headline"),
    [
        ({"questions": 1200, "answered": 1200, "changed": 3}, "3 of 1,200 answers changed"),
        ({"questions": 2, "changes": Changes(new=1)}, "1 new answer, 1 question unanswered"),
        ({"changes": Changes(identical=1)}, "No answer changed"),
        ({"answered": 0}, "No question was answered"),
    ],
)
def test_the_headline(fields, headline):
    assert outline.headline(manifest(**fields)) == headline


@pytest.mark.parametrize("credits", [[0], [10, 20, 5], range(30)])
def test_the_chart_has_a_bar_in_proportion_for_each_run(credits):
    recent = [
        manifest(credits_used=used, started_at=NOON + timedelta(day)) for day, used in enumerate(credits)
    ]

    page = Page("".join(report.html(manifest(max_credits=0), [], recent)))

    heights = [float(a["height"].rstrip("%")) for tag, a in page.elements if tag == "rect"]
    assert heights == pytest.approx([60 * used / max(credits) for used in credits if used], abs=0.01)


@both_forms
def test_a_huge_answer_and_diff_are_cut_with_a_pointer(render):
    change = Change(kind="text", diff=[("dropped", "old " * 250_000), ("added", "new " * 250_000)] * 50)

    html = render([row(answer="word " * 200_000, change=change)])

    assert len(html) < 60_000
    assert "old … new new" in Page(html).text.replace("…new", "… new")
    assert "results.jsonl, under the id sky" in html


@pytest.mark.parametrize("answer", ["[" * 20_000, "|a" * 200 + "\n" + "|-" * 200 + "\n" + "a\n" * 300])
def test_markdown_that_is_slow_to_parse_is_shown_as_written(answer):
    assert f'<p class="verbatim">{answer}</p>' in as_html([row(answer=answer)])


@pytest.mark.parametrize("write", [report.markdown, lambda *given: report.html(*given, [])])
def test_a_long_run_streams_and_names_every_question(write):
    as_html([row()])  # loads the template
    answers = (row(question=f"Question {n}?", answer=f"{n} " + "x" * 20_000) for n in range(1000))
    tracemalloc.start()
    try:
        counts = [(len(piece), piece.count("Question ")) for piece in write(manifest(), answers)]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    size, questions = map(sum, zip(*counts, strict=True))
    assert questions == 1000
    assert size < 2 * outline.SECTION_ROOM
    assert peak < outline.SECTION_ROOM


def test_a_diff_marks_the_words_in_both_forms():
    changed = row(change=compare("Sales *rose* a lot.", [], "Sales *fell* a lot.", []))

    assert "<del>rose</del><ins>fell</ins>" in as_html([changed])
    assert "<s>rose</s> <strong>fell</strong>" in as_viewed_markdown([changed])


def test_two_days_read_changes_first_then_failures_then_the_rest(simulated_services, tmp_path):
    def day(run, plans):
        for question, plan in plans.items():
            simulated_services.plan(plan, match=question)
        with BrimeClient() as client:
            return client.research_batch(list(plans), tmp_path, run=run, max_credits=40, allow_failures=True)

    def answer(text, page="a"):
        return Plan(answer=text, sources=[{"title": f"Page {page}", "url": f"https://example.org/{page}"}])

    day("one", {"Same?": answer("Yes."), "Words?": answer("It is safe."), "Share?": answer("It is 40%.")})
    second = day(
        "two",
        {
            "Same?": answer("Yes."),
            "Fresh?": answer("Quite."),
            "Hard?": Plan(outcome="timeout"),
            "Words?": answer("It is unsafe."),
            "Share?": answer("It is 45%.", page="b"),
        },
    )

    in_order = [
        *("2 of 4 answers changed, 1 question unanswered", "25 of 40 credits used"),
        *("Share?", "40%", "45%", "Page b"),
        *("The meaning may still have changed", "Words?", "unsafe"),
        *("Hard?", "Ask a narrower question", "Fresh?", "Quite.", "Same?", "Yes.", "Page a"),
    ]
    for html in (Path(second.report_html).read_text(), viewed(Path(second.report_md).read_text())):
        page = Page(html)
        assert re.search(".*".join(map(re.escape, in_order)), page.text)
        assert {"https://example.org/a", "https://example.org/b"} <= set(page.links)
