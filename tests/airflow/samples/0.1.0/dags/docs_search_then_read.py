from airflow.sdk import DAG, task

from brime_airflow.operators import BrimeExtractOperator, BrimeSearchOperator

with DAG("search_then_read"):
    search = BrimeSearchOperator(task_id="search", query="sodium-ion cells", max_results=5)

    @task
    def urls(found):
        return [hit["url"] for hit in found["results"]]

    BrimeExtractOperator(task_id="read", urls=urls(search.output))
