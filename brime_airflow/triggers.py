"""The waits, as they run in a triggerer. A trigger may restart from its arguments, or run twice at once."""

from __future__ import annotations

import asyncio
import time
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from brime_airflow.failures import as_job_error
from brime_airflow.hooks import hook_for
from brime_airflow.payload import Event, Payload, require_version
from brime_airflow.reporting import TriggerLog
from brime_airflow.storage import open_batch
from brime_airflow.stores import Superseded, TriggerStore
from brime_airflow.threads import off_loop
from brime_common import InvalidInput, JobError, JobRecord, NotSent
from brime_common.adapter import AsyncClient, Job, job_kind

# The scheduler fails a task that resumes before the executor has reported the end of its first process.
MIN_DEFERRAL = 10.0
# Longer than a read and a write of a Variable take: see `TriggerStore.before_send`.
SETTLE_TIME = 0.25


class ServiceTrigger(BaseTrigger):
    """Fires once, with an `Event`. Its arguments name a connection and hold no key."""

    def __init__(self, work: Payload, record: dict[str, Any] | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        require_version(work)
        self.payload = work
        self.record = record

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{type(self).__module__}.{type(self).__name__}", {"work": self.payload, "record": self.record}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        event = Event(work=self.payload.copy())
        not_before, give_up_at = time.time() + self._pause(MIN_DEFERRAL), self.payload["give_up_at"]
        # The scheduler would notice `execution_timeout` only at its next check, up to 15 s late.
        limit = asyncio.timeout(give_up_at and give_up_at - time.time())
        try:
            async with limit, await hook_for(self.payload).aget_conn() as client:
                await self.wait(client, event)
        except (JobError, InvalidInput) as error:
            event["error"] = as_job_error(error).to_dict()
        except TimeoutError:
            if not limit.expired():
                raise
            event["overdue"] = "result" not in event
        if give_up_at:  # leave the worker time to deliver
            not_before = min(not_before, give_up_at - MIN_DEFERRAL)
        await asyncio.sleep(not_before - time.time())
        yield TriggerEvent(event)  # type: ignore[no-untyped-call]

    @abstractmethod
    async def wait(self, client: AsyncClient, event: Event) -> None:
        """Fill in what was learned."""

    def _pause(self, seconds: float) -> float:
        """For a guard against another process. `airflow dags test` has none, and sets no task instance."""
        return hook_for(self.payload).clock.pause(seconds) if self.task_instance else 0


class JobTrigger(ServiceTrigger):
    """Sends research, a search or an extract, and follows any job. Only a worker submits a build."""

    async def wait(self, client: AsyncClient, event: Event) -> None:
        payload, log = event["work"], TriggerLog(self.log)
        store = TriggerStore(payload["state"], self._pause(SETTLE_TIME)) if "state" in payload else None
        if store:
            await self._refresh(store)
            payload["request"] = store.entry.get("large_request", payload["request"])
        job = client.job(
            job_kind(payload["kind"]),
            payload["request"],
            payload["options"],
            store=store,
            record=JobRecord.model_validate(self.record) if self.record else None,
            on_event=log.event,
            on_notice=log.notice,
        )
        try:
            result = await self._run_job(job, store)
        finally:
            record = store.with_all_sends(job.record) if store else job.record
            event["record"] = record.model_dump()
        if result is None:
            event["record"]["not_before"] = 0  # slept through here, whatever the worker's clock says
        else:
            event["result"] = result.model_dump(mode="json")
            event["result"]["attempts"] += record.sends - job.record.sends

    async def _run_job(self, job: Job[Any], store: TriggerStore | None) -> Any:
        while True:
            with suppress(Superseded):
                await job.resume()
                return await job.wait(until_submitted=self.payload.get("submit_only", False))
            await self._refresh(store)

    @staticmethod
    async def _refresh(store: TriggerStore | None) -> None:
        if store and not await store.refresh():
            raise NotSent(
                "The Variable that records what this task has bought was deleted while the task waited.",
                code="state_unavailable",
                retryable=True,
                remedy="A retry or a clear starts afresh.",
            )


class ExtractTrigger(JobTrigger):
    """The name under which the first release stored its extracts."""


class BatchTrigger(ServiceTrigger):
    """Fetches a batch's answers into its folder, from which a repeat resumes. The worker reads them."""

    async def wait(self, client: AsyncClient, event: Event) -> None:
        log = TriggerLog(self.log)
        batch = await off_loop(lambda: open_batch(self.payload))
        await batch.fetch(client, log.event, log.notice)
