"""Every error that this package raises. Branch on their fields, never on their text."""

from collections.abc import Mapping
from typing import Any

from brime_common.display import one_line

_ACCOUNT_CODES = (
    *("unauthorized", "forbidden", "insufficient_scope", "insufficient_credits"),
    *("over_budget", "ledger_unreachable"),
)


class InvalidInput(ValueError):
    """Input that was refused before any request was sent."""


class JobError(Exception):
    """A service or a wait went wrong. `remedy` says what to do next."""

    def __init__(
        self,
        message: str,
        *,
        code: str = "unknown",
        retryable: bool = False,
        remedy: str = "",
        retry_after: float | None = None,
        job_id: str | None = None,
        request_id: str | None = None,
        partial_answer: str | None = None,
        http_status: int | None = None,
        details: Any = None,
        url: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.retryable = retryable
        self.remedy = remedy
        self.retry_after = retry_after
        self.job_id = job_id
        self.request_id = request_id
        self.partial_answer = partial_answer
        self.http_status = http_status
        self.details = details  # as the service gave them
        self.url = url  # of a build's channel

    def __str__(self) -> str:
        ids = {"channel": self.url, "job": self.job_id, "request": self.request_id}
        where = "".join(f", {label} {value}" for label, value in ids.items() if value)
        return one_line(f"{one_line(self.message)} [{self.code}{where}] {self.remedy}", limit=2000)

    def to_dict(self) -> dict[str, Any]:
        """The error as plain JSON data, for XCom, trigger events and result files."""
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {"type": type(self).__name__, **fields}

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "JobError":
        types = {kind.__name__: kind for kind in JobError.__subclasses__()}
        error = types.get(data["type"], JobError)(data["message"])
        vars(error).update({name: value for name, value in data.items() if name != "type"})
        return error


class RequestRefused(JobError):
    """The service answered a request with an error of its own."""


class JobFailed(JobError):
    """The job ran and ended without a result."""


class ConnectionFailed(JobError):
    """The network failed, or something other than the service answered."""


class AnswerLost(JobError):
    """A call with no job id to reattach to may have been charged, and brought no result."""


class WaitTimeout(JobError):
    """`wait_timeout` passed. The job itself may still be running."""


class SubmitUncertain(JobError):
    """A submit that must not be repeated may or may not have arrived."""


class ReplyTooLarge(JobError):
    """A reply or an event passed the size limit."""


class NotSent(JobError):
    """A request was held back: for a budget, or after an error that would meet it too."""


class BatchIncomplete(JobError):
    """A batch ended with questions unanswered. `manifest` tells where the rest was saved."""

    def __init__(self, message: str, *, manifest: dict[str, Any] | None = None, **fields: Any) -> None:
        super().__init__(message, **fields)
        self.manifest = manifest or {}


def is_account_error(error: BaseException) -> bool:
    """Whether the key or the money is at fault, so that every other request would fail the same way."""
    return isinstance(error, JobError) and error.code in _ACCOUNT_CODES


def is_permanent_failure(error: BaseException) -> bool:
    """Whether the request itself is at fault and would fail again, so that no later try should send it."""
    if not isinstance(error, JobError) or error.retryable or is_account_error(error):
        return False
    if isinstance(error, RequestRefused):  # but a refused look at a job says nothing of the job
        return not error.job_id and error.code != "not_found"
    return isinstance(error, JobFailed | AnswerLost | ReplyTooLarge)
