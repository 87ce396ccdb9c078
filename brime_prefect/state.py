"""What a run keeps so that its retries pay nothing again, and how a retried call finds its own part.

Only one call of each try may continue an earlier call. In the flow's own process one `RunState` sees them
all, so it reads once, decides in memory and writes in batches. Worker processes share only the server: there
each entry is an input of its own, and of two calls that write the same one, the second is refused.

Everything here runs on the shared event loop.
"""

import asyncio
import weakref
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import CancelledRun

from .api import in_thread
from .caller import Caller
from .context import enclosing_tasks, in_worker_process, root_context
from .inputs import BUNDLE, RunInputs
from .progress import FanOut
from .store import RESULT, CallStore, Entry
from .writer import BatchWriter

# A value waits for those of other calls: a tenth of a second for each that is open, and at most this long.
DELAY_BEFORE_SEND, DELAY_AFTER_SEND = 1.0, 2.0

Fits = Callable[[Entry], Awaitable[bool]]

# By root run, and by whether this is one of its worker processes.
_live: weakref.WeakValueDictionary[tuple[UUID, bool], "RunState"] = weakref.WeakValueDictionary()


class RunState:
    """What this process knows of one root run. Outside a flow it is kept in memory alone."""

    def __init__(self, flow_run_id: UUID | None) -> None:
        self.flow_run_id = flow_run_id
        self.fan_out = FanOut()
        self.results: dict[str, str] = {}
        self._inputs = RunInputs(flow_run_id) if flow_run_id else None
        self._writer = BatchWriter(self._inputs) if self._inputs and not in_worker_process() else None
        self._calls: defaultdict[str, dict[str, CallStore]] = defaultdict(dict)
        self._claiming = asyncio.Lock()
        self._read_in_try: object = None

    @classmethod
    def current(cls, lineage: Sequence[FlowRun]) -> "RunState":
        """It lives as long as Prefect's object for the outermost run does, or a request that is left open."""
        flow_run = ((root := root_context()) and root.flow_run) or (lineage[-1] if lineage else None)
        if (run := flow_run or next((task.task_run for task in reversed(enclosing_tasks())), None)) is None:
            return cls(None)
        key = run.id, in_worker_process()
        if (state := _live.get(key)) is None:
            state = _live[key] = cls(flow_run.id if flow_run else None)
        weakref.finalize(run, id, state)  # holds the state until then
        return state

    @classmethod
    async def delete(cls, flow_run_id: UUID) -> None:
        """For a run that has succeeded. Calls that are still open store nothing more."""
        inputs = RunInputs(flow_run_id)
        writer = BatchWriter(inputs)
        if state := _live.pop((flow_run_id, False), None):
            writer, state._inputs, state._writer = state._writer or writer, None, None
        await writer.flush()
        writer.discard(*writer.unsent())
        keys = await in_thread("state", inputs.keys)
        await asyncio.gather(*(in_thread("state", inputs.delete, key) for key in keys))

    def join(self, call: object, subject: str) -> FanOut:
        """Add a call to the current fan-out, which is a new one if no other call is open."""
        if not self.fan_out.open:
            self.fan_out = FanOut()
        self.fan_out.join(call, subject)
        return self.fan_out

    async def claim(self, requests: Sequence[str], caller: Caller, fits: Fits | None = None) -> CallStore:
        """The state of the earlier call that this one repeats, or else a new one.

        `requests` are digests of what is asked: today's, then any that an earlier release would have used.
        """
        async with self._claiming:
            while call := await self._best_match(requests, caller, fits):
                if await self._take_over(call, caller):
                    return call
            call = CallStore(self, requests[0], Entry(caller=caller))
            self._calls[call.request][call.id] = call
            return call

    async def write(self, key: str, value: str, *, wait: bool) -> bool:
        """False if another process has written that key. Without `wait`, it may be stored later."""
        if self._writer is None:
            return self._inputs is None or await in_thread("state", self._inputs.add, key, value)
        delay = self.fan_out.open / 10
        if wait:
            await self._writer.write(key, value, min(delay, DELAY_BEFORE_SEND))
        else:
            self._writer.write_behind(key, value, min(delay, DELAY_AFTER_SEND))
        return True

    async def flush(self) -> None:
        """A call does not end before the server has what it wrote: its machine may be lost at any time."""
        if self._writer:
            await self._writer.flush(at_once=not self.fan_out.open)

    async def _best_match(
        self, requests: Sequence[str], caller: Caller, fits: Fits | None
    ) -> CallStore | None:
        await self._read(requests)
        calls = [call for request in requests for call in self._calls[request].values()]
        earlier = [call for call in calls if caller.may_repeat(call.entry.caller)]
        earlier.sort(key=lambda call: call.entry.asked_at)  # the oldest of equals comes first
        for call in sorted(earlier, key=lambda call: caller.similarity(call.entry.caller), reverse=True):
            if fits is None or await fits(call.entry):
                return call
        return None

    async def _take_over(self, call: CallStore, caller: Caller) -> bool:
        # Whoever retries a run by hand may have removed the cause of a failure.
        by_hand = caller.manual_try > call.entry.caller.manual_try
        changes: dict[str, Any] = {"caller": caller, "failure": None if by_hand else call.entry.failure}
        if self._writer or self._inputs is None:
            call.entry = call.entry.model_copy(update=changes)
            return True
        with suppress(CancelledRun):
            await call.update(wait=True, **changes)
            self._load(await in_thread("state", self._inputs.read, RESULT + call.id))
        return not call.superseded

    async def _read(self, requests: Sequence[str]) -> None:
        if self._inputs is None:
            return
        this_try = (root := root_context()) and root.flow_run and root.flow_run.updated
        if self._writer is None:
            for prefix in (BUNDLE, *requests):
                self._load(await in_thread("state", self._inputs.read, prefix))
        elif this_try is None or this_try != self._read_in_try:
            self._load(self._writer.unsent() | await in_thread("state", self._inputs.read))
            self._read_in_try = this_try

    def _load(self, values: dict[str, str]) -> None:
        for key, value in values.items():
            if key.startswith(RESULT):
                self.results[key.removeprefix(RESULT)] = value
                continue
            request, entry = key.partition("-")[0], Entry.model_validate_json(value)
            known = self._calls[request].get(entry.call_id)
            if known is None or entry.number > known.entry.number:
                self._calls[request][entry.call_id] = CallStore(self, request, entry)
