"""One shared event loop for blocking code that needs many jobs at once, or must stay interruptible."""

import asyncio
import os
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

SHORTEST_SLICE = 0.2
WAKE_UPS_A_SECOND = 500  # of all waiting threads together
CLEAN_UP_TIME = 5.0

_waiting: set["Caller"] = set()


def time_slice() -> float:
    """How long to wait at a time: an exception that another thread raises in ours arrives only in between.

    It grows with the crowd: a thousand threads that wake five times a second only fight for the GIL.
    """
    return max(SHORTEST_SLICE, len(_waiting) / WAKE_UPS_A_SECOND)


class Caller:
    """Lets a coroutine on the shared loop run blocking code in the thread that waits for it."""

    def __init__(self) -> None:
        self.work: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def post(self, function: Callable[..., object], *args: Any) -> None:
        """Run `function` soon, in order. If it raises, the wait ends with that exception."""
        self.work.put(partial(function, *args))

    async def call(self, function: Callable[..., T], *args: Any) -> T:
        """Run `function` and wait for what it returns or raises."""
        future: Future[T] = Future()

        def settle() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args))
                except Exception as error:
                    future.set_exception(error)

        self.work.put(settle)
        return await asyncio.wrap_future(future)


def run(main: Callable[[Caller], Awaitable[T]]) -> T:
    """Run `main(caller)` on the shared loop. An interrupt of this thread cancels it."""
    caller = Caller()
    unwound = threading.Event()

    async def guarded() -> T:
        try:
            return await main(caller)
        finally:
            unwound.set()

    future = asyncio.run_coroutine_threadsafe(guarded(), _shared_loop())
    future.add_done_callback(lambda _: caller.post(lambda: None))
    try:
        _waiting.add(caller)
        while not (future.done() and caller.work.empty()):
            with suppress(queue.Empty):
                caller.work.get(timeout=time_slice())()
    except BaseException:
        future.cancel()
        unwound.wait(CLEAN_UP_TIME)
        raise
    finally:
        _waiting.discard(caller)
    return future.result()


async def run_from_loop(main: Callable[[], Awaitable[T]]) -> T:
    """Like `run`, for a caller whose own loop is short-lived. Cancelling the caller cancels `main()`."""
    unwound: Future[None] = Future()

    async def guarded() -> T:
        try:
            return await main()
        finally:
            unwound.set_result(None)

    try:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(guarded(), _shared_loop()))
    except asyncio.CancelledError:
        await asyncio.wait([asyncio.wrap_future(unwound)], timeout=CLEAN_UP_TIME)
        raise


_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def _shared_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="brime-pipelines", daemon=True).start()
        return _loop


def _forget_parents_loop() -> None:
    global _lock, _loop
    _lock, _loop = threading.Lock(), None
    _waiting.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_loop)
