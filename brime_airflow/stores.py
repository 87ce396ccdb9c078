"""The engine's `Store` over a task's entry: one for the worker, and one for the trigger."""

from __future__ import annotations

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from brime_airflow.payload import Payload, StateAddress
from brime_airflow.state import Entry, TaskState, read_entry, write_entry
from brime_airflow.threads import off_loop
from brime_common import JobRecord
from brime_common.adapter import Outcome, Store, fingerprint

# MySQL holds 65,535 bytes of a trigger's arguments, and encrypting them adds a third.
MAX_REQUEST_BYTES = 30_000


class EntryStore(Store):
    """Serves the entry as it was last read or written."""

    def __init__(self) -> None:
        self.entry: Entry = {}

    @property
    def record(self) -> JobRecord | None:
        return JobRecord.model_validate(self.entry["value"]) if self.entry else None

    async def load(self) -> JobRecord | None:
        return self.record

    async def load_outcome(self) -> Outcome | None:
        return Outcome.model_validate(self.entry["outcome"]) if self.entry.get("outcome") else None


class WorkerStore(EntryStore):
    """Airflow runs a task on one worker at a time, so this one writes without looking first."""

    def __init__(self, state: TaskState, payload: Payload) -> None:
        super().__init__()
        request, users_key = payload["request"], payload["options"].get("idempotency_key")
        self._state = state
        self._large_request = request if len(json.dumps(request)) > MAX_REQUEST_BYTES else None
        self.address = StateAddress(
            variable=state.variable,
            request=fingerprint((payload["kind"], payload["conn_id"], request, users_key)),
            holds_request=self._large_request is not None,
        )

    def begin(self) -> None:
        self.entry = self._state.begin(self.address["request"])

    def take_over(self, record: JobRecord) -> None:
        """Go on from a trigger's `record`, unless a second copy of that trigger got further."""
        self.entry = self._state.read(self.address["request"])
        if self.record is None or (self.record.sends <= record.sends and self.record != record):
            self.write(record)

    def write(self, record: JobRecord) -> None:
        outcome, value = self.entry.get("outcome"), record.model_dump()
        self._state.write(self.address["request"], value, outcome=outcome, large_request=self._large_request)
        self.entry["value"] = value

    async def save(self, record: JobRecord) -> None:
        self.write(record)

    async def save_outcome(self, record: JobRecord, outcome: Outcome) -> None:
        self.entry |= {"value": record.model_dump(), "outcome": outcome.model_dump()}
        self.write(record)


class Superseded(Exception):
    """Another copy of the trigger has written the entry. Load it again before sending."""


class TriggerStore(EntryStore):
    """Two copies of a trigger can run at once, so this one never writes over a record it has not seen."""

    _thread = ThreadPoolExecutor(1, thread_name_prefix="brime-state")  # keeps each read and write together

    def __init__(self, address: StateAddress, settle_time: float) -> None:
        super().__init__()
        self._address = address
        self._settle_time = settle_time
        self._revision: str | None = None  # of the record that the job goes on from

    async def refresh(self) -> bool:
        """Read the entry. False if the task has ended, or has gone on to ask something else."""
        await off_loop(self._read, self._thread)
        self._revision = self.entry.get("revision")
        return bool(self.entry)

    def with_all_sends(self, record: JobRecord) -> JobRecord:
        """This copy's `record`, with the sends of any other copy."""
        if (stored := self.record) is None or stored.sends <= record.sends:
            return record
        return record.model_copy(update={"sends": stored.sends, "spent": stored.spent})

    async def save(self, record: JobRecord) -> None:
        await off_loop(lambda: self._write(record), self._thread)

    async def before_send(self, record: JobRecord) -> None:
        if not await off_loop(lambda: self._write(record), self._thread):
            raise Superseded
        if not self._settle_time:
            return
        # Variables have no compare-and-set, so a copy in another process may have counted the same send.
        await asyncio.sleep(self._settle_time)
        await off_loop(self._read, self._thread)
        if self._is_superseded() and (self.record is None or self.record.sends <= record.sends):
            raise Superseded

    async def save_outcome(self, record: JobRecord, outcome: Outcome) -> None:
        def write() -> None:
            stored = outcome.model_dump()
            # A paid result is kept whichever copy has it.
            if not self._write(record, outcome=stored) and self.entry and outcome.result is not None:
                self.entry = write_entry(self._address["variable"], self.entry | {"outcome": stored})

        await off_loop(write, self._thread)

    def _read(self) -> None:
        entry = read_entry(self._address["variable"])
        self.entry = entry if entry and entry["request"] == self._address["request"] else {}

    def _is_superseded(self) -> bool:
        return not self.entry or self.entry.get("revision") != self._revision

    def _write(self, record: JobRecord, **more: Any) -> bool:
        self._read()
        if self._is_superseded():
            return False
        self.entry = write_entry(
            self._address["variable"], self.entry | {"value": record.model_dump()} | more
        )
        self._revision = self.entry["revision"]
        return True
