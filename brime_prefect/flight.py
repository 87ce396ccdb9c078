"""A job in progress on the shared loop, which can outlast the try that started it.

A paid request with no job id cannot be reattached to through the service, so dropping it on a task's timeout
would make the retry pay again. It is left open instead, sends nothing more, and a retry here picks it up.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from brime_common.engine.service import Event
from brime_common.engine.store import JobRecord
from brime_common.errors import is_permanent_failure

from .reporter import Reporter
from .slot import Slot

T = TypeVar("T")

# How long the outcome of an abandoned request waits in memory for a retry.
_KEPT_FOR = 3600.0

_abandoned: dict[str, "Flight[Any]"] = {}


class Flight(Generic[T]):
    """Is the job's store and its listener, on behalf of whichever try attends it."""

    def __init__(self, slot: Slot, reporter: Reporter, work: "Work[T]") -> None:
        self.slot = slot
        self.record = slot.entry.record
        self._reporter: Reporter | None = reporter
        self._task = asyncio.create_task(work(self))

    @classmethod
    def resume_or_start(cls, slot: Slot, reporter: Reporter, work: "Work[T]") -> "Flight[T]":
        flight = _abandoned.pop(slot.id, None)
        if flight is None or flight._came_to_nothing():
            return cls(slot, reporter, work)
        reporter.notice("Picking up the request that an earlier try left open")
        flight.slot, flight._reporter = slot, reporter
        return flight

    @property
    def job_id(self) -> str | None:
        return self.record.job_id if self.record else None

    async def result(self) -> T:
        try:
            return await asyncio.shield(self._task)
        except asyncio.CancelledError:
            if self.record and not self.job_id:
                self._abandon()
            else:
                self._task.cancel()
                await asyncio.wait([self._task])
            raise

    async def load(self) -> JobRecord | None:
        return self.record

    async def save(self, record: JobRecord) -> None:
        before, self.record = self.record, record
        is_send = record.in_doubt and not record.job_id
        if before and record == before.model_copy(
            update={"in_doubt": False, "request_id": record.request_id}
        ):
            return  # An inline answer has begun. A retry could do nothing with that, so it is not held up.
        if self._reporter or not is_send:
            await self.slot.write("orders" if is_send else "outcomes", record=record)
            if self._reporter is None and is_send:  # abandoned during the write, so take it back
                await self.slot.write("outcomes", record=before)
        if self._reporter:
            self._reporter.follow(record)
        elif is_send or record.job_id:  # from here on, the record is all that a retry needs
            _abandoned.pop(self.slot.id, None)
            raise asyncio.CancelledError

    def event(self, event: Event) -> None:
        if self._reporter:
            self._reporter.event(event)

    def notice(self, text: str) -> None:
        if self._reporter:
            self._reporter.notice(text)

    def _abandon(self) -> None:
        self._reporter = None
        _abandoned[self.slot.id] = self
        self._task.add_done_callback(self._expire)

    def _expire(self, task: asyncio.Task[T]) -> None:
        task.get_loop().call_later(
            0 if self._came_to_nothing() else _KEPT_FOR, _forget, self.slot.id, id(self)
        )

    def _came_to_nothing(self) -> bool:
        if not self._task.done() or self._task.cancelled():
            return self._task.cancelled()
        error = self._task.exception()
        return error is not None and not is_permanent_failure(error)


def _forget(slot_id: str, flight_id: int) -> None:
    if id(_abandoned.get(slot_id)) == flight_id:
        del _abandoned[slot_id]


Work = Callable[[Flight[T]], Coroutine[Any, Any, T]]
