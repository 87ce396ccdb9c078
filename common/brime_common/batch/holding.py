"""Does a phase's work under the run's lease, and stands back if another process takes the run over."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from brime_common.batch.lease import BEAT, Lease, Superseded
from brime_common.batch.ownership import RUN_INFO
from brime_common.batch.store import ResultStore, with_retries
from brime_common.batch.stored import Fetched, RunInfo
from brime_common.batch.survey import FETCHED
from brime_common.display import one_line, without_password
from brime_common.engine.progress import Listeners
from brime_common.errors import InvalidInput, JobError

T = TypeVar("T")

FIRST_WRITE_RETRY_FOR = 1.0


def first_write(store: ResultStore, write: Callable[[], T]) -> T:
    """It proves, before anything is sent, that the path can be written to."""
    try:
        return with_retries(write, FIRST_WRITE_RETRY_FOR)
    except JobError as error:
        where, cause = store.folder.address(store.run), one_line(without_password(error.__cause__))
        raise InvalidInput(f"result_path: cannot write to {where}: {cause}") from error.__cause__


def superseded(store: ResultStore) -> JobError:
    return JobError(
        f"Another process has taken over run {store.run}.",
        code="superseded",
        retryable=True,
        remedy="Give each batch a run name of its own, or run this one again.",
    )


def hold_blocking(store: ResultStore, work: Callable[[], T]) -> T:
    lease = Lease(store.folder, store.run)
    try:
        while not with_retries(lease.try_to_take):
            time.sleep(_pause())
        store.lease = lease
        return work()
    except Superseded:
        raise superseded(store) from None
    finally:
        lease.release()


async def hold(
    store: ResultStore,
    list_digest: str,
    work: Callable[[], Awaitable[T]],
    successors_result: Callable[[Fetched], T | None],
    listeners: Listeners,
) -> T:
    """A holder that was replaced writes no more, unless its successor stops short too."""

    def after_successor(before: Fetched | None) -> T | None:
        info, fetched = store.load(RUN_INFO, RunInfo), store.load(FETCHED, Fetched)
        if info and info.list_digest != list_digest:
            raise superseded(store)
        return successors_result(fetched) if fetched and fetched != before else None

    while True:
        lease, before = Lease(store.folder, store.run), None
        try:
            await _take(store, lease, listeners)
            before = await asyncio.to_thread(store.load, FETCHED, Fetched)
            return await work()
        except Superseded:
            await listeners.notice(f"Another process has taken over run {store.run}; waiting for it")
        finally:
            await asyncio.shield(asyncio.to_thread(lease.release))
        watcher = Lease(store.folder, store.run)
        while not await asyncio.to_thread(with_retries, watcher.is_free):
            await asyncio.sleep(_pause())
        if result := await asyncio.to_thread(after_successor, before):
            return result


async def _take(store: ResultStore, lease: Lease, listeners: Listeners) -> None:
    if not await asyncio.to_thread(first_write, store, lease.try_to_take):
        await listeners.notice(f"Waiting for another process that holds run {store.run}")
        while not await asyncio.to_thread(with_retries, lease.try_to_take):
            await asyncio.sleep(_pause())
    store.lease = lease


def _pause() -> float:
    return random.uniform(0, BEAT / 3)  # at random, or two newcomers could meet each time
