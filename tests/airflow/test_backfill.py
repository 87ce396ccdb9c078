from datetime import UTC, datetime, timedelta

import pytest

from brime_airflow.operators import BrimeResearchBatchOperator, BrimeResearchOperator, BrimeSearchOperator
from harness.airflow_names import DAG, VERSION, task

START = datetime(2026, 1, 1, tzinfo=UTC)


def daily(schedule="@daily"):
    return DAG("daily", schedule=schedule, start_date=START, catchup=True)


def test_a_backfill_buys_no_research_until_it_is_allowed_or_cleared(run, sim, tmp_path):
    skipped = []
    with daily() as dag:
        BrimeResearchOperator(task_id="ask", query="ask?", allow_backfill="{{ false }}")
        task.brime_research(lambda: skipped.append("called") or "decorated?", task_id="decorated")()
        BrimeResearchBatchOperator(task_id="batch", questions=["batch?"], result_path=tmp_path)
        BrimeResearchOperator(task_id="allowed", query="allowed?", allow_backfill=True)
        BrimeSearchOperator(task_id="search", query="search")
    done = run(dag, logical_date=START + timedelta(days=5), run_type="backfill")

    assert {ti.task_id for ti in done.task_instances() if ti.state == "skipped"} == {
        "ask",
        "decorated",
        "batch",
    }
    assert (sorted(charge.query for charge in sim.charges), skipped) == (["allowed?", "search"], [])
    assert done.clear("ask").task("ask").state == "success"


def test_the_skip_names_its_remedy(run, sim):
    messages = []

    class Watched(BrimeResearchOperator):
        def execute(self, context):
            try:
                return super().execute(context)
            except Exception as skip:
                messages.append(str(skip))
                raise

    with daily() as dag:
        Watched(task_id="ask", query="why?")
    run(dag, logical_date=START + timedelta(days=5), run_type="backfill")
    assert "allow_backfill=True" in messages[0]


@pytest.mark.parametrize(
    ("run_type", "schedule", "hours_late", "state"),
    [
        ("scheduled", timedelta(days=1), 0, "success"),
        ("scheduled", timedelta(days=1), 23, "success"),
        ("scheduled", timedelta(days=1), 25, "skipped"),
        ("scheduled", "0 6 * * *", 72, "skipped"),
        ("scheduled", "@once", 72, "success"),
        ("manual", timedelta(days=1), 72, "success"),
        ("asset_triggered" if VERSION >= (3, 0) else "dataset_triggered", timedelta(days=1), 72, "success"),
    ],
)
def test_only_a_scheduled_run_can_be_overtaken(run, sim, run_type, schedule, hours_late, state):
    with daily(schedule) as dag:
        BrimeResearchOperator(task_id="ask", query="why?")
    done = run(dag, logical_date=datetime.now(UTC) - timedelta(hours=hours_late), run_type=run_type)
    assert (done.task("ask").state, len(sim.charges)) == (state, int(state == "success"))
