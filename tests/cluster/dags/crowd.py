"""A crowd of our deferrable tasks, as many of a stock trigger, and the probe that watches both."""

import os

from airflow.sdk import DAG, BaseOperator
from airflow.triggers.base import StartTriggerArgs

from brime_airflow.operators import BrimeResearchOperator

HOME = os.environ["AIRFLOW_HOME"]
SIZE = int(os.environ["CROWD_SIZE"])


def deferred_from_the_start(trigger, **arguments):
    """An operator that costs no worker."""

    class Deferred(BaseOperator):
        start_from_trigger = True
        start_trigger_args = StartTriggerArgs(trigger, next_method="execute", trigger_kwargs=arguments)

        def __init__(self, *, number=0, **kwargs):
            super().__init__(**kwargs)

    return Deferred


with DAG("ours"):
    for depth in ("deep", "basic"):
        research = BrimeResearchOperator.partial(
            task_id=depth, depth=depth, deferrable=True, wait_timeout=3600
        )
        research.expand(query=[f"Question {number:04}, {depth}" for number in range(SIZE // 2)])

with DAG("stock"):
    file_trigger = "airflow.providers.standard.triggers.file.FileTrigger"
    Stock = deferred_from_the_start(file_trigger, filepath=f"{HOME}/go")
    Stock.partial(task_id="wait").expand(number=list(range(SIZE)))

with DAG("probe"):
    Probe = deferred_from_the_start("tests.cluster.probe.Probe", path=f"{HOME}/stalls.jsonl")
    Probe(task_id="probe", priority_weight=100)  # so that a triggerer starts it first
