"""The ledger as clients and commands use it."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from datetime import date
from functools import cache
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import delete, func, insert, select, update

from brime_common.checking import checked
from brime_common.ledger.booking import Booking, BookingQueue, Send, add_to_day, in_month, spend_by_day
from brime_common.ledger.database import database, database_url, shown
from brime_common.ledger.periods import Period, periods, utc_day
from brime_common.ledger.tables import charges, prices, settings

Limit = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
_UNCHANGED: Any = ...


class Ledger:
    """`location` is a file path, for SQLite, or a SQLAlchemy URL. The first use creates the tables."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self._url = database_url(location)
        database(self._url)  # names a missing driver now, and connects to nothing

    def __repr__(self) -> str:
        return f"Ledger({self.location!r})"

    @property
    def location(self) -> str:
        """Without any password."""
        return shown(self._url)

    @property
    def thread(self) -> Executor:
        """Where a coroutine runs these calls."""
        return database(self._url).thread

    def exists(self) -> bool:
        """False for a SQLite file that nothing has created yet."""
        return database(self._url).exists()

    def set_limits(self, *, monthly: float | None = _UNCHANGED, daily: float | None = _UNCHANGED) -> None:
        """Set the `monthly` or the `daily` limit, in credits. None removes one; one left out stays."""
        given = {"monthly": monthly, "daily": daily}
        limits = checked(dict[str, Limit], {k: v for k, v in given.items() if v is not _UNCHANGED})
        with database(self._url).locked() as (connection, _):
            connection.execute(update(settings).values(id=1, **limits))

    def periods(self, now: float | None = None) -> list[Period]:
        """The month and the day that `now` is in: the `limit` of each, what is `spent` and what is `left`."""
        today = utc_day(time.time() if now is None else now)
        with database(self._url).locked() as (connection, limits):
            return periods(today, limits.monthly, limits.daily, spend_by_day(connection, today))

    def spend(self, month: date, by: Sequence[str] = ("pipeline",)) -> list[dict[str, Any]]:
        """The `sends` and `credits` of a `month`, grouped `by` any of pipeline, task, tariff and day."""
        groups = [charges.c[name] for name in by]
        sums = func.count().label("sends"), func.sum(charges.c.credits).label("credits")
        query = select(*groups, *sums).where(in_month(charges, month)).group_by(*groups).order_by(*groups)
        with database(self._url).locked() as (connection, _):
            rows = connection.execute(query).mappings()
            return [{**row, "credits": round(row["credits"], 6)} for row in rows]

    def require(self, credits: float, *, now: float) -> None:
        """Raise `NotSent` unless the limits have room for `credits` at the time `now`."""
        for period in self.periods(now):
            period.require(credits)

    def book(self, send: Send) -> Future[Booking]:
        """The one call that does not block. Its future raises `NotSent` if the `send` must not leave."""
        return _queue(database(self._url)).add(send)

    def correct(self, booking: Booking, credits: float) -> None:
        """Say what a `booking` really cost. At 0 `credits` it is released."""
        change = update(charges).values(credits=credits) if credits else delete(charges)
        with database(self._url).locked() as (connection, _):
            connection.execute(change.where(charges.c.id == booking.id))
            add_to_day(connection, booking.day, credits - booking.credits)

    def learn_price(self, tariff: str, credits: float) -> None:
        """Have every process book a `tariff` at these `credits` from now on, or at its list price if more."""
        with database(self._url).locked() as (connection, _):
            connection.execute(delete(prices).where(prices.c.tariff == tariff))
            connection.execute(insert(prices).values(tariff=tariff, credits=credits))


_queue = cache(BookingQueue)
