"""The place of one call's job on the run's shelf, and how a retry finds it again.

A slot is a series of entries `<request>-<slot id>-<number>`, of which the highest counts. Each number can be
written once, so of two calls that reach for the same slot one gets it, in whatever process they run.
"""

import asyncio
from datetime import UTC, datetime
from typing import Any, Literal, Self
from uuid import uuid4
from weakref import WeakValueDictionary

from prefect.exceptions import CancelledRun
from pydantic import BaseModel, Field

from brime_common.engine.record import JobRecord

from .api import Lane, in_thread
from .caller import Caller
from .shelf import Shelf, current_shelf


class Entry(BaseModel, frozen=True):
    version: Literal[1] = 1
    slot: str
    number: int
    caller: Caller
    asked_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    record: JobRecord | None = None
    failure: dict[str, Any] | None = None  # a permanent one, which a retry must not pay to see again


class KeptResult(BaseModel):
    version: Literal[1] = 1
    result: dict[str, Any]


# Equal calls in one process take turns, rather than all reaching for the first slot.
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class Slot:
    def __init__(self, shelf: Shelf, request: str, entry: Entry) -> None:
        self._shelf = shelf
        self._request = request
        self._number = entry.number
        self.entry = entry
        self.id = entry.slot
        self.is_new = entry.number == 0

    @classmethod
    async def claim(cls, request: str, *landmarks: str) -> Self:
        """Take over the slot of the call that this one repeats, or else make one.

        `request` is a digest of the account and of what is asked.
        """
        async with _turns.setdefault(request, asyncio.Lock()):
            return await in_thread("orders", cls._claim, request, landmarks)

    @classmethod
    def _claim(cls, request: str, landmarks: tuple[str, ...]) -> Self:
        shelf, caller = current_shelf(), Caller.current(*landmarks)
        while repeatable := [entry for entry in _latest(shelf, request) if caller.may_repeat(entry.caller)]:
            earlier = max(repeatable, key=lambda entry: caller.likeness(entry.caller))  # the oldest of equals
            # Whoever retries a run by hand may have removed the cause.
            failure = None if caller.manual_try > earlier.caller.manual_try else earlier.failure
            entry = earlier.model_copy(
                update={"number": earlier.number + 1, "caller": caller, "failure": failure}
            )
            if _add(shelf, request, entry):
                return cls(shelf, request, entry)
        return cls(shelf, request, Entry(slot=uuid4().hex, number=0, caller=caller))

    async def write(self, lane: Lane, **changes: Any) -> None:
        """A new slot exists for others from its first write."""
        self._number += 1  # also if the write fails: it may have arrived
        entry = self.entry.model_copy(update={**changes, "number": self._number})
        if not await in_thread(lane, _add, self._shelf, self._request, entry):
            self._number -= 1  # or a later write would get ahead of that try, and lock it out
            raise CancelledRun("A later try of this run has taken over the job.")
        self.entry = entry

    async def keep_result(self, result: BaseModel) -> None:
        kept = KeptResult(result=result.model_dump(mode="json"))
        await in_thread("outcomes", self._shelf.add, f"result-{self.id}", kept.model_dump_json())

    async def kept_result(self) -> dict[str, Any] | None:
        found = await in_thread("outcomes", self._shelf.find, f"result-{self.id}")
        return next((KeptResult.model_validate_json(value).result for value in found.values()), None)


def _add(shelf: Shelf, request: str, entry: Entry) -> bool:
    return shelf.add(f"{request}-{entry.slot}-{entry.number}", entry.model_dump_json())


def _latest(shelf: Shelf, request: str) -> list[Entry]:
    """Each slot's last entry, oldest slot first."""
    latest: dict[str, Entry] = {}
    for entry in map(Entry.model_validate_json, shelf.find(f"{request}-").values()):
        if entry.number >= latest.get(entry.slot, entry).number:
            latest[entry.slot] = entry
    return list(latest.values())
