"""Makes a sync task and an async task of one coroutine function.

Both run it on the shared loop, so that any number of tasks have one connection pool and idle at no cost.
"""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar, overload

from prefect import Task, unmapped
from prefect.blocks.core import Block
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.exceptions import CancelledRun

from brime_common import InvalidInput, JobError
from brime_common.adapter import background, one_line

from .cleanup import forget_jobs_on_completion
from .context import flow_has_stopped

P = ParamSpec("P")
T = TypeVar("T")
Subject = Callable[[dict[str, Any]], object]


# Type checkers take the first overload of each pair. The second is for editors that cannot follow a
# ParamSpec, such as those built on jedi: they then show the parameters of the function itself.
@overload
def sync_task(body: Callable[P, Coroutine[Any, Any, T]], subject: Subject) -> Task[P, T]: ...
@overload
def sync_task(body: T, subject: Subject) -> T: ...
def sync_task(body: Any, subject: Subject) -> Any:
    """The task `name` for the function `_name`. `subject` names a run from its parameters."""

    @wraps(body)
    def function(*args: Any, **kwargs: Any) -> Any:
        return background.run(lambda _: _until_the_flow_stops(lambda: body(*args, **kwargs)))

    return _task(function, body.__name__.removeprefix("_"), subject)


@overload
def async_task(
    body: Callable[P, Coroutine[Any, Any, T]], subject: Subject
) -> Task[P, Coroutine[Any, Any, T]]: ...
@overload
def async_task(body: T, subject: Subject) -> T: ...
def async_task(body: Any, subject: Subject) -> Any:
    """The task `aname` for the function `_name`."""

    @wraps(body)
    async def function(*args: Any, **kwargs: Any) -> Any:
        return await background.run_from_loop(lambda: _until_the_flow_stops(lambda: body(*args, **kwargs)))

    return _task(function, body.__name__.replace("_", "a", 1), subject)


def worth_retrying(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    error: object = state.data
    if isinstance(error, JobError):
        return error.retryable
    return not isinstance(error, InvalidInput | CancelledRun)


def _task(function: Callable[..., Any], name: str, subject: Subject) -> Task[..., Any]:
    function.__name__ = function.__qualname__ = name
    run_name: Any = lambda parameters: one_line(str(subject(parameters)), 80) or name  # noqa: E731
    # The default cache would give a loop's second turn the answer of its first.
    return _JobTask(
        function, task_run_name=run_name, cache_policy=NO_CACHE, retry_condition_fn=worth_retrying
    )


class _JobTask(Task[..., Any]):
    """`submit` and `map` run in the flow's own process, which the task itself may not."""

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        forget_jobs_on_completion()
        return super().submit(*args, **kwargs)

    def map(self, *args: Any, **kwargs: Any) -> Any:
        forget_jobs_on_completion()
        # Prefect would map over the fields of a block, and over the keys of a mapping such as `fields`.
        whole: dict[str, Any] = {
            name: unmapped(value) for name, value in kwargs.items() if isinstance(value, Block | Mapping)
        }
        return super().map(*args, **kwargs | whole)

    def with_options(self, **options: Any) -> Task[..., Any]:
        task = super().with_options(**options)
        task.__class__ = _JobTask  # Prefect always makes a plain Task
        return task


async def _until_the_flow_stops(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    task = None
    try:
        while not await flow_has_stopped():
            task = task or asyncio.create_task(work())
            if (await asyncio.wait([task], timeout=background.time_slice()))[0]:
                return task.result()
        raise CancelledRun("The flow run was cancelled or timed out.")
    finally:
        if task and task.cancel():
            await asyncio.wait([task])
