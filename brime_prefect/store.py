"""The store of one call's job, through all its tries.

It is a series of entries `<request>-<call id>-<number>`, of which the highest counts, and a result under
`result-<call id>`. No request is sent before its entry is stored.
"""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal
from uuid import uuid4

from prefect.exceptions import CancelledRun
from pydantic import BaseModel, Field

from brime_common import JobRecord
from brime_common.adapter import Outcome, Store

from .caller import Caller
from .context import flow_has_stopped

if TYPE_CHECKING:
    from .state import RunState

RESULT = "result-"


class Entry(BaseModel, frozen=True, populate_by_name=True):
    version: Literal[1] = 1
    call_id: str = Field(alias="slot", default_factory=lambda: uuid4().hex)
    number: int = 0
    caller: Caller
    asked_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    record: JobRecord | None = None
    failure: dict[str, Any] | None = None  # a permanent one, which a retry must not pay to see again
    finished_list: str | None = None  # the digest of a batch's list, once no other list may continue its run


class StoredResult(BaseModel):
    version: Literal[1] = 1
    result: dict[str, Any]


class CallStore(Store):
    def __init__(self, run: "RunState", request: str, entry: Entry) -> None:
        self.request = request
        self.entry = entry
        self.id = entry.call_id
        self.superseded = False  # a call in another process has taken over
        self.task: asyncio.Task[Any] | None = None  # runs the job
        self.in_flight = False  # a request has left, and has brought neither an id nor an outcome
        self.abandoned = False  # the task only waits for that request, and must send nothing more
        self._run = run

    async def update(self, *, wait: bool, **changes: Any) -> None:
        before = self.entry
        self.entry = before.model_copy(update={**changes, "number": before.number + 1})
        key, value = (
            f"{self.request}-{self.id}-{self.entry.number}",
            self.entry.model_dump_json(by_alias=True),
        )
        if self.superseded or not await self._run.write(key, value, wait=wait):
            self.entry, self.superseded = before, True
            raise CancelledRun("A later try of this run has taken over the job.")

    def task_ended(self, task: asyncio.Task[Any]) -> None:
        if self.task is task:
            self.task, self.in_flight, self.abandoned = None, False, False
        if not task.cancelled():
            task.exception()  # or asyncio would log that of an abandoned task

    async def load(self) -> JobRecord | None:
        return self.entry.record

    async def load_outcome(self) -> Outcome | None:
        if stored := self._run.results.get(self.id):
            result = StoredResult.model_validate_json(stored).result
            return Outcome(result=result.get("result", result))  # the first release stored a ResearchJob
        return Outcome(error=self.entry.failure) if self.entry.failure else None

    async def before_send(self, record: JobRecord) -> None:
        if self.abandoned:
            raise asyncio.CancelledError
        self.in_flight, before = False, self.entry.record
        try:
            await self.update(wait=True, record=record, failure=None)
            if await flow_has_stopped(before_send=True):
                raise CancelledRun("The flow run was cancelled or timed out.")
        except BaseException:
            with suppress(Exception):  # nothing was sent, and a build must not look as if it may have been
                await self.update(wait=False, record=before)
            raise
        self.in_flight = True

    async def save(self, record: JobRecord) -> None:
        self.in_flight = False
        # Every try sets these anew. Storing them would cost the retry of a fan-out a write for each call.
        of_one_try = {"deadline", "earlier_sends"}
        stored = self.entry.record
        if stored is None or stored.model_dump(exclude=of_one_try) != record.model_dump(exclude=of_one_try):
            await self.update(wait=False, record=record)
        if self.abandoned:  # the record is now all that a retry needs
            raise asyncio.CancelledError

    async def save_outcome(self, record: JobRecord, outcome: Outcome) -> None:
        self.in_flight = False
        if outcome.result is None:
            await self.update(wait=False, record=record, failure=outcome.error)
        elif not record.job_id:  # with an id, the service keeps the result
            value = self._run.results[self.id] = StoredResult(result=outcome.result).model_dump_json()
            await self._run.write(RESULT + self.id, value, wait=False)
