"""How Airflow 2 creates a run, and executes a task and a trigger, in one process."""

from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import Any

from airflow.models.dagbag import DagBag

OPEN_DAGS = "airflow.models.dag.DagContext._context_managed_dags"
TRIGGER_TIMEOUT = "Trigger/execution timeout"


def register(dag: Any) -> Any:
    """Store a DAG as the DAG processor would, and return the scheduler's form of it."""
    bag: Any = DagBag(collect_dags=False, include_examples=False)
    bag.dags[dag.dag_id] = dag
    bag.sync_to_db()
    return dag


def create_run(dag: Any, logical_date: datetime, **fields: Any) -> Any:
    return dag.create_dagrun(execution_date=logical_date, **fields)


def execute(ti: Any, task: Any) -> BaseException | None:
    """Run a task instance until it ends, defers or is rescheduled. Returns what it raised."""
    ti.task = task
    try:
        ti.run(ignore_all_deps=True, ignore_ti_state=True)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a timeout is not an Exception
        return error
    return None


def triggerer(trigger: Any, ti: Any, task: Any) -> AbstractContextManager[None]:
    """Give a trigger what it has in a triggerer."""
    trigger.task_instance = ti
    return nullcontext()
