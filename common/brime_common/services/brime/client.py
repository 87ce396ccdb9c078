"""Brime's calls. Each is written once, as a coroutine; the blocking client drives the same code."""

import asyncio
import os
import uuid
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack, cast

from brime_common.engine.client import AsyncClient, BlockingClient, on_shared_loop
from brime_common.engine.job import Job
from brime_common.engine.options import WaitOptions, checked_keywords, split_options
from brime_common.engine.progress import Listener
from brime_common.engine.store import JobStore
from brime_common.errors import JobError
from brime_common.fingerprints import fingerprint
from brime_common.http.blocking import blocking, blocking_each
from brime_common.services.brime.events import ResearchEvent
from brime_common.services.brime.lookups import (
    EXTRACT,
    SEARCH,
    URLS_PER_CALL,
    extract_calls,
    merged,
    unextracted,
)
from brime_common.services.brime.requests import ExtractKeywords, ResearchKeywords, SearchKeywords
from brime_common.services.brime.research import RESEARCH
from brime_common.services.brime.results import (
    ExtractResult,
    ResearchJob,
    ResearchResult,
    ResearchStatus,
    SearchResult,
)
from brime_common.services.brime.service import BRIME

if TYPE_CHECKING:
    from brime_common.batch.batch import Batch
    from brime_common.batch.options import BatchKeywords
    from brime_common.batch.runner import BatchProgress
    from brime_common.batch.stored import Manifest

Questions = Iterable[str | Mapping[str, Any]]
OnEvent = Callable[[ResearchEvent], object]


async def submitted(job: Job[ResearchResult]) -> ResearchJob:
    """Take a started job as far as its id."""
    if job.record.job_id:
        await job.look()  # an earlier try's job may have failed since, and its id would then be of no use
    result = await job.submit()
    return ResearchJob(
        job_id=job.record.job_id,
        request_id=job.record.request_id,
        credits_used=result.credits_used if result else job.record.credits,
        result=result,
    )


class AsyncBrimeClient(AsyncClient):
    """The key and base URL default to `BRIME_API_KEY` and `BRIME_BASE_URL`."""

    service = BRIME

    async def research(
        self,
        query: str,
        *,
        on_event: OnEvent | None = None,
        store: JobStore | None = None,
        **options: Unpack[ResearchKeywords],
    ) -> ResearchResult:
        """Ask a question and wait for the answer. With a `store`, a later call reattaches."""
        job = await self._started(RESEARCH, {"query": query, **options}, store, on_event)
        return await job.run()

    async def submit(
        self, query: str, *, store: JobStore | None = None, **options: Unpack[ResearchKeywords]
    ) -> ResearchJob:
        """Start deep research without waiting for it."""
        fields, waiting = split_options({"query": query, **options})
        job = await self._started(RESEARCH, RESEARCH.request_for_id(fields) | waiting, store, None)
        return await submitted(job)

    async def wait(
        self, job_id: str | ResearchJob, *, on_event: OnEvent | None = None, **options: Unpack[WaitOptions]
    ) -> ResearchResult:
        """Wait for submitted research, given its id or what `submit` returned. Costs nothing."""
        if isinstance(job_id, ResearchJob) and job_id.result:
            return job_id.result
        known_id = job_id.job_id if isinstance(job_id, ResearchJob) else job_id
        return await self.job(RESEARCH, None, options, job_id=known_id, on_event=on_event).run()

    async def status(self, job_id: str) -> ResearchStatus:
        return cast(ResearchStatus, await self._status(RESEARCH, job_id))

    def stream(
        self, job_id: str, *, last_event_id: str | None = None, **options: Unpack[WaitOptions]
    ) -> AsyncGenerator[ResearchEvent, None]:
        """A job's events up to its terminal one, across reconnects. A failure is an event here."""
        return self._stream(RESEARCH, job_id, last_event_id, options)

    async def research_batch(
        self,
        questions: Questions,
        result_path: str | os.PathLike[str],
        *,
        on_progress: "Callable[[BatchProgress], object] | None" = None,
        on_notice: Listener | None = None,
        **options: "Unpack[BatchKeywords]",
    ) -> "Manifest":
        """Answer many questions into `result_path/run/`. The same `run` again resumes."""

        def checked_batch() -> "Batch":
            from brime_common.batch.batch import Batch  # like the checks, too slow for the loop

            return Batch(questions, result_path, **options)

        batch = await asyncio.to_thread(checked_batch)
        return await batch.run(self, on_progress, on_notice)

    async def search(self, query: str, **options: Unpack[SearchKeywords]) -> SearchResult:
        job = await self._started(SEARCH, {"query": query, **options}, None, None)
        return await job.run()

    async def extract(self, urls: str | Iterable[str], **options: Unpack[ExtractKeywords]) -> ExtractResult:
        """Read any number of pages. Those that could not be read are listed in `failed`.

        If a later call fails, the pages already paid for are returned and the rest are
        `failed`. The same `idempotency_key` gives each call the same key again.
        """
        fields, waiting = split_options({"urls": urls, **options})
        request = EXTRACT.request(fields)
        key = checked_keywords(WaitOptions, waiting).get("idempotency_key") or uuid.uuid4().hex
        parts: list[ExtractResult] = []
        for call in extract_calls(request):
            job = self.job(EXTRACT, call, waiting | {"idempotency_key": fingerprint(key, call)})
            try:
                parts.append(await job.run())
            except JobError as error:
                if not parts:
                    raise
                parts.append(
                    unextracted(request["urls"][len(parts) * URLS_PER_CALL :], error, job.record.sends)
                )
                break
        return merged(parts)

    async def check(self) -> None:
        """Raise unless the service takes the key. Costs nothing: it asks for a job that cannot exist."""
        try:
            await self.http.get_json("/v1/research/rsh_connection_test", self.http.clock.now() + 15)
        except JobError as error:
            if error.code != "not_found":
                raise
        else:
            raise self.http.foreign_reply()


class BrimeClient(BlockingClient[AsyncBrimeClient]):
    """The key and base URL default to `BRIME_API_KEY` and `BRIME_BASE_URL`."""

    calls_type = AsyncBrimeClient

    research = blocking(AsyncBrimeClient.research)
    submit = blocking(AsyncBrimeClient.submit)
    wait = blocking(AsyncBrimeClient.wait)
    status = blocking(AsyncBrimeClient.status)
    stream = blocking_each(AsyncBrimeClient.stream)
    search = blocking(AsyncBrimeClient.search)
    extract = blocking(AsyncBrimeClient.extract)
    check = blocking(AsyncBrimeClient.check)
    research_batch = on_shared_loop(AsyncBrimeClient.research_batch)
