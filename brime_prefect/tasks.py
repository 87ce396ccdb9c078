"""The tasks. Each is written once, as a coroutine, and `twins` makes the sync task and the async one."""

import os
from datetime import timedelta
from operator import itemgetter
from typing import Unpack

from brime_common.batch.folder import without_password
from brime_common.batch.options import BatchKeywords
from brime_common.batch.stored import Manifest
from brime_common.engine.client import AsyncClient
from brime_common.engine.options import WaitOptions, split_options
from brime_common.engine.service import JobKind, R
from brime_common.fingerprints import fingerprint
from brime_common.services.brainstormer.build import BUILD
from brime_common.services.brainstormer.models import BuildJob, BuildResult
from brime_common.services.brime.client import Questions, submitted
from brime_common.services.brime.lookups import EXTRACT, SEARCH
from brime_common.services.brime.requests import ExtractKeywords, ResearchKeywords, SearchKeywords
from brime_common.services.brime.research import RESEARCH
from brime_common.services.brime.results import ExtractResult, ResearchJob, ResearchResult, SearchResult

from .api import in_thread
from .call import Call
from .caller import flow_lineage
from .credentials import BrainstormerCredentials, BrimeCredentials, brainstormer_client, brime_client
from .flight import Flight
from .reporter import Reporter
from .reuse import Reuse
from .slot import Slot
from .twins import twins


async def _research(
    query: str,
    *,
    credentials: BrimeCredentials | None = None,
    reuse_for: timedelta | float | None = None,
    report: bool = True,
    **options: Unpack[ResearchKeywords],
) -> ResearchResult:
    """Ask Brime a question and return the answer with its sources. A retry does not buy it again."""
    reporter = Reporter("brime.research", query, report)
    call = Call(brime_client(credentials), RESEARCH, {"query": query, **options}, reporter)
    return await call.run(
        None if reuse_for is None else Reuse(call.digest, reuse_for, ResearchResult, reporter)
    )


async def _submit_research(
    query: str,
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
    **options: Unpack[ResearchKeywords],
) -> ResearchJob:
    """Start deep research without waiting. Pass what this returns to `wait_for_research`."""
    reporter = Reporter("brime.research", query, report, outcome="submitted")
    fields, waiting = split_options({"query": query, **options})
    call = Call(brime_client(credentials), RESEARCH, RESEARCH.request_for_id(fields) | waiting, reporter)

    async def submit(flight: Flight[ResearchJob]) -> ResearchJob:
        return await submitted(await call.started_job(flight))

    return await call.run_as(submit, ResearchJob)


async def _wait_for_research(
    job_id: str | ResearchJob,
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
    **options: Unpack[WaitOptions],
) -> ResearchResult:
    """Wait for submitted research, given its id or what `submit_research` returned. Costs nothing."""
    reporter = Reporter("brime.research", _id_of(job_id), report)
    if isinstance(job_id, ResearchJob) and job_id.result:
        return await reporter.completed(job_id.result)
    return await _wait(brime_client(credentials), RESEARCH, _id_of(job_id), options, reporter)


async def _search(
    query: str,
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
    **options: Unpack[SearchKeywords],
) -> SearchResult:
    """Search the web with Brime."""
    reporter = Reporter("brime.search", query, report)
    return await Call(brime_client(credentials), SEARCH, {"query": query, **options}, reporter).run()


async def _extract(
    urls: str | list[str],
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
    **options: Unpack[ExtractKeywords],
) -> ExtractResult:
    """Read any number of pages as markdown. Those that could not be read are listed in `failed`."""
    client = brime_client(credentials)
    call = Call(client, EXTRACT, {"urls": urls, **options}, Reporter("brime.extract", _pages(urls), report))

    async def read(flight: Flight[ExtractResult]) -> ExtractResult:
        await flight.slot.write("orders")  # so that a retry sends the same keys, and is deduplicated
        options["idempotency_key"] = options.get("idempotency_key") or flight.slot.id
        return await client.extract(call.request["urls"], **options)

    return await call.run_as(read, ExtractResult)


async def _research_batch(
    questions: Questions,
    result_path: str | os.PathLike[str],
    *,
    credentials: BrimeCredentials | None = None,
    report: bool = True,
    **options: Unpack[BatchKeywords],
) -> Manifest:
    """Answer many questions into a new folder under `result_path`, with a report. A retry resumes."""
    async with (
        brime_client(credentials) as client,
        Reporter("brime.batch", _batch_name(result_path), report) as reporter,
    ):
        if options.get("run") is None:
            # The questions are only a landmark: a retry with one of them edited must still find the rest.
            digest = fingerprint(client.account, reporter.topic, result_path)
            slot = await Slot.claim(digest, fingerprint(repr(questions)))
            await slot.write("orders")
            options["run"] = f"{await _root_id() or 'task'}_{slot.id[:12]}"
            reporter.call_id = slot.id
        reporter.notice(f"Batch run {options['run']}")
        manifest = await client.research_batch(
            questions, result_path, on_progress=reporter.event, on_notice=reporter.notice, **options
        )
        return await reporter.completed(manifest)


async def _build_agent(
    url: str,
    *,
    credentials: BrainstormerCredentials | None = None,
    turnstile_token: str | None = None,
    report: bool = True,
    **options: Unpack[WaitOptions],
) -> BuildResult:
    """Build a Brainstormer agent from a YouTube or Instagram channel. A retry does not build a second."""
    keywords = {"url": url, "turnstile_token": turnstile_token, **options}
    reporter = Reporter("brainstormer.build", url, report)
    return await Call(brainstormer_client(credentials), BUILD, keywords, reporter).run()


async def _wait_for_build(
    build_id: str | BuildJob,
    *,
    credentials: BrainstormerCredentials | None = None,
    report: bool = True,
    **options: Unpack[WaitOptions],
) -> BuildResult:
    """Wait for a build that was started elsewhere."""
    reporter = Reporter("brainstormer.build", _id_of(build_id), report)
    return await _wait(brainstormer_client(credentials), BUILD, _id_of(build_id), options, reporter)


async def _wait(
    client: AsyncClient, kind: JobKind[R], job_id: str, options: WaitOptions, reporter: Reporter
) -> R:
    async with client, reporter:
        job = client.job(
            kind, None, options, job_id=job_id, on_event=reporter.event, on_notice=reporter.notice
        )
        reporter.follow(job.record)
        reporter.call_id = fingerprint(reporter.topic, job_id, await _root_id())
        return await reporter.completed(await job.run())


async def _root_id() -> str | None:
    lineage = await in_thread("orders", flow_lineage)
    return str(lineage[-1].id) if lineage else None


def _id_of(job: str | ResearchJob | BuildJob) -> str:
    if isinstance(job, ResearchJob):
        return job.job_id or (job.result.query if job.result else None) or ""
    return job.build_id if isinstance(job, BuildJob) else job


def _batch_name(result_path: object) -> str:
    return f"Batch into {without_password(result_path)}"


def _pages(urls: object) -> object:
    if not isinstance(urls, list | tuple) or not urls:
        return urls
    return urls[0] if len(urls) == 1 else f"{len(urls)} pages, from {urls[0]}"


research, aresearch = twins(_research, itemgetter("query"))
submit_research, asubmit_research = twins(_submit_research, itemgetter("query"))
wait_for_research, await_for_research = twins(_wait_for_research, lambda given: _id_of(given["job_id"]))
search, asearch = twins(_search, itemgetter("query"))
extract, aextract = twins(_extract, lambda given: _pages(given["urls"]))
research_batch, aresearch_batch = twins(_research_batch, lambda given: _batch_name(given["result_path"]))
build_agent, abuild_agent = twins(_build_agent, itemgetter("url"))
wait_for_build, await_for_build = twins(_wait_for_build, lambda given: _id_of(given["build_id"]))
