"""Books sends, or refuses those that would pass a limit.

Sends that queue up during one transaction share the next, so a burst of them costs little more than one.
"""

import copy
import uuid
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Table, insert, select, update
from sqlalchemy.engine import Connection

from brime_common.display import one_line
from brime_common.errors import NotSent
from brime_common.ledger.database import Database
from brime_common.ledger.periods import periods, utc_day
from brime_common.ledger.tables import NAME_LENGTH, charges, days, prices


@dataclass(frozen=True)
class Send:
    credits: float
    tariff: str
    pipeline: str
    task: str
    now: float
    has_left: bool = False  # then it is booked as it is, whatever the limits say


@dataclass(frozen=True)
class Booking:
    id: str
    day: str
    credits: float
    warnings: Mapping[str, str]  # for each limit that is nearly reached


class BookingQueue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[tuple[Send, Future[Booking]]] = deque()

    def add(self, send: Send) -> Future[Booking]:
        future: Future[Booking] = Future()
        self._waiting.append((send, future))
        self._database.thread.submit(self._book_waiting)
        return future

    def _book_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not (
            wanted := [(send, future) for send, future in taken if future.set_running_or_notify_cancel()]
        ):
            return
        answers: Sequence[Booking | Exception]
        try:
            with self._database.locked() as (connection, limits):
                answers = _book(connection, limits, [send for send, _ in wanted])
        except Exception as error:
            answers = [copy.copy(error) for _ in wanted]  # each job adds its own ids to its error
        for (_, future), answer in zip(wanted, answers, strict=True):
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)


def _book(connection: Connection, limits: Any, sends: Sequence[Send]) -> list[Booking | NotSent]:
    named = {row.tariff: row.credits for row in connection.execute(select(prices))}
    months = {utc_day(send.now).replace(day=1) for send in sends}
    spent = {month: spend_by_day(connection, month) for month in months}
    answers: list[Booking | NotSent] = []
    rows: list[dict[str, Any]] = []
    for send in sends:
        today = utc_day(send.now)
        day, month = today.isoformat(), spent[today.replace(day=1)]
        current = periods(today, limits.monthly, limits.daily, month)
        credits = send.credits if send.has_left else max(send.credits, named.get(send.tariff, 0))
        try:
            for period in [] if send.has_left else current:
                period.require(credits)
        except NotSent as refusal:
            answers.append(refusal)
            continue
        warnings = {period.name: text for period in current if (text := period.warning(credits))}
        answers.append(booking := Booking(uuid.uuid4().hex, day, credits, warnings))
        names = {"tariff": send.tariff, "pipeline": _name(send.pipeline), "task": _name(send.task)}
        rows.append({"id": booking.id, "day": day, "booked_at": send.now, "credits": credits, **names})
        month[day] = month.get(day, 0) + credits
    if rows:
        connection.execute(insert(charges), rows)
    for day in {row["day"] for row in rows}:
        add_to_day(connection, day, sum(row["credits"] for row in rows if row["day"] == day))
    return answers


def spend_by_day(connection: Connection, month: date) -> dict[str, float]:
    return {row.day: row.credits for row in connection.execute(select(days).where(in_month(days, month)))}


def in_month(table: Table, month: date) -> Any:
    return table.c.day.between(f"{month:%Y-%m}-01", f"{month:%Y-%m}-31")


def add_to_day(connection: Connection, day: str, credits: float) -> None:
    adding = update(days).where(days.c.day == day).values(credits=days.c.credits + credits)
    if not connection.execute(adding).rowcount:
        connection.execute(insert(days).values(day=day, credits=credits))


def _name(text: str) -> str:
    return one_line(str(text), NAME_LENGTH - 1)
