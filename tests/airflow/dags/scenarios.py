"""The DAGs of test_cluster.py. Each run gets a question of its own, by which the ledger tells runs apart."""

import json
import os
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, Asset, task_group

from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeResearchBatchOperator,
    BrimeResearchOperator,
)
from brime_airflow.sensors import BrimeResearchSensor

HOME = Path(os.environ["AIRFLOW_HOME"])
QUESTION = "{{ dag_run.conf.question }}"
DEEP = {"task_id": "job", "query": QUESTION, "depth": "deep"}
DEFERRED = {**DEEP, "deferrable": True}


def note_outcome(context):
    error = context.get("exception")
    noted = {"type": error and type(error).__name__, "text": str(error), "code": getattr(error, "code", None)}
    (HOME / f"{context['run_id']}.json").write_text(json.dumps(noted))


def scenario(dag_id, **default_args):
    callbacks = {"on_success_callback": note_outcome, "on_failure_callback": note_outcome}
    return DAG(dag_id, default_args={"retry_delay": 0, **callbacks, **default_args})


with scenario("deferred"):
    BrimeResearchOperator(**DEFERRED, wait_timeout="{{ dag_run.conf.get('wait_timeout', '') }}")

with scenario("cleared_by_command"):  # the command clears every run of a DAG
    BrimeResearchOperator(**DEFERRED)

with scenario("inline"):
    BrimeResearchOperator(task_id="job", query=QUESTION, deferrable=True)

with scenario("blocking", retries=1):
    BrimeResearchOperator(**DEEP)

with scenario("build"):
    BrainstormerBuildOperator(task_id="job", url=f"https://youtube.com/@{QUESTION}", deferrable=True)

with scenario("batch"):
    BrimeResearchBatchOperator(
        task_id="job",
        questions=[f"{QUESTION} {number}" for number in range(3)],
        result_path=f"{HOME}/results/{QUESTION}",
        depth="deep",
        deferrable=True,
    )

with scenario("limited"):
    BrimeResearchOperator(**DEFERRED, execution_timeout=timedelta(seconds=10))

with scenario("with_outlet"):
    BrimeResearchOperator(**DEFERRED, outlets=[Asset("answers")])

with scenario("rescheduled", retries=3):  # a busy scheduler can fail a short reschedule: see docs/airflow.md
    submit = BrimeResearchOperator(task_id="submit", query=QUESTION, wait_for_completion=False)
    BrimeResearchSensor(task_id="job", job_id=submit.output, mode="reschedule")


@task_group
def turn():
    BrimeResearchOperator(**DEFERRED)


with scenario("looped"):
    turn.loop(max_iterations=2)
