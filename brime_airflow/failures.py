"""How a task fails: its error goes to XCom and the metrics, and decides whether Airflow retries."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from brime_airflow.compat import HAS_RETRY_POLICY, BaseOperator, Context, exceptions
from brime_airflow.reporting import count_failure
from brime_common import InvalidInput, JobError, WaitTimeout

if TYPE_CHECKING:
    from airflow.sdk import RetryDecision, RetryPolicy

ERROR_XCOM_KEY = "error"


def as_job_error(error: JobError | InvalidInput) -> JobError:
    """Gives bad input the fields of any other failure."""
    return error if isinstance(error, JobError) else JobError(str(error), code="invalid_input")


def failure(task: BaseOperator, context: Context, kind: str, error: JobError, retry: bool) -> BaseException:
    """Report `error`, and return the exception to raise."""
    count_failure(task, kind, error.code)
    context["ti"].xcom_push(ERROR_XCOM_KEY, error.to_dict())
    if HAS_RETRY_POLICY:
        policy: Any = JobRetryPolicy(error, retry, task.retry_policy, task.retry_delay)
        task.retry_policy = policy
        return error
    return error if retry else _without_retries(error)


def timeout_failure(task: BaseOperator, context: Context, kind: str, job_id: str | None) -> BaseException:
    """The same for `execution_timeout`, which keeps Airflow's own exception."""
    error = WaitTimeout(
        f"No result within execution_timeout ({task.execution_timeout}).",
        code="execution_timeout",
        retryable=True,
        job_id=job_id,
        remedy="The job may still be running: a retry or a clear reattaches to it at no cost."
        if job_id
        else "Raise execution_timeout.",
    )
    return exceptions.AirflowTaskTimeout(str(failure(task, context, kind, error, retry=True)))


@dataclass
class JobRetryPolicy:
    """Stands in for the task's `retry_policy` once the task has failed."""

    error: JobError
    retry: bool
    users_policy: RetryPolicy | None
    usual_delay: timedelta

    def evaluate(
        self, exception: BaseException, try_number: int, max_tries: int, context: Context | None = None
    ) -> RetryDecision:
        from airflow.sdk import RetryAction, RetryDecision

        if not self.retry:
            return RetryDecision.fail(f"A retry cannot cure {self.error.code}")
        decision = RetryDecision.default()
        if self.users_policy:
            decision = self.users_policy.evaluate(exception, try_number, max_tries, context)
        planned = self.usual_delay if decision.retry_delay is None else decision.retry_delay
        asked = timedelta(seconds=self.error.retry_after or 0)
        if decision.action is RetryAction.FAIL or asked <= planned:
            return decision
        action = RetryAction.RETRY if decision.action is RetryAction.DEFAULT else decision.action
        return replace(decision, action=action, retry_delay=asked, reason="The service sent Retry-After")


class _NoRetry(JobError, exceptions.AirflowFailException):
    """Without retry policies, only an `AirflowFailException` skips the remaining retries."""


def _without_retries(error: JobError) -> JobError:
    """A copy that is of its own type too, so that callbacks see the same on every Airflow."""
    kind = type(error)
    bases = (_NoRetry,) if kind is JobError else (kind, _NoRetry)
    copy: JobError = type(kind.__name__, bases, {"__module__": kind.__module__})(error.message)
    vars(copy).update(vars(error))
    return copy
