"""Brainstormer's calls. Each is written once, as a coroutine; the blocking client drives the same code."""

from collections.abc import AsyncGenerator, Callable
from typing import Never, cast

from brime_common.engine.blocking import blocking, blocking_each
from brime_common.engine.client import AsyncClient, BlockingClient
from brime_common.engine.options import Duration, Follow, arguments
from brime_common.engine.store import JobStore
from brime_common.services.brainstormer.build import BUILD
from brime_common.services.brainstormer.models import BuildEvent, BuildJob, BuildResult
from brime_common.services.brainstormer.service import AGENTS_PATH, BRAINSTORMER

OnEvent = Callable[[BuildEvent], object]


class AsyncBrainstormerClient(AsyncClient):
    """Brainstormer's agent builds, for asyncio."""

    service = BRAINSTORMER

    async def build(
        self,
        /,
        url: str,
        *,
        turnstile_token: str | None = None,
        on_event: OnEvent | None = None,
        store: JobStore | None = None,
        follow: Follow | None = None,
        poll_interval: Duration | None = None,
        max_poll_interval: Duration | None = None,
        wait_timeout: Duration | None = None,
        max_attempts: int | None = None,
        accept_partial: bool | None = None,
        idempotency_key: str | None = None,
        **unknown: Never,
    ) -> BuildResult:
        """Build an agent from a channel and wait for it.

        Args:
            url: A YouTube or Instagram channel.
            turnstile_token: For an instance that asks for one. It works only once.
            on_event: Gets each step of the build.
            store: Keeps the job's record, so that a later call reattaches.
            follow: "auto" streams and falls back to polling; "stream" and "poll" force one way.
            poll_interval: The first pause between polls. Each next one is 1.5 times as long.
            max_poll_interval: The longest pause between polls.
            wait_timeout: How long to wait for each attempt.
            max_attempts: The most sends that may be charged.
            accept_partial: Has no effect on a build.
            idempotency_key: Your own name for the purchase, for a service that deduplicates on it.
        """
        return await (await self._started(BUILD, arguments(locals()))).run()

    async def submit(
        self,
        /,
        url: str,
        *,
        turnstile_token: str | None = None,
        store: JobStore | None = None,
        follow: Follow | None = None,
        poll_interval: Duration | None = None,
        max_poll_interval: Duration | None = None,
        wait_timeout: Duration | None = None,
        max_attempts: int | None = None,
        accept_partial: bool | None = None,
        idempotency_key: str | None = None,
        **unknown: Never,
    ) -> BuildJob:
        """Start a build without waiting for it.

        Args:
            url, turnstile_token, store: As for `build`.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
                idempotency_key: The waiting options, as for `build`.
        """
        return cast(BuildJob, await (await self._started(BUILD, arguments(locals()))).submit())

    async def wait(
        self,
        /,
        build_id: str | BuildJob,
        *,
        on_event: OnEvent | None = None,
        follow: Follow | None = None,
        poll_interval: Duration | None = None,
        max_poll_interval: Duration | None = None,
        wait_timeout: Duration | None = None,
        max_attempts: int | None = None,
        accept_partial: bool | None = None,
        idempotency_key: str | None = None,
        **unknown: Never,
    ) -> BuildResult:
        """Wait for a submitted build.

        Args:
            build_id: The build's id, or what `submit` returned.
            on_event: Gets each step of the build.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
                idempotency_key: The waiting options, as for `build`.
        """
        options = arguments(locals(), "build_id", "on_event")
        known_id = build_id.build_id if isinstance(build_id, BuildJob) else build_id
        return await self.job(BUILD, None, options, job_id=known_id, on_event=on_event).run()

    async def status(self, build_id: str) -> BuildEvent:
        """Look once at the build with this `build_id`."""
        return cast(BuildEvent, await self._status(BUILD, build_id))

    def stream(
        self,
        /,
        build_id: str,
        *,
        last_event_id: str | None = None,
        follow: Follow | None = None,
        poll_interval: Duration | None = None,
        max_poll_interval: Duration | None = None,
        wait_timeout: Duration | None = None,
        max_attempts: int | None = None,
        accept_partial: bool | None = None,
        idempotency_key: str | None = None,
        **unknown: Never,
    ) -> AsyncGenerator[BuildEvent, None]:
        """A build's events up to its terminal one, across reconnects. A failure is an event here.

        Args:
            build_id: The build's id.
            last_event_id: Start after this event.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
                idempotency_key: The waiting options, as for `build`.
        """
        return self._stream(BUILD, build_id, last_event_id, arguments(locals(), "build_id", "last_event_id"))

    async def check(self) -> None:
        """Raise unless the service takes the key. Costs nothing: it lists the agents."""
        if await self.http.get_json(AGENTS_PATH, self.http.clock.now() + 15) is None:
            raise self.http.foreign_reply()


class BrainstormerClient(BlockingClient[AsyncBrainstormerClient]):
    """Brainstormer's agent builds, as blocking calls."""

    calls_type = AsyncBrainstormerClient

    build = blocking(AsyncBrainstormerClient.build)
    submit = blocking(AsyncBrainstormerClient.submit)
    wait = blocking(AsyncBrainstormerClient.wait)
    status = blocking(AsyncBrainstormerClient.status)
    stream = blocking_each(AsyncBrainstormerClient.stream)
    check = blocking(AsyncBrainstormerClient.check)
