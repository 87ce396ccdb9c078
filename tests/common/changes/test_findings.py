"""What is and is not news without fields. Every answer here is made up."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brime_common import ResearchResult, Source
from brime_common.changes import CHANGED, Change, Finding, compare, finding

OPEN = "What is new at Acme?"
SECTIONS = [
    "## History\n\nAcme was founded in 1987 in Leeds, and began with anvils [2]. Rockets came later.",
    "## Products\n\n| Line | Share | Source |\n|---|---|---|\n| Anvils | 61% | [1] |\n| Jets | 39% | [3] |",
    "## Staff\n\n- About 40 engineers work at the test site [3].\n- Most staff are members of a union.",
    "## Risks\n\nSteel prices remain the main risk, according to Example Wire [1]. Demand is seasonal.",
]


def result(answer, host="a", **more):
    sources = [Source(url=f"https://{host}.example/{n}") for n in (1, 2, 3)]
    return ResearchResult(answer=answer, sources=sources, credits_used=5, **more)


def changed(question, old, new):
    return compare(result(old), result(new, "b"), question=question)


def essay(summary, middle="", order=(0, 1, 2, 3)):
    first, second, *rest = (SECTIONS[at] for at in order)
    return "\n\n".join(
        ["# Acme in brief", f"## Summary\n\n{summary}", first, second, f"## Other\n\n{middle}", *rest]
    )


SAME = [
    ("What is Acme's revenue?", "Acme's revenue was $48 billion.", "Acme's revenue was $48bn."),
    ("What is Acme's revenue?", "It was $48 billion.", "Revenue came to **USD 48,000 million** [2]."),
    ("How many staff has Acme?", "Acme has 1,000 staff.", "Acme has 1000 staff."),
    ("How many plants has Acme?", "Acme runs seven plants.", "There are **7** plants, in 3 countries."),
    ("What is the deposit rate?", "The deposit rate is 2%.", "The deposit rate is 2 percent."),
    ("What is the deposit rate?", "The deposit rate is 2.00%.", "The deposit rate stands at 2 %."),
    ("What is the deposit rate?", "It is 4.25%–4.50%.", "The rate is 4.25% to 4.5%."),
    ("What was Acme's growth?", "Acme's growth was -4.5%.", "Acme shrank by 4.5%."),
    ("When does Acme report?", "Acme reports on March 1, 2026.", "Acme reports on 1 March 2026."),
    ("When does Acme report?", "Acme reports on 2026-03-01.", "The next report is due on Mar. 1st, 2026."),
    ("Who runs Acme?", "As of May 3, 2026, Ada Voss runs Acme.", "As of May 4, 2026, Ada Voss runs Acme."),
    (
        "Who runs Acme?",
        "Acme is run by Dr. Ada Voss [1].",
        "**Ada Voss** is the Chief Executive Officer [3].",
    ),
    ("Who runs Acme?", "Inés Ferrer runs Acme.", "Acme is run by Ines Ferrer, who joined in 2019."),
    (
        "Who runs Acme?",
        "According to Reuters, Ada Voss runs it.",
        "According to Bloomberg, Ada Voss runs it.",
    ),
    ("Who runs Acme?", "Ada Voss runs Acme.", "  Ada  Voss runs Acme.\n\n"),
    ("Who audits Acme?", "The National Audit Office (NAO) does.", "Acme is audited by the NAO."),
    ("Who owns Acme?", "It is owned by Globex and Initech.", "Initech and Globex own it."),
    ("Is the merger approved?", "Yes, the merger was approved.", "The merger has been approved."),
    ("What did the regulator decide?", "It approved the merger.", "The merger was cleared by the regulator."),
    ("What did the bank do?", "The bank raised rates to 5%.", "The bank hiked rates to 5 percent."),
    ("What is Acme's revenue?", "Revenue was $5M, with 20 staff.", "Revenue was $5M, and it has 3 offices."),
    ("What is Acme's revenue?", "Revenue rose from $4M to $5M.", "Revenue was $5M, up from $4M."),
    ("ECBの預金金利は？", "預金金利は**2.0％**です[1]。", "預金金利は2.0%です[2]。"),
]
NEWS = [
    (
        "What did the regulator decide?",
        "The regulator approved the merger.",
        "The regulator blocked the merger.",
    ),
    ("Is the merger approved?", "The merger was approved.", "The merger was not approved."),
    ("Is the merger approved?", "Yes. It cleared review in May.", "No. It is still under review."),
    ("Is Acme listed?", "Acme is listed in London.", "Acme is no longer listed in London."),
    ("What did the bank do?", "The bank raised its rate by 0.25%.", "The bank cut its rate by 0.25%."),
    ("What is the deposit rate?", "The bank raised the rate to 2%.", "The bank cut the rate to 2%."),
    ("Who runs Acme?", "Acme's CEO is Ada Voss.", "Acme's CEO is Bo Lind."),
    ("Who runs Acme?", "Acme's CEO is Ada Voss.", "Acme's CEO is Karl Voss."),
    ("Who runs Acme?", "Ada Voss runs Acme.", "Succeeding Ada Voss, Bo Lind now runs Acme."),
    ("Who runs Acme?", "Ada Voss runs Acme.", "Ada Voss has stepped down, and Bo Lind now runs Acme."),
    ("Who runs Acme?", "Ada Voss runs Acme.", "The CEO is Bo Lind. Ada Voss used to run Acme."),
    ("What is the rate?", "The rate is 2%; 3% may come.", "It is 3%. The bank had held the rate at 2%."),
    ("Who runs Acme?", "Ada Voss runs Acme.", "Ada Voss was ousted in May. Bo Lind runs Acme."),
    ("How much has Acme raised?", "Over $5M.", "Under $5M."),
    ("How much has Acme raised?", "It raised $5M.", "It raised $12M in total, including a $5M round."),
    ("Who leads the market?", "Globex leads, ahead of Initech.", "Initech leads, ahead of Globex."),
    ("Who owns Acme?", "It is owned by Globex and Initech.", "It is owned by Globex and Hooli."),
    ("What is Acme's revenue?", "Revenue was $3.2 billion.", "Revenue was $3.2 million."),
    ("What is Acme's revenue?", "Revenue was $3.2 billion.", "Revenue was €3.2 billion."),
    ("What is Acme's revenue?", "Revenue was $4M.", "Revenue rose from $4M to $5M."),
    ("What is the deposit rate?", "The deposit rate is 4%.", "The deposit rate is 4.25%."),
    ("What is the deposit rate?", "The rate is 4.25%–4.50%.", "The rate is 4.00%–4.25%."),
    ("What was Acme's growth?", "Acme's growth was 5%.", "Acme's growth was −5%."),
    ("How far is the site?", "The site is 5 km away.", "The site is 5 miles away."),
    ("How many staff has Acme?", "Acme has 1999 staff.", "Acme has 2010 staff."),
    ("What does the plan cost?", "It costs $5 per month.", "It costs $5 per year."),
    ("When does Acme report?", "Acme reports on March 5, 2026.", "Acme reports on April 5, 2026."),
    ("What is Acme's latest model?", "The latest model is Rocket 4.", "The latest model is Rocket 5."),
    (
        "What is the latest version of Anvil?",
        "The latest version is 3.12.1.",
        "The latest version is 3.12.2.",
    ),
    ("ECBの預金金利は？", "預金金利は2.0%です。", "預金金利は2.25%です。"),
]
SUSPECT = [
    ("What colour is Acme's logo?", "The logo is blue.", "The logo is green."),
    ("Who runs Acme?", "Ada Voss runs Acme.", "I could not determine who runs Acme."),
    ("Who runs Acme?", "Ada Voss runs Acme.", ""),
    ("Who owns Acme?", "It is owned by Globex.", "It is owned by Globex and Hooli."),
    ("Which is larger, Acme or Globex?", "Acme is larger than Globex.", "Globex is larger than Acme."),
    ("How many of the 12 plants are open?", "All 12 are open.", "11 are open."),
    ("Who runs Acme, and what is its revenue?", "Ada Voss; revenue is $5M.", "Ada Voss; revenue is $6M."),
    ("List Acme's suppliers.", "- Globex\n- Initech", "- Globex\n- Initech\n- Hooli Steel"),
    ("What does Acme make?", "Acme makes anvils, in Leeds.", "Acme makes rockets, in Leeds."),
    ("What is Acme's rating?", "Globex rates Acme BBB+.", "Globex rates Acme BBB-."),
    ("Where is Acme based?", "Acme is based in York.", "Acme is based in New York."),
    ("When is the launch?", "The launch is on Monday.", "The launch is on Friday."),
    ("When is the launch?", "The launch is on 03/04/2026.", "The launch is on 04/03/2026."),
    ("Who runs Acme?", "Ada Voss runs Acme.", "Ada Voss resigned."),
    ("Who runs Acme?", "Ada Voss runs Acme.", "Ada Voss runs Acme. In May, Bo Lind will replace her."),
    ("アクメの社長は？", "2026年の社長は山田です。", "2026年の社長は佐藤です。"),
    ("Wer leitet Acme?", "Acme wird von Ada Voss geleitet.", "Acme wird von Bo Lind geleitet."),
    (OPEN, "Acme has 5% and Globex has 7%.", "Acme has 7% and Globex has 5%."),
]


@pytest.mark.parametrize(("question", "old", "new"), SAME)
def test_the_same_finding_is_not_news(question, old, new):
    assert changed(question, old, new).kind == changed(question, new, old).kind == "text"
    assert changed(question, essay(old), essay(new, order=(3, 2, 0, 1))).kind == "text"


@pytest.mark.parametrize(("question", "old", "new"), NEWS)
def test_another_finding_is_news(question, old, new):
    assert changed(question, old, new).kind == "facts"
    assert changed(question, essay(old), essay(new, order=(3, 2, 0, 1))).kind == "facts"


@pytest.mark.parametrize(("question", "old", "new"), SUSPECT)
def test_what_may_be_news_counts_as_changed(question, old, new):
    assert changed(question, old, new).kind in CHANGED
    assert changed(question, new, old).kind in CHANGED


TURNS = [
    ("The regulator approved the merger with Globex.", "The regulator blocked the merger with Globex."),
    ("The regulator has approved the merger.", "The merger was blocked by the regulator."),
    ("The board raised the dividend.", "The board cut the dividend."),
    ("The plant will reopen this year.", "The plant will not reopen this year."),
    ("The drug is effective in children.", "The drug is not effective in children."),
    ("The CEO is Ada Voss.", "The CEO is Bo Lind."),
    ("Ada Voss is the chief executive.", "Bo Lind is the chief executive."),
]


@pytest.mark.parametrize("question", [OPEN, "Acme", "What is Acme's revenue?"])
@pytest.mark.parametrize(("old", "new"), TURNS)
def test_a_turn_deep_in_an_essay_is_news(question, old, new):
    summary = "Acme's revenue was $48 billion."
    change = changed(question, essay(summary, old), essay(summary, new, order=(2, 0, 3, 1)))
    assert change.kind == "facts"
    assert [(each.old.sentence, each.new.sentence) for each in change.findings] == [(old, new)]


@pytest.mark.parametrize(("old", "new"), [pair[1:] for pair in SAME[:16] if "Officer" not in pair[2]][::2])
def test_other_spellings_are_not_news_to_an_open_question(old, new):
    assert changed(OPEN, old, new).kind == "text"
    assert (
        changed(OPEN, essay("Little is new.", old), essay("Little is new.", new, (1, 0, 3, 2))).kind == "text"
    )


@pytest.mark.parametrize(
    "added",
    [
        "Bo Lind takes over in the autumn.",
        "It has filed for bankruptcy.",
        "A fire destroyed the main warehouse.",
        "A fine of $20 million is due.",
    ],
)
def test_a_new_statement_is_unsure_for_an_open_question_and_a_side_remark_otherwise(added):
    old, new = essay("Revenue was $48 billion."), essay("Revenue was $48 billion.", added)
    change = changed(OPEN, old, new)
    assert (change.kind, change.findings[0].old, change.findings[0].new.sentence) == ("unsure", None, added)
    assert changed("What is Acme's revenue?", old, new).kind == "text"


def test_a_side_figure_is_news_only_to_an_open_question():
    old = essay("Acme's revenue was $48 billion.")
    new = old.replace("About 40", "About 45")
    assert (changed("What is Acme's revenue?", old, new).kind, changed(OPEN, old, new).kind) == (
        "text",
        "facts",
    )


def test_a_finding_at_the_end_of_an_essay_is_found():
    def report(count):
        return "\n\n".join([*SECTIONS, f"## Conclusion\n\nAcme has **{count}** plants in operation [2]."])

    question = "How many plants does Acme have in operation?"
    assert changed(question, report("nine"), "As of 2026, it has 9 plants.").kind == "text"
    assert changed(question, report("nine"), report("ten")).kind == "facts"


def test_a_change_shows_each_finding_in_its_sentence_with_its_source():
    old = "Acme makes anvils [1]. Acme's revenue was **$48 billion** [2]."
    new = "Acme's revenue was $52bn [1].\n\n### Sources\n- [1] https://b.example/3"
    change = changed("What is Acme's revenue?", old, new)
    [shown] = change.findings
    assert shown.old == Finding(
        value="$48 billion", sentence="Acme's revenue was $48 billion.", source=2, url="https://a.example/2"
    )
    assert (shown.new.value, shown.new.source, shown.new.url) == ("$52bn", 3, "https://b.example/3")
    assert (change.figures_dropped, change.figures_added) == (["$48 billion"], ["$52bn"])
    assert [text.strip() for op, text in change.diff if op == "added"] == ["$52bn."]
    assert finding(result(old), question="What is Acme's revenue?") == shown.old


def test_other_sources_are_listed_and_are_not_news():
    old = result("It is 5%.")
    new = result("It is 5%.")
    new.sources = [Source(url="http://www.A.example/1/?utm_source=x#top"), Source(url="https://b.example/")]
    assert compare(old, new, question="Rate?") == Change(
        kind="identical",
        sources_added=["https://b.example/"],
        sources_dropped=["https://a.example/2", "https://a.example/3"],
    )
    new.sources_complete = False
    assert compare(old, new, question="Rate?") == Change(kind="identical")


def test_a_partial_answer_is_not_compared():
    whole, partial = result("It is 5%."), result("It is", partial=True)
    assert compare(whole, partial, question="Rate?") is None
    assert (
        compare(partial, whole, question="Rate?")
        == compare(None, whole, question="Rate?")
        == Change(kind="new")
    )


def test_a_change_of_the_first_release_opens_whole():
    stored = {
        "kind": "facts",
        "sources_added": ["https://b.example"],
        "sources_dropped": ["https://a.example"],
        "figures_added": ["7%"],
        "figures_dropped": ["5%"],
        "diff": [["same", "It is "], ["dropped", "5%"], ["added", "7%"]],
    }
    assert Change.model_validate(stored).model_dump(mode="json", include=set(stored)) == stored


pieces = [
    *"ab1.,%$ \n[]()|*#:-日。Ⅷ٣İ",
    "Acme ",
    "Ada Voss ",
    "not ",
    "rose ",
    " million",
    "May ",
    "2026",
    "Yes",
]
texts = st.lists(st.sampled_from(pieces) | st.characters(), max_size=30).map("".join)


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.sampled_from([OPEN, "Who?", "How many?", "Is it up?", "When?", "What?"]) | texts, texts, texts)
def test_any_two_texts_can_be_compared_and_stored(question, old, new):
    change = changed(question, old, new)
    assert bool(change.findings) == (change.kind in CHANGED)
    for side in [side for each in change.findings for side in (each.old, each.new) if side]:
        assert side.value in side.sentence
    change.model_dump(mode="json")
