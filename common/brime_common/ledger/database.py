"""The connection to a ledger's database, shared by all that a process books there. All calls block."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tenacity
from sqlalchemy import create_engine, insert, select, text, update
from sqlalchemy.engine import URL, Connection, Engine, make_url
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.pool import NullPool

from brime_common.display import one_line
from brime_common.errors import InvalidInput, NotSent
from brime_common.ledger.tables import VERSION, metadata, settings

CONNECT_TIMEOUT = 10
LOCK_TIMEOUT = 30
# A process that is frozen in mid-booking holds the lock. PostgreSQL ends its transaction after this.
IDLE_TIMEOUT = 10

_creating = threading.Lock()


def database_url(location: object) -> URL:
    """A file path means SQLite."""
    if not isinstance(location, str | os.PathLike) or not str(location).strip():
        raise InvalidInput("ledger: must be a file path or a SQLAlchemy URL")
    try:
        if "://" in str(location):
            url = make_url(str(location).strip())
        else:
            url = URL.create("sqlite", database=str(location).strip())
    except (SQLAlchemyError, ValueError):  # their text repeats the URL, password and all
        raise InvalidInput("ledger: is not a URL such as postgresql://user:password@host/database") from None
    if url.get_backend_name() == "sqlite":
        if url.database in (None, "", ":memory:"):
            raise InvalidInput("ledger: must be a file, or no other process would see it")
        return url.set(database=os.path.abspath(os.path.expanduser(url.database)))  # noqa: PTH100, PTH111
    if url.drivername in ("postgres", "postgresql"):  # SQLAlchemy's default driver differs between versions
        return url.set(drivername="postgresql+psycopg2" if find_spec("psycopg2") else "postgresql+psycopg")
    return url


def shown(url: URL) -> str:
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    return url.set(drivername=url.get_backend_name(), query={}).render_as_string(hide_password=True)


class Database:
    def __init__(self, url: URL) -> None:
        self._url = url
        self._engine = _engine(url)
        self._has_tables = False
        # Bookings take turns anyway, and a stalled database then holds up no other thread.
        self.thread = ThreadPoolExecutor(1, thread_name_prefix="brime-ledger")

    def exists(self) -> bool:
        return self._url.get_backend_name() != "sqlite" or Path(str(self._url.database)).exists()

    @contextmanager
    def locked(self) -> Iterator[tuple[Connection, Any]]:
        """A transaction that no other writer overlaps, and the row of settings."""
        try:
            if not self._has_tables:
                with self._engine.connect() as connection:
                    _create_tables(connection)
                self._has_tables = True
            with self._engine.begin() as connection:
                if self._engine.name == "postgresql":
                    connection.execute(text(_POSTGRES_LIMITS))
                connection.execute(update(settings).values(id=1))
                row = connection.execute(select(settings)).one()
                if row.version != VERSION:
                    raise self._unreachable(f"it has format {row.version}; upgrade brime-pipelines")
                yield connection, row
        except SQLAlchemyError as error:
            raise self._unreachable(str(getattr(error, "orig", error))) from None

    def _unreachable(self, cause: str) -> NotSent:
        return NotSent(
            f"The ledger at {shown(self._url)} cannot be used: {one_line(cause, 300)}",
            code="ledger_unreachable",
            retryable=True,
            remedy="Nothing is sent without it. Check its address and its database, and try again.",
        )


def database(url: URL) -> Database:
    with _creating:
        return _database(os.getpid(), url)  # threads and connections do not survive a fork


@cache
def _database(pid: int, url: URL) -> Database:
    return Database(url)


_POSTGRES_LIMITS = (
    f"SELECT set_config('statement_timeout', '{LOCK_TIMEOUT}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{IDLE_TIMEOUT}s', true)"
)


def _engine(url: URL) -> Engine:
    options: dict[str, Any] = {"pool_pre_ping": True, "isolation_level": "READ COMMITTED"}
    if url.get_backend_name() == "sqlite":
        options = {"poolclass": NullPool, "connect_args": {"timeout": LOCK_TIMEOUT}}
    elif url.get_backend_name() == "postgresql" and "connect_timeout" not in url.query:
        options["connect_args"] = {"connect_timeout": CONNECT_TIMEOUT}
    try:
        return create_engine(url, future=True, **options)
    except (ImportError, SQLAlchemyError) as error:
        hint = '; install "brime-pipelines[postgres]"' if url.get_backend_name() == "postgresql" else ""
        raise InvalidInput(f"ledger: there is no driver for {shown(url)} ({error}){hint}") from None


# Processes that start together race to create the same tables. The losers look again.
@tenacity.retry(
    retry=tenacity.retry_if_exception_type(DBAPIError),
    wait=tenacity.wait_random(0, 0.1),
    stop=tenacity.stop_after_attempt(10) | tenacity.stop_after_delay(LOCK_TIMEOUT),
    reraise=True,
)
def _create_tables(connection: Connection) -> None:
    with connection.begin():
        metadata.create_all(connection)
        if connection.execute(select(settings.c.id)).first() is None:
            connection.execute(insert(settings).values(id=1, version=VERSION))
