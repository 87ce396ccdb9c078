"""Wait for a job that something else has started. A sensor never buys anything, so it keeps no state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, ClassVar

from brime_airflow import compat
from brime_airflow.compat import (
    BaseOperator,
    BaseSensorOperator,
    Context,
    PokeReturnValue,
    XComArg,
    exceptions,
)
from brime_airflow.deferral import defer, is_deferrable, payload_of, raise_if_failed
from brime_airflow.failures import ERROR_XCOM_KEY, as_job_error, failure, timeout_failure
from brime_airflow.hooks import BrainstormerHook, BrimeHook, hook_for
from brime_airflow.payload import WAIT_FIELDS, Event, Payload, new_payload
from brime_airflow.reporting import TaskLog, report_success
from brime_airflow.templates import settings
from brime_common import InvalidInput, JobError, JobFailed
from brime_common.adapter import Duration, Follow, Job, drive, job_kind

# Airflow's names for three of the waiting options.
_SENSOR_NAMES = {"poke_interval": "poll_interval", "max_wait": "max_poll_interval", "timeout": "wait_timeout"}


def _given(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: parameters[name] for name in _SENSOR_NAMES if parameters[name] is not None}


class JobSensor(BaseSensorOperator):
    """A subclass lists its parameters, and names the two that hold the job's id and the connection."""

    kind: ClassVar[str]
    id_field: ClassVar[str]
    conn_field: ClassVar[str]
    ui_color = "#d6ecf3"

    def set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Takes the `locals()` of a subclass's `__init__`."""
        for name in (self.id_field, self.conn_field, *WAIT_FIELDS):
            setattr(self, name, parameters[name])
        for name, value in _given(parameters).items():
            if parameters[_SENSOR_NAMES[name]] is None:
                setattr(self, _SENSOR_NAMES[name], value)
        self.deferrable = is_deferrable(parameters["deferrable"])

    def poke(self, context: Context) -> PokeReturnValue:
        """Look once."""
        with self._job(self._payload()) as job:
            result = drive(job.look())
        return PokeReturnValue(result is not None, result and result.model_dump(mode="json"))

    if compat.AIRFLOW < (3, 0):

        def pre_execute(self, context: Any) -> None:
            if compat.resumes_too_late(context):
                with self._running(context):
                    raise exceptions.AirflowTaskTimeout
            super().pre_execute(context)

    def execute(self, context: Context) -> Any:
        with self._running(context):
            payload = self._payload()
            if isinstance(handed := getattr(self, self.id_field), Mapping) and handed.get("answer"):
                return self._deliver(context, payload, dict(handed))  # the submit was answered inline
            looks, first_look = compat.reschedules(context) if self.reschedule else (0, None)
            if first_look:
                payload["started_at"] = first_look.timestamp()

            with self._job(payload) as job:
                result = drive(job.look() if self.deferrable or self.reschedule else job.run())
            if result is not None:
                return self._deliver(context, payload, result.model_dump(mode="json"))
            if self.deferrable:
                defer(self, "JobTrigger", payload, job.record.model_dump())
            next_look = datetime.fromtimestamp(job.next_look(looks, since=payload["started_at"]), UTC)
            raise exceptions.AirflowRescheduleException(next_look)  # type: ignore[no-untyped-call]

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        if compat.resumes_an_earlier_try(context, ERROR_XCOM_KEY):
            return self.execute(context)
        with self._running(context):
            # Not super(): a sensor's own would turn any failure into a skip under `soft_fail`.
            return BaseOperator.resume_execution(self, next_method, next_kwargs, context)

    def execute_complete(self, context: Context, event: Event, awaited: dict[str, Any] | None = None) -> Any:
        payload = payload_of(self, event, awaited)
        raise_if_failed(event)
        return self._deliver(context, payload, event["result"])

    def _payload(self) -> Payload:
        options = {"follow": "auto" if self.deferrable else "poll"} | settings(self, WAIT_FIELDS)
        return new_payload(self, self.kind, getattr(self, self.conn_field), None, options)

    def _deliver(self, context: Context, payload: Payload, result: dict[str, Any]) -> dict[str, Any]:
        report_success(self, context, payload, result)
        return result

    @contextmanager
    def _job(self, payload: Payload) -> Iterator[Job[Any]]:
        log = TaskLog(self.log)
        with hook_for(payload).get_conn() as client:
            yield client.job(
                job_kind(self.kind),
                None,
                payload["options"],
                job_id=getattr(self, self.id_field),
                on_event=log.event,
                on_notice=log.notice,
            )

    @contextmanager
    def _running(self, context: Context) -> Iterator[None]:
        try:
            yield
        except exceptions.AirflowRescheduleException:
            raise
        except (Exception, exceptions.AirflowTaskTimeout) as cause:
            exception = self._failure(context, cause)
            if self.never_fail:
                raise exceptions.AirflowSkipException(str(exception)) from cause
            raise exception from cause.__cause__

    def _failure(self, context: Context, cause: BaseException) -> BaseException:
        if isinstance(cause, compat.TIMEOUTS):
            return timeout_failure(self, context, self.kind, str(getattr(self, self.id_field)))
        if not isinstance(cause, JobError | InvalidInput):
            return cause
        error = as_job_error(cause)
        # Looking again cannot revive a job that has failed.
        exception = failure(
            self, context, self.kind, error, error.retryable and not isinstance(error, JobFailed)
        )
        if error.code != "wait_timeout":
            return exception
        return (exceptions.AirflowSkipException if self.soft_fail else exceptions.AirflowSensorTimeout)(
            str(error)
        )


class BrimeResearchSensor(JobSensor):
    """Wait for research that has a job id. Returns what `BrimeResearchOperator` does.

    Args:
        job_id: The job's id, or whatever that operator returned with `wait_for_completion=False`.
        brime_conn_id: The connection.
        deferrable: Wait in a triggerer, whatever the `mode`. By default `[operators] default_deferrable`.
        poke_interval, max_wait, timeout: Airflow's names for `poll_interval`, `max_poll_interval` and
            `wait_timeout`.
        follow, poll_interval, max_poll_interval, wait_timeout, accept_partial: The waiting options, as for
            `BrimeResearchOperator`.
        max_attempts, idempotency_key: Have no effect, since a sensor buys nothing.
    """

    kind = "research"
    id_field = "job_id"
    conn_field = "brime_conn_id"
    template_fields: Sequence[str] = (id_field, *WAIT_FIELDS, conn_field)

    def __init__(
        self,
        *,
        job_id: str | XComArg,
        brime_conn_id: str = BrimeHook.default_conn_name,
        deferrable: bool | None = None,
        poke_interval: Duration | None = None,
        max_wait: Duration | None = None,
        timeout: Duration | None = None,
        follow: Follow | str | None = None,
        poll_interval: Duration | str | None = None,
        max_poll_interval: Duration | str | None = None,
        wait_timeout: Duration | str | None = None,
        max_attempts: int | str | None = None,
        accept_partial: bool | str | None = None,
        idempotency_key: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**_given(locals()), **kwargs)
        self.set_parameters(locals())


class BrainstormerBuildSensor(JobSensor):
    """Wait for a build. Returns what `BrainstormerBuildOperator` does.

    Args:
        build_id: The build's id.
        brainstormer_conn_id: The connection.
        deferrable: Wait in a triggerer, whatever the `mode`. By default `[operators] default_deferrable`.
        poke_interval, max_wait, timeout: Airflow's names for `poll_interval`, `max_poll_interval` and
            `wait_timeout`.
        follow, poll_interval, max_poll_interval, wait_timeout, accept_partial: The waiting options, as for
            `BrimeResearchOperator`.
        max_attempts, idempotency_key: Have no effect, since a sensor buys nothing.
    """

    kind = "build"
    id_field = "build_id"
    conn_field = "brainstormer_conn_id"
    template_fields: Sequence[str] = (id_field, *WAIT_FIELDS, conn_field)

    def __init__(
        self,
        *,
        build_id: str | XComArg,
        brainstormer_conn_id: str = BrainstormerHook.default_conn_name,
        deferrable: bool | None = None,
        poke_interval: Duration | None = None,
        max_wait: Duration | None = None,
        timeout: Duration | None = None,
        follow: Follow | str | None = None,
        poll_interval: Duration | str | None = None,
        max_poll_interval: Duration | str | None = None,
        wait_timeout: Duration | str | None = None,
        max_attempts: int | str | None = None,
        accept_partial: bool | str | None = None,
        idempotency_key: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**_given(locals()), **kwargs)
        self.set_parameters(locals())
