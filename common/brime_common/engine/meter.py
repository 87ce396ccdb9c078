"""What a send is expected to cost, and its booking in the ledger, if there is one."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from brime_common.engine.progress import Listeners, log
from brime_common.engine.service import JobKind
from brime_common.errors import JobError
from brime_common.http.clock import Clock

if TYPE_CHECKING:
    from brime_common.ledger import Booking, Ledger

T = TypeVar("T")


class Prices:
    """The list price, until the service names a higher one for the same kind of request."""

    def __init__(self) -> None:
        self._named: dict[str, float] = {}

    def expected(self, kind: JobKind[Any], request: Mapping[str, Any]) -> float:
        return max(kind.list_price(request), self._named.get(kind.tariff(request), 0))

    def learn(self, kind: JobKind[Any], request: Mapping[str, Any], credits: float | None) -> None:
        tariff = kind.tariff(request)
        self._named[tariff] = max(self._named.get(tariff, 0), credits or 0)


@dataclass
class Meter:
    """A client's way to its ledger: under its pipeline's name, and never on the event loop."""

    ledger: "Ledger"
    pipeline: str
    task: str
    clock: Clock
    blocking: bool
    warned_of: set[str] = field(default_factory=set)

    async def call(self, method: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        return await self._result(self.ledger.thread.submit(method, *args, **kwargs))

    async def book(self, credits: float, tariff: str, *, has_left: bool) -> "Booking":
        from brime_common.ledger import Send

        send = Send(credits, tariff, self.pipeline, self.task, self.clock.now(), has_left)
        return await self._result(self.ledger.book(send))

    async def _result(self, future: Future[T]) -> T:
        return future.result() if self.blocking else await asyncio.wrap_future(future)


class Bookings:
    """What this process has booked for one job."""

    def __init__(self, meter: Meter | None, listeners: Listeners) -> None:
        self._meter = meter
        self._listeners = listeners
        self._open: list[Booking] = []
        self._tariff = "correction"

    async def book(self, tariff: str, price: float) -> float:
        """Returns what was booked, which is more than `price` if the ledger has heard of a higher one."""
        if not self._meter or not price:
            return price
        self._tariff = tariff
        self._open.append(booking := await self._meter.book(price, tariff, has_left=False))
        for period, warning in booking.warnings.items():
            if period not in self._meter.warned_of:
                self._meter.warned_of.add(period)
                await self._listeners.warning(warning)
        return booking.credits

    async def correct(self, difference: float) -> None:
        """Add to the last booking, or take back from the last ones. If that fails, they stand as they are."""
        if not (meter := self._meter):
            return
        try:
            if difference > 0 and not self._open:  # another process made the send
                self._open.append(await meter.book(difference, self._tariff, has_left=True))
                return
            while difference and self._open:
                booking = self._open.pop()
                change = max(difference, -booking.credits)
                await meter.call(meter.ledger.correct, booking, booking.credits + change)
                difference -= change
                if booking.credits + change:
                    self._open.append(replace(booking, credits=booking.credits + change))
        except JobError as error:
            log.warning("Could not correct a booking by %+g credits: %s", difference, error.message)

    async def learn(self, tariff: str, price: float) -> None:
        if meter := self._meter:
            try:
                await meter.call(meter.ledger.learn_price, tariff, price)
            except JobError as error:
                log.warning("Could not tell the ledger of a new price: %s", error.message)
