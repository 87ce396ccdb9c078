"""Wait for a job that something else has started. A sensor never buys anything."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from airflow.sdk import BaseSensorOperator, PokeReturnValue
from airflow.sdk.exceptions import (
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
)

import brime_common
from brime_airflow.base import WAIT_FIELDS, ServiceTask
from brime_airflow.hooks import BrainstormerHook, BrimeHook
from brime_airflow.progress import ProgressLog
from brime_airflow.work import Work, hook_for, job_kind
from brime_common.http.blocking import drive

if TYPE_CHECKING:
    from airflow.sdk import Context, XComArg

    from brime_common import JobError
    from brime_common.engine.job import Job

# Airflow's names for three of the waiting options.
_SENSOR_NAMES = {"poke_interval": "poll_interval", "max_wait": "max_poll_interval", "timeout": "wait_timeout"}


class JobSensor(ServiceTask, BaseSensorOperator):
    """A subclass states its `kind` and names the attribute that holds the job's id."""

    id_field: ClassVar[str]

    def __init__(
        self, *, poke_interval: Any = None, max_wait: Any = None, timeout: Any = None, **kwargs: Any
    ) -> None:
        given = {"poke_interval": poke_interval, "max_wait": max_wait, "timeout": timeout}
        given = {name: value for name, value in given.items() if value is not None}
        super().__init__(**given, **kwargs)
        for name, value in given.items():
            if getattr(self, _SENSOR_NAMES[name]) is None:
                setattr(self, _SENSOR_NAMES[name], value)

    def poke(self, context: Context) -> PokeReturnValue:
        """Look once."""
        with self._job(self._work()) as job:
            result = drive(job.look())
        return PokeReturnValue(result is not None, result and result.model_dump(mode="json"))

    def begin(self, context: Context) -> Any:
        work = self._work()
        if isinstance(handed := getattr(self, self.id_field), Mapping) and handed.get("answer"):
            return self.deliver(context, work, dict(handed))  # the submit was answered at once
        if self.reschedule and (first_look := context["ti"].get_first_reschedule_date(context)):
            work["started_at"] = first_look.timestamp()

        with self._job(work) as job:
            result = drive(job.look() if self.deferrable or self.reschedule else job.run())
        if result is not None:
            return self.deliver(context, work, result.model_dump(mode="json"))
        if self.deferrable:
            self.hand_over("JobTrigger", work, job.record.model_dump())
        next_look = job.next_look(context["task_reschedule_count"], since=work["started_at"])
        raise AirflowRescheduleException(datetime.fromtimestamp(next_look, UTC))  # type: ignore[no-untyped-call]

    def running_job_id(self, context: Context) -> str | None:
        return str(getattr(self, self.id_field))

    def fail(self, context: Context, error: JobError, exception: BaseException) -> NoReturn:
        if error.code == "wait_timeout":
            exception = (AirflowSkipException if self.soft_fail else AirflowSensorTimeout)(str(error))
        super().fail(context, error, exception)

    @contextmanager
    def failures_reported(self, context: Context) -> Iterator[None]:
        try:
            with super().failures_reported(context):
                yield
        except (Exception, AirflowTaskTimeout) as error:
            if self.never_fail and not isinstance(error, AirflowRescheduleException):
                raise AirflowSkipException(str(error)) from error
            raise

    def may_retry(self, error: JobError) -> bool:
        # Looking again cannot revive a job that has failed.
        return error.retryable and not isinstance(error, brime_common.JobFailed)

    def _work(self) -> Work:
        return self.new_work(
            None, {"follow": "auto" if self.deferrable else "poll"} | self.settings(WAIT_FIELDS)
        )

    @contextmanager
    def _job(self, work: Work) -> Iterator[Job[Any]]:
        progress = ProgressLog(self.log)
        with hook_for(work).get_conn() as client:
            yield client.job(
                job_kind(self.kind),
                None,
                work["options"],
                job_id=getattr(self, self.id_field),
                on_event=progress.event,
                on_notice=progress.notice,
            )


class BrimeResearchSensor(JobSensor):
    """Wait for deep research. Returns what `BrimeResearchOperator` does."""

    kind = "research"
    id_field = "job_id"
    conn_field = "brime_conn_id"
    template_fields: Sequence[str] = (id_field, *WAIT_FIELDS, conn_field)

    def __init__(
        self, *, job_id: str | XComArg, brime_conn_id: str = BrimeHook.default_conn_name, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.job_id = job_id
        self.brime_conn_id = brime_conn_id


class BrainstormerBuildSensor(JobSensor):
    """Wait for a build. Returns what `BrainstormerBuildOperator` does."""

    kind = "build"
    id_field = "build_id"
    conn_field = "brainstormer_conn_id"
    template_fields: Sequence[str] = (id_field, *WAIT_FIELDS, conn_field)

    def __init__(
        self,
        *,
        build_id: str | XComArg,
        brainstormer_conn_id: str = BrainstormerHook.default_conn_name,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.build_id = build_id
        self.brainstormer_conn_id = brainstormer_conn_id
