"""Our side of benchmarks/in_airflow.py. The SDK's is apart, so neither pays for the other's imports."""

from airflow.sdk import DAG

from brime_airflow.operators import BrimeResearchBatchOperator, BrimeResearchOperator
from brime_airflow.sensors import BrimeResearchSensor

DEPTH = "{{ dag_run.conf.depth }}"

with DAG("operator_deferrable"):
    BrimeResearchOperator(task_id="ask", query="Question 0?", depth=DEPTH, deferrable=True)

with DAG("operator_blocking"):
    BrimeResearchOperator(task_id="ask", query="Question 0?", depth=DEPTH)

for name, mode in {
    "deferrable": {"deferrable": True},
    "poke": {},
    "reschedule": {"mode": "reschedule"},
}.items():
    with DAG(f"sensor_{name}"):
        BrimeResearchSensor(task_id="ask", job_id="{{ dag_run.conf.job_id }}", **mode)

for name, deferrable in {"batch": True, "batch_blocking": False}.items():
    with DAG(name):
        BrimeResearchBatchOperator(
            task_id="ask",
            questions="{{ dag_run.conf.folder }}/questions.txt",
            result_path="{{ dag_run.conf.folder }}",
            run="run",
            concurrency=1000,
            depth=DEPTH,
            deferrable=deferrable,
        )
