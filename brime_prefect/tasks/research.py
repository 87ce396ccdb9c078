"""Research: ask and wait in one task, or in two."""

from datetime import UTC, datetime
from operator import itemgetter
from typing import Never

from brime_common import ResearchJob, ResearchResult
from brime_common.adapter import (
    RESEARCH,
    Depth,
    Duration,
    Extractor,
    Fields,
    Follow,
    Job,
    Seconds,
    TimeRange,
    Topic,
    arguments,
    check_extractor,
    checked,
    read_values,
    split_options,
)

from ..api import in_thread
from ..cache import end_as_cached, find_answer, keep_answer
from ..call import Call
from ..credentials import BrimeCredentials, brime_client
from ..factory import async_task, sync_task

CACHE_TIMEOUT = 5.0


async def _research(
    query: str,
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
    reuse_for: Duration | None = None,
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
    follow: Follow | None = None,
    poll_interval: Duration | None = None,
    max_poll_interval: Duration | None = None,
    wait_timeout: Duration | None = None,
    max_attempts: int | None = None,
    accept_partial: bool | None = None,
    idempotency_key: str | None = None,
    **unknown: Never,
) -> ResearchResult:
    """Ask Brime a question and return the answer with its sources. A retry does not buy it again.

    Args:
        query: The question.
        credentials: The account's block. By default the key comes from `BRIME_API_KEY`.
        report: False turns off progress lines, artifacts and events.
        reuse_for: Take an earlier flow run's answer, at no cost, if it is no older than this.
        fields: Typed values to ask for, such as `{"ceo": "text"}`, or a flat Pydantic model.
        extractor: Your own function from the result to those values, in place of our parser.
        depth: How thoroughly to research.
        max_rounds: The most rounds of searching: up to 3, or up to 8 if deep.
        topic: What kind of sources to search.
        max_results: The most results of each search.
        time_range: How recent the sources must be.
        fast, scrape, query_gen: Brime's options of these names.
        follow: "auto" streams and falls back to polling; "stream" and "poll" force one way.
        poll_interval: The first pause between polls. Each next one is 1.5 times as long.
        max_poll_interval: The longest pause between polls.
        wait_timeout: How long to wait for each attempt.
        max_attempts: The most sends that one try of the task may be charged for.
        accept_partial: Return what research had found when the service ran out of time.
        idempotency_key: Your own name for the purchase, for a service that deduplicates on it.
    """
    keywords = arguments(locals(), "credentials", "report", "reuse_for", "extractor")
    max_age = checked(dict[str, Seconds | None], {"reuse_for": reuse_for})["reuse_for"]
    check_extractor(extractor, fields)
    async with Call(brime_client(credentials), "brime.research", query, report) as call:
        entry = (await call.prepare(RESEARCH, keywords)).entry
        result = await find_answer(call, max_age) if max_age and not entry.record else None
        if result is None:
            result = await call.buy(RESEARCH)
            if max_age:
                # What a retry reads back may be days old, and must not pass for new.
                keeping = keep_answer(call, result, entry.asked_at if entry.record else datetime.now(UTC))
                await call.reporter.best_effort("cache the answer", keeping, CACHE_TIMEOUT)
        if fields is not None:
            result = await in_thread("user", read_values, result, fields, extractor, call.reporter.warn)
        if result.reused:
            end_as_cached()
        return call.completed(result)


async def _submit_research(
    query: str,
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
    depth: Depth | None = None,
    max_rounds: int | None = None,
    topic: Topic | None = None,
    max_results: int | None = None,
    time_range: TimeRange | None = None,
    fast: bool | None = None,
    scrape: bool | None = None,
    query_gen: bool | None = None,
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

    Pass what this returns to `wait_for_research`, which takes either.

    Args:
        query: The question.
        credentials: The account's block. By default the key comes from `BRIME_API_KEY`.
        report: False turns off progress lines, artifacts and events.
        depth, max_rounds, topic, max_results, time_range, fast, scrape, query_gen: As for `research`.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `research`.
    """
    request, options = split_options(arguments(locals(), "credentials", "report"))
    async with Call(brime_client(credentials), "brime.research", query, report, "submitted") as call:
        await call.prepare(RESEARCH, RESEARCH.request_for_id(request) | options)
        job: ResearchJob = await call.buy(RESEARCH, Job.submit)
        return call.completed(job)


async def _wait_for_research(
    job_id: str | ResearchJob,
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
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
        job_id: The job's id, or what `submit_research` returned.
        credentials: The account's block. By default the key comes from `BRIME_API_KEY`.
        report: False turns off progress lines, artifacts and events.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `research`.
    """
    options = arguments(locals(), "job_id", "credentials", "report")
    async with Call(brime_client(credentials), "brime.research", _name_of(job_id), report) as call:
        answered = job_id.result if isinstance(job_id, ResearchJob) else None
        return call.completed(await call.follow(RESEARCH, _name_of(job_id), options, answered))


def _name_of(job: str | ResearchJob) -> str:
    if isinstance(job, ResearchJob):
        return job.job_id or (job.result.query if job.result else None) or ""
    return job


research = sync_task(_research, itemgetter("query"))
aresearch = async_task(_research, itemgetter("query"))
submit_research = sync_task(_submit_research, itemgetter("query"))
asubmit_research = async_task(_submit_research, itemgetter("query"))
wait_for_research = sync_task(_wait_for_research, lambda given: _name_of(given["job_id"]))
await_for_research = async_task(_wait_for_research, lambda given: _name_of(given["job_id"]))
