from airflow.sdk import DAG

from brime_airflow.operators import BrimeResearchOperator


def alert(context):
    ti = context["ti"]
    error = ti.xcom_pull(task_ids=ti.task_id, map_indexes=ti.map_index, key="error") or {}
    if error.get("code") == "insufficient_credits":
        print("Top up:", error["remedy"])


with DAG("with_an_alert"):
    BrimeResearchOperator(task_id="research", query="What is LFP?", retries=2, on_failure_callback=alert)
