"""Requests to one account of one service, with every failure turned into a typed error."""

import json
import math
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar
from urllib.parse import quote, urljoin

from brime_common.display import one_line
from brime_common.engine.backoff import resend
from brime_common.engine.service import Service
from brime_common.errors import ConnectionFailed, JobError, RequestRefused
from brime_common.http.clock import Clock
from brime_common.http.endpoint import Endpoint
from brime_common.http.sse import Frame, Framer
from brime_common.http.text import parse_json, storable
from brime_common.http.transport import Response, Transport, TransportError, refuse_if_too_large

T = TypeVar("T")

READ_TIMEOUT = 30.0
GIVE_UP_AFTER = 60.0  # on a service that does not answer a request that has no job yet
NEVER_SENT = ("unreachable", "bad_certificate", "redirected")
DRAIN_TIME = 2.0  # past a time limit, to read what has already arrived
_MAX_REDIRECTS = 3
_ACCOUNT_STATUSES = (401, 402, 403)  # these mean the same under any code
_LONGEST_RETRY_AFTER = 86_400.0  # a wild one, kept in a record, would bar its job for good


class HttpClient:
    def __init__(self, service: Service, endpoint: Endpoint, transport: Transport, clock: Clock) -> None:
        self.service = service
        self.endpoint = endpoint
        self.transport = transport
        self.clock = clock
        self.rate_limited_until = 0.0  # after a 429, every job of this client holds its sends until then
        self.gives_job_ids = False  # whether the last request that could have brought an id did so

    async def sleep(self, seconds: float) -> None:
        if seconds > 0:
            await self.transport.sleep(self.clock.pause(seconds))

    async def wait_out_rate_limit(self, until: float) -> None:
        while (pause := self.rate_limited_until - self.clock.now()) > 0:
            if self.rate_limited_until >= until:
                raise self.held_back(self.rate_limited_until)
            await self.sleep(pause)

    def limit(self, until: float) -> float:
        return max(self.clock.limit(until - self.clock.now()), 0.001)

    async def open(
        self,
        path: str,
        until: float,
        *,
        body: Mapping[str, Any] | None = None,
        stream: bool = False,
        key: str | None = None,
        last_event_id: str | None = None,
    ) -> "Reply":
        """Send a GET, or a POST of `body`, once. Returns a 2xx reply or raises."""
        headers = {
            "Authorization": self.endpoint.authorization,
            "User-Agent": "brime-pipelines",
            "Accept": "text/event-stream" if stream else "application/json",
            "Accept-Encoding": "identity" if stream else "gzip",  # a compressor holds events back
        }
        if key:
            headers["Idempotency-Key"] = key
        if last_event_id and last_event_id.isascii() and last_event_id.isprintable():
            headers["Last-Event-ID"] = last_event_id.strip()
        method, data = "GET", None
        if body is not None:
            method, data = "POST", json.dumps(body).encode()
            headers["Content-Type"] = "application/json"

        url: str | None = self.endpoint.base_url + path
        for _ in range(_MAX_REDIRECTS):
            if url is None:
                break
            try:
                reply = Reply(self, await self.transport.open(method, url, headers, data, self.limit(until)))
            except TransportError as fault:
                raise self.connection_error(fault) from None
            if reply.status < 300:
                return reply
            with reply:
                url = self._redirect(url, reply)
                if reply.status >= 400 or (body is not None and _may_follow_work(reply.status, url)):
                    raise await self._refusal(reply, until, is_read=body is None)
        raise ConnectionFailed(
            f"{self.endpoint.base_url} redirects to a place where the key is not sent.",
            code="redirected",
            retryable=body is None,
            remedy="Set the base URL to the service's own address.",
        )

    async def get_json(self, path: str, until: float) -> Any:
        until = min(until, self.clock.now() + READ_TIMEOUT)
        with await self.open(path, until) as reply:
            return await reply.json(until)

    async def resend(
        self, send: Callable[[], Awaitable[T]], worth_it: Callable[[JobError, float], bool]
    ) -> T:
        """Repeat `send` while its error is retryable and `worth_it(error, pause)`."""
        return await resend(send, worth_it, self.sleep)

    async def read(self, send: Callable[[], Awaitable[T]], until: float) -> T:
        """Repeat a free request until it works or `until` comes."""
        return await self.resend(send, lambda _, pause: self.clock.now() + pause < until)

    def connection_error(self, fault: TransportError) -> ConnectionFailed:
        code, remedy = "connection_lost", "Try again."
        if fault.bad_certificate and not fault.sent:
            code, remedy = "bad_certificate", "Name your certificate authority in REQUESTS_CA_BUNDLE."
        elif not fault.sent:
            code, remedy = "unreachable", "Check the base URL, the network and any proxy."
        return ConnectionFailed(
            f"No reply from {self.endpoint.base_url}: {self.clean(str(fault))}",
            code=code,
            retryable=code != "bad_certificate",
            remedy=remedy,
        )

    def foreign_reply(self, status: int | None = None, *, retryable: bool = True) -> ConnectionFailed:
        return ConnectionFailed(
            f"{self.endpoint.base_url} sent {f'HTTP {status}' if status else 'a reply'} "
            f"that is not from {self.service.name}'s API.",
            code="bad_reply",
            retryable=retryable,
            remedy="Check the base URL and any gateway or proxy, then try again.",
            http_status=status,
        )

    def held_back(self, until: float) -> RequestRefused:
        """For a send that an earlier Retry-After puts off for longer than the caller will wait."""
        seconds = until - self.clock.now()
        return RequestRefused(
            f"{self.service.name} asked for no new request in the next {seconds:.0f} s, so none was sent.",
            code="rate_limited",
            retryable=True,
            retry_after=seconds,
            remedy="Try again after that, or raise wait_timeout.",
        )

    def clean(self, text: str) -> str:
        return storable(self.endpoint.mask(text))

    def _redirect(self, url: str, reply: "Reply") -> str | None:
        try:
            target = urljoin(url, quote(reply.headers["Location"], safe="%/:?=&@[]"))
            return target if self.endpoint.owns(target) else None
        except (KeyError, ValueError):
            return None

    async def _refusal(self, reply: "Reply", until: float, *, is_read: bool) -> JobError:
        status = reply.status
        gateway_page = is_read and status != 401 and "html" in reply.headers.get("Content-Type", "")
        transient = status in (302, 303, 408, 429) or status >= 500 or gateway_page
        try:
            code, message, details = _error_fields(
                await reply.json(min(until, self.clock.now() + READ_TIMEOUT))
            )
        except ConnectionFailed:
            code = message = details = None  # the status is enough to act on
        error: JobError
        # A bare 404 may be a gateway's: taking it for "no such job" would buy the job again.
        if code or message or status == 429 or (status in _ACCOUNT_STATUSES and not gateway_page):
            error = self._refused(status, code, message)
            # A permanent code under a transient status, as in "504 timeout", can only describe a submit.
            permanent = error.code in self.service.codes and not self.service.is_retryable(error.code)
            error.retryable = transient and (is_read or status == 408 or not permanent)
        else:
            error = self.foreign_reply(status, retryable=transient)
        error.request_id, error.details = reply.request_id, details
        error.retry_after = _seconds_until(reply.headers.get("Retry-After"), self.clock.now())
        if status == 429:
            self.rate_limited_until = max(
                self.rate_limited_until, self.clock.now() + (error.retry_after or 0.5)
            )
        return error

    def _refused(self, status: int, code: str | None, message: str | None) -> RequestRefused:
        by_status = self.service.codes_by_status
        text = f"{self.service.name} answered HTTP {status}: {message or code or 'no reason given'}"
        if not code or (status in _ACCOUNT_STATUSES and code not in self.service.codes):
            code = by_status.get(status) or by_status[500 if status >= 500 else 400]
        return RequestRefused(text, code=code, remedy=self.service.remedy(code), http_status=status)


class Reply:
    """An open reply, to be read as JSON or as a stream."""

    def __init__(self, http: HttpClient, response: Response) -> None:
        self._http = http
        self._response = response
        self._framer = Framer()
        self._drain_until = 0.0
        self.status = response.status
        self.headers = response.headers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._response.close()

    @property
    def is_stream(self) -> bool:
        return "text/event-stream" in self.headers.get("Content-Type", "").lower()

    @property
    def request_id(self) -> str | None:
        return one_line(self._http.endpoint.mask(self.headers.get("X-Request-Id", "")), 100) or None

    async def json(self, until: float) -> Any:
        body = bytearray()
        while chunk := await self._read(until):
            body += chunk
            refuse_if_too_large(len(body))
        return parse_json(self._http.endpoint.mask(body.decode("utf-8-sig", "replace")))

    async def frames(self, until: float) -> list[Frame]:
        """The next whole frames; none at the end of the stream. Comments do not hold off `until`."""
        mask = self._http.endpoint.mask
        while chunk := await self._read(until):
            if frames := self._framer.feed(chunk):
                return [Frame(storable(event), mask(data), id) for event, data, id in frames]
        return []

    async def _read(self, until: float) -> bytes:
        # A process that was paused past `until` may have a whole, paid answer waiting in its socket.
        now = self._http.clock.now()
        self._drain_until = (self._drain_until or now + DRAIN_TIME) if now > until else 0
        until = self._drain_until or until
        try:
            if now > until:  # bytes that never stop coming
                raise TransportError(TimeoutError())
            return await self._response.read(self._http.limit(until))
        except TransportError as fault:
            raise self._http.connection_error(fault) from None


def _may_follow_work(status: int, own_target: str | None) -> bool:
    """Whether a redirect can mean "done, see there", so that posting again would buy twice."""
    return status == 303 or (status == 302 and own_target is not None)


def _error_fields(payload: Any) -> tuple[str | None, str | None, Any]:
    """From `{"error": {"code", "message", "details"}}` or `{"error": code, "message"}`."""
    error = payload.get("error") if isinstance(payload, dict) else None
    if isinstance(error, dict):
        code, message, details = error.get("code"), error.get("message"), error.get("details")
    elif isinstance(error, str):
        code, message, details = (
            payload.get("code", error),
            payload.get("message", error),
            payload.get("details"),
        )
    else:
        return None, None, None
    is_code = isinstance(code, str) and code.isidentifier() and code.islower() and len(code) < 100
    return code if is_code else None, one_line(str(message)) if message else None, details


def _seconds_until(retry_after: str | None, now: float) -> float | None:
    if not retry_after:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            date = parsedate_to_datetime(retry_after)
        except (ValueError, OverflowError):
            return None
        seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    return min(max(seconds, 0.0), _LONGEST_RETRY_AFTER) if math.isfinite(seconds) else None
