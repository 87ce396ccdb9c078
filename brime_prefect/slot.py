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

from brime_common.engine.store import JobRecord

from .api import Lane, in_thread
from .caller import Caller, is_first_try
from .clerk import Clerk
from .keeping import current_clerk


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
    def __init__(self, clerk: Clerk, request: str, entry: Entry, *, bundles: bool = False) -> None:
        self._clerk = clerk
        self._bundles = bundles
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
        clerk, caller = current_clerk(), Caller.current(*landmarks)
        first = Entry(slot=uuid4().hex, number=0, caller=caller)
        if is_first_try() and clerk.began_empty():  # so there is no earlier call to look for
            return cls(clerk, request, first, bundles=True)
        while repeatable := [entry for entry in _latest(clerk, request) if caller.may_repeat(entry.caller)]:
            earlier = max(repeatable, key=lambda entry: caller.likeness(entry.caller))  # the oldest of equals
            # Whoever retries a run by hand may have removed the cause.
            failure = None if caller.manual_try > earlier.caller.manual_try else earlier.failure
            entry = earlier.model_copy(
                update={"number": earlier.number + 1, "caller": caller, "failure": failure}
            )
            if clerk.add(*_stored(request, entry)):
                return cls(clerk, request, entry)
        return cls(clerk, request, first)

    async def write(self, lane: Lane, **changes: Any) -> None:
        """A new slot exists for others from its first write."""
        self._number += 1  # also if the write fails: it may have arrived
        entry = self.entry.model_copy(update={**changes, "number": self._number})
        # Nobody knows a slot before its first entry. If the second hides a takeover, the third shows it.
        harmless = entry.number == 1 or (entry.number == 2 and lane == "outcomes")
        if not await self._add(lane, *_stored(self._request, entry), must_be_first=not harmless):
            self._number -= 1  # or a later write would get ahead of that try, and lock it out
            raise CancelledRun("A later try of this run has taken over the job.")
        self.entry = entry

    async def keep_result(self, result: BaseModel) -> None:
        kept = KeptResult(result=result.model_dump(mode="json"))
        await self._add("outcomes", f"result-{self.id}", kept.model_dump_json(), must_be_first=False)

    async def kept_result(self) -> dict[str, Any] | None:
        found = await in_thread("outcomes", self._clerk.find, f"result-{self.id}")
        return next((KeptResult.model_validate_json(value).result for value in found.values()), None)

    async def _add(self, lane: Lane, key: str, value: str, *, must_be_first: bool) -> bool:
        if self._bundles and not must_be_first:
            return await self._clerk.add_in_company(key, value)
        return await in_thread(lane, self._clerk.add, key, value)


def _stored(request: str, entry: Entry) -> tuple[str, str]:
    return f"{request}-{entry.slot}-{entry.number}", entry.model_dump_json()


def _latest(clerk: Clerk, request: str) -> list[Entry]:
    """Each slot's last entry, oldest slot first."""
    entries = map(Entry.model_validate_json, clerk.find(f"{request}-").values())
    in_order = sorted(entries, key=lambda entry: (entry.asked_at, entry.number))
    return list({entry.slot: entry for entry in in_order}.values())
