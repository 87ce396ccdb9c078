"""Research one question every morning, and print the answer with its sources."""

from datetime import datetime, timedelta

from airflow.sdk import Param, dag, task

from brime_airflow.operators import BrimeResearchOperator


@dag(
    schedule="0 6 * * *",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    params={"question": Param("What changed in EU battery regulation this week?", type="string")},
    tags=["brime"],
)
def brime_daily_research():
    research = BrimeResearchOperator(
        task_id="research",
        query="{{ params.question }}",
        depth="deep",
        deferrable=True,
        retries=2,  # a retry reattaches to the running job
        execution_timeout=timedelta(minutes=30),
    )

    @task
    def publish(result: dict) -> None:
        print(result["answer"])
        for source in result["sources"]:
            print(f"- {source['title']}: {source['url']}")

    publish(research.output)


brime_daily_research()
