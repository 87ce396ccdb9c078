"""Search and extract."""

from collections.abc import Sequence
from datetime import date
from operator import itemgetter
from typing import Never

from brime_common import ExtractResult, SearchResult
from brime_common.adapter import (
    EXTRACT,
    SEARCH,
    Duration,
    Follow,
    IncludeAnswer,
    SearchDepth,
    TimeRange,
    Topic,
    arguments,
)

from ..call import Call
from ..credentials import BrimeCredentials, brime_client
from ..factory import async_task, sync_task


async def _search(
    query: str,
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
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
    """Search the web with Brime.

    Args:
        query: What to search for.
        credentials: The account's block. By default the key comes from `BRIME_API_KEY`.
        report: False turns off progress lines, artifacts and events.
        depth: How thoroughly to search.
        topic: What kind of sources to search.
        max_results: Up to 20.
        time_range, start_date, end_date: When the pages were published.
        include_answer, include_images: Whether to add a short answer, and images.
        domains, exclude_domains: The only sites to search, and sites to leave out.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `research`.
    """
    keywords = arguments(locals(), "credentials", "report")
    async with Call(brime_client(credentials), "brime.search", query, report) as call:
        await call.prepare(SEARCH, keywords)
        result: SearchResult = await call.buy(SEARCH)
        return call.completed(result)


async def _extract(
    urls: str | Sequence[str],
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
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
    """Read pages as markdown. Those that could not be read are listed in `failed`.

    Args:
        urls: Any number of pages.
        credentials: The account's block. By default the key comes from `BRIME_API_KEY`.
        report: False turns off progress lines, artifacts and events.
        include_metadata: Whether to add each page's title, author and the like.
        per_url_timeout_ms: How long the service may spend on one page.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `research`.
    """
    keywords = arguments(locals(), "credentials", "report")
    async with Call(brime_client(credentials), "brime.extract", _pages(urls), report) as call:
        store = await call.prepare(EXTRACT, keywords)
        call.options.setdefault("idempotency_key", store.id)  # the first release stored no other key
        result: ExtractResult = await call.buy(EXTRACT)
        return call.completed(result)


def _pages(urls: object) -> object:
    if not isinstance(urls, list | tuple) or not urls:
        return urls
    return urls[0] if len(urls) == 1 else f"{len(urls)} pages, from {urls[0]}"


search = sync_task(_search, itemgetter("query"))
asearch = async_task(_search, itemgetter("query"))
extract = sync_task(_extract, lambda given: _pages(given["urls"]))
aextract = async_task(_extract, lambda given: _pages(given["urls"]))
