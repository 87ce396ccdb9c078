"""The DAGs of test_cluster.py. Each run gets a question of its own, by which its charges are known."""

import json
import os
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

try:
    from airflow.sdk import DAG, Asset, task_group
except ImportError:  # Airflow 2
    from airflow import DAG
    from airflow.datasets import Dataset as Asset
    from airflow.decorators import task_group

from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeResearchBatchOperator,
    BrimeResearchOperator,
)
from brime_airflow.sensors import BrimeResearchSensor

HOME = Path(os.environ["AIRFLOW_HOME"])
QUESTION = "{{ dag_run.conf.question }}"
FROM_CONF = {
    name: f"{{{{ dag_run.conf.get('{name}', '') }}}}" for name in ("depth", "wait_timeout", "max_attempts")
}
BLOCKING = {"task_id": "job", "query": QUESTION, **FROM_CONF}
DEFERRED = {**BLOCKING, "deferrable": True}


def note_outcome(context):
    error = context.get("exception")
    noted = {"type": error and type(error).__name__, "text": str(error), "code": getattr(error, "code", None)}
    (HOME / f"{context['run_id']}.json").write_text(json.dumps(noted))


def die_on_first_resume(context):
    starts = HOME / f"{context['run_id']}.starts"
    with starts.open("a") as file:
        file.write(".")
    if starts.read_text() == "..":
        os.kill(os.getpid(), signal.SIGKILL)


def scenario(dag_id, **default_args):
    callbacks = {"on_success_callback": note_outcome, "on_failure_callback": note_outcome}
    return DAG(dag_id, schedule=None, default_args={"retry_delay": 0, **callbacks, **default_args})


with scenario("deferred"):
    BrimeResearchOperator(**DEFERRED)

with scenario("cleared_by_command"):  # the command clears every run of a DAG
    BrimeResearchOperator(**DEFERRED)

with scenario("blocking", retries=1):
    BrimeResearchOperator(**BLOCKING)

with scenario("dies_on_resume", retries=1):
    BrimeResearchOperator(**DEFERRED, pre_execute=die_on_first_resume)

with scenario("mapped"):
    BrimeResearchOperator.partial(task_id="job", deferrable=True).expand(
        query=[f"{QUESTION} {number}" for number in range(4)]
    )

with scenario("build"):
    BrainstormerBuildOperator(task_id="job", url=f"https://youtube.com/@{QUESTION}", deferrable=True)

with scenario("batch"):
    BrimeResearchBatchOperator(
        task_id="job",
        questions=[f"{QUESTION} {number}" for number in range(2)],
        result_path=f"{HOME}/results/{QUESTION}",
        report_url="https://reports.example/watch",
        deferrable=True,
        **FROM_CONF,
    )

with scenario("limited"):
    BrimeResearchOperator(**DEFERRED, execution_timeout=timedelta(seconds=30))

with scenario("with_outlet"):
    BrimeResearchOperator(**DEFERRED, outlets=[Asset("answers")])

with scenario("rescheduled", retries=3):  # a busy scheduler can fail a short reschedule: see docs/airflow.md
    submit = BrimeResearchOperator(task_id="submit", query=QUESTION, wait_for_completion=False)
    BrimeResearchSensor(task_id="job", job_id=submit.output, mode="reschedule")

# Three runs are due, the last since twelve hours ago. The file's age keeps the date the same in each parse.
START = datetime.fromtimestamp(int(Path(__file__).stat().st_ctime), UTC) - timedelta(days=3, hours=12)
with DAG("catching_up", schedule=timedelta(days=1), start_date=START, catchup=True):
    BrimeResearchOperator(task_id="job", query="Catching up?")


@task_group
def turn():
    BrimeResearchOperator(**DEFERRED)


if hasattr(turn, "loop"):  # from Airflow 3.4
    with scenario("looped"):
        turn.loop(max_iterations=2)
