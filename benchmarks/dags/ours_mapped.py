"""Our mapped operator, in a file as small as the SDK's: every task parses its file again."""

from airflow.sdk import DAG

from brime_airflow.operators import BrimeResearchOperator

for jobs in (32, 100, 1000):
    with DAG(f"mapped_{jobs}"):
        BrimeResearchOperator.partial(
            task_id="ask", depth="{{ dag_run.conf.depth }}", deferrable=True, wait_timeout=3600
        ).expand(query=[f"Question {number}?" for number in range(jobs)])
