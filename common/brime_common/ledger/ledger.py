"""Books a send before it leaves, and refuses one that would pass a limit. All calls block."""

import os
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Table, delete, func, insert, select, update
from sqlalchemy.engine import Connection

from brime_common.checking import checked
from brime_common.display import one_line
from brime_common.ledger.database import database, database_url, shown
from brime_common.ledger.periods import Period, periods, utc_day
from brime_common.ledger.tables import NAME_LENGTH, charges, days, prices, settings

Limit = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
_UNCHANGED: Any = ...


@dataclass(frozen=True)
class Booking:
    id: str
    day: str
    credits: float
    warnings: Mapping[str, str]  # for each limit that is nearly reached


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
        with database(self._url).locked() as (connection, limits):
            return _periods(connection, limits, utc_day(time.time() if now is None else now))

    def spend(self, month: date, by: Sequence[str] = ("pipeline",)) -> list[dict[str, Any]]:
        """The `sends` and `credits` of a `month`, grouped `by` any of pipeline, task, tariff and day."""
        groups = [charges.c[name] for name in by]
        sums = func.count().label("sends"), func.sum(charges.c.credits).label("credits")
        query = select(*groups, *sums).where(_in_month(charges, month)).group_by(*groups).order_by(*groups)
        with database(self._url).locked() as (connection, _):
            rows = connection.execute(query).mappings()
            return [{**row, "credits": round(row["credits"], 6)} for row in rows]

    def require(self, credits: float, *, now: float) -> None:
        """Raise `NotSent` unless the limits have room for `credits` at the time `now`."""
        for period in self.periods(now):
            period.require(credits)

    def book(
        self, credits: float, *, tariff: str, pipeline: str, task: str, now: float, enforce: bool = True
    ) -> Booking:
        """Book a send, or raise `NotSent`. Without `enforce`, book what is already spent, as it is."""
        today, booking_id = utc_day(now), uuid.uuid4().hex
        with database(self._url).locked() as (connection, limits):
            current = _periods(connection, limits, today)
            if enforce:
                named = connection.scalar(select(prices.c.credits).where(prices.c.tariff == tariff))
                credits = max(credits, named or 0)
                for period in current:
                    period.require(credits)
            row = {"id": booking_id, "day": today.isoformat(), "booked_at": now, "credits": credits}
            names = {"tariff": tariff, "pipeline": _name(pipeline), "task": _name(task)}
            connection.execute(insert(charges), row | names)
            _add_to_day(connection, today.isoformat(), credits)
        warnings = {period.name: text for period in current if (text := period.warning(credits))}
        return Booking(booking_id, today.isoformat(), credits, warnings)

    def correct(self, booking: Booking, credits: float) -> None:
        """Say what a `booking` really cost. At 0 `credits` it is released."""
        change = update(charges).values(credits=credits) if credits else delete(charges)
        with database(self._url).locked() as (connection, _):
            connection.execute(change.where(charges.c.id == booking.id))
            _add_to_day(connection, booking.day, credits - booking.credits)

    def learn_price(self, tariff: str, credits: float) -> None:
        """Have every process book a `tariff` at these `credits` from now on, or at its list price if more."""
        with database(self._url).locked() as (connection, _):
            connection.execute(delete(prices).where(prices.c.tariff == tariff))
            connection.execute(insert(prices).values(tariff=tariff, credits=credits))


def _periods(connection: Connection, limits: Any, today: date) -> list[Period]:
    spent = {row.day: row.credits for row in connection.execute(select(days).where(_in_month(days, today)))}
    return periods(today, limits.monthly, limits.daily, spent)


def _in_month(table: Table, month: date) -> Any:
    return table.c.day.between(f"{month:%Y-%m}-01", f"{month:%Y-%m}-31")


def _add_to_day(connection: Connection, day: str, credits: float) -> None:
    adding = update(days).where(days.c.day == day).values(credits=days.c.credits + credits)
    if not connection.execute(adding).rowcount:
        connection.execute(insert(days).values(day=day, credits=credits))


def _name(text: str) -> str:
    return one_line(str(text), NAME_LENGTH - 1)
