"""How Airflow 3 creates a run, and executes a task and a trigger, in one process."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import cache
from typing import Any

import psutil  # type: ignore[import-untyped]
import pytest
import structlog
from airflow.dag_processing.collection import update_dag_parsing_results_in_db
from airflow.models.dagbundle import DagBundleModel
from airflow.models.serialized_dag import SerializedDagModel
from airflow.sdk.api.datamodels._generated import TaskInstance
from airflow.sdk.execution_time import supervisor
from airflow.sdk.execution_time.comms import TaskRescheduleStartDate
from airflow.serialization import serialized_objects
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType

OPEN_DAGS = "airflow.sdk.definitions._internal.contextmanager.DagContext._context"
TRIGGER_TIMEOUT = "Trigger timeout"
_BUNDLE = "dags-folder"
_api_server = cache(supervisor.in_process_api_server)  # before 3.2, each task would build its own


def register(dag: Any) -> Any:
    """Store a DAG as the DAG processor would, and return the scheduler's form of it."""
    module: Any = serialized_objects
    serializer = getattr(module, "DagSerialization", None) or module.SerializedDAG  # renamed in 3.2
    dag.relative_fileloc = dag.relative_fileloc or f"{dag.dag_id}.py"
    serialized = module.LazyDeserializedDAG(data=serializer.to_dict(dag))
    with create_session() as session:
        if not session.get(DagBundleModel, _BUNDLE):
            session.add(DagBundleModel(name=_BUNDLE))
            session.flush()
        errors: dict[Any, str] = {}
        arguments: dict[str, Any] = {"import_errors": errors, "warnings": set(), "session": session}
        if "parse_duration" in update_dag_parsing_results_in_db.__code__.co_varnames:
            arguments["parse_duration"] = None
        update_dag_parsing_results_in_db(_BUNDLE, None, [serialized], **arguments)
        if errors:
            raise ValueError(*errors.values())
    stored: Any = SerializedDagModel.get_dag(dag.dag_id)
    stored.on_success_callback, stored.on_failure_callback = dag.on_success_callback, dag.on_failure_callback
    return stored


def create_run(dag: Any, logical_date: datetime, **fields: Any) -> Any:
    triggered_by = DagRunTriggeredByType.TEST
    return dag.create_dagrun(
        logical_date=logical_date, run_after=logical_date, triggered_by=triggered_by, **fields
    )


def execute(ti: Any, task: Any) -> BaseException | None:
    """Run a task instance until it ends, defers or is rescheduled. Returns what it raised."""
    ti.set_state("queued")
    with _api():
        return supervisor.run_task_in_process(_as_sent_to_a_worker(ti, task), task).error


def triggerer(trigger: Any, ti: Any, task: Any) -> AbstractContextManager[None]:
    """Give a trigger what it has in a triggerer: its task instance, and a line to the API server."""
    trigger.task_instance = _as_sent_to_a_worker(ti, task)
    kind: Any = supervisor.InProcessTestSupervisor
    with _api():
        client = kind._api_client()
    parent = kind(
        id=ti.id, pid=os.getpid(), process=psutil.Process(), process_log=structlog.get_logger(), client=client
    )
    parent.comms = supervisor.InProcessSupervisorComms(supervisor=parent)
    return supervisor.set_supervisor_comms(parent.comms)


@contextmanager
def _api() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(supervisor, "in_process_api_server", _api_server)
        # Airflow 3.0 leaves this date as text, for a real worker to parse as it reads the message.
        patch.setattr(TaskRescheduleStartDate, "model_construct", TaskRescheduleStartDate)
        yield


def _as_sent_to_a_worker(ti: Any, task: Any) -> TaskInstance:
    names = (
        "id",
        "dag_id",
        "run_id",
        "task_id",
        "try_number",
        "map_index",
        "dag_version_id",
        "region_id",
        "region_index",
    )
    fields = {name: getattr(ti, name) for name in names if name in TaskInstance.model_fields}
    return TaskInstance(**fields)
