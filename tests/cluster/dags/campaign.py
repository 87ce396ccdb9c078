"""The campaign's groups, as mapped tasks and batches."""

import json
import os
import time
from pathlib import Path

from airflow.sdk import DAG

from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeResearchBatchOperator,
    BrimeResearchOperator,
)

HOME = Path(os.environ["AIRFLOW_HOME"])


def note_try(context):
    ti = context["ti"]
    with (HOME / "tries.jsonl").open("a") as file:
        file.write(json.dumps([ti.task_id, max(ti.map_index, 0), ti.try_number, time.time()]) + "\n")


with DAG("campaign", default_args={"retries": 8, "retry_delay": 1, "on_execute_callback": note_try}):
    for group in json.loads((HOME / "groups.json").read_text()):
        common = {"task_id": group["name"], "deferrable": not group["blocking"], **group["options"]}
        if group["kind"] == "build":
            BrainstormerBuildOperator.partial(**common).expand(url=group["subjects"])
        elif group["kind"] == "batch":
            BrimeResearchBatchOperator(
                **common,
                brime_conn_id=group["service"],
                questions=group["subjects"],
                result_path=str(HOME / "results" / group["name"]),
                priority_weight=2,
            )
        else:
            research = BrimeResearchOperator.partial(**common, brime_conn_id=group["service"])
            research.expand(query=group["subjects"])
