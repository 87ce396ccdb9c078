import re
import tracemalloc
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from brime_common import BrimeClient, JobError, Source
from brime_common.batch.report import Report, outline, pages
from brime_common.batch.stored import Changes, Manifest, Row
from brime_common.changes import Change, FieldChange, Finding, FindingChange
from brime_common.testing import Plan

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
SOURCES = [Source(title=f"Page {n}", url=f"https://a.example/{n}") for n in range(1, 9)]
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
    '\ufdd0script> &#xFDD0;b> &lt;i> \\<b> !\ufdd1[a](https://evil.example) 【1†https://a.b/"x】 https://a.b/(*[1]*)',
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(re.sub("<style>.*?</style>", "<style></style>", html, count=1, flags=re.DOTALL))
        self.tags = [tag for tag, _ in self.elements]
        self.links = [attributes["href"] for _, attributes in self.elements if "href" in attributes]
        self.ids = [attributes["id"] for _, attributes in self.elements if "id" in attributes]
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._texts.append(" " if tag in ("td", "th", "br") else "")

    def handle_data(self, data):
        self._texts.append(data)


def manifest(**fields):
    counts = {"questions": 1, "answered": 1, "reused": 0, "failed": 0, "not_sent": 0, "changed": 0}
    rest = {"run": "today", "started_at": NOON, "finished_at": NOON, "changes": Changes(), "errors": {}}
    return Manifest.model_construct(**counts | rest | {"credits_used": 5, "max_credits": None} | fields)


def row(**fields):
    usual = {"id": "sky", "question": "Why?", "status": "answered", "answer": "Because.", "answered_at": NOON}
    return Row(**usual | fields)


def files(rows, past=(), finding="", **counts):
    with Report() as report:
        for each in rows:
            report.add(each, past, finding)
        run = manifest(**counts)
        written = {name: "".join(pieces) for name, pieces in report.files(run, [run])}
        return written | {"digest": report.digest(run)}


def as_html(rows, *more, **counts):
    return files(rows, *more, **counts)["report.html"]


def as_viewed_markdown(rows, *more, **counts):
    written = files(rows, *more, **counts)
    return viewed(f"{written['report.md']}\n\n{written['digest']}")


def viewed(markdown):
    """As the most trusting viewer would show it."""
    viewer = MarkdownIt("js-default", {"html": True})
    viewer.validateLink = lambda url: True
    return viewer.render(markdown)


def answer_part(answer, sources=SOURCES):
    html = as_html([row(answer=answer, sources=sources)])
    return html[html.index('<div class="answer"') :].split('<ol class="sources')[0].split("</details>")[0]


both_forms = pytest.mark.parametrize("render", [as_html, as_viewed_markdown])


def everywhere(render, text):
    finding = Finding(value=text, sentence=f"{text} {text}", url=text)
    found = Change(kind="unsure", findings=[FindingChange(old=finding, new=finding)])
    moved = Change(kind="facts", fields=[FieldChange(name=text, old=text, new=text)])
    typed = {"fields": {text: text}, "field_sources": {text: [text]}, "field_problems": {text: text}}
    sources = [Source(title=text, url=text), Source(title=text, url="https://a.example", published_date=text)]
    error = JobError(text, code=text, remedy=text, partial_answer=text).to_dict()
    rows = [
        row(id=text, question=text, answer=text, sources=sources, change=found, compared_with=text),
        row(id="typed", change=moved, data={text: text}, **typed),
        row(id="failed", status="failed", answer=None, error=error, job_id=text),
        row(status="reused", reused_from=text, question=text, change=Change(kind="identical")),
    ]
    past = [SimpleNamespace(run=text, answered_at=NOON, fields={text: text}, finding=text)]
    return render(rows, past, f"It is {text}", errors={text: 1}, run=text)


def assert_inert(render, text):
    page, plain = Page(everywhere(render, text)), Page(everywhere(render, "plain"))
    formatting = {"h4", "h5", "h6", "code", "pre", "em", "strong", "s", "br", "hr", "ul", "blockquote"}
    attributes = {name for _, attributes in page.elements for name in attributes}
    own = r"#|(\.\./[^/]*/)?report\.html|\.\./index\.html$|results\.(csv|jsonl)$"

    assert set(page.tags) <= {*plain.tags, *formatting}
    assert all(page.tags.count(tag) == plain.tags.count(tag) for tag in ("meta", "style", "details"))
    assert all(re.match(f"https?://|{own}", link) for link in page.links)
    assert attributes <= {name for _, known in plain.elements for name in known} | {"start", "class"}


@both_forms
@pytest.mark.parametrize("text", HOSTILE)
def test_remote_text_stays_text(render, text):
    assert_inert(render, text)


PIECES = [
    *'![]()<>\\`~*:1" \n\r',
    "**",
    "[1]",
    "【1†",
    "】",
    "https://a.b",
    "javascript:a",
    "<img src=a>",
    "<br>",
]


@both_forms
@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@example(["[1]", "(", ")"])
@given(st.lists(st.sampled_from(PIECES), min_size=1))
def test_any_mixture_of_markup_stays_text(render, pieces):
    assert_inert(render, "".join(pieces))


@pytest.mark.parametrize("text", HOSTILE)
def test_markdown_has_no_fences_no_escapes_and_no_forged_headings(text):
    written = everywhere(files, text)

    assert not re.search("```|~~~|<|\x1b|\u202e|\r|^# Forged", written["report.md"] + written["digest"], re.M)


def test_the_page_forbids_fetching_and_scripts():
    (policy,) = [a["content"] for _, a in Page(as_html([])).elements if "Policy" in a.get("http-equiv", "")]

    assert policy.startswith("default-src 'none'; style-src 'unsafe-inline';")
    assert "script" not in policy


@both_forms
def test_a_question_reads_as_it_was_written(render):
    question = (
        r"Is <b>a_b</b> *or* _c_ [1](d) `e` &amp; ~~f~~ \g | C# better! #" + " a\u200cb #" + " So?" * 99
    )

    assert question in Page(render([row(question=question)])).text


@both_forms
def test_an_answer_keeps_its_formatting_and_web_links(render):
    answer = "**Bold** `code` [a](https://a.example/b_(c))\n\n| x | y |\n| - | - |\n| 1 | 2 |"

    page = Page(render([row(answer=answer)]))

    assert {"strong", "code", "table"} <= set(page.tags)
    assert [link for link in page.links if link.startswith("https://a.example/b_")]


@pytest.mark.parametrize(
    "text",
    ["a <b>c</b> < 5", "about ~5 (~$6) or (~$7)", "[1]: Reuters", "Sales [rose](2024)", "See <https://a.b>."],
)
def test_an_answer_loses_no_words(text):
    assert Page(answer_part(text)).text == text


@pytest.mark.parametrize(
    ("answer", "cited"),
    [
        ("Yes [1], no [9].", [1]),
        ("Yes [3, 7].", [3, 7]),
        ("Yes [6-8].", [6, 8]),
        ("Yes**[5]**", [5]),
        ("はい【3】", [3]),
        ("Yes【3†page 2】", [3]),
        ("| a |\n| - |\n| b [1][2] |", [1, 2]),
        ("`list[1]` and [see [2]](https://a.example/4)", [4]),
        ("Yes [1], no [2].\n\nSources:\n[1] https://a.example/5\n[2] A book", [5, 5, 5]),
        ("Yes [1].\n\n[1]: https://a.example/7", [7, 7, 7]),
    ],
)
def test_a_citation_opens_the_right_page_or_none(answer, cited):
    assert Page(answer_part(answer)).links == [f"https://a.example/{number}" for number in cited]


@both_forms
def test_a_source_without_an_address_keeps_its_number(render):
    sources = [Source(title="A memo", url=""), SOURCES[1]]

    assert re.search("<ol[^>]*>\n<li>[^\n]*A memo[^\n]*\n<li><a [^\n]*Page 2", render([row(sources=sources)]))
    assert Page(answer_part("So [1] and [2].", sources)).links == ["https://a.example/2"]


@both_forms
def test_a_source_shows_its_real_host(render):
    source = Source(title="Your bank", url="https://bank.example@evil.example/a")

    assert re.search("Your bank (— )?evil.example", Page(render([row(sources=[source])])).text)


@both_forms
def test_bold_beside_japanese_and_a_break_in_a_cell(render):
    html = render([row(answer="を**0.5％**に、は**「据置」**と\n\n| a |\n| - |\n| one<br>two |")])

    assert "<strong>0.5％</strong>に、は<strong>「据置」</strong>" in html.replace("\u2060", "")
    assert "one two" in Page(html).text


def test_text_runs_in_the_direction_of_most_of_its_words():
    arabic = "OPEC+ قررت خفض الإنتاج هذا العام"

    html = answer_part(f"{arabic} {arabic}\n\nThe word سلام means peace.")

    assert re.findall('dir="(...)"', html) == ["rtl", "rtl", "ltr"]
    assert '<h3 dir="rtl">' in as_html([row(question=arabic)])


@both_forms
@pytest.mark.parametrize(
    ("fields", "mark"),
    [
        ({"status": "reused", "reused_from": "monday"}, "Reused from monday"),
        ({"partial": True}, "not compared"),
        ({"sources_complete": False}, "Source list incomplete"),
        ({"status": "not_sent", "answer": None}, "Not sent"),
        ({"duplicate": True}, "bought once"),
    ],
)
def test_an_answer_that_needs_care_is_marked(render, fields, mark):
    assert mark in Page(render([row(**fields)])).text
    assert mark not in Page(render([row()])).text


@pytest.mark.parametrize(
    ("fields", "headline"),
    [
        ({"questions": 1200, "answered": 1200, "changes": Changes(facts=3)}, "3 of 1,200 answers changed"),
        (
            {"questions": 5, "answered": 5, "changes": Changes(facts=1, unsure=2)},
            "1 of 5 answers changed, 2 more may have changed",
        ),
        ({"questions": 2, "changes": Changes(new=1)}, "1 new answer, 1 question unanswered"),
        ({"changes": Changes(text=1)}, "No answer changed"),
        ({"reused": 1, "changes": Changes(identical=1)}, "Nothing was asked: 1 answer reused"),
        ({"fields_ignored": 1, "changes": Changes(text=1)}, "Fields missing from 1 answer"),
        ({}, "No answer was compared"),
        ({"answered": 0}, "No question was answered"),
    ],
)
def test_the_headline(fields, headline):
    assert outline.headline(manifest(**fields)) == headline


@both_forms
def test_ignored_fields_are_said_before_any_answer(render):
    assert re.search("ignored the request for fields.*Why", Page(render([row()], fields_ignored=1)).text)


@both_forms
def test_a_changed_figure_stands_in_its_sentence_with_its_source(render):
    old = Finding(value="5", sentence="In 2025 it had 5 plants.")
    new = Finding(
        value="7", sentence="Long ago, " * 50 + "it now has 7 plants.", url="https://news.example/a"
    )

    html = render([row(change=Change(kind="facts", findings=[FindingChange(old=old, new=new)]))])

    assert re.search(r"In 2025 it had <(del|strong)>5</\1> plants", html)
    assert re.search(r"Why\? In 2025 it had 5 plants. … .{,80} has 7 plants. news.example", Page(html).text)


@both_forms
def test_values_are_shown_over_past_runs_newest_first(render):
    past = [
        SimpleNamespace(run=f"day{n}", answered_at=NOON - timedelta(3 - n), fields=fields, finding="")
        for n, fields in enumerate(
            [{"other": 1}, {"usd": 1.2e7, "on": None}, {"usd": 1.2e7, "on": "2026-01-05"}]
        )
    ]

    text = Page(render([row(fields={"usd": 2026, "on": date(2026, 2, 1)})], past)).text

    assert re.search(
        "2 Mar.* 2026 2026-02-01 .*1 Mar.* 12,000,000 2026-01-05 .*28 Feb.* 12,000,000 unknown", text
    )


def test_the_digest_names_a_few_changes_and_counts_the_rest():
    change = Change(kind="facts", fields=[FieldChange(name="ceo", old="Ann", new="Bo")])
    cited = {"fields": {"ceo": "Bo"}, "field_sources": {"ceo": ["https://news.example/a"]}}
    rows = (row(id=str(n), question=f"Who runs {n}?", change=change, **cited) for n in range(30))

    digest = files(rows, questions=30, answered=30, changed=30, changes=Changes(facts=30))["digest"]

    head, _, first, *_, last = digest.splitlines()
    assert head == "**30 of 30 answers changed** (run today, 5 credits used)"
    assert first == "- *Who runs 0?* ceo: Ann → Bo ([news.example](https://news.example/a))"
    assert last == "- and 22 more in the report"


@both_forms
def test_a_huge_answer_is_whole(render):
    assert render([row(answer="plum " * 50_000)]).count("plum") == 50_000


@pytest.mark.parametrize(
    "answer", ["[" * 20_000, "[1]" * 20_000, "|a" * 200 + "\n" + "|-" * 200 + "\na" * 300]
)
def test_odd_markdown_does_not_swell_the_page(answer):
    assert len(answer_part(answer, [Source(url="https://a.example/" + "a" * 1900)])) < 1_000_000


def test_a_link_finds_its_answer_on_whichever_page_it_is(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_QUESTIONS", 4)
    ids = [*map(str, range(9)), "Acme & Söhne", "0"]
    permalink = re.compile(
        r'<a href="report.html#([^"]+)">Link to this answer.*?Answer of (.+?)\.', re.DOTALL
    )
    links = []
    for kinds in (["new"] * 11, ["text"] * 6 + ["facts"] * 5):
        rows = [
            row(id=i, answer=f"Answer of {i}.", change=Change(kind=k))
            for i, k in zip(ids, kinds, strict=True)
        ]
        written = files(rows)
        html = {name: Page(text) for name, text in written.items() if name.endswith(".html")}
        found = [pair for name in html for pair in permalink.findall(written[name])]

        assert len(html) == 3
        assert len(found) == len(ids) == "".join(written[f"{n[:-4]}md"] for n in html).count("Answer of")
        assert max(Counter(html["report.html"].ids).values()) == 1
        for name, page in html.items():
            for file, _, anchor in (link.partition("#") for link in page.links if "#" in link):
                assert anchor in html[file or name].ids
        links.append({pair for pair in found if "." not in pair[0]})
    assert links[0] == links[1]


def test_a_long_run_holds_one_page_in_memory(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 200_000)
    as_html([row()])  # loads the templates
    tracemalloc.start()
    try:
        with Report() as report:
            for n in range(300):
                report.add(row(id=str(n), answer=f"Answer {n} " + "x" * 20_000))
            shown = sum(p.count("Answer ") for _, pieces in report.files(manifest(), []) for p in pieces)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert shown == 600
    assert peak < 2_000_000


def test_two_days_open_with_what_changed_and_link_to_each_other(simulated_services, tmp_path):
    def day(run, answers, **options):
        for question, ceo in answers.items():
            text = f"On {run} we found this.\n\nceo: {ceo} [1]"
            plan = Plan(answer=text, sources=[{"url": f"https://example.org/{run}"}])
            simulated_services.plan(plan if ceo else Plan(outcome="timeout"), match=question)
        with BrimeClient() as client:
            options |= {"run": run, "allow_failures": True, "fields": {"ceo": "text"}}
            return client.research_batch(list(answers), tmp_path, **options)

    day("one", {"Acme?": "Ann Lee", "Bolt?": "Bo Chen"})
    second = day("two", {"Acme?": "Ann Lee", "Fresh?": "Di Roy", "Hard?": None, "Bolt?": "Cy Diaz"})
    third = day("three", {"Acme?": "Ann Lee"}, reuse_for=3600)

    in_order = [
        *("1 of 3 answers changed, 1 question unanswered", "Bolt?", "Bo Chen", "Cy Diaz", "example.org"),
        *("Hard?", "Ask a narrower question", "Fresh?", "Di Roy", "Reworded", "Acme?", "On two we found"),
    ]
    html = Path(second.report_html).read_text()
    for form in (html, viewed(Path(second.report_md).read_text())):
        assert re.search(".*".join(map(re.escape, in_order)), Page(form).text)
    assert re.search(r'<section class="text">\s*<details>', html)  # folded
    assert "ceo: Bo Chen → Cy Diaz" in second.digest
    assert "Nothing was asked" in Page(Path(third.report_html).read_text()).text
    assert {"../one/report.html", "../index.html"} <= set(Page(html).links)
    assert Page((tmp_path / "index.html").read_text()).links == [
        f"{n}/report.html" for n in ("three", "two", "one")
    ]
    for file, _, anchor in (link.partition("#") for link in Page(html).links if "://" not in link):
        target = Page((tmp_path / "two" / unquote(file or "report.html")).read_text())
        assert not anchor or anchor in target.ids
