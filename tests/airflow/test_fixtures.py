"""The fixtures that users test their own tasks and DAGs with."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from brime_airflow.hooks import BrimeHook
from brime_airflow.operators import BrainstormerBuildOperator, BrimeResearchOperator
from brime_common import Clock
from brime_common.adapter import SkippingClock
from brime_common.testing import Fault, Plan, Simulator
from harness.airflow_names import DAG, task

PAGE = Path(__file__).parents[2] / "docs" / "airflow-testing.md"


def test_the_manual_in_a_project_of_its_own_leaves_the_users_database_alone(tmp_path):
    conftest, *examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "conftest.py").write_text("import airflow\n" + conftest)
    for number, example in enumerate(examples):
        (tmp_path / f"test_{number}.py").write_text(example)
    database = tmp_path / "users.db"
    settings = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{database}"}

    command = [sys.executable, "-m", "pytest", "-q", "--basetemp", tmp_path / "temp"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True)
    assert f"{''.join(examples).count('def test_')} passed" in done.stdout, done.stdout + done.stderr
    assert not database.exists()


def test_an_hour_of_pauses_is_skipped_and_only_while_a_run_lasts(run_task, sim, deferrable):
    sim.fault(Fault("build", "error", status=429, retry_after=3600))
    build = BrainstormerBuildOperator(
        task_id="build", url="youtube.com/@example", wait_timeout=7200, deferrable=deferrable
    )
    assert run_task(build)["build_id"] == sim.charges[0].job_id
    assert type(BrimeHook.clock) is Clock


def test_a_connection_to_another_host_leads_to_the_simulator(run_task, sim, monkeypatch, tmp_path):
    ledger = tmp_path / "ledger.db"
    with Simulator() as other:
        host = other.url.replace(
            "127.0.0.1", "127.1"
        )  # the same server, by a name that the fixtures do not know
        connection = {
            "conn_type": "brime",
            "host": host,
            "password": "real",
            "extra": {"ledger": str(ledger)},
        }
        monkeypatch.setenv("AIRFLOW_CONN_PRODUCTION", json.dumps(connection))
        run_task(BrimeResearchOperator(task_id="ask", query="Why?", brime_conn_id="production"))
        assert (len(sim.charges), other.requests, ledger.exists()) == (1, [], False)


def test_a_task_runs_after_its_upstream_and_without_the_rest(dag, run_task, sim):
    questions = task(lambda: ["One?", "Two?"], task_id="questions")()
    ask = BrimeResearchOperator.partial(task_id="ask").expand(query=questions)
    ask >> BrimeResearchOperator(task_id="later", query="Later?")

    assert [result["query"] for result in run_task(ask)] == ["One?", "Two?"]
    assert len(sim.charges) == 2


def test_a_task_raises_the_error_of_its_upstream(dag, run_task):
    query = task(lambda: 1 / 0, task_id="query")()
    with pytest.raises(ZeroDivisionError):
        run_task(BrimeResearchOperator(task_id="ask", query=query))


def test_a_decorated_function_outside_any_dag(run_task):
    @task.brime_research
    def ask(company):
        return f"Who runs {company}?"

    assert run_task(ask("Acme"))["query"] == "Who runs Acme?"


def test_a_clear_runs_what_is_downstream_again_and_each_end_calls_back(run_dag, sim):
    ends = []
    callbacks = {f"on_{end}_callback": lambda _, end=end: ends.append(end) for end in ("success", "failure")}
    with DAG("cleared", schedule=None, **callbacks) as dag:
        before, after = (task(lambda: 1, task_id=name)() for name in ("before", "after"))
        before >> BrimeResearchOperator(task_id="ask", query="Why?") >> after
    sim.plan(Plan(outcome="timeout"))

    run = run_dag(dag)
    assert (run.state, run.error("ask").code, run.task("after").state) == (
        "failed",
        "timeout",
        "upstream_failed",
    )
    run.clear("ask")
    assert (run.state, run.error("ask"), run.xcom("after")) == ("success", None, 1)
    assert (run.task("before").try_number, ends) == (1, ["failure", "success"])
    with pytest.raises(LookupError, match="asks"):
        run.xcom("asks")


def test_pauses_that_overlap_do_not_add_up(monkeypatch):
    real = [1000.0]
    monkeypatch.setattr("time.time", lambda: real[0])
    clock = SkippingClock()
    real[0] += max(clock.pause(seconds) for seconds in (60, 60, 30))
    assert clock.now() == pytest.approx(1060)
