"""Blocking calls, above all to Prefect's API, from coroutines that share one event loop.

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

# Separate pools, so that a job's record never queues behind artifacts or behind the user's own code.
Pool = Literal["state", "reports", "user"]
_THREADS = {"state": 4, "reports": 4, "user": 64}
_creating = threading.Lock()


def prefect_client() -> SyncPrefectClient:
    """This process's client for the API of the current settings. It outlives any one run."""
    api = get_current_settings().api
    with _creating:
        return _client(os.getpid(), api.url, api.key, api.auth_string)


def in_thread(pool: Pool, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
    """Start a blocking call, with the run's context. It goes on even if its caller is cancelled."""
    future = _pool(os.getpid(), pool).submit(contextvars.copy_context().run, function, *arguments)
    if pool != "user":
        unfinished = _unfinished(os.getpid())
        unfinished.add(future)
        future.add_done_callback(unfinished.discard)
    return asyncio.shield(asyncio.wrap_future(future))


def finish_requests() -> None:
    """Wait for the requests that their tasks did not wait for."""
    wait(_unfinished(os.getpid()).copy(), timeout=30)


# These caches are keyed by process, because threads and sockets do not survive a fork.
@cache
def _client(pid: int, *api_settings: object) -> SyncPrefectClient:
    # Without settings of its own, this would be the run's client, which closes with the run.
    return get_client(httpx_settings={}, sync_client=True)


@cache
def _pool(pid: int, name: Pool) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS[name], thread_name_prefix=f"brime-{name}")


@cache
def _unfinished(pid: int) -> set[Future[Any]]:
    return set()
