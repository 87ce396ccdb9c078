"""Run the engine's coroutines over the blocking transport, with or without a running loop."""

from collections.abc import AsyncGenerator, Coroutine, Iterator
from typing import Any, TypeVar, cast

T = TypeVar("T")


def drive(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    coroutine.close()
    raise TypeError("A blocking client cannot await; give async callbacks and stores to an asyncio client.")


def drive_each(items: AsyncGenerator[T, None]) -> Iterator[T]:
    try:
        while True:
            yield drive(items.__anext__())
    except StopAsyncIteration:
        return
    finally:
        drive(items.aclose())
