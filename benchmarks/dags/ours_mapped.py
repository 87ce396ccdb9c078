"""Our mapped operator, in a file as small as the SDK's: every task parses its file again."""

from airflow.sdk import DAG

from benchmarks.cases import FIELDS, SIZES
from brime_airflow.operators import BrimeResearchOperator

DEPTH = "{{ '' if dag_run.conf.mode == 'inline' else 'deep' }}"

for prefix, options in {"": {}, "full_": {"fields": FIELDS, "brime_conn_id": "with_ledger"}}.items():
    for jobs in (32, *SIZES):
        with DAG(f"{prefix}mapped_{jobs}"):
            BrimeResearchOperator.partial(task_id="ask", depth=DEPTH, deferrable=True, **options).expand(
                query=[f"Question {number}?" for number in range(jobs)]
            )
