import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from upath import UPath

from brime_common.batch.reader import MAX_BYTES, MAX_LINES, MAX_QUESTIONS, read_questions
from brime_common.errors import InvalidInput

TWO = [{"question": "Who won?", "depth": "deep"}, {"question": "Café prices"}]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")

    def write_and_read(name, content, **keywords):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_questions(folder / name, **keywords)

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        "question,depth\nWho won?,deep\nCafé prices,\n",
        "question,depth\nWho won?,deep\nCafé prices",
        "\ufeffquestion,depth\r\nWho won?,deep\r\nCafé prices,\r\n",
        "question,depth\rWho won?,deep\rCafé prices,\r",
        "question;depth\nWho won?;deep\nCafé prices;\n",
        "question\tdepth\nWho won?\tdeep\nCafé prices\t\n",
        "sep=;\nquestion;depth\nWho won?;deep\nCafé prices;\n",
        " QUESTION , Depth (optional) \n Who won? , DEEP \nCafé prices, \n",
        "query,depth\n\n,\nWho won?,deep\nCafé prices,\n , \n\n",
        "question,depth,,\nWho won?,deep,,\nCafé prices,,,\n",
        "question,depth\nWho won?,deep,,\nCafé prices,,,\n",
        "Morning list, week 3\n\nquestion;depth\nWho won?;deep\nCafé prices;\n",
        "Questions,\n,\nquestion,depth\nWho won?,deep\nCafé prices,\n",
        ",question,depth\n0,Who won?,deep\n1,Café prices,\n",
        '#,"Notes\nto self",question,depth\n1,"a, b",Who won?,deep\n2,,Café prices,\n',
        '# my list\nquestion,depth\n# "Later?,deep\nWho won?,deep\nCafé prices,\n',
        "question,depth,cost\nWho won?,deep,5\nCafé prices,,5\nTotal,,10\n",
        "question,depth\nWho won?,deep\n\ufeffquestion,depth\nCafé prices,\n",
    ],
)
def test_tables_as_people_and_spreadsheets_save_them(read, content):
    assert read("list.CSV", content) == TWO


def test_options_arrive_typed_and_ids_stay_text(read):
    content = "ID\tQuestion\tMax Rounds\tFast\tTime-range\n007\tWho won?\t3\tTRUE\tWeek\n"
    expected = {"id": "007", "question": "Who won?", "max_rounds": 3, "fast": True, "time_range": "week"}
    assert read("list.tsv", content) == [expected]


def test_a_quoted_cell_keeps_its_lines(read):
    content = 'question,notes\r\n"Compare:\r\n\r\n# ""A"", B",x\r\n'
    assert read("list.csv", content) == [{"question": 'Compare:\n\n# "A", B'}]


def test_a_single_column_keeps_commas_and_semicolons(read):
    items = read("list.csv", 'question\nTea, rice; or oats?\n"Rye, then?"\nA 5" screen\n')
    assert [item["question"] for item in items] == ["Tea, rice; or oats?", "Rye, then?", 'A 5" screen']


def test_a_single_column_skips_comments_and_rows_of_delimiters(read):
    assert read("list.csv", "question\n,;\n#\n## Cars,\nWhy?\n") == [{"question": "Why?"}]


def test_text(read):
    content = '\ufeff# news\r\n\r\n  Tea, or "rice"?  \r\n#1 car\r[Urgent] a\u2028b\x85c\nTotal\n'
    questions = [item["question"] for item in read("list.txt", content)]
    assert questions == ['Tea, or "rice"?', "#1 car", "[Urgent] a\u2028b\x85c", "Total"]


@pytest.mark.parametrize("markers", [("1. ", "2. "), ("9)\t", "10)\t"), ("- ", "- "), ("• ", "*  ")])
def test_a_list_in_text_asks_the_same_as_plain_lines(read, markers):
    assert read("list.txt", "{}Who won?\n{}Café prices\n".format(*markers)) == [
        {"question": "Who won?"},
        {"question": "Café prices"},
    ]


@pytest.mark.parametrize(
    "content",
    [
        "Tea prices\niPhone sales?\n",
        "tea prices\nwho won?\n",
        "Tea prices\nrice prices\n",
        "1. FC Köln\nBayern\n",
        "Tea prices\n\nRice prices\n\nOat prices\n",
        "Compare them.\n\nWhy?\nWho?\n",
    ],
)
def test_text_that_only_resembles_a_list_or_a_title(read, content):
    assert [item["question"] for item in read("list.txt", content)] == list(filter(None, content.split("\n")))


def test_json_lines(read):
    content = '{"Query": "Who won?", "depth": "deep", "topic": null, "notes": {}}\n\n# off\n"Café prices"\n'
    assert read("list.jsonl", content) == TWO
    assert read("list.ndjson", '{"question": "Why?", "id": 0}') == [{"question": "Why?", "id": "0"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "metadata,problem,answer\n\"{'topic': 'Art'}\",Who won?,She\n{},Café prices,3\n"),
        ("a.tsv", "\tPrompt\tAnswer\n0\tWho won?\tShe\n1\tCafé prices\t3\n"),
        ("a.csv", "text\nWho won?\nCafé prices\n"),
        ("a.csv", "text,question\nA passage,Who won?\nAnother,Café prices\n"),
        ("a.csv", "question,topic\nWho won?,Sports\nCafé prices,Food & drink\n"),
        ("a.csv", "question,topics,note,note\nWho won?,Sports,a,b\nCafé prices,Food,c,d\n"),
        ("a.jsonl", '{"prompt": "Who won?", "options": ["A", "B"]}\n{"prompt": "Café prices"}'),
        ("a.json", '["Who won?", {"question": "Café prices"}]'),
        ("a.json", json.dumps([{"problem": "Who won?"}, {"problem": "Café prices"}], indent=2)),
        ("a.json", json.dumps({"name": "Mine", "questions": ["Who won?", "Café prices"]}, indent=2)),
        ("a.json", json.dumps({"examples": [{"text": "Who won?"}, {"text": "Café prices"}]})),
    ],
)
def test_files_in_the_layouts_of_published_benchmarks(read, name, content):
    assert read(name, content) == [{"question": "Who won?"}, {"question": "Café prices"}]


def test_a_topic_column_is_the_option_only_if_it_holds_brimes_topics(read):
    assert read("a.csv", "question,topic\nTea,news\n") == [{"question": "Tea", "topic": "news"}]
    own = read("a.csv", "question,topic\nWhy?,Finance\nWho?,Art\nHow?,Sports\n")
    assert own == [{"question": "Why?"}, {"question": "Who?"}, {"question": "How?"}]


def test_a_finished_sentence_is_not_cut_short(read):
    assert read("a.csv", "question,answer\nName the largest maker., CATL\n") == [
        {"question": "Name the largest maker."}
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Week 3\nquestion,Follow up,depth\nWho?,Why?,deep\n"),
        ("a.jsonl", '{"question": "Who?", "follow_up": "Why?", "depth": "deep"}'),
    ],
)
def test_column_names_the_questions(read, name, content):
    assert read(name, content, column="follow up") == [{"question": "Why?", "depth": "deep"}]
    with pytest.raises(InvalidInput, match="no 'ask' column; found 'question'"):
        read(name, content, column="ask")


def test_with_a_template_every_column_but_id_is_data(read):
    content = "Watch list\n\nID;company;depth;Topic;staff\n007;Acme, Inc.;shallow;news;\n8;Total;;;N/A\n"
    assert read("a.csv", content, template="Who runs {company}?") == [
        {"id": "007", "company": "Acme, Inc.", "depth": "shallow", "Topic": "news", "staff": ""},
        {"id": "8", "company": "Total", "depth": "", "Topic": "", "staff": "N/A"},
    ]
    rows = [{"company": "Acme", "staff": 5, "tags": {"a": [None]}}]
    assert read("a.json", json.dumps(rows), template="{company}") == rows
    assert read("a.txt", "Acme\neBay\n", template="{company}") == [{"company": "Acme"}, {"company": "eBay"}]


@pytest.mark.parametrize(
    ("name", "content", "keywords", "cause"),
    [
        ("a.csv", "firm,city\nAcme,Oslo\n", {}, "no 'company' column; found 'firm', 'city'"),
        ("a.csv", "company,staff\nAcme,5\nTotal,9\n", {}, "may be a total"),
        ("a.csv", "company,staff\nAcme, Inc.,5\n", {}, "has no name"),
        ("a.csv", "id,company\n1,Acme\n2,\n", {}, "line 3: no question, as 'company' is blank"),
        ("a.txt", "company\nAcme\n", {}, "looks like a table"),
        ("a.csv", "company\nAcme\n", {"column": "company"}, "only one of the two"),
    ],
)
def test_rows_for_a_template_that_are_refused(read, name, content, keywords, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(name, content, template="Who runs {company}?", **keywords)


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.csv", "question,depth\nWhy?,deep\nTea, rice?,deep\n", 3, "has no name"),
        ("a.csv", "question,,\nTea, or rice?,\n", 2, "has no name"),
        ("a.csv", "question,notes\nCompare tea, rice and oats\n", 2, "may go on"),
        ("a.csv", "question,notes\nTea,rice or oats?,\n", 2, "may go on"),
        ("a.csv", "question,notes\nTowns of 1,000 people\n", 2, "may go on"),
        ("a.csv", 'question,id\nWhy?,1\n"Who?,2\nHow?,3\n', 3, "unclosed quote"),
        ("a.csv", 'question,id\n"Who?,2\n"How?",3\n', 2, "unclosed quote"),
        ("a.csv", 'question\n"Who?\n' + "Why?\n" * 30_000, 2, "unclosed quote"),
        ("a.csv", "Question,query\nWhy?,Who?\n", 2, "two question columns"),
        ("a.csv", "question,depth,Depth\nWhy?,,\n", 2, "two depth columns"),
        ("a.csv", "question,depht\nWhy?,deep\n", 2, "misspelt 'depth'"),
        ("a.csv", "Title\nquestion,max_round\nWhy?,2\n", 3, "misspelt 'max_rounds'"),
        ("a.csv", 'question,depth\n"Two\nlines",deep\nWhy?,shallow\n', 4, "depth"),
        ("a.csv", "id,question\n1,Why?\n2,\n", 3, "no question"),
        ("a.csv", "question,id\nWhy?,1\n\nExported on Monday,\n", 4, "footnote"),
        ("a.csv", "question\nWhy?\nTotal\n", 3, "may be a total"),
        ("a.csv", "question,id\nTotal,1\nShell,2\n", 2, "may be a total"),
        ("a.csv", "question\nWhy?\tdeep\n", 2, "has no name"),
        ("a.csv", "\nWhy?\nWho?\n", 2, "no question column"),
        ("a.csv", "Why?\nquestion\nWho?\n", 1, "above the header"),
        ("a.csv", "Question\nid,question\n1,Why?\n", 2, "header"),
        ("a.csv", "question\n#REF!\n", 2, "#REF!"),
        ("a.csv", "id,question\n1,N/A\n", 2, "not a question"),
        ("a.csv", "question\nWhy?\n".encode("utf-16"), 1, "Save it as UTF-8"),
        ("a.csv", "question\nWhy?\n".encode("utf-16-le"), 1, "Save it as UTF-8"),
        ("a.csv", b"\xef\xbb\xbfquestion\rWhy?\r\xe9\r", 3, "Save it as UTF-8"),
        ("a.txt", "id,question\n1,Why?\n", 1, "header of a table"),
        ("a.txt", "Why?\tdeep\n", 1, "table"),
        ("a.txt", '{"question": "Why?"}\n', 1, "JSON"),
        ("a.txt", '[\n"Why?"\n]', 1, "JSON"),
        ("a.txt", '"Two\nlines"', 1, "unclosed quote"),
        ("a.txt", "Why?\n#Who?\n", 2, "comment or a question"),
        ("a.txt", "# of cars sold\n", 1, "comment or a question"),
        ("a.txt", "Morning list\nWhy?\nWho?\n", 1, "may be a title"),
        ("a.txt", "# mine\nMorning list\n\nTea prices\nRice prices\n", 2, "may be a title"),
        ("a.txt", "Morning list\n- Tea prices\n", 1, "may be a title"),
        ("a.txt", "Why?\n\nEnergy:\nWho?\n", 3, "may be a title"),
        ("a.txt", "Why?\n-----\n", 2, "not a question"),
        ("a.txt", "Why?\n" + "a" * 20_001, 2, "question"),
        ("a.json", '[\n"Why?"\n"Who?"]', 3, "not valid JSON"),
        ("a.jsonl", '["Why?", "So."]\n["Who?", "She."]', 2, "not valid JSON"),
        ("a.jsonl", '{"question": "Why?"}\n{"text": "A note"}', 2, "no question column; found 'text'"),
        ("a.csv", "question,notes\nTea,rice\n", 2, "may go on"),
        ("a.csv", "question,topic\nTea,rice\n", 2, "may go on"),
        ("a.csv", "question,notes\nWho sells more tea,India or China?\n", 2, "may go on"),
        ("a.csv", "question,notes\nCompare Apple Inc., Dell and HP\n", 2, "may go on"),
        ("a.csv", "question;notes\nCompare tea; rice; oats\n", 2, "has no name"),
        ("a.csv", "question,topic\nWhy?,news\nWho?,finanse\n", 3, "topic"),
        ("a.csv", "question,depth\nWhy?,3\n", 2, "With template="),
        ("a.csv", "prompt,text\nWhy?,So.\n", 2, "column="),
        ("a.csv", "Title\nask;answer\nWhy?;So.\n", 2, "found 'ask', 'answer'. Name one with column="),
        ("a.txt", "Why?\nWhich carmakers sold the most\nelectric cars in 2025?\n", 2, "next line"),
        ("a.txt", "Which carmakers lead in\nEurope?\nWhy?\n", 1, "next line"),
        ("a.txt", "1. Why?\n2. Which carmakers sold\n   most cars?\n", 2, "next line"),
        ("a.txt", "Compare the prices of tea,\nrice and oats\n", 1, "next line"),
        ("a.jsonl", '"Why?"\n{\n"question": "Who?"}', 2, "not valid JSON"),
        ("a.jsonl", '{"a":' * 100_000, 1, "not valid JSON"),
        ("a.jsonl", "5", 1, "neither an object nor a string"),
        ("a.jsonl", '{"question": " "}', 1, "blank"),
        ("a.jsonl", '{"question": 5}', 1, "not a string"),
        ("a.jsonl", r'"\ud800"', 1, "question"),
        ("a.jsonl", '{"question": "Why?", "question": "Who?"}', 1, "same key twice"),
        ("a.jsonl", '{"question": "Why?", "topics": "news"}', 1, "misspelt 'topic'"),
        ("a.jsonl", '{"question": "Why?", "options": {"depth": "deep"}}', 1, "beside"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_refusal_names_the_file_the_line_and_the_cause(read, name, content, line, cause):
    with pytest.raises(InvalidInput) as refusal:
        read(name, content)
    place, _, message = str(refusal.value).partition(f", line {line}: ")
    assert place.endswith(name)
    assert cause in message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "# nothing\n\n", "no questions"),
        ("a.csv", "", "no questions"),
        ("a.csv", "question,depth\n,\n", "no questions"),
        ("a.XLSX", b"PK\x03\x04", "CSV UTF-8"),
        ("a.yaml", "- Why?", ".yaml files are not read"),
    ],
)
def test_files_without_readable_questions(read, name, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(name, content)


@pytest.mark.parametrize(
    ("unit", "count", "cause"),
    [
        (b"a", MAX_BYTES + 1, "64 MiB"),
        (b"a", 2_000_000, "at most 20000 characters"),
        (b"\n", MAX_LINES + 1, "lines"),
        (b"Why?\n", MAX_QUESTIONS + 1, "100,000 questions"),
    ],
)
def test_limits(read, unit, count, cause):
    with pytest.raises(InvalidInput, match=cause):
        read("big.txt", unit * count)


def test_paths_that_cannot_be_opened(tmp_path):
    with pytest.raises(InvalidInput, match="no such file"):
        read_questions(tmp_path / "missing.txt")
    with pytest.raises(InvalidInput, match="cannot be read"):
        read_questions(tmp_path)
    with pytest.raises(InvalidInput, match="cannot be read"):
        read_questions("nonesuch://bucket/list.txt")


def test_an_object_store_url():
    file = UPath("memory://reader/list.txt")
    file.write_text("Why?\n")
    assert read_questions(str(file)) == read_questions(file) == [{"question": "Why?"}]
    file.unlink()


def test_importing_the_reader_does_not_import_upath():
    code = "import sys, brime_common.batch.reader; sys.exit('upath' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


seeded = settings(derandomize=True, max_examples=150, database=None, deadline=None)
awkward = st.sampled_from(',;|\t\n"# \u2028\x85') | st.characters(codec="utf-8", min_codepoint=32)
questions = st.lists(st.text(awkward, max_size=20).map("Is {} so?".format), min_size=1, max_size=4)


@seeded
@given(questions, st.sampled_from(",;\t"), st.permutations(["question", "id", "notes"]))
def test_written_questions_are_read_back(read, texts, delimiter, columns):
    items = [{"question": text, "id": f"q{number}"} for number, text in enumerate(texts)]
    table = io.StringIO()
    writer = csv.DictWriter(table, columns, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(items)
    assert read("written.csv", table.getvalue()) == items
    assert read("written.jsonl", "\n".join(json.dumps(item, ensure_ascii=False) for item in items)) == items


fragments = st.sampled_from(["question", "depth", "id", "sep=", "Why?", "Total", *',;\t\n\r"#{}[]: 1\ufeff'])


@seeded
@given(st.sampled_from(["a.txt", "a.csv", "a.jsonl"]), st.lists(fragments, max_size=20).map("".join))
def test_any_content_gives_questions_or_a_refusal(read, name, content):
    try:
        items = read(name, content)
    except InvalidInput:
        return
    assert items
    assert all(item["question"].strip() for item in items)


def test_the_manuals_table_reads_as_it_says(read):
    manual = (Path(__file__).parents[3] / "docs/question-files.md").read_text()
    first, _ = read("questions.csv", manual.split("```csv\n")[1].split("```")[0])
    assert first == json.loads(manual.split("\n# [")[1].split(", ...")[0])
