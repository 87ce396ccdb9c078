"""The blocking clients' methods, each made from the asyncio client's."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, overload

from brime_common.engine.progress import Listener, tell
from brime_common.http import background
from brime_common.http.blocking import drive, drive_each

P = ParamSpec("P")
T = TypeVar("T")


# Type checkers take the first overload of each pair. The second is for editors that cannot follow a
# ParamSpec, such as those built on jedi: they then show the parameters of the asyncio method.
@overload
def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]: ...
@overload
def blocking(method: T) -> T: ...
def blocking(method: Any) -> Any:
    """The blocking form of an asyncio client's method, with the same signature."""
    return wraps(method)(lambda self, /, *args, **kwargs: drive(method(self.calls, *args, **kwargs)))


@overload
def blocking_each(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Any, P], Iterator[T]]: ...
@overload
def blocking_each(method: T) -> T: ...
def blocking_each(method: Any) -> Any:
    """The same for a method that yields."""
    return wraps(method)(lambda self, /, *args, **kwargs: drive_each(method(self.calls, *args, **kwargs)))


@overload
def on_shared_loop(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]: ...
@overload
def on_shared_loop(method: T) -> T: ...
def on_shared_loop(method: Any) -> Any:
    """The same for a method that runs many jobs at once. Its listeners run in the caller's thread."""

    @wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        async def main(caller: background.Caller) -> Any:
            def relayed(listener: Listener) -> Listener:
                return lambda message: caller.post(lambda: drive(tell(listener, message)))

            for name, value in kwargs.items():
                if name.startswith("on_") and callable(value):
                    kwargs[name] = relayed(value)
            async with self.calls.over_asyncio() as client:
                return await method(client, *args, **kwargs)

        return background.run(main)

    return call
