"""Blocking calls into Airflow, made from a trigger."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


async def off_loop(function: Callable[[], T], thread: ThreadPoolExecutor | None = None) -> T:
    """Like `asyncio.to_thread`, from which a triggerer before Airflow 3.3 cannot reach its supervisor.

    Shielded, because a request that is cancelled half-way would break that channel for every trigger.
    """
    from asgiref.sync import sync_to_async

    return await asyncio.shield(sync_to_async(function, thread_sensitive=False, executor=thread)())
