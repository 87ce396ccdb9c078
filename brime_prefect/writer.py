"""Batches the writes of all the calls in a flow's own process.

Each input costs two requests, one to create it and one to delete it, and Prefect Cloud limits requests. So
values wait for each other and go as one bundle. A value that nobody waits for is first written to a file in
Prefect's home, where a retry finds it if this process is killed before the bundle is stored.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

from prefect.logging import get_logger
from prefect.settings import get_current_settings

from .api import in_thread
from .inputs import RunInputs

# A result is held back no longer than this for Prefect's API, whose client retries for a minute.
FLUSH_TIMEOUT = 5.0


class BatchWriter:
    def __init__(self, inputs: RunInputs) -> None:
        self._pending: dict[str, str] = {}
        self._inputs = inputs
        self._folder = get_current_settings().home / "brime"
        self._due = asyncio.Event()
        self._next: asyncio.Task[None] | None = None
        self._writing: set[asyncio.Task[None]] = set()

    async def write(self, key: str, value: str, within: float) -> None:
        """Return once the value is stored. It waits for others for at most `within` seconds."""
        await asyncio.shield(self._add(key, value, within))

    def write_behind(self, key: str, value: str, within: float) -> None:
        """Store the value within that many seconds. A failure is logged."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = self._file(key).with_suffix(".tmp")
            draft.write_text(value, encoding="utf-8")
            draft.replace(self._file(key))
        except OSError:
            within = 0
        self._add(key, value, within)

    async def flush(self, *, at_once: bool = True) -> None:
        if at_once:
            self._due.set()
        if self._writing:
            await asyncio.wait(self._writing, timeout=FLUSH_TIMEOUT)

    def unsent(self) -> dict[str, str]:
        """What earlier tries on this machine could not store."""
        values = {}
        for file in self._folder.glob(self._file("*").name):
            with suppress(OSError):
                values[file.stem.partition("_")[2]] = file.read_text(encoding="utf-8")
        return {key: value for key, value in values.items() if value}  # a power cut leaves empty files

    def discard(self, *keys: str) -> None:
        for key in keys:
            with suppress(OSError):
                self._file(key).unlink()

    def _file(self, key: str) -> Path:
        return self._folder / f"{self._inputs.run_id}_{key}.json"

    def _add(self, key: str, value: str, within: float) -> asyncio.Task[None]:
        self._pending[key] = value
        if self._next is None:
            self._due = asyncio.Event()
            self._next = asyncio.create_task(self._write_when_due())
            self._next.add_done_callback(self._written)
            self._writing.add(self._next)
        asyncio.get_running_loop().call_later(within, self._due.set)
        return self._next

    async def _write_when_due(self) -> None:
        await self._due.wait()
        values, self._pending, self._next = self._pending, {}, None
        await in_thread("state", self._inputs.add_bundle, values)
        self.discard(*values)

    def _written(self, task: asyncio.Task[None]) -> None:
        self._writing.discard(task)
        if not task.cancelled() and (error := task.exception()):
            get_logger("brime").warning(
                "Could not store the records of run %s: %r", self._inputs.run_id, error
            )
