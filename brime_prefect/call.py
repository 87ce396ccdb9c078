"""One call of a task: it finds its store, runs its job, and reports how that ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from brime_common import BatchIncomplete, JobError
from brime_common.adapter import (
    BRIME,
    AsyncClient,
    Event,
    Job,
    JobKind,
    Model,
    WaitOptions,
    checked_keywords,
    fingerprint,
    split_options,
)

from .api import in_thread
from .caller import Caller
from .cleanup import forget_jobs_on_completion
from .context import compatibility_warning, flow_lineage, in_worker_process
from .reporter import Reporter
from .state import Fits, RunState
from .store import CallStore

R = TypeVar("R", bound=Model)
T = TypeVar("T", bound=BaseModel)


class Call:
    """`async with` it around a task's work, and pass the result through `completed`."""

    def __init__(
        self,
        client: AsyncClient,
        topic: str,
        subject: object,
        report: bool | None,
        outcome: str = "completed",
    ) -> None:
        self.client = client
        self.reporter = Reporter(topic, subject, report, outcome)
        self.has_bar = not in_worker_process()  # calls in different processes cannot share one
        self._store: CallStore | None = None
        self._job: Job[Any] | None = None
        self._spent_before = 0.0
        self._open = False
        self._no_bar_until = 0.0

    async def __aenter__(self) -> Self:
        if warning := compatibility_warning():
            self.reporter.warn(f"Upgrade brime-pipelines: under this version of Prefect, {warning}.")
        forget_jobs_on_completion()
        self._lineage = await in_thread("state", flow_lineage)
        self.run = RunState.current(self._lineage)
        self._fan_out, self._open = self.run.join(self.reporter, self.reporter.subject), True
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._open = False
        bar = self._fan_out.leave(
            self.reporter, succeeded=error is None or isinstance(error, BatchIncomplete)
        )
        steps = [self.run.flush()]
        if bar:
            steps.append(self.reporter.best_effort("update the progress bar", bar))
        if isinstance(error, JobError):
            spent = self._job.record.spent - self._spent_before if self._job else 0
            steps.append(self.reporter.failed(error, spent or None))
        elif isinstance(error, asyncio.CancelledError):
            steps.append(self.reporter.interrupted(self._what_runs_on()))
        elif error is None:
            steps.append(self.reporter.completed(self._result))
        await asyncio.gather(*steps)

    def completed(self, result: T) -> T:
        self._result: BaseModel = result
        return result

    def event(self, event: Event) -> None:
        """What the service said."""
        if self._open and self.reporter.enabled:
            self.reporter.say(event.describe())
            if event.percent is not None:
                self._move_bar(event.percent)

    def notice(self, text: str) -> None:
        """What we did. Logged even with reporting off, since it names the job."""
        if self._open:
            self.reporter.say(text)

    async def claim(self, requests: Sequence[str], *hints: str, fits: Fits | None = None) -> CallStore:
        caller = Caller.current(self._lineage, self.client.account, *hints)
        store = self._store = await self.run.claim(requests, caller, fits)
        self.reporter.call_id = store.id
        if store.entry.record and store.entry.record.job_id:  # it may have ended, and only replay its events
            self._no_bar_until = time.monotonic() + 1
        while store.task:
            self.notice("Picking up the request that an earlier try left open")
            await asyncio.wait([store.task])
        return store

    async def prepare(self, kind: JobKind[Any], keywords: Mapping[str, Any]) -> CallStore:
        """Check the request and the waiting options, and find the call's store. Sends nothing."""
        request, options = split_options(keywords)
        self.request = kind.request(request)
        self.options: dict[str, Any] = dict(checked_keywords(WaitOptions, options))
        # An answer is still good after the key was replaced. An agent belongs to the account that built it.
        seller = self.client.base_url if kind.service is BRIME else self.client.account
        digest = self.digest(seller, kind.digest(self.request))
        first_release = self.digest(self.client.account, kind.identity(self.request))
        return await self.claim([digest, first_release])

    def digest(self, account: str, request: object) -> str:
        """It is stored, so it must never change."""
        return fingerprint(account, self.reporter.success_event, request, self.options.get("idempotency_key"))

    async def buy(self, kind: JobKind[R], finish: Callable[[Job[R]], Awaitable[Any]] = Job.run) -> Any:
        """Run the prepared job, from where an earlier try stopped.

        A paid request with no job id cannot be reattached to, so dropping it on a timeout would make the
        retry pay again. It is left open instead, and stores its outcome for the retry.
        """
        store = self._store
        assert store, "prepare comes first"
        job = self._job = self.client.job(
            kind, self.request, self.options, store=store, on_event=self.event, on_notice=self.notice
        )

        async def run_job() -> Any:
            async with self.client:
                await job.start()
                self._spent_before = job.record.spent
                return await finish(job)

        if self._fan_out.size > 1 and not store.entry.record:  # not every job tells how far it is
            self._move_bar(0)
        task = store.task = asyncio.create_task(run_job())
        task.add_done_callback(store.task_ended)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            store.abandoned = store.in_flight
            if not store.abandoned and task.cancel():
                await asyncio.wait([task])
            raise

    async def follow(
        self, kind: JobKind[R], job_id: str, options: Mapping[str, Any], result: R | None = None
    ) -> R:
        """Wait for a job that was bought elsewhere, unless its submit already brought the `result`."""
        checked_keywords(WaitOptions, options)
        self.reporter.call_id = fingerprint(self.reporter.topic, result or job_id, self.run.flow_run_id)
        if result:
            return result
        job = self.client.job(kind, None, options, job_id=job_id, on_event=self.event, on_notice=self.notice)
        self._job = job
        async with self.client:
            return await job.run()

    def _move_bar(self, percent: float) -> None:
        if self.has_bar and self.reporter.enabled and time.monotonic() >= self._no_bar_until:
            self._fan_out.move(self.reporter, percent)

    def _what_runs_on(self) -> str:
        if job_id := self._job and self._job.record.job_id:
            return f"Stopped waiting. Job {job_id} is still running; a retry reattaches to it at no cost."
        if self._store and self._store.in_flight:
            return (
                "Stopped waiting. The request has no job id, so only a retry in this process can pick it up."
            )
        return "Stopped. A retry goes on from here."
