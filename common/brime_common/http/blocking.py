"""Run the engine's coroutines over the blocking transport, with or without a running loop."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

P = ParamSpec("P")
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


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The blocking twin of an asyncio client's method, with the same signature."""

    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return drive(method(self.calls, *args, **kwargs))

    return call


def blocking_each(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Any, P], Iterator[T]]:
    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        return drive_each(method(self.calls, *args, **kwargs))

    return call
