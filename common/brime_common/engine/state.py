"""A job's current record, kept in step with its store and with the ledger."""

from collections.abc import Awaitable
from typing import Any

from brime_common.engine.meter import Bookings
from brime_common.engine.progress import log
from brime_common.engine.store import JobRecord, Outcome, Store
from brime_common.errors import JobError


class JobState:
    def __init__(self, record: JobRecord, store: Store, bookings: Bookings) -> None:
        self.record = record
        self.store = store
        self._bookings = bookings

    def update(self, **changes: Any) -> None:
        """Change the record in memory. The store sees it with the next thing that it is told."""
        self.record = self.record.model_copy(update=changes)

    async def before_send(self, tariff: str, price: float | None, **changes: Any) -> None:
        """Count a send at `price`, or None if it is free. If the ledger or the store refuses, it raises."""
        record = self.record
        if price is not None:
            price = await self._bookings.book(tariff, price)
            changes |= {"sends": record.sends + 1, "spent": record.spent + price, "price": price}
        record = record.model_copy(update=changes)
        try:
            await self.store.before_send(record)
        except BaseException:
            await self._bookings.correct(-(price or 0))
            raise
        self.record = record

    async def recount(self, *, sends: int = 0, credits: float = 0) -> None:
        """Add to what was counted, or take back from it, once more is known of a send."""
        self.update(sends=self.record.sends + sends, spent=self.record.spent + credits)
        await self._bookings.correct(credits)

    async def take_price(self, tariff: str, credits: float | None) -> None:
        """The service has named the price of the last send."""
        if credits is not None and self.record.sends:
            difference = credits - self.record.price
            self.update(credits=credits, price=credits)
            if difference:
                await self.recount(credits=difference)
                await self._bookings.learn(tariff, credits)

    async def save(self) -> None:
        await self._best_effort(self.store.save(self.record))

    async def failed(self, error: JobError) -> None:
        await self._best_effort(self.store.after_failure(self.record, error))

    async def ended(self, outcome: Outcome) -> None:
        await self._best_effort(self.store.save_outcome(self.record, outcome))

    async def _best_effort(self, saving: Awaitable[None]) -> None:
        try:
            await saving
        except Exception:
            log.exception("Could not store the record of job %s; the job goes on", self.record.job_id)
