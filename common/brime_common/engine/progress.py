"""Tells the caller what happens. A listener's failure must not lose a paid answer."""

import inspect
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from brime_common.display import one_line
from brime_common.engine.service import Event

log = logging.getLogger("brime_common")

WARNING = "Warning: "  # starts a notice that has also been logged

Listener = Callable[[Any], object]  # may be async, under an asyncio client


class Listeners:
    def __init__(self, on_event: Listener | None, on_notice: Listener | None) -> None:
        self.want_events = on_event is not None
        self._on_event = on_event
        self._on_notice = on_notice

    async def event(self, event: Event | None) -> None:
        """What the service said."""
        if event and self._on_event:
            await tell(self._on_event, event)

    async def events(self, events: AsyncGenerator[Event, None]) -> None:
        async with aclosing(events):
            async for event in events:
                await self.event(event)

    async def notice(self, text: str) -> None:
        """What the engine did."""
        await tell(self._on_notice or log.info, one_line(text))

    async def warning(self, text: str) -> None:
        log.warning("%s", text)
        if self._on_notice:
            await self.notice(WARNING + text)


async def tell(listener: Listener, message: object) -> None:
    try:
        if (pending := listener(message)) is not None and inspect.isawaitable(pending):
            await pending
    except Exception:
        log.exception("A progress callback failed; the job goes on")
