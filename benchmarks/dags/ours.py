"""Our side of benchmarks/in_airflow.py. The SDK's is apart, so neither pays for the other's imports."""

from airflow.sdk import DAG

from benchmarks.cases import FIELDS
from brime_airflow.operators import BrimeResearchBatchOperator, BrimeResearchOperator
from brime_airflow.sensors import BrimeResearchSensor

with DAG("blocking"):
    BrimeResearchOperator(task_id="ask", query="Question 0?")

for name, mode in {
    "deferrable": {"deferrable": True},
    "poke": {},
    "reschedule": {"mode": "reschedule"},
}.items():
    with DAG(f"sensor_{name}"):
        BrimeResearchSensor(task_id="ask", job_id="{{ dag_run.conf.job_id }}", **mode)

for prefix, options in {"": {}, "full_": {"fields": FIELDS, "brime_conn_id": "with_ledger"}}.items():
    with DAG(f"{prefix}batch"):
        BrimeResearchBatchOperator(
            task_id="ask",
            questions="{{ dag_run.conf.folder }}/questions.txt",
            result_path="{{ dag_run.conf.folder }}",
            run="run",
            concurrency=1000,
            deferrable=True,
            **options,
        )
