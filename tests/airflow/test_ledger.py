"""The `ledger` field of a connection."""

import json
from datetime import UTC, datetime

import pytest
from sqlalchemy.engine import make_url

from brime_airflow.connections import ledger_location
from brime_airflow.hooks import BrimeHook
from brime_airflow.operators import BrimeResearchBatchOperator, BrimeResearchOperator, BrimeSearchOperator
from brime_common import InvalidInput, Ledger
from brime_common.testing import BRIME_KEY
from harness.airflow_names import task
from harness.postgres import postgres


@pytest.fixture
def name_ledger(sim, monkeypatch):
    def name(ledger):
        connection = {
            "conn_type": "brime",
            "host": sim.url,
            "password": BRIME_KEY,
            "extra": {"ledger": ledger},
        }
        monkeypatch.setenv("AIRFLOW_CONN_BRIME_DEFAULT", json.dumps(connection))

    return name


@pytest.fixture
def ledger(name_ledger, tmp_path):
    name_ledger(str(tmp_path / "ledger.db"))
    return Ledger(tmp_path / "ledger.db")


def booked(ledger):
    rows = ledger.spend(datetime.now(UTC).date(), by=("pipeline", "task"))
    return {(row["pipeline"], row["task"]): row["credits"] for row in rows}


def test_each_booking_names_its_dag_and_task(dag, run, sim, ledger, deferrable, tmp_path):
    BrimeResearchOperator(task_id="ask", query="why?", deferrable=deferrable)
    BrimeSearchOperator(task_id="search", query="cells", deferrable=deferrable)
    BrimeResearchBatchOperator(
        task_id="all", questions=["a?", "b?"], result_path=tmp_path, deferrable=deferrable
    )

    @task
    def hooked():
        with BrimeHook().get_conn() as client:
            client.research("how?")

    hooked()
    assert run(dag).state == "success"
    expected = {"ask": 5, "search": 0.5, "all": 10, "hooked": 5}
    assert booked(ledger) == {(dag.dag_id, name): credits for name, credits in expected.items()}


def test_the_limit_holds_across_clears(dag, run, sim, ledger, deferrable, job_ids):
    sim.configure(job_ids=job_ids)
    ledger.set_limits(monthly=7)
    BrimeResearchOperator(task_id="ask", query="why?", depth="deep", deferrable=deferrable)
    assert run(dag).clear().xcom("ask", "error")["code"] == "over_budget"
    assert len(sim.charges) == 1


@pytest.mark.parametrize("ledger_name", ["sqlite:///{file}", "books"])
def test_a_ledger_is_a_url_or_another_connection(sim, name_ledger, monkeypatch, tmp_path, ledger_name):
    file = tmp_path / "ledger.db"
    monkeypatch.setenv("AIRFLOW_CONN_BOOKS", json.dumps({"conn_type": "sqlite", "host": str(file)}))
    name_ledger(ledger_name.format(file=file))
    with BrimeHook(pipeline="script", task="step").get_conn() as client:
        client.search("cells")
    assert booked(Ledger(file)) == {("script", "step"): 0.5}


def test_a_trigger_books_in_the_database_of_a_postgres_connection(
    dag, run, name_ledger, monkeypatch, tmp_path
):
    with postgres(tmp_path / "postgres.log") as url:
        monkeypatch.setenv("AIRFLOW_CONN_BOOKS", url)
        name_ledger("books")
        BrimeResearchOperator(task_id="ask", query="why?", deferrable=True)
        assert run(dag).state == "success"
        assert booked(Ledger(url)) == {(dag.dag_id, "ask"): 5}


def test_a_postgres_connection_becomes_a_url(name_ledger, monkeypatch):
    fields = {"host": "::1", "port": 5433, "login": "a@b", "password": "p@ss/w:rd%:", "schema": "books"}
    extra = {"sslmode": "require", "cursor": "dictcursor"}
    monkeypatch.setenv("AIRFLOW_CONN_BOOKS", json.dumps({"conn_type": "postgres", "extra": extra, **fields}))
    name_ledger("books")
    url = make_url(ledger_location(BrimeHook.get_connection("brime_default"), BrimeHook.get_connection))

    assert (url.username, url.password, url.database) == ("a@b", "p@ss/w:rd%:", "books")
    assert (url.host, url.port, url.query) == ("::1", 5433, {"sslmode": "require"})


@pytest.mark.parametrize(
    ("name", "cause"), [("ledger.db", "absolute path"), ("brainstormer_default", "postgres")]
)
def test_a_ledger_that_is_neither_is_refused(name_ledger, database, name, cause):
    name_ledger(name)
    with pytest.raises(InvalidInput, match=f"Connection brime_default: ledger: .*{cause}"):
        BrimeHook().get_conn()
