"""Turns one coroutine function into a sync task and its async twin.

Both run it on the shared loop, so that any number of tasks have one connection pool and idle at no cost.
"""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task, unmapped
from prefect.blocks.core import Block
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.exceptions import CancelledRun

from brime_common.display import one_line
from brime_common.errors import InvalidInput, JobError
from brime_common.http import background

from .keeping import forget_jobs_on_completion
from .runs import interruption_check

P = ParamSpec("P")
T = TypeVar("T")


def twins(
    body: Callable[P, Coroutine[Any, Any, T]], subject: Callable[[dict[str, Any]], object]
) -> tuple[Task[P, T], Task[P, Coroutine[Any, Any, T]]]:
    """The tasks for `_name`, as `name` and `aname`. `subject` names a run from its parameters."""
    name = body.__name__.removeprefix("_")

    @wraps(body)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        return background.run(lambda _: _until_interrupted(body(*args, **kwargs)))

    @wraps(body)
    async def awaitable(*args: P.args, **kwargs: P.kwargs) -> T:
        return await background.run_from_loop(lambda: _until_interrupted(body(*args, **kwargs)))

    def run_name(parameters: dict[str, Any]) -> str:
        return one_line(str(subject(parameters)), 80) or name

    def as_task(function: Callable[..., Any], function_name: str) -> Task[P, Any]:
        function.__name__ = function.__qualname__ = function_name
        # The default cache would give a loop's second turn the answer of its first.
        task = _JobTask(
            function,
            task_run_name=cast(Any, run_name),
            cache_policy=NO_CACHE,
            retry_condition_fn=worth_retrying,
        )
        return cast(Task[P, Any], task)

    return as_task(blocking, name), as_task(awaitable, f"a{name}")


def worth_retrying(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    error: object = state.data
    if isinstance(error, JobError):
        return error.retryable
    return not isinstance(error, InvalidInput | CancelledRun)


class _JobTask(Task[..., Any]):
    """`submit` and `map` run in the flow's own process, which the task itself may not."""

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        forget_jobs_on_completion()
        return super().submit(*args, **kwargs)

    def map(self, *args: Any, **kwargs: Any) -> Any:
        forget_jobs_on_completion()
        if isinstance(kwargs.get("credentials"), Block):  # Prefect would map over the block's fields
            kwargs["credentials"] = unmapped(kwargs["credentials"])
        return super().map(*args, **kwargs)

    def with_options(self, **options: Any) -> Task[..., Any]:
        task = super().with_options(**options)
        task.__class__ = _JobTask  # Prefect always makes a plain Task
        return task


async def _until_interrupted(work: Coroutine[Any, Any, T]) -> T:
    if (interrupted := interruption_check()) is None:
        return await work
    task = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([task], timeout=background.time_slice()))[0]:
            if interrupted():
                raise CancelledRun("The flow run was cancelled or timed out.")
        return task.result()
    finally:
        if task.cancel():
            await asyncio.wait([task])
