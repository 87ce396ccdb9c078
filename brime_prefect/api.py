"""Calls to Prefect's API from a coroutine that shares its event loop with many jobs.

A submitted async task has a Prefect client of its own and a sync task has no async one, so all tasks use one
blocking client through a few threads. That also bounds the load that a large fan-out puts on the server.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, Literal, TypeVar

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.settings import get_current_settings

T = TypeVar("T")

# Separate lanes, so that what is paid for never queues behind new orders or behind progress bars.
Lane = Literal["orders", "outcomes", "reports", "bundles"]
_THREADS_PER_LANE = 4  # but one for bundles, which fill while they wait for it
_creating = threading.Lock()


def prefect_client() -> SyncPrefectClient:
    """This process's client for the API of the current settings. It outlives any one run."""
    api = get_current_settings().api
    with _creating:
        return _client(os.getpid(), api.url, api.key, api.auth_string)


def threads(lane: Lane) -> ThreadPoolExecutor:
    return _threads(os.getpid(), lane)


def in_thread(lane: Lane, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
    """Start a blocking call, with the run's context."""
    context = contextvars.copy_context()
    future = threads(lane).submit(context.run, function, *arguments)
    if lane == "reports":
        unsent = _unsent_reports(os.getpid())
        unsent.add(future)
        future.add_done_callback(unsent.discard)
    return asyncio.wrap_future(future)


def finish_reports() -> None:
    """Wait for those that their tasks did not wait for."""
    wait(_unsent_reports(os.getpid()).copy(), timeout=30)


# These caches are keyed by process, because threads and sockets do not survive a fork.
@cache
def _client(pid: int, *api_settings: object) -> SyncPrefectClient:
    # Without settings of its own, this would be the run's client, which closes with the run.
    return get_client(httpx_settings={}, sync_client=True)


@cache
def _threads(pid: int, lane: Lane) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(
        1 if lane == "bundles" else _THREADS_PER_LANE, thread_name_prefix=f"brime-{lane}"
    )


@cache
def _unsent_reports(pid: int) -> set[Future[Any]]:
    return set()
