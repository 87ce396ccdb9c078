from airflow.sdk import DAG, task

from brime_airflow.operators import BrimeResearchOperator

with DAG("first_research"):
    research = BrimeResearchOperator(
        task_id="research", query="Who makes sodium-ion cells at scale?", depth="deep", deferrable=True
    )

    @task
    def show(result):
        print(result["answer"], [source["url"] for source in result["sources"]])

    show(research.output)
