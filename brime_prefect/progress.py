"""A progress artifact that is written rarely enough for a fan-out not to swamp the server."""

import asyncio
from contextlib import suppress
from typing import ClassVar
from uuid import UUID

from prefect.client.schemas.actions import ArtifactUpdate

from .api import in_thread, prefect_client
from .artifacts import create_artifact

SHORTEST_PAUSE = 1.0
UPDATES_PER_SECOND = 5  # of all the bars in a process together
NEW_BARS_PER_SECOND = 20


class ProgressBar:
    """Appears with the first `move`, and never goes backwards. A failed write ends it, and `close` raises."""

    _open_bars: ClassVar[int] = 0

    def __init__(self, description: str) -> None:
        self._description = description
        self._percent = 0.0
        self._closed = asyncio.Event()
        self._writer: asyncio.Task[None] | None = None

    def move(self, percent: float) -> None:
        self._percent = max(self._percent, min(percent, 100))
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_until_closed())

    async def close(self, *, full: bool) -> None:
        """Write the last value, if the bar has appeared."""
        self._percent = 100 if full else self._percent
        self._closed.set()
        if self._writer:
            await self._writer

    def drop(self) -> None:
        """Stop writing, unless the bar is closed and only its last value is left."""
        if self._closed.is_set() or self._writer is None:
            return
        if not self._writer.cancel() and not self._writer.cancelled():
            self._writer.exception()  # or asyncio would log it

    async def _write_until_closed(self) -> None:
        ProgressBar._open_bars += 1
        try:
            # In a fan-out the bars appear one after another, and a job that ends sooner needs none.
            if (crowd := self._open_bars - NEW_BARS_PER_SECOND) > 0:
                await self._pause(crowd / NEW_BARS_PER_SECOND)
                if self._closed.is_set():
                    return
            shown = self._percent
            bar = await in_thread("reports", create_artifact, "progress", shown, self._description)
            while not (self._closed.is_set() and shown == self._percent):
                await self._pause(max(SHORTEST_PAUSE, self._open_bars / UPDATES_PER_SECOND))
                if shown != self._percent:
                    shown = self._percent
                    await in_thread("reports", _update, bar, shown)
        finally:
            ProgressBar._open_bars -= 1

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._closed.wait()


def _update(bar: UUID, percent: float) -> None:
    prefect_client().update_artifact(bar, ArtifactUpdate(data=percent))
