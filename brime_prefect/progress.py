"""The calls that overlap in one run are a fan-out, and share one progress bar."""

import asyncio
from contextlib import suppress
from uuid import UUID

from prefect.client.schemas.actions import ArtifactUpdate

from .api import in_thread, prefect_client
from .artifacts import create_artifact

CALLS_PER_MOVE = 10  # each move of the bar is a request to Prefect's API
SHORTEST_PAUSE = 1.0


class FanOut:
    def __init__(self) -> None:
        self.open = 0
        self._percents: dict[object, float] = {}
        self._subject = ""
        self._ended = asyncio.Event()
        self._bar: asyncio.Task[None] | None = None

    @property
    def size(self) -> int:
        """The calls so far, open or not."""
        return len(self._percents)

    def join(self, call: object, subject: str) -> None:
        self.open += 1
        self._percents[call], self._subject = 0, subject

    def move(self, call: object, percent: float) -> None:
        """The bar appears with the first move."""
        self._percents[call] = max(self._percents[call], min(percent, 100))
        self._bar = self._bar or asyncio.create_task(self._show())

    def leave(self, call: object, *, succeeded: bool) -> asyncio.Task[None] | None:
        """The last call to leave gets the task that still has to write the bar's final value."""
        self.open -= 1
        if succeeded or self.size > 1:
            self._percents[call] = 100
        if self.open:
            return None
        self._ended.set()
        bar, self._bar = self._bar, None  # it holds the run's context, which must not outlive the run
        return bar

    async def _show(self) -> None:
        percent, label = self._percent(), self._label()
        bar = await in_thread("reports", create_artifact, "progress", percent, label, None, self.size == 1)
        while self.open or (percent, label) != (self._percent(), self._label()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), SHORTEST_PAUSE)
            step = min(max(5, 100 * CALLS_PER_MOVE / self.size), 50) if self.size > 1 else 0
            if abs(self._percent() - percent) > step or (not self.open and self.size > 1):
                percent, label = self._percent(), self._label()
                await in_thread("reports", _update, bar, percent, label if self.size > 1 else None)

    def _percent(self) -> float:
        return sum(self._percents.values()) / self.size

    def _label(self) -> str:
        return self._subject if self.size == 1 else f"{self.size - self.open} of {self.size} calls have ended"


def _update(bar: UUID, percent: float, label: str | None) -> None:
    update = ArtifactUpdate(data=percent, description=label) if label else ArtifactUpdate(data=percent)
    prefect_client().update_artifact(bar, update)
