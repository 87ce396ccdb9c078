"""What a service must tell the engine: its error codes, its kinds of job, and how to read its replies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, ClassVar, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from brime_common.engine.options import WaitOptions
from brime_common.engine.store import JobRecord
from brime_common.errors import JobError, JobFailed
from brime_common.fingerprints import fingerprint
from brime_common.http.sse import Frame


class Model(BaseModel):
    """Base of everything read from a service. Built on first use, to keep imports cheap."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


R = TypeVar("R", bound=Model)
T = TypeVar("T")


def _or_none(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


# A paid result is not refused over a detail: an unreadable optional field counts as absent.
OrNone = Annotated[T | None, WrapValidator(_or_none)]


class Event(Protocol):
    @property
    def percent(self) -> float | None:
        """How far the job is, if the event tells."""

    def describe(self) -> str:
        """One line that is safe to log."""


@dataclass(frozen=True)
class Service:
    name: str
    variable_prefix: str  # of <prefix>_API_KEY and <prefix>_BASE_URL
    default_base_url: str
    codes: Mapping[str, tuple[bool, str]]  # code: (retryable, remedy)
    codes_by_status: Mapping[int, str]  # for an error reply that names no code

    def remedy(self, code: str) -> str:
        return self.codes[code][1] if code in self.codes else f"Ask {self.name} what this code means."

    def is_retryable(self, code: str) -> bool:
        return code in self.codes and self.codes[code][0]

    def failure(self, code: str, message: str, retryable: bool | None = None) -> JobFailed:
        return JobFailed(
            f"The {self.name} job failed: {message or code}",
            code=code,
            retryable=self.is_retryable(code) if retryable is None else retryable,
            remedy=self.remedy(code),
        )


class Repeat(Enum):
    """What a second send does, if the first one arrived."""

    FREE = "the server deduplicates it"
    CHARGED = "it may be charged again"
    FORBIDDEN = "it would create something twice"


@dataclass(frozen=True, slots=True)
class SubmitRequest:
    """A paid request."""

    path: str
    body: Mapping[str, Any]
    repeat: Repeat
    read_timeout: float  # how long the server may work on it in silence
    may_yield_id: bool = False  # if it does, the server deduplicates it, whatever `repeat` says
    wants_stream: bool = False
    token_digest: str | None = None  # of a token in the body that works only once


class Tracker(ABC, Generic[R]):
    """Gathers what is known of one job. Methods raise ValueError for a body that is not the API's."""

    ended = False  # something said that the job is over
    settled = False  # and how it ended: `conclude` can be called
    garbled = False  # the last event came whole, and could not be read
    expects_done = False  # an inline answer has come, and the empty last event should follow at once
    has_listener = True  # without one, mere progress need not be parsed
    job_id: str | None = None
    credits: float | None = None  # the price that the service last named
    status: Any = None  # the last one read

    @abstractmethod
    def read_reply(self, payload: Any) -> None:
        """Take the JSON reply to a submit: a job id, or the result itself."""

    def read_frame(self, frame: Frame) -> Event | None:
        """Take a stream's frame. Returns the event to pass on, if any."""
        raise ValueError("a stream")

    def read_status(self, payload: Any) -> Event | None:
        """Take a status. Returns an event if the job moved on and still runs."""
        raise ValueError("a status")

    def missing(self) -> Literal["status", "replay"] | None:
        """Where to get the rest of a settled outcome."""
        return None

    def closing_event(self) -> Event | None:
        """The settled outcome as a terminal event, for when it did not come as one."""
        return None

    @abstractmethod
    def conclude(self, record: JobRecord) -> R:
        """The result, or raise `JobFailed`."""

    def salvage(self, error: JobError, record: JobRecord) -> R | None:
        """What was paid for before `error`, as a result, if that is of use alone."""
        return None


class JobKind(ABC, Generic[R]):
    """One thing that can be bought."""

    name: ClassVar[str]
    service: ClassVar[Service]
    result_type: type[R]
    id_field: ClassVar[str] = "job_id"
    status_path: ClassVar[str] = ""  # both take the id as {}
    stream_path: ClassVar[str] = ""
    stream_opens_with_status: ClassVar[bool] = False
    uncertain_remedy: ClassVar[str] = ""  # for `Repeat.FORBIDDEN`
    used_token_remedy: ClassVar[str] = ""  # for a retryable failure after a single-use token was sent

    @abstractmethod
    def request(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A user's request, checked and as plain JSON data, or raise `InvalidInput`."""

    def request_for_id(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Like `request`, for a job that is submitted and not waited for."""
        return self.request(fields)

    def identity(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """The part of a checked request that makes it this job. It holds no secret."""
        return dict(request)

    def digest(self, request: Mapping[str, Any]) -> str:
        """Equal for requests that ask the same. It is stored, so it must never change."""
        return fingerprint(self.identity(request))

    def job_key(self, users_key: str, request: Mapping[str, Any]) -> str:
        """The server replays whatever it first did under a key, so each request needs its own."""
        return f"{users_key}-{self.digest(request)[:12]}"

    def idempotency_key(self, record: JobRecord, part: Mapping[str, Any]) -> str:
        return record.idempotency_key

    def parts(self, request: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        """The calls that the request takes. Only a `Repeat.FREE` request may take more than one."""
        return [request]

    def list_price(self, part: Mapping[str, Any]) -> float:
        return 0

    def tariff(self, part: Mapping[str, Any]) -> str:
        """Equal for calls that should cost the same."""
        return self.name

    @abstractmethod
    def submit_request(self, part: Mapping[str, Any], options: WaitOptions) -> SubmitRequest: ...

    @abstractmethod
    def tracker(self, request: Mapping[str, Any], options: WaitOptions) -> Tracker[R]: ...

    def handle(self, record: JobRecord, result: R | None) -> Any:
        """What `submit` returns."""
        return result

    def recover(
        self, error: JobError, request: Mapping[str, Any], options: WaitOptions, record: JobRecord
    ) -> R | None:
        """The result that a stored failure amounts to under today's options, if any."""
        return None
