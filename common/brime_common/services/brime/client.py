"""Brime's calls. Each is written once, as a coroutine; the blocking client drives the same code.

An option left at None is not set: its default and its check are in the schema of its kind.
`**unknown` turns a misspelt name into `InvalidInput`, like any other bad input.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, Never, cast

from brime_common.engine.blocking import blocking, blocking_each, on_shared_loop
from brime_common.engine.client import AsyncClient, BlockingClient
from brime_common.engine.options import Duration, Follow, arguments, split_options
from brime_common.engine.progress import log
from brime_common.engine.store import JobStore
from brime_common.errors import JobError
from brime_common.fields import Extractor, Fields, Tolerance
from brime_common.services.brime.events import ResearchEvent
from brime_common.services.brime.lookups import EXTRACT, SEARCH
from brime_common.services.brime.requests import Depth, IncludeAnswer, SearchDepth, TimeRange, Topic
from brime_common.services.brime.research import RESEARCH
from brime_common.services.brime.results import (
    ExtractResult,
    ResearchJob,
    ResearchResult,
    ResearchStatus,
    SearchResult,
)
from brime_common.services.brime.service import BRIME
from brime_common.services.brime.values import check_extractor, read_values

if TYPE_CHECKING:
    from brime_common import BatchProgress, Manifest
    from brime_common.batch.batch import Batch

Questions = Iterable[str | Mapping[str, Any]]
OnEvent = Callable[[ResearchEvent], object]


class AsyncBrimeClient(AsyncClient):
    """Brime's research, search and extract, for asyncio."""

    service = BRIME

    async def research(
        self,
        /,
        query: str,
        *,
        fields: Fields | None = None,
        extractor: Extractor | None = None,
        depth: Depth | None = None,
        max_rounds: int | None = None,
        topic: Topic | None = None,
        max_results: int | None = None,
        time_range: TimeRange | None = None,
        fast: bool | None = None,
        scrape: bool | None = None,
        query_gen: bool | None = None,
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
    ) -> ResearchResult:
        """Ask a question and wait for the answer.

        Args:
            query: The question.
            fields: Typed values to ask for, such as `{"ceo": "text"}`, or a flat Pydantic model.
            extractor: Your own function from the result to those values, in place of our parser.
            depth: How thoroughly to research.
            max_rounds: The most rounds of searching: up to 3, or up to 8 if deep.
            topic: What kind of sources to search.
            max_results: The most results of each search.
            time_range: How recent the sources must be.
            fast, scrape, query_gen: Brime's options of these names.
            on_event: Gets each step of the research.
            store: Keeps the job's record, so that a later call goes on from it.
            follow: "auto" streams and falls back to polling; "stream" and "poll" force one way.
            poll_interval: The first pause between polls. Each next one is 1.5 times as long.
            max_poll_interval: The longest pause between polls.
            wait_timeout: How long to wait for each attempt.
            max_attempts: The most sends that may be charged.
            accept_partial: Return what research had found when the service ran out of time.
            idempotency_key: Your own name for the purchase, for a service that deduplicates on it.
        """
        check_extractor(extractor, fields)
        result = await (await self._started(RESEARCH, arguments(locals(), "extractor"))).run()
        if extractor and not self._blocking:
            return await asyncio.to_thread(read_values, result, fields, extractor, log.warning)
        return read_values(result, fields, extractor, log.warning)

    async def submit(
        self,
        /,
        query: str,
        *,
        depth: Depth | None = None,
        max_rounds: int | None = None,
        topic: Topic | None = None,
        max_results: int | None = None,
        time_range: TimeRange | None = None,
        fast: bool | None = None,
        scrape: bool | None = None,
        query_gen: bool | None = None,
        store: JobStore | None = None,
        follow: Follow | None = None,
        poll_interval: Duration | None = None,
        max_poll_interval: Duration | None = None,
        wait_timeout: Duration | None = None,
        max_attempts: int | None = None,
        accept_partial: bool | None = None,
        idempotency_key: str | None = None,
        **unknown: Never,
    ) -> ResearchJob:
        """Start deep research, and return its job id. A service that answers inline returns the result.

        Args:
            query: The question.
            depth, max_rounds, topic, max_results, time_range, fast, scrape, query_gen: As for `research`.
            store: Keeps the job's record, so that a later call goes on from it.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
                idempotency_key: The waiting options, as for `research`.
        """
        request, options = split_options(arguments(locals(), "store"))
        job = await self._started(RESEARCH, {**RESEARCH.request_for_id(request), **options, "store": store})
        return cast(ResearchJob, await job.submit())

    async def wait(
        self,
        /,
        job_id: str | ResearchJob,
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
    ) -> ResearchResult:
        """Wait for submitted research. Costs nothing.

        Args:
            job_id: The job's id, or what `submit` returned.
            on_event: Gets each step of the research.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
                idempotency_key: The waiting options, as for `research`.
        """
        options = arguments(locals(), "job_id", "on_event")
        if isinstance(job_id, ResearchJob) and job_id.result:
            return job_id.result
        known_id = job_id.job_id if isinstance(job_id, ResearchJob) else job_id
        return await self.job(RESEARCH, None, options, job_id=known_id, on_event=on_event).run()

    async def status(self, job_id: str) -> ResearchStatus:
        """Look once at the job with this `job_id`."""
        return cast(ResearchStatus, await self._status(RESEARCH, job_id))

    def stream(
        self,
        /,
        job_id: str,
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
    ) -> AsyncGenerator[ResearchEvent, None]:
        """A job's events up to its terminal one, across reconnects. A failure is an event here.

        Args:
            job_id: The job's id.
            last_event_id: Start after this event.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
                idempotency_key: The waiting options, as for `research`.
        """
        return self._stream(RESEARCH, job_id, last_event_id, arguments(locals(), "job_id", "last_event_id"))

    async def research_batch(
        self,
        /,
        questions: Questions | os.PathLike[str],
        result_path: str | os.PathLike[str],
        *,
        run: str | None = None,
        max_credits: float | None = None,
        concurrency: int | None = None,
        reuse_for: Duration | None = None,
        allow_failures: bool | int | None = None,
        retry_failed: bool | None = None,
        template: str | None = None,
        column: str | None = None,
        fields: Fields | None = None,
        tolerance: Tolerance | None = None,
        extractor: Extractor | None = None,
        storage_options: dict[str, Any] | None = None,
        depth: Depth | None = None,
        max_rounds: int | None = None,
        topic: Topic | None = None,
        max_results: int | None = None,
        time_range: TimeRange | None = None,
        fast: bool | None = None,
        scrape: bool | None = None,
        query_gen: bool | None = None,
        on_progress: "Callable[[BatchProgress], object] | None" = None,
        on_notice: Callable[[str], object] | None = None,
        follow: Follow | None = None,
        poll_interval: Duration | None = None,
        max_poll_interval: Duration | None = None,
        wait_timeout: Duration | None = None,
        max_attempts: int | None = None,
        accept_partial: bool | None = None,
        **unknown: Never,
    ) -> "Manifest":
        """Answer a list of questions into a folder, and report what changed since the last run.

        Args:
            questions: Strings, mappings with a `question`, rows for a `template`, or a file's `Path`.
            result_path: The folder or object-store URL for all runs.
            run: This run's subfolder. The same name again resumes it.
            max_credits: A hard cap for the run, across resumes.
            concurrency: A fixed number of jobs in flight. By default it adapts to the service.
            reuse_for: Take an earlier run's answer, at no cost, if it is no older than this.
            allow_failures: True, or the most questions that may go unanswered without an error.
            retry_failed: Ask the questions of this run that failed permanently again.
            template: Makes a question of each row, as in "Who runs {company}?".
            column: The question column of a file.
            fields, extractor: As for `research`. With fields, only they decide what has changed.
            tolerance: Moves of a field that are no change, such as `{"funding_usd": "5%"}`.
            storage_options: Passed to fsspec.
            depth, max_rounds, topic, max_results, time_range, fast, scrape, query_gen: As for `research`.
            on_progress: Gets each finished question.
            on_notice: Gets a line for each submit, retry and warning.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial:
                The waiting options of each question, as for `research`.
        """
        options = arguments(locals(), "questions", "result_path", "on_progress", "on_notice")
        batch = await asyncio.to_thread(_batch, questions, result_path, options)
        return await batch.run(self, on_progress, on_notice)

    async def search(
        self,
        /,
        query: str,
        *,
        depth: SearchDepth | None = None,
        topic: Topic | None = None,
        max_results: int | None = None,
        time_range: TimeRange | None = None,
        start_date: date | str | None = None,
        end_date: date | str | None = None,
        include_answer: IncludeAnswer | None = None,
        include_images: bool | None = None,
        domains: Sequence[str] | None = None,
        exclude_domains: Sequence[str] | None = None,
        follow: Follow | None = None,
        poll_interval: Duration | None = None,
        max_poll_interval: Duration | None = None,
        wait_timeout: Duration | None = None,
        max_attempts: int | None = None,
        accept_partial: bool | None = None,
        idempotency_key: str | None = None,
        **unknown: Never,
    ) -> SearchResult:
        """Search the web.

        Args:
            query: What to search for.
            depth: How thoroughly to search.
            topic: What kind of sources to search.
            max_results: Up to 20.
            time_range, start_date, end_date: When the pages were published.
            include_answer, include_images: Whether to add a short answer, and images.
            domains, exclude_domains: The only sites to search, and sites to leave out.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
                idempotency_key: The waiting options, as for `research`.
        """
        return await (await self._started(SEARCH, arguments(locals()))).run()

    async def extract(
        self,
        /,
        urls: str | Iterable[str],
        *,
        include_metadata: bool | None = None,
        per_url_timeout_ms: int | None = None,
        follow: Follow | None = None,
        poll_interval: Duration | None = None,
        max_poll_interval: Duration | None = None,
        wait_timeout: Duration | None = None,
        max_attempts: int | None = None,
        accept_partial: bool | None = None,
        idempotency_key: str | None = None,
        **unknown: Never,
    ) -> ExtractResult:
        """Read pages as markdown, ten to a call. Those that could not be read are listed in `failed`.

        If a later call fails, the pages already paid for are returned and the rest are `failed`.

        Args:
            urls: Any number of pages.
            include_metadata: Whether to add each page's title, author and the like.
            per_url_timeout_ms: How long the service may spend on one page.
            follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
                idempotency_key: The waiting options, as for `research`.
        """
        return await (await self._started(EXTRACT, arguments(locals()))).run()

    async def check(self) -> None:
        """Raise unless the service takes the key. Costs nothing: it asks for a job that cannot exist."""
        try:
            await self.http.get_json("/v1/research/rsh_connection_test", self.http.clock.now() + 15)
        except JobError as error:
            if error.code != "not_found":
                raise
        else:
            raise self.http.foreign_reply()


def _batch(questions: Any, result_path: Any, options: Mapping[str, Any]) -> "Batch":
    """The import and the checks are both too slow for an event loop."""
    from brime_common.batch.batch import Batch

    return Batch(questions, result_path, **options)


class BrimeClient(BlockingClient[AsyncBrimeClient]):
    """Brime's research, search and extract, as blocking calls."""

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
