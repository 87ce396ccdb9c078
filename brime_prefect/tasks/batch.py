"""Many questions in one task run."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Never

from brime_common import Manifest
from brime_common.adapter import (
    Batch,
    Depth,
    Duration,
    Extractor,
    Fields,
    Follow,
    TimeRange,
    Tolerance,
    Topic,
    WaitOptions,
    arguments,
    checked_keywords,
    fingerprint,
    without_password,
)

from ..api import in_thread
from ..call import Call
from ..caller import may_be_cached
from ..credentials import BrimeCredentials, brime_client
from ..factory import async_task, sync_task
from ..store import Entry


async def _research_batch(
    questions: Iterable[str | Mapping[str, Any]] | os.PathLike[str],
    result_path: str | os.PathLike[str],
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
    run: str | None = None,
    concurrency: int | None = None,
    max_credits: float | None = None,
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
    follow: Follow | None = None,
    poll_interval: Duration | None = None,
    max_poll_interval: Duration | None = None,
    wait_timeout: Duration | None = None,
    max_attempts: int | None = None,
    accept_partial: bool | None = None,
    **unknown: Never,
) -> Manifest:
    """Answer many questions into a new folder under `result_path`, with a report. A retry resumes.

    Args:
        questions: Strings, mappings with a question's own id and options, rows for a `template`, or a `Path`.
        result_path: A folder or an object-store URL that every try of the flow can reach.
        credentials: The account's block. By default the key comes from `BRIME_API_KEY`.
        report: False turns off progress lines, artifacts and events.
        run: The run's subfolder. The same name resumes. By default each call has one of its own.
        concurrency: The most jobs in flight. By default it adapts to the service.
        max_credits: A hard cap over all tries.
        reuse_for: Take an earlier run's answer, at no cost, if it is no older than this.
        allow_failures: True, or the most questions that may go unanswered.
        retry_failed: Ask the run's permanently failed questions again.
        template: Makes a question of each row, as in "Who runs {company}?".
        column: Names the column that holds the question.
        fields: Typed values to ask for. Only they then decide whether a row has changed.
        tolerance: How far a number may move and be no change, as in `{"funding_usd": "5%"}`.
        extractor: Your own function from a result to its values, in place of our parser.
        storage_options: Passed to fsspec.
        depth, max_rounds, topic, max_results, time_range, fast, scrape, query_gen: As for `research`.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts,
            accept_partial: The waiting options, as for `research`.
    """
    keywords = arguments(locals(), "questions", "result_path", "credentials", "report")
    checked_keywords(WaitOptions, unknown)  # a batch also takes names that are not for users
    batch = await in_thread("user", lambda: Batch(questions, result_path, **keywords))
    client = brime_client(credentials)
    async with client, Call(client, "brime.batch", _name_of(result_path), report) as call:
        call.has_bar = True
        digest, as_given = await in_thread("user", lambda: (batch.digest, fingerprint(repr(questions))))

        def run_of(entry: Entry) -> str:
            return run or f"{call.run.flow_run_id or 'task'}_{entry.call_id[:12]}"

        async def fits(earlier: Entry) -> bool:
            """A retry resumes an edited list too, but never writes over what a cached step has returned."""
            if earlier.finished_list:
                return earlier.finished_list == digest
            return await in_thread("user", batch.can_resume, run_of(earlier))

        # Without the key, so that a retry with a new one resumes.
        request = fingerprint(client.base_url, call.reporter.topic, without_password(result_path), run)
        first_release = fingerprint(client.account, call.reporter.topic, result_path)
        store = await call.claim([request] if run else [request, first_release], digest, as_given, fits=fits)
        await store.update(wait=True)
        call.notice(f"Batch run {run_of(store.entry)}")
        manifest = await batch.named(run_of(store.entry)).run(client, call.event, call.notice)
        if may_be_cached():
            await store.update(wait=False, finished_list=digest)
        return call.completed(manifest)


def _name_of(result_path: object) -> str:
    return f"Batch into {without_password(result_path)}"


research_batch = sync_task(_research_batch, lambda given: _name_of(given["result_path"]))
aresearch_batch = async_task(_research_batch, lambda given: _name_of(given["result_path"]))
