"""One deferrable task of each kind, as the first release's docs show them."""

import os

from airflow.sdk import DAG

from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeResearchBatchOperator,
    BrimeResearchOperator,
)
from brime_airflow.sensors import BrimeResearchSensor

with DAG("upgrade", default_args={"deferrable": True}):
    BrimeResearchOperator(task_id="inline", query="inline")
    BrimeResearchOperator(task_id="deep", query="deep", depth="deep")
    BrainstormerBuildOperator(task_id="build", url="https://youtube.com/@build")
    submit = BrimeResearchOperator(task_id="submit", query="sensed", wait_for_completion=False)
    BrimeResearchSensor(task_id="sensed", job_id=submit.output)
    BrimeResearchBatchOperator(
        task_id="batch",
        questions=[
            "finished in a batch",
            "inline in a batch",
            {"question": "deep in a batch", "depth": "deep"},
        ],
        result_path=f"{os.environ['AIRFLOW_HOME']}/results",
    )
