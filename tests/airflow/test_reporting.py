"""The log, the outlets and the metrics."""

import json

import pytest
from airflow.utils.session import create_session
from sqlalchemy import text

from brime_airflow import reporting
from brime_airflow.operators import BrimeResearchBatchOperator, BrimeResearchOperator
from brime_common.testing import Plan
from harness.airflow_names import VERSION, Asset


class Log(list):
    def info(self, template, *values):
        self.append(template % values)

    warning = info

    def debug(self, *_):
        pass


def logging_to(log, operator):
    return type("Logged", (operator,), {"log": property(lambda _: log)})


def test_the_log_ends_with_the_answers_opening_and_its_sources(run_task, sim, deferrable):
    sources = [{"title": "::group::A\ntitle", "url": "https://a.example/"}, {"url": "https://b.example/"}]
    sim.plan(Plan(answer="\n\n".join(f"Line {number}" for number in range(50)), sources=sources))
    operator = logging_to(log := Log(), BrimeResearchOperator)
    result = run_task(operator(task_id="ask", query="why?", deferrable=deferrable))

    assert log[-12:] == [
        f"Finished: credits 5, attempts 1, request {result['request_id']}",
        "Answer:",
        *(f"Line {number}" for number in range(6)),
        "… (the whole answer is in XCom)",
        "Sources:",
        "[1] :: group::A title https://a.example/",
        "[2] https://b.example/",
    ]


def test_the_log_says_when_the_service_ignored_the_fields(run_task, sim):
    sim.configure(ignore_fields=True)
    run_task(
        logging_to(log := Log(), BrimeResearchOperator)(task_id="ask", query="Who?", fields={"ceo": "text"})
    )
    assert any("ignored" in line for line in log)
    assert any(line.startswith("Field ceo: ") for line in log)


def test_a_batchs_log_ends_with_its_digest(run_task, sim, tmp_path, deferrable):
    operator = logging_to(log := Log(), BrimeResearchBatchOperator)
    manifest = run_task(
        operator(task_id="all", questions=["a?"], result_path=tmp_path, deferrable=deferrable)
    )
    digest = [line.strip() for line in manifest["digest"].splitlines() if line]
    assert digest
    assert log[-len(digest) :] == digest


def test_remote_text_stays_one_plain_line_in_the_log():
    task_log = reporting.TaskLog(log := Log())
    for line in ("100%s\n\x1b[31mred", "::group::hidden", "::group::hidden"):
        task_log.notice(line)
    assert log == ["100%s [31mred", ":: group::hidden"]


def test_outlets_carry_the_results_summary(dag, run, sim, deferrable, tmp_path):
    sim.plan(Plan(answer="word " * 1000), match="why")
    BrimeResearchOperator(task_id="ask", query="why?", outlets=[Asset("answer")], deferrable=deferrable)
    BrimeResearchBatchOperator(
        task_id="batch", questions=["a?"], result_path=tmp_path, outlets=[Asset("all")], deferrable=deferrable
    )
    done = run(dag)

    table = "asset_event" if VERSION >= (3, 0) else "dataset_event"
    with create_session() as session:
        rows = session.execute(text(f"SELECT source_task_id, extra FROM {table}"))
        extras = {task_id: json.loads(extra) for task_id, extra in rows}
    assert (extras["batch"]["results"], extras["batch"]["changed"]) == (done.xcom("batch")["results"], 0)
    assert (extras["ask"]["credits_used"], extras["ask"]["sources"]) == (5, len(done.xcom("ask")["sources"]))
    assert len(extras["ask"]["answer"]) <= 501


@pytest.fixture
def metrics(monkeypatch):
    """What reaches Airflow's metrics interface, which still gets it."""
    sent, real = {}, reporting.stats

    class Recorder:
        def __getattr__(self, method):
            def record(name, *values, tags):
                sent.setdefault(name, []).append((*values, tags))
                getattr(real, method)(name, *values, tags=tags)

            return record

    monkeypatch.setattr(reporting, "stats", Recorder())
    return sent


def test_metrics_count_every_send(dag, run, sim, deferrable, job_ids, metrics):
    sim.configure(job_ids=job_ids)
    sim.plan(Plan(outcome="timeout"), match="fails")
    sim.plan(Plan(outcome="upstream_error"), match="works")
    for query in ("works", "fails"):
        BrimeResearchOperator(task_id=query, query=query, depth="deep", deferrable=deferrable)
    run(dag)

    tags = {"dag_id": dag.dag_id, "task_id": "works", "kind": "research"}
    assert (metrics["brime.credits"], metrics["brime.attempts"]) == ([(10, tags)], [(2, tags)])
    assert metrics["brime.failures"] == [(tags | {"task_id": "fails", "code": "timeout"},)]
    [(duration, _)] = metrics["brime.duration"]
    assert duration.total_seconds() >= 0.05
