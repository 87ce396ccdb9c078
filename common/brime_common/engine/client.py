"""What the clients of every service share."""

import copy
import os
import sys
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, cast

from brime_common.checking import checked
from brime_common.engine.http_client import GIVE_UP_AFTER, HttpClient
from brime_common.engine.job import Job
from brime_common.engine.meter import Meter, Prices
from brime_common.engine.options import HeaderText, JobId, WaitOptions, checked_keywords, split_options
from brime_common.engine.progress import Listener, Listeners
from brime_common.engine.service import JobKind, R, Service
from brime_common.engine.store import JobRecord, JobStore
from brime_common.errors import InvalidInput, JobError
from brime_common.http.blocking import drive
from brime_common.http.clock import Clock
from brime_common.http.endpoint import Endpoint, Secret
from brime_common.http.transport import Transport

if TYPE_CHECKING:
    from brime_common.ledger import Ledger


class _Client:
    base_url = ""  # also while `__init__` runs, where a traceback may ask for the repr

    def __repr__(self) -> str:
        return f"{type(self).__name__}(base_url={self.base_url!r})"


class AsyncClient(_Client):
    """Holds a service's calls, as coroutines."""

    service: ClassVar[Service]

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        ledger: "Ledger | str | os.PathLike[str] | None" = None,
        pipeline: str | None = None,
        task: str | None = None,
        clock: Clock | None = None,
        blocking: bool = False,
    ) -> None:
        """
        Args:
            api_key: By default `BRIME_API_KEY` or `BRAINSTORMER_API_KEY`.
            base_url: By default `BRIME_BASE_URL` or `BRAINSTORMER_BASE_URL`, or else the service's own.
            ledger: Books each paid send, within its limits. By default `BRIME_LEDGER`.
            pipeline: The name on those bookings. By default the program's.
            task: A second name, for a step of that pipeline.
            clock: For tests that should not really pause.
            blocking: Send over requests, so that no coroutine suspends. The blocking clients set it.
        """
        prefix = self.service.variable_prefix
        api_key = api_key if api_key is not None else os.environ.get(f"{prefix}_API_KEY", "")
        if not isinstance(api_key, str):
            raise InvalidInput("api_key: must be a string")
        api_key, ledger = Secret(api_key), _hidden(ledger or os.environ.get(f"{prefix}_LEDGER"))
        if not api_key.strip():
            raise InvalidInput(f"api_key: missing; pass it or set {prefix}_API_KEY")
        if not isinstance(base_url, str | None):
            raise InvalidInput("base_url: must be a string")
        base_url = base_url or os.environ.get(f"{prefix}_BASE_URL") or self.service.default_base_url
        endpoint, clock = Endpoint(api_key, base_url), clock or Clock()
        self.http = HttpClient(self.service, endpoint, _transport(endpoint, blocking), clock)
        self.base_url = endpoint.base_url
        self.prices = Prices()
        self._blocking = blocking
        self._meter = None
        if ledger:
            from brime_common.ledger import Ledger  # SQLAlchemy takes long to import

            ledger = ledger if isinstance(ledger, Ledger) else Ledger(ledger)
            self._meter = Meter(ledger, pipeline or Path(sys.argv[0]).name, task or "", clock, blocking)

    @property
    def account(self) -> str:
        """A digest that differs between keys and does not reveal them."""
        return self.http.endpoint.account

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the client's connections."""
        await self.http.transport.close()

    async def require_budget(self, credits: float) -> None:
        """Raise `NotSent` unless the ledger's limits have room for `credits`. Books nothing."""
        if self._meter and credits:
            await self._meter.call(self._meter.ledger.require, credits, now=self.http.clock.now())

    def over_asyncio(self) -> Self:
        """A new client for the same account, for a blocking one's work on the shared loop."""
        client, endpoint = copy.copy(self), self.http.endpoint
        client.http = HttpClient(self.service, endpoint, _transport(endpoint, False), self.http.clock)
        client._blocking = False
        client._meter = self._meter and replace(self._meter, blocking=False)
        return client

    def job(
        self,
        kind: JobKind[R],
        request: Mapping[str, Any] | None,
        options: Mapping[str, Any],
        *,
        job_id: str | None = None,
        store: JobStore | None = None,
        record: JobRecord | None = None,
        on_event: Listener | None = None,
        on_notice: Listener | None = None,
    ) -> Job[R]:
        """Check the input and make the job, without sending anything.

        Give a `request` to buy it, or else a `job_id` or a `record` to follow it.
        """
        if on_event is not None and not callable(on_event):
            raise InvalidInput("on_event: must be callable")
        if request is None and record is None:
            job_id = checked(dict[str, JobId], {kind.id_field: job_id})[kind.id_field]
        return Job(
            self.http,
            self.prices,
            self._meter,
            kind,
            None if request is None else kind.request(request),
            checked_keywords(WaitOptions, options),
            Listeners(on_event, on_notice),
            job_id=job_id,
            store=store,
            record=record,
        )

    async def _started(self, kind: JobKind[R], keywords: dict[str, Any]) -> Job[R]:
        store, on_event = keywords.pop("store", None), keywords.pop("on_event", None)
        job = self.job(kind, *split_options(keywords), store=store, on_event=on_event)
        await job.start()
        return job

    async def _status(self, kind: JobKind[R], job_id: str) -> Any:
        job = self.job(kind, None, {}, job_id=job_id)
        try:
            await job.follower.look(job_id.strip(), self.http.clock.now() + GIVE_UP_AFTER)
        except JobError as error:
            error.job_id = job.record.job_id
            raise
        return job.follower.tracker.status

    def _stream(
        self, kind: JobKind[R], job_id: str, last_event_id: str | None, options: Mapping[str, Any]
    ) -> AsyncGenerator[Any, None]:
        job = self.job(kind, None, options, job_id=job_id)
        if last_event_id is not None:
            checked(dict[str, HeaderText], {"last_event_id": last_event_id})
        job.follower.last_event_id = last_event_id

        async def events() -> AsyncGenerator[Any, None]:
            try:
                async with aclosing(job.follower.follow(job_id.strip(), job.record.deadline)) as source:
                    async for event in source:
                        yield event
            except JobError as error:
                error.job_id = job.record.job_id
                raise

        return events()


C = TypeVar("C", bound=AsyncClient)
T = TypeVar("T")


class BlockingClient(_Client, Generic[C]):
    """Drives an asyncio client's coroutines over requests, in the caller's thread."""

    calls_type: type[C]

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        ledger: "Ledger | str | os.PathLike[str] | None" = None,
        pipeline: str | None = None,
        task: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        """
        Args:
            api_key: By default `BRIME_API_KEY` or `BRAINSTORMER_API_KEY`.
            base_url: By default `BRIME_BASE_URL` or `BRAINSTORMER_BASE_URL`, or else the service's own.
            ledger: Books each paid send, within its limits. By default `BRIME_LEDGER`.
            pipeline: The name on those bookings. By default the program's.
            task: A second name, for a step of that pipeline.
            clock: For tests that should not really pause.
        """
        api_key, ledger = _hidden(api_key), _hidden(ledger)
        self.calls = self.calls_type(
            api_key, base_url, ledger=ledger, pipeline=pipeline, task=task, clock=clock, blocking=True
        )
        self.base_url = self.calls.base_url
        self.account = self.calls.account
        self.job = self.calls.job  # run its coroutines with `drive`

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the client's connections."""
        drive(self.calls.close())


def _hidden(value: T) -> T:
    return cast(T, Secret(value)) if isinstance(value, str) else value


def _transport(endpoint: Endpoint, blocking: bool) -> Transport:
    # Either library is slow to import, and most processes need only one.
    if blocking:
        from brime_common.http.requests_transport import RequestsTransport

        return RequestsTransport(endpoint.base_url)
    from brime_common.http.aiohttp_transport import AiohttpTransport

    return AiohttpTransport(endpoint.base_url)
