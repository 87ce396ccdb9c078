"""Everything that differs between Airflow 2.11 and the newest 3.x. Types are checked against the newest."""

from __future__ import annotations

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from airflow import __version__

AIRFLOW = tuple(int(part) for part in __version__.split(".")[:2])

HAS_DECLARATIVE_FORMS = AIRFLOW >= (3, 2)
HAS_RETRY_POLICY = AIRFLOW >= (3, 3)
CAN_LIST_VARIABLES = not (3, 0) <= AIRFLOW < (3, 3)

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk import (
        Asset,
        BaseOperator,
        BaseOperatorLink,
        BaseSensorOperator,
        Context,
        ObjectStoragePath,
        PokeReturnValue,
        XComArg,
        get_current_context,
    )
    from airflow.sdk.bases.decorator import DecoratedOperator, TaskDecorator, task_decorator_factory
else:
    from airflow.datasets import Dataset as Asset
    from airflow.decorators.base import DecoratedOperator, TaskDecorator, task_decorator_factory
    from airflow.io.path import ObjectStoragePath
    from airflow.models.baseoperator import BaseOperator
    from airflow.models.baseoperatorlink import BaseOperatorLink
    from airflow.models.xcom_arg import XComArg
    from airflow.operators.python import get_current_context
    from airflow.sensors.base import BaseSensorOperator, PokeReturnValue
    from airflow.utils.context import Context

if TYPE_CHECKING or AIRFLOW >= (3, 1):
    from airflow.sdk import BaseHook
else:
    from airflow.hooks.base import BaseHook

if TYPE_CHECKING or AIRFLOW >= (3, 2):
    from airflow.sdk import conf, exceptions
    from airflow.sdk.bases.decorator import determine_kwargs
else:
    from airflow import exceptions
    from airflow.configuration import conf
    from airflow.utils.operator_helpers import determine_kwargs

if TYPE_CHECKING or AIRFLOW >= (3, 3):
    from airflow.sdk.observability import stats
elif AIRFLOW >= (3, 2):
    from airflow.sdk.observability.stats import Stats as stats
else:
    from airflow.stats import Stats as stats

__all__ = [
    "Asset",
    "BaseHook",
    "BaseOperator",
    "BaseOperatorLink",
    "BaseSensorOperator",
    "Context",
    "DecoratedOperator",
    "ObjectStoragePath",
    "PokeReturnValue",
    "TaskDecorator",
    "XComArg",
    "conf",
    "determine_kwargs",
    "exceptions",
    "get_current_context",
    "stats",
    "task_decorator_factory",
]

# Blocking and deferred, `execution_timeout` ends a task with one of these.
TIMEOUTS = (
    exceptions.AirflowTaskTimeout,
    getattr(exceptions, "TaskDeferralTimeout", exceptions.AirflowTaskTimeout),
)


def resumes_too_late(context: Context) -> bool:
    """Whether Airflow 2 is about to fail a resumed task for `execution_timeout`, without calling it."""
    ti: Any = context.get("ti")
    if AIRFLOW >= (3, 0) or not (ti and ti.next_method and ti.task.execution_timeout):
        return False
    return bool(ti.start_date + ti.task.execution_timeout <= datetime.now(UTC))


# Until a release of 3.1, the retry of a task that failed after resuming is handed the same event again.
_RETRIES_RESUME = (3, 0) <= AIRFLOW < (3, 2)
_DEFERRED_IN_TRY = "deferred_in_try"


def note_deferral() -> None:
    if _RETRIES_RESUME:
        ti = get_current_context()["ti"]
        ti.xcom_push(_DEFERRED_IN_TRY, ti.try_number)


def resumes_an_earlier_try(context: Context, stale_xcom: str) -> bool:
    """If so the task must start over, and `stale_xcom` is deleted as Airflow would have for a retry."""
    ti = context["ti"]
    if not _RETRIES_RESUME or ti.try_number == 1:
        return False
    from airflow.sdk.execution_time.xcom import XCom

    place: Any = {"dag_id": ti.dag_id, "task_id": ti.task_id, "run_id": ti.run_id, "map_index": ti.map_index}
    if XCom.get_one(key=_DEFERRED_IN_TRY, **place) in (None, ti.try_number):
        return False
    XCom.delete(key=stale_xcom, **place)
    return True


def success_was_recorded(context: Context) -> bool:
    """Airflow 3 runs success callbacks even if the scheduler has failed the task meanwhile."""
    if AIRFLOW < (3, 0) or "loop" in context:  # the API cannot be asked about one turn of a loop
        return True
    ti = context["ti"]
    runs = ti.get_task_states(ti.dag_id, ti.map_index, task_ids=[ti.task_id], run_ids=[ti.run_id])
    return all(state == "success" for states in runs.values() for state in states.values())


def loop_turn(context: Context) -> tuple[Any, Any]:
    """Tells the turns of a looped task group apart, from Airflow 3.4."""
    return getattr(context["ti"], "region_id", None), getattr(context["ti"], "region_index", None)


def task_state_store(context: Context) -> Any:
    """None before Airflow 3.3."""
    return context.get("task_state_store")


def reschedules(context: Context) -> tuple[int, datetime | None]:
    """How often this try has been rescheduled, and when it first ran."""
    if AIRFLOW >= (3, 0):
        return context["task_reschedule_count"], context["ti"].get_first_reschedule_date(context)
    from airflow.models import TaskReschedule
    from airflow.utils.session import create_session

    rows: Any = TaskReschedule
    with create_session() as session:
        starts = [row.start_date for row in session.scalars(rows.stmt_for_task_instance(context["ti"]))]
    return len(starts), min(starts, default=None)


def due_at(dag_run: Any) -> datetime:
    """When a scheduled run was due."""
    due: datetime = dag_run.run_after if AIRFLOW >= (3, 0) else dag_run.data_interval_end
    return due


def timetable_of(dag: Any) -> Any:
    """One that can compute the next run. From Airflow 3.2 a DAG's own only describes the schedule."""
    if AIRFLOW < (3, 2):
        return dag.timetable
    from airflow.serialization.encoders import coerce_to_core_timetable

    return coerce_to_core_timetable(dag.timetable)


def link_from_xcom(ti_key: Any, key: str) -> str | None:
    """Airflow 2 asks for a link in its web server. Airflow 3 asks the task itself, as it ends."""
    if AIRFLOW >= (3, 0):
        return None
    from airflow import models

    link: str | None = models.XCom.get_value(ti_key=ti_key, key=key)
    return link


# Variables. Airflow's own `Variable` class will not do: depending on the version, it reports a failed read
# as "not found", only logs a failed write, caches values, and asks the secrets backends first.


def read_variable(name: str) -> str | None:
    """None only if there is no such Variable."""
    if _supervisor():
        reply = _request("GetVariable", key=name)
        # The API server also says "not found" when its database fails, so that takes a second opinion.
        if reply is None and not CAN_LIST_VARIABLES:
            reply = _request("GetVariable", key=name)
        elif reply is None and name in list_variables(name):
            raise RuntimeError("the API server lists it, but does not return it")
        return reply.value if reply else None
    from airflow.models import Variable
    from airflow.utils.session import create_session

    with create_session() as session:
        row = session.query(Variable).filter(Variable.key == name).first()
        return row.val if row else None


def write_variable(name: str, value: str, description: str) -> None:
    if _supervisor():
        _request("PutVariable", key=name, value=value, description=description)
        return
    from airflow.models import Variable

    Variable.set(name, value, description)


def delete_variable(name: str) -> None:
    if _supervisor():
        _request("DeleteVariable", key=name)
        return
    from airflow.models import Variable

    Variable.delete(name)


def list_variables(prefix: str) -> list[str]:
    """Only if `CAN_LIST_VARIABLES`."""
    if _supervisor():
        from airflow.sdk import Variable as SdkVariable

        return list(SdkVariable.keys(prefix))
    from airflow.models import Variable
    from airflow.utils.session import create_session

    with create_session() as session:
        names = session.query(Variable.key).filter(Variable.key.startswith(prefix, autoescape=True))
        return [name for (name,) in names]


def _supervisor() -> Any:
    """The way to Airflow 3's API server. Without one, as on Airflow 2, the process has the database."""
    return getattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS", None)


def _request(message: str, **fields: Any) -> Any:
    from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
    from airflow.sdk.execution_time import comms

    try:
        reply = _supervisor().send(getattr(comms, message)(**fields))
        if isinstance(reply, comms.ErrorResponse):
            raise AirflowRuntimeError(reply)
    except AirflowRuntimeError as failure:
        if failure.error.error != ErrorType.VARIABLE_NOT_FOUND:
            raise
        return None
    return reply
