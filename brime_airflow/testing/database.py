"""A throwaway SQLite database in place of the one that Airflow is configured to use."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from airflow import settings
from airflow.utils.db import initdb


class Database:
    """Creating the tables takes seconds, so it is done once, and each test starts from a copy."""

    def __init__(self, folder: Path) -> None:
        self._empty, self._file = folder / "empty.db", folder / "airflow.db"
        with _connected_to(self._empty):
            initdb()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        shutil.copyfile(self._empty, self._file)
        with _connected_to(self._file):
            yield


@contextmanager
def _connected_to(file: Path) -> Iterator[None]:
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{file}")
            patch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC", f"sqlite+aiosqlite:///{file}")
            _reconnect()
            yield
    finally:
        _reconnect()


def _reconnect() -> None:
    if engine := getattr(settings, "async_engine", None):
        asyncio.run(engine.dispose())  # Airflow would leave its connections open
    settings.configure_vars()  # type: ignore[no-untyped-call]
    settings.reconfigure_orm()  # type: ignore[no-untyped-call]
