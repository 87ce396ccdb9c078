"""One call of a task: find its slot, get the result by the cheapest way, and keep what a retry needs."""

from collections.abc import Awaitable, Mapping
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from brime_common.engine.client import AsyncClient
from brime_common.engine.job import Job
from brime_common.engine.options import WaitOptions, checked_keywords, split_options
from brime_common.engine.service import JobKind, Model, R
from brime_common.errors import JobError, is_permanent_failure
from brime_common.fingerprints import fingerprint

from .flight import Flight, Work
from .reporter import Reporter
from .reuse import Reuse
from .slot import Slot

T = TypeVar("T", bound=Model)


class Call(Generic[R]):
    """Making one checks the input and sends nothing."""

    def __init__(
        self, client: AsyncClient, kind: JobKind[R], keywords: Mapping[str, Any], reporter: Reporter
    ) -> None:
        fields, options = split_options(keywords)
        self.client = client
        self.kind = kind
        self.request = kind.request(fields)
        self.options = checked_keywords(WaitOptions, options)
        self.reporter = reporter
        self.digest = fingerprint(
            client.account,
            reporter.success_event,
            kind.identity(self.request),
            self.options.get("idempotency_key"),
        )

    async def started_job(self, flight: Flight[Any]) -> Job[R]:
        job = self.client.job(
            self.kind,
            self.request,
            self.options,
            store=flight,
            on_event=flight.event,
            on_notice=flight.notice,
        )
        await job.start()
        return job

    async def run(self, reuse: Reuse[R] | None = None) -> R:
        """Buy the job and wait for it."""

        async def work(flight: Flight[R]) -> R:
            return await (await self.started_job(flight)).run()

        return await self.run_as(work, self.kind.result_type, reuse)

    async def run_as(self, work: Work[T], result_type: type[T], reuse: Reuse[T] | None = None) -> T:
        """Get what `work` returns, from an earlier try or from the cache if they have it."""
        async with self.reporter as reporter:
            slot = await Slot.claim(self.digest)
            reporter.call_id = slot.id
            if (result := await self._from_earlier_try(slot, result_type)) is None:
                if reuse and slot.is_new and (result := await reuse.find()):
                    return await reporter.completed(result)
                result = await self._from_service(slot, work)
            if reuse:
                # What a retry reads back may be days old, and must not pass for new.
                answered_at = datetime.now(UTC) if slot.is_new else slot.entry.asked_at
                await reporter.at_best("cache the answer", reuse.keep(result, answered_at))
            return await reporter.completed(result)

    async def _from_earlier_try(self, slot: Slot, result_type: type[T]) -> T | None:
        if slot.entry.failure:
            self.reporter.notice("An earlier try of this run failed for good, so nothing is sent again")
            raise JobError.from_dict(slot.entry.failure)
        if slot.entry.record and slot.entry.record.job_id:
            self.reporter.follow(slot.entry.record)
        elif not slot.is_new and (kept := await slot.kept_result()):
            self.reporter.notice("An earlier try of this run has the result, so nothing is bought again")
            return result_type.model_validate(kept)
        return None

    async def _from_service(self, slot: Slot, work: Work[T]) -> T:
        async def with_client(flight: Flight[T]) -> T:
            async with self.client:  # in here, because a flight can outlast this call
                return await work(flight)

        flight = Flight.resume_or_start(slot, self.reporter, with_client)
        try:
            result = await flight.result()
        except JobError as error:
            if is_permanent_failure(error):
                await self._keep(slot.write("outcomes", failure=error.to_dict()))
            raise
        if not flight.job_id:  # with an id, the service keeps the result for us
            await self._keep(slot.keep_result(result))
        return result

    async def _keep(self, writing: Awaitable[None]) -> None:
        await self.reporter.at_best("keep the outcome for a retry", writing)
