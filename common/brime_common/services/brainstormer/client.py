"""Brainstormer's calls. Each is written once, as a coroutine; the blocking client drives the same code."""

from collections.abc import AsyncGenerator, Callable
from typing import Unpack, cast

from brime_common.engine.client import AsyncClient, BlockingClient
from brime_common.engine.options import WaitOptions
from brime_common.engine.store import JobStore
from brime_common.http.blocking import blocking, blocking_each
from brime_common.services.brainstormer.build import BUILD
from brime_common.services.brainstormer.models import BuildEvent, BuildJob, BuildResult
from brime_common.services.brainstormer.service import AGENTS_PATH, BRAINSTORMER

OnEvent = Callable[[BuildEvent], object]


class AsyncBrainstormerClient(AsyncClient):
    """The key and base URL default to `BRAINSTORMER_API_KEY` and `BRAINSTORMER_BASE_URL`."""

    service = BRAINSTORMER

    async def build(
        self,
        url: str,
        *,
        turnstile_token: str | None = None,
        on_event: OnEvent | None = None,
        store: JobStore | None = None,
        **options: Unpack[WaitOptions],
    ) -> BuildResult:
        """Build an agent from a channel and wait for it. With a `store`, a later call reattaches."""
        keywords = {"url": url, "turnstile_token": turnstile_token, **options}
        job = await self._started(BUILD, keywords, store, on_event)
        return await job.run()

    async def submit(
        self,
        url: str,
        *,
        turnstile_token: str | None = None,
        store: JobStore | None = None,
        **options: Unpack[WaitOptions],
    ) -> BuildJob:
        """Start a build without waiting for it."""
        job = await self._started(
            BUILD, {"url": url, "turnstile_token": turnstile_token, **options}, store, None
        )
        await job.submit()
        return BuildJob(build_id=cast(str, job.record.job_id))

    async def wait(
        self, build_id: str | BuildJob, *, on_event: OnEvent | None = None, **options: Unpack[WaitOptions]
    ) -> BuildResult:
        """Wait for a submitted build, given its id or what `submit` returned."""
        known_id = build_id.build_id if isinstance(build_id, BuildJob) else build_id
        return await self.job(BUILD, None, options, job_id=known_id, on_event=on_event).run()

    async def status(self, build_id: str) -> BuildEvent:
        return cast(BuildEvent, await self._status(BUILD, build_id))

    def stream(
        self, build_id: str, *, last_event_id: str | None = None, **options: Unpack[WaitOptions]
    ) -> AsyncGenerator[BuildEvent, None]:
        """A build's events up to its terminal one, across reconnects. A failure is an event here."""
        return self._stream(BUILD, build_id, last_event_id, options)

    async def check(self) -> None:
        """Raise unless the service takes the key. Costs nothing: it lists the agents."""
        if await self.http.get_json(AGENTS_PATH, self.http.clock.now() + 15) is None:
            raise self.http.foreign_reply()


class BrainstormerClient(BlockingClient[AsyncBrainstormerClient]):
    """The key and base URL default to `BRAINSTORMER_API_KEY` and `BRAINSTORMER_BASE_URL`."""

    calls_type = AsyncBrainstormerClient

    build = blocking(AsyncBrainstormerClient.build)
    submit = blocking(AsyncBrainstormerClient.submit)
    wait = blocking(AsyncBrainstormerClient.wait)
    status = blocking(AsyncBrainstormerClient.status)
    stream = blocking_each(AsyncBrainstormerClient.stream)
    check = blocking(AsyncBrainstormerClient.check)
