"""Rows in, through a template; typed values, changes and tables out."""

import csv
import json
import sqlite3
from collections import namedtuple
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from brime_common import InvalidInput, read_results
from brime_common.batch.batch import Batch
from brime_common.testing import Plan, truth

TEMPLATE = "Who runs {company}?"
FIELDS = {"ceo": "text", "funding": "number", "announced": "date"}
ACME = [{"id": "acme", "company": "Acme"}]


def table_of(manifest):
    with Path(manifest.results_csv).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def day(run_batch, simulator):
    """Runs a day whose answer is these lines, and returns the changes of its fields."""

    def run(answer, **options):
        simulator.plan(Plan(answer=answer))
        (row,) = read_results(run_batch(ACME, template=TEMPLATE, **{"fields": FIELDS, **options}))
        assert (row.change.kind == "facts") == bool(row.change.fields)
        return [(each.name, each.old, each.new) for each in row.change.fields]

    return run


def test_each_real_change_of_an_inline_watch_is_reported_once(run_batch, simulator):
    simulator.configure(job_ids=False, essays=True)
    companies = [{"id": f"c{number}", "company": f"Company {number}"} for number in range(12)]
    changed = 0
    for day in range(3):
        simulator.configure(day=day)
        manifest = run_batch(companies, template=TEMPLATE, fields=FIELDS)
        for row in read_results(manifest):
            told = truth(row.question, day, FIELDS)
            assert row.fields == told.stated
            assert all(row.field_sources[name] for name, value in row.fields.items() if value is not None)
            assert [each.name for each in row.change.fields] == (list(told.changed_fields) if day else [])
            assert (row.data["company"] in manifest.digest) >= bool(row.change.fields)
        changed += manifest.changed
    assert changed


def test_a_value_that_goes_unknown_is_no_change_and_stays_the_baseline(day):
    day("ceo: Ada Lind")

    assert day("It is hard to say.\n\nceo: unknown") == []
    assert day("ceo: ADA LIND") == []
    assert day("ceo: unknown") == []
    assert day("ceo: Bo Berg") == [("ceo", "Ada Lind", "Bo Berg")]


def test_drift_adds_up(day):
    moves = [day(f"funding: {value}", tolerance={"funding": "5%"}) for value in (100, 103, 106, 109)]

    assert moves == [[], [], [("funding", 100, 106)], []]


def test_an_added_field_keeps_the_history_of_the_others(day):
    day("ceo: Ada Lind", fields={"ceo": "text"})

    assert day("ceo: Bo Berg\nfunding: 5") == [("ceo", "Ada Lind", "Bo Berg")]


def test_a_service_that_ignores_the_request_is_named_loudly(run_batch, simulator, caplog):
    simulator.configure(ignore_fields=True)
    notices = []

    manifest = run_batch(ACME, template=TEMPLATE, fields=FIELDS, on_notice=notices.append)

    assert manifest.fields_ignored == 1
    for place in (caplog.text, notices[-1], manifest.digest, Path(manifest.report_html).read_text()):
        assert "ignored the request for fields" in place


def test_a_failing_extractor_fails_the_run_and_costs_no_answer(run_batch, fail_batch, simulator, tmp_path):
    options = {"template": TEMPLATE, "fields": FIELDS, "run": "r", "allow_failures": True}
    error = fail_batch(ACME, extractor=lambda result: 1 / 0, **options)
    assert (error.code, type(error.__cause__)) == ("extractor_failed", ZeroDivisionError)

    manifest = run_batch(ACME, extractor=lambda result: {"ceo": result.query}, **options)

    assert (read_results(manifest)[0].fields["ceo"], len(simulator.charges)) == ("Who runs Acme?", 1)
    with pytest.raises(InvalidInput, match="extractor: this run's values came from one"):
        Batch.open(tmp_path, run="r").read()


def test_a_databases_rows_are_carried_through(run_batch):
    Company = namedtuple("Company", "ID company depth founded value")
    rows = [
        Company(7, "A {b}", 3, date(2020, 1, 2), Decimal("1.50")),
        Company(8, "C", None, None, float("nan")),
    ]

    first, second = read_results(run_batch(rows, template="{{Who}} runs {Company} (no. {id})?"))

    assert (first.id, first.question, first.options) == ("7", "{Who} runs A {b} (no. 7)?", {})
    assert first.data == {"company": "A {b}", "depth": 3, "founded": "2020-01-02", "value": "1.50"}
    assert second.data["value"] is None


def test_sqlites_own_rows(run_batch):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    rows = database.execute("select 'Acme' as company").fetchall()
    database.close()

    assert read_results(run_batch(rows, template=TEMPLATE))[0].question == "Who runs Acme?"


def test_a_file_is_read_with_a_template_or_a_column(run_batch, tmp_path):
    path = tmp_path / "companies.csv"
    path.write_text("id,company,topic\nacme,Acme?,robots\n")

    (row,) = read_results(run_batch(path, template="Who runs {company}"))
    assert (row.id, row.question, row.data["topic"]) == ("acme", "Who runs Acme?", "robots")
    assert read_results(run_batch([{"prompt": "Why?", "notes": "x"}], column="prompt"))[0].question == "Why?"
    path.write_text("ask,notes\nWhy?,x\n")
    assert read_results(run_batch(path, column="ask"))[0].question == "Why?"


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (
            ACME,
            {"template": "Who runs {firm}?"},
            "question 1: template: no column is named 'firm'; found id, company",
        ),
        (ACME, {"template": "Who runs {company.__class__}?"}, "no column is named"),
        (ACME, {"template": "Who runs it?"}, "template: names no column"),
        (
            [*ACME, {"company": None}],
            {"template": TEMPLATE},
            "question 2: template: the column 'company' is empty",
        ),
        (["Acme"], {"template": TEMPLATE}, "must be a row with named columns"),
        ([("Acme",)], {"template": TEMPLATE}, "must be a row with named columns"),
        ([{"company": object()}], {"template": TEMPLATE}, "cannot be stored as JSON"),
        (ACME, {"template": TEMPLATE, "column": "company"}, "column: a template makes the question"),
        (["A?"], {"fields": {"ceo": "person"}}, "fields.ceo"),
        (["A?"], {"fields": FIELDS, "tolerance": {"debt": 1}}, "tolerance"),
        (["A?"], {"extractor": print}, "extractor: needs fields"),
        (["A?"], {"fields": FIELDS, "extractor": "model"}, "extractor"),
    ],
)
def test_a_mistake_is_refused_before_sending(run_batch, simulator, rows, options, message):
    with pytest.raises(InvalidInput, match=message):
        run_batch(rows, **options)
    assert not simulator.requests


def test_the_csv_has_one_flat_row_for_each_question(run_batch, simulator):
    answer = "ceo: Åsa [1]\nfunding: -5\nannounced: 3 May 2026"
    simulator.plan(Plan(answer=answer, sources=[{"url": "https://example.com/a"}]), match="Acme")
    simulator.plan(Plan(outcome="timeout"), match="Globex")
    rows = [{**ACME[0], "status": "client", "ceo": "old"}, {"company": "Globex"}]

    acme, globex = table_of(run_batch(rows, template=TEMPLATE, fields=FIELDS, allow_failures=True))

    assert acme == {
        "id": "acme",
        "company": "Acme",
        "data_status": "client",
        "data_ceo": "old",
        "question": "Who runs Acme?",
        "status": "answered",
        "ceo": "Åsa",
        "funding": "-5",
        "announced": "2026-05-03",
        "sources": "https://example.com/a",
        "change": "new",
        "changed_fields": "",
        "error": "",
    }
    assert (globex["status"], globex["ceo"], globex["error"]) == ("failed", "", "timeout")


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_cell_can_become_a_formula(run_batch, delimiter):
    attacks = [
        "=1+1",
        "+A1",
        "-1+A1",
        "@SUM(A1)",
        "\t=1+1",
        "\r=1+1",
        " =1+1",
        "＝1+1",
        'x";=1+1',
        "x\n=1+1",
        "a,=b",
    ]
    rows = [{"id": f"={number}", "company": attack, attack: 1} for number, attack in enumerate(attacks)]

    manifest = run_batch(
        rows, template="{company} who?", fields={"ceo": "text"}, extractor=lambda r: {"ceo": r.query}
    )

    with Path(manifest.results_csv).open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for line in csv.reader(file, delimiter=delimiter) for cell in line]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))] == []
    assert [row.data["company"] for row in read_results(manifest)] == attacks


def test_results_are_read_typed_from_a_manifest_or_a_path(run_batch, simulator):
    simulator.plan(Plan(answer="ceo: 2026-05-03\nannounced: 3 May 2026"))
    manifest = run_batch(ACME, template=TEMPLATE, fields=FIELDS)

    for source in (manifest, json.loads(manifest.model_dump_json()), manifest.results, Path(manifest.path)):
        assert read_results(source)[0].fields == {
            "ceo": "2026-05-03",
            "funding": None,
            "announced": date(2026, 5, 3),
        }
    with pytest.raises(InvalidInput, match="holds no finished run"):
        read_results(Path(manifest.path).parent)
    Path(manifest.results).write_text("{")
    with pytest.raises(InvalidInput, match="has 0 of 1 rows"):
        read_results(manifest)
