"""What the clients of every service share."""

import copy
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping
from contextlib import aclosing
from functools import wraps
from typing import Any, ClassVar, Concatenate, Generic, ParamSpec, Self, TypeVar

from brime_common.checking import checked
from brime_common.engine.http_client import GIVE_UP_AFTER, HttpClient
from brime_common.engine.job import Job
from brime_common.engine.options import HeaderText, JobId, WaitOptions, checked_keywords, split_options
from brime_common.engine.progress import Listener, tell
from brime_common.engine.service import JobKind, R, Service
from brime_common.engine.store import JobRecord, JobStore
from brime_common.errors import InvalidInput, JobError
from brime_common.http import background
from brime_common.http.blocking import drive
from brime_common.http.clock import Clock
from brime_common.http.endpoint import Endpoint
from brime_common.http.transport import Transport


class AsyncClient:
    """Holds a service's calls, as coroutines. With `blocking` they never suspend."""

    service: ClassVar[Service]

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        clock: Clock | None = None,
        blocking: bool = False,
    ) -> None:
        prefix = self.service.variable_prefix
        api_key = api_key if api_key is not None else os.environ.get(f"{prefix}_API_KEY")
        if not isinstance(api_key, str | None) or not isinstance(base_url, str | None):
            raise InvalidInput(f"{'base_url' if isinstance(api_key, str) else 'api_key'}: must be a string")
        if not api_key or not api_key.strip():
            raise InvalidInput(f"api_key: missing; pass it or set {prefix}_API_KEY")
        base_url = base_url or os.environ.get(f"{prefix}_BASE_URL") or self.service.default_base_url
        endpoint = Endpoint(api_key, base_url)
        self.http = HttpClient(self.service, endpoint, _transport(endpoint, blocking), clock or Clock())

    def __repr__(self) -> str:
        return f"{type(self).__name__}(base_url={self.base_url!r})"

    @property
    def base_url(self) -> str:
        return self.http.endpoint.base_url

    @property
    def account(self) -> str:
        """A digest that differs between accounts and does not reveal the key."""
        return self.http.endpoint.account

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.http.transport.close()

    def over_asyncio(self) -> Self:
        """A new client for the same account, for a blocking one's work on the shared loop."""
        twin, endpoint = copy.copy(self), self.http.endpoint
        twin.http = HttpClient(self.service, endpoint, _transport(endpoint, False), self.http.clock)
        return twin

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
            kind,
            None if request is None else kind.request(request),
            checked_keywords(WaitOptions, options),
            job_id=job_id,
            store=store,
            record=record,
            on_event=on_event,
            on_notice=on_notice,
        )

    async def _started(
        self, kind: JobKind[R], keywords: Mapping[str, Any], store: JobStore | None, on_event: Listener | None
    ) -> Job[R]:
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
P = ParamSpec("P")
T = TypeVar("T")


class BlockingClient(Generic[C]):
    """Drives an asyncio client's coroutines over requests, in the caller's thread."""

    calls_type: type[C]

    def __init__(
        self, api_key: str | None = None, base_url: str | None = None, *, clock: Clock | None = None
    ) -> None:
        self.calls = self.calls_type(api_key, base_url, clock=clock, blocking=True)
        self.base_url = self.calls.base_url
        self.account = self.calls.account
        self.job = self.calls.job  # run its coroutines with `drive`

    def __repr__(self) -> str:
        return f"{type(self).__name__}(base_url={self.base_url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        drive(self.calls.close())


def on_shared_loop(
    method: Callable[Concatenate[C, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The blocking twin of a method that runs many jobs at once. Listeners run in the caller's thread."""

    @wraps(method)
    def call(self: BlockingClient[C], /, *args: P.args, **kwargs: P.kwargs) -> T:
        async def main(caller: background.Caller) -> T:
            def relayed(listener: Listener) -> Listener:
                return lambda news: caller.post(lambda: drive(tell(listener, news)))

            for name, value in kwargs.items():
                if name.startswith("on_") and callable(value):
                    kwargs[name] = relayed(value)
            async with self.calls.over_asyncio() as client:
                return await method(client, *args, **kwargs)

        return background.run(main)

    return call


def _transport(endpoint: Endpoint, blocking: bool) -> Transport:
    # Either library is slow to import, and most processes need only one.
    if blocking:
        from brime_common.http.requests_transport import RequestsTransport

        return RequestsTransport(endpoint.base_url)
    from brime_common.http.aiohttp_transport import AiohttpTransport

    return AiohttpTransport(endpoint.base_url)
