"""Start research early, do other work meanwhile, and collect the answer when it is needed."""

from datetime import timedelta

from airflow.sdk import dag, task

from brime_airflow.operators import BrimeResearchOperator
from brime_airflow.sensors import BrimeResearchSensor


@dag(tags=["brime"])
def brime_submit_then_sense():
    submit = BrimeResearchOperator(
        task_id="submit", query="Who makes sodium-ion cells at scale?", wait_for_completion=False
    )

    @task
    def other_work() -> None:
        print("The research is running meanwhile.")

    collect = BrimeResearchSensor(
        task_id="collect", job_id=submit.output, deferrable=True, timeout=timedelta(minutes=15)
    )

    submit >> other_work() >> collect


brime_submit_then_sense()
