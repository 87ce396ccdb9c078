import json
import shlex
import sys
from pathlib import Path

import pytest

from brime_common import read_results
from brime_common.batch.options import BatchOptions
from brime_common.cli import main
from brime_common.engine.options import WaitOptions
from brime_common.services.brime.requests import ResearchOptions
from brime_common.testing import Fault, Plan

RUN = ("run", "questions.txt", "--out", "out")


def resume_arguments(result):
    return shlex.split(result.stderr.partition("To resume:\n")[2])[1:]


def test_a_run_ends_with_its_counts_and_its_report(cli, tmp_path):
    result = cli(*RUN, "--max-credits", "20")

    (report,) = tmp_path.glob("out/20*Z-*/report.html")
    assert result.exit_code == 0
    assert result.stdout == f"2 of 2 questions answered. 10 of 20 credits used.\n  New: 2\nReport: {report}\n"
    assert "[2/2] answered: " in result.stderr


def test_options_reach_the_service(cli, sim):
    options = "--depth deep --topic news --max-rounds 2 --no-scrape --fast --follow poll --poll-interval .02s"

    assert cli(*RUN, *options.split()).exit_code == 0

    body = sim.requests[0].body
    sent = {"depth": "deep", "topic": "news", "max_rounds": 2, "scrape": False, "fast": True}
    assert body.items() >= sent.items()
    assert "query_gen" not in body
    assert sim.request_counts["status"] >= 2


def test_every_keyword_of_a_batch_is_an_option_or_is_left_out_on_purpose():
    options = {parameter.name for parameter in main.commands["run"].params}

    keywords = BatchOptions.__annotations__ | ResearchOptions.__annotations__ | WaitOptions.__annotations__
    assert keywords.keys() - options == {"idempotency_key", "storage_options"}


def test_recent_answers_are_reused(cli, sim):
    cli(*RUN)

    assert "2 reusable, 0 to send" in cli(*RUN, "--reuse-for", "12h", "--dry-run").stdout
    assert "2 of them reused" in cli(*RUN, "--reuse-for", "12h").stdout
    assert len(sim.charges) == 2


def test_a_dry_run_needs_no_key_and_writes_nothing(cli, sim, monkeypatch):
    monkeypatch.delenv("BRIME_API_KEY")
    Path("list.csv").write_text("question;depth\nWhy?;deep\nHow?;\nHow?;\n")

    result = cli("run", "list.csv", "--out", "out", "--dry-run")

    assert result.exit_code == 0
    assert "1. Why?  [depth: deep]\n" in result.stdout
    assert "3 questions: 1 repeated, 2 to send.\nCost: 10 credits" in result.stdout
    assert not Path("out").exists()
    assert not sim.requests


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.txt --out out", "missing.txt: no such file"),
        (". --out out", "cannot be read"),
        ("questions.txt", "Missing option '--out'"),
        ("questions.txt --out questions.txt/out", "--out: cannot write to"),
        ("questions.txt --out ~no-such-user/out", "--out: cannot use"),
        ("questions.txt --out latin\udce9", "--out: cannot use"),
        ("questions.txt --out out --depth shallow", "--depth: Input should be 'basic' or 'deep'"),
        ("questions.txt --out out --concurrency 0 --max-credits lots", "; --max-credits: "),
        ("questions.txt --out out --reuse-for soon", "--reuse-for: must be a time such as"),
        ("questions.txt --out out --run ../up", "--run: must start with a letter"),
        ("questions.txt --out out --max-credits 9", "--max-credits: 2 questions need 10 credits"),
        ("questions.txt --out out --max-credits 9 --dry-run", "--max-credits: 2 questions need 10 credits"),
    ],
)
def test_a_mistake_is_refused_before_sending(cli, sim, arguments, message):
    result = cli("run", *arguments.split())

    assert (result.exit_code, sim.requests) == (2, [])
    assert message in result.stderr


def test_a_missing_key_is_refused(cli, monkeypatch):
    monkeypatch.delenv("BRIME_API_KEY")

    result = cli(*RUN)

    assert result.exit_code == 2
    assert "BRIME_API_KEY is not set" in result.stderr


def test_a_retryable_failure_prints_the_command_that_resumes(cli, sim):
    sim.plan(Plan(outcome="upstream_error"), match="sky")

    first = cli("run", "questions.txt", "--out", "it's here", "--max-attempts", "1", "--no-fast")
    second = cli(*resume_arguments(first))

    assert (first.exit_code, second.exit_code) == (1, 0)
    assert "Unanswered: 1 (1 upstream_error)" in first.stdout
    assert first.stdout.splitlines()[-1] == second.stdout.splitlines()[-1]
    assert len(sim.charges) == 3


def test_a_failure_that_resuming_cannot_mend_does_not_suggest_it(cli, sim):
    sim.plan(Plan(outcome="timeout"), match="sky")

    result = cli(*RUN)

    assert result.exit_code == 1
    assert "resum" not in result.stderr
    assert "Ask a narrower question, or lower --max-rounds." in result.stderr


def test_an_empty_account_is_explained(cli, sim):
    sim.fault(Fault("research", "error", status=402, times=None))

    result = cli(*RUN)

    assert result.exit_code == 1
    assert "Top up" in result.stderr
    assert resume_arguments(result)


def test_a_storage_failure_after_spending_is_not_a_refusal(cli, monkeypatch):
    monkeypatch.setattr("brime_common.batch.store.RETRY_FOR", 0.2)
    Path("out/today/report.html").mkdir(parents=True)

    result = cli(*RUN, "--run", "today")

    assert result.exit_code == 1
    assert "could not finish the run" in result.stderr
    assert resume_arguments(result)[-2:] == ["--run", "today"]


@pytest.mark.parametrize("more", [[], ["--dry-run"]])
def test_a_question_cannot_steer_the_terminal(cli, more):
    Path("list.jsonl").write_text(json.dumps("Why \x1b[2J\x9b so?"))

    result = cli("run", "list.jsonl", "--out", "out", *more)
    output = result.stdout + result.stderr

    assert "Why [2J so?" in output
    assert not {"\x1b", "\x9b"} & set(output)


TABLE = ("run", "companies.csv", "--out", "out", "--run", "r", "--template", "Who runs {company}?")


@pytest.fixture
def companies(monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    Path("companies.csv").write_text("id,company\nacme,Acme\n")
    Path("my_model.py").write_text("def read(result): return {'ceo': 'Ada'}")


@pytest.mark.parametrize(
    "fields",
    [
        ["--fields", "ceo=text, stage: seed|growth"],
        ["--field", "ceo=text", "--field", "stage=seed|growth"],
        ["--fields", '{"ceo": "text", "stage": ["seed", "growth"]}'],
    ],
)
def test_a_table_is_watched_for_fields(cli, sim, companies, fields):
    sim.plan(Plan(outcome="upstream_error"))
    first = cli(*TABLE, *fields, "--max-attempts", "1")

    assert cli(*resume_arguments(first)).exit_code == 0
    (row,) = read_results("out/r")
    assert (row.data, row.fields["stage"] in ("seed", "growth")) == ({"company": "Acme"}, True)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--fields ceo", "--fields: write each as name=value"),
        ("--fields {ceo", "--fields: is not JSON"),
        ("--fields ceo=text --tolerance ceo=5%", "only a number has a tolerance"),
        ("--fields ceo=text --extractor nowhere:read", "--extractor: cannot import"),
        ("--column company", "column"),
    ],
)
def test_a_mistake_in_a_tables_options_is_refused(cli, sim, companies, option, message):
    result = cli(*TABLE, *option.split())

    assert (result.exit_code, sim.requests) == (2, [])
    assert message in result.stderr


def test_report_reads_again_at_no_cost_and_with_no_key(cli, sim, companies, monkeypatch):
    extractor = ("--extractor", "my_model:read")
    first = cli(*TABLE, "--fields", "ceo=text", *extractor)
    rows = read_results("out/r")
    monkeypatch.delenv("BRIME_API_KEY")
    for name in ("report.html", "results.jsonl"):
        Path("out/r", name).unlink()

    assert "--extractor: this run's values came from one" in cli("report", "out").stderr
    assert cli("report", "out", "--run", "r", *extractor).stdout == first.stdout
    assert (read_results("out/r"), Path("out/r/report.html").exists(), len(sim.charges)) == (rows, True, 1)
    assert cli("report", "out", "--run", "typo").exit_code == cli("report", "elsewhere").exit_code == 2
    assert not Path("out/typo").exists()


def test_failures_can_be_allowed_or_asked_again(cli, sim):
    sim.plan(Plan(outcome="timeout"), match="sky")
    run = (*RUN, "--run", "r")

    assert cli(*run, "--allow-failures", "1").exit_code == cli("report", "out").exit_code == 0
    assert cli(*run).exit_code == cli("report", "out").exit_code == 1
    assert (cli(*run, "--retry-failed").exit_code, len(sim.charges)) == (0, 3)


def test_the_ledger_names_the_command_and_refuses_what_does_not_fit(cli, sim, monkeypatch):
    monkeypatch.setenv("BRIME_LEDGER", "ledger.db")
    cli("budget", "--monthly", "15")

    assert [cli(*RUN).exit_code, cli(*RUN).exit_code, len(sim.charges)] == [0, 2, 2]
    (row,) = json.loads(cli("spend", "--by", "task", "--json").stdout)["rows"]
    assert (row["pipeline"], row["task"]) == ("brime-pipelines run", "questions.txt")
