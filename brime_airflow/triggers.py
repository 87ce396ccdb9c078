"""The waits, as they run in a triggerer. A trigger may restart, or run twice at once."""

from __future__ import annotations

import asyncio
import time
from abc import abstractmethod
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

import brime_common
from brime_airflow.progress import TriggerProgressLog
from brime_airflow.work import (
    Outcome,
    Work,
    hook_for,
    job_kind,
    refused,
    require_known_format,
)


class ServiceTrigger(BaseTrigger):
    """Fires once, with an `Outcome`. Its arguments name a connection and hold no key."""

    def __init__(self, work: Work, record: dict[str, Any] | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        require_known_format(work)
        self.work = work
        self.record = record

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{type(self).__module__}.{type(self).__name__}", {"work": self.work, "record": self.record}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        outcome = Outcome(work=self.work)
        give_up_at = self.work["give_up_at"]
        # The scheduler would notice `execution_timeout` only at its next check, up to 15 s late.
        limit = asyncio.timeout(give_up_at and give_up_at - time.time())
        try:
            async with limit, await hook_for(self.work).aget_conn() as client:
                await self.wait(client, outcome)
        except brime_common.JobError as error:
            outcome["error"] = error.to_dict()
        except brime_common.InvalidInput as error:
            outcome["error"] = refused(error).to_dict()
        except TimeoutError:
            if not limit.expired():
                raise
            outcome["overdue"] = "result" not in outcome
        yield TriggerEvent(outcome)  # type: ignore[no-untyped-call]

    @abstractmethod
    async def wait(self, client: Any, outcome: Outcome) -> None:
        """Fill in what was learned."""


class JobTrigger(ServiceTrigger):
    """Follows a job, runs an inline call, or sleeps until a resubmission is due."""

    async def wait(self, client: Any, outcome: Outcome) -> None:
        work, progress = self.work, TriggerProgressLog(self.log)
        job = client.job(
            job_kind(work["kind"]),
            work["request"],
            work["options"],
            record=brime_common.JobRecord.model_validate(self.record),
            on_event=progress.event,
            on_notice=progress.notice,
        )
        try:
            if (result := await job.wait_once()) is not None:
                outcome["result"] = result.model_dump(mode="json")
        finally:
            outcome["record"] = job.record.model_dump()


class BatchTrigger(ServiceTrigger):
    """Safe to repeat: the run resumes from its folder, whose lease lets one copy work at a time."""

    async def wait(self, client: Any, outcome: Outcome) -> None:
        request, progress = dict(self.work["request"] or {}), TriggerProgressLog(self.log)
        questions, result_path = await asyncio.to_thread(
            _batch_input, request.pop("result_path"), request["run"]
        )
        manifest = await client.research_batch(
            questions,
            result_path,
            on_progress=progress.event,
            on_notice=progress.notice,
            **request,
            **self.work["options"],
        )
        outcome["result"] = manifest.model_dump(mode="json")


def _batch_input(address: str, run: str) -> tuple[list[Any], Any]:
    from brime_airflow.batch_files import open_path, read_question_list

    result_path = open_path(address)
    return read_question_list(result_path, run), result_path


class ExtractTrigger(ServiceTrigger):
    """Safe to repeat: the service deduplicates each call on its key."""

    async def wait(self, client: Any, outcome: Outcome) -> None:
        result = await client.extract(**(self.work["request"] or {}), **self.work["options"])
        outcome["result"] = result.model_dump(mode="json")
