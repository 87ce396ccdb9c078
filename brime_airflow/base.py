"""What our operators and sensors share: their options, deferring, and how they end."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn

from airflow.sdk import BaseOperator, conf
from airflow.sdk.exceptions import AirflowTaskTimeout, TaskDeferralTimeout

import brime_common
from brime_airflow.progress import ProgressLog, count_failure, count_success
from brime_airflow.work import FORMAT_VERSION, Outcome, Work, is_outcome_of, refused, require_known_format

if TYPE_CHECKING:
    from airflow.sdk import Context

    from brime_common import JobError

Seconds = float | timedelta | str  # str, here and elsewhere, for a template
TriggerName = Literal["JobTrigger", "BatchTrigger", "ExtractTrigger"]

ERROR_XCOM_KEY = "error"
WAIT_FIELDS = (
    "follow",
    "poll_interval",
    "max_poll_interval",
    "wait_timeout",
    "max_attempts",
    "accept_partial",
    "idempotency_key",
)
# A trigger keeps `execution_timeout` itself. Airflow steps in after this, if no triggerer runs it.
BACKSTOP_DELAY = 5.0


class ServiceTask(BaseOperator):
    """A subclass gives `begin` and `resume`. An option left at None takes the core's default."""

    kind: ClassVar[str]
    conn_field: ClassVar[str]
    ui_color = "#d6ecf3"

    def __init__(
        self,
        *,
        deferrable: bool | None = None,
        follow: str | None = None,
        poll_interval: Seconds | None = None,
        max_poll_interval: Seconds | None = None,
        wait_timeout: Seconds | None = None,
        max_attempts: int | str | None = None,
        accept_partial: bool | str | None = None,
        idempotency_key: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if deferrable is None:
            deferrable = conf.getboolean("operators", "default_deferrable", fallback=False)
        self.deferrable = deferrable
        self.follow = follow
        self.poll_interval = poll_interval
        self.max_poll_interval = max_poll_interval
        self.wait_timeout = wait_timeout
        self.max_attempts = max_attempts
        self.accept_partial = accept_partial
        self.idempotency_key = idempotency_key

    def execute(self, context: Context) -> Any:
        with self.failures_reported(context):
            return self.begin(context)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        with self.failures_reported(context):
            # Not super(): a sensor's own would turn any failure into a skip under `soft_fail`.
            return BaseOperator.resume_execution(self, next_method, next_kwargs, context)

    def execute_complete(
        self, context: Context, event: Outcome, awaited: dict[str, Any] | None = None
    ) -> Any:
        if awaited and not is_outcome_of(awaited["work"], event):
            self.log.warning("Airflow woke this task with another trigger's event, so it waits on")
            self.hand_over(**awaited)
        work = event["work"]
        require_known_format(work)
        if "result" in event:
            return self.deliver(context, work, event["result"])
        self.take_note(context, work, event)
        if "error" in event:
            raise brime_common.JobError.from_dict(event["error"])
        if event.get("overdue"):
            raise AirflowTaskTimeout
        return self.resume(context, work, event)

    def begin(self, context: Context) -> Any:
        """Start a try. Ends in `deliver`, `hand_over` or an error."""
        raise NotImplementedError

    def take_note(self, context: Context, work: Work, outcome: Outcome) -> None:
        """Keep what a trigger that brought no result has learned."""

    def resume(self, context: Context, work: Work, outcome: Outcome) -> Any:
        """Take the step that a trigger left to the worker."""
        raise NotImplementedError

    def running_job_id(self, context: Context) -> str | None:
        """For the message of a timeout."""
        return None

    def may_retry(self, error: JobError) -> bool:
        return error.retryable

    def settings(self, names: Sequence[str]) -> dict[str, Any]:
        """The named attributes that are set. A template that renders to nothing is not."""
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value is not None and value != ""}

    def new_work(self, request: dict[str, Any] | None, options: Mapping[str, Any]) -> Work:
        from brime_common.engine.options import WaitOptions, checked_keywords

        now = time.time()
        return Work(
            version=FORMAT_VERSION,
            kind=self.kind,
            conn_id=getattr(self, self.conn_field),
            request=request,
            options=dict(checked_keywords(WaitOptions, options)),
            started_at=now,
            give_up_at=now + self.execution_timeout.total_seconds() if self.execution_timeout else None,
        )

    def hand_over(self, trigger: TriggerName, work: Work, record: dict[str, Any] | None = None) -> NoReturn:
        """Free the worker until the trigger fires."""
        from brime_airflow import triggers

        work, timeout = {**work, "ticket": uuid.uuid4().hex}, None
        if work["give_up_at"]:
            timeout = timedelta(seconds=max(work["give_up_at"] - time.time(), 0) + BACKSTOP_DELAY)
        self.defer(
            trigger=getattr(triggers, trigger)(work, record),
            method_name="execute_complete",
            kwargs={"awaited": {"trigger": trigger, "work": work, "record": record}},
            timeout=timeout,
        )

    def deliver(self, context: Context, work: Work, result: dict[str, Any]) -> Any:
        """End in success. What this returns goes to XCom."""
        ProgressLog(self.log).receipt(result)
        count_success(work, result, self._metric_tags())
        return result

    def fail(self, context: Context, error: JobError, exception: BaseException) -> NoReturn:
        """End in failure: `error` goes to XCom for downstream tasks, and `exception` is raised."""
        from brime_airflow.retries import JobRetryPolicy

        self.retry_policy = JobRetryPolicy(error, self.may_retry(error), self.retry_policy, self.retry_delay)
        count_failure(error.code, self._metric_tags())
        context["ti"].xcom_push(ERROR_XCOM_KEY, error.to_dict())
        raise exception from None

    @contextmanager
    def failures_reported(self, context: Context) -> Iterator[None]:
        try:
            yield
        except (AirflowTaskTimeout, TaskDeferralTimeout):
            overdue = self._overdue(self.running_job_id(context))
            self.fail(context, overdue, AirflowTaskTimeout(str(overdue)))
        except brime_common.InvalidInput as error:
            refusal = refused(error)
            self.fail(context, refusal, refusal)
        except brime_common.JobError as error:
            self.fail(context, error, error)

    def _overdue(self, job_id: str | None) -> JobError:
        return brime_common.WaitTimeout(
            f"No result within execution_timeout ({self.execution_timeout}).",
            code="execution_timeout",
            retryable=True,
            job_id=job_id,
            remedy="The job may still be running: a retry or a clear reattaches to it at no cost."
            if job_id
            else "Raise execution_timeout.",
        )

    def _metric_tags(self) -> dict[str, str]:
        return {"dag_id": self.dag_id, "task_id": self.task_id, "kind": self.kind}
