from airflow.sdk import DAG

from brime_airflow.operators import BrimeResearchOperator

with DAG("rates", schedule="@daily"):
    BrimeResearchOperator(task_id="ask", query="What did the ECB decide?", depth="deep", deferrable=True)
