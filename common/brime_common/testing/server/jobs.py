"""A job's life: it advances on timers, keeps its last events, and hands new ones to its listeners."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator

from ..script import Plan
from .wire import Event, Verbatim, simulated

KEPT_EVENTS = 200


class Job(ABC):
    def __init__(self, job_id: str, account: str, query: str, plan: Plan) -> None:
        self.id = job_id
        self.account = account
        self.query = query
        self.plan = plan
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self.ended = asyncio.Event()
        self._listeners: set[asyncio.Queue[Event | None]] = set()

    @abstractmethod
    def work(self) -> Iterator[float]:
        """Publish the job's events, yielding before each step the share of the duration when it is due."""

    @abstractmethod
    def backlog(self, last_event_id: str | None) -> list[Event]:
        """What a stream replays when it opens."""

    @abstractmethod
    def answer(self) -> str | None:
        """What the finished job produced."""

    @property
    def error_message(self) -> str:
        default = simulated(f"The job failed with {self.plan.outcome}.")
        return default if self.plan.message is None else self.plan.message

    def start(self, on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._steps = self.work()
        self._started = asyncio.get_running_loop().time()
        self._advance()

    def cancel(self) -> None:
        self._timer.cancel()

    def finish(self) -> None:
        """Take all remaining steps now."""
        while not self.ended.is_set():
            self._timer.cancel()
            self._advance()

    def publish(self, event: Event) -> None:
        self.events.append(event)
        for listener in self._listeners:
            listener.put_nowait(event)

    def terminal_data(self, data: object) -> object:
        return data if self.plan.terminal_data is None else Verbatim(self.plan.terminal_data)

    async def follow(self, replay: Callable[[], list[Event]]) -> AsyncGenerator[list[Event], None]:
        """The replayed events, then the live ones to the end, in batches that can share one write."""
        listener: asyncio.Queue[Event | None] = asyncio.Queue()
        running = not self.ended.is_set()
        self._listeners.add(listener)
        try:
            yield replay()
            while running:
                batch = [await listener.get()]
                batch += [listener.get_nowait() for _ in range(listener.qsize())]
                running = batch[-1] is not None
                yield [event for event in batch if event]
        finally:
            self._listeners.remove(listener)
        if self.plan.done_marker:
            yield [Event(None, None, Verbatim("[DONE]"))]

    def _advance(self) -> None:
        share = next(self._steps, None)
        if share is not None:
            due = self._started + share * (self.plan.duration or 0)
            self._timer = asyncio.get_running_loop().call_at(due, self._advance)
            return
        self.ended.set()
        for listener in self._listeners:
            listener.put_nowait(None)
        self._on_end()
