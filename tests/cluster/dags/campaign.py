"""The campaign's groups, as mapped tasks and batches."""

import json
import os
from pathlib import Path

from airflow.sdk import DAG

from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeResearchBatchOperator,
    BrimeResearchOperator,
)

HOME = Path(os.environ["AIRFLOW_HOME"])

with DAG("campaign", default_args={"retries": 5, "retry_delay": 1}):
    for group in json.loads((HOME / "groups.json").read_text()):
        common = {"task_id": group["name"], "deferrable": not group["blocking"]}
        if group["kind"] == "build":
            BrainstormerBuildOperator.partial(**common).expand(url=group["subjects"])
        elif group["kind"] == "batch":
            BrimeResearchBatchOperator(
                **common,
                brime_conn_id=group["service"],
                questions=group["subjects"],
                result_path=str(HOME / "results" / group["name"]),
                depth="deep",
                priority_weight=2,
            )
        else:
            depth = "deep" if group["kind"] == "deep" else "basic"
            research = BrimeResearchOperator.partial(**common, brime_conn_id=group["service"], depth=depth)
            research.expand(query=group["subjects"])
