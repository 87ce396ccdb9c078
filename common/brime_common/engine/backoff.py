"""The three backoff schedules, and the resend loop. `count` is how many pauses of that kind came before."""

import random
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

import tenacity

from brime_common.engine.options import WaitOptions
from brime_common.errors import JobError

T = TypeVar("T")

GROWTH = 1.5
CAP = 30.0


def poll_delay(count: int, options: WaitOptions) -> float:
    """The job is still running."""
    first = options["poll_interval"]
    return _grown(first, count, options.get("max_poll_interval") or max(first, CAP))


def resend_delay(count: int, retry_after: float | None) -> float:
    """A request failed on its way; sending it again is free."""
    return _jittered(_grown(0.5, count, CAP), retry_after)


def resubmit_delay(count: int, retry_after: float | None) -> float:
    """A job failed, or its answer was lost; sending it again costs money."""
    return _jittered(_grown(5.0, count, CAP), retry_after)


async def resend(
    send: Callable[[], Awaitable[T]],
    worth_it: Callable[[JobError, float], bool],
    sleep: Callable[[float], Awaitable[None]],
) -> T:
    """Call `send` until it works, for as long as its error is retryable and `worth_it(error, pause)`."""

    async def attempt(send: Callable[[], Awaitable[T]], worth_it: object) -> T:
        return await send()

    # The two functions go in as arguments, not as closures. A Retrying is a reference cycle, so whatever it
    # refers to, the job's answer included, would stay in memory until a full garbage collection.
    retrying = tenacity.AsyncRetrying(
        sleep=sleep,
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, JobError) and error.retryable),
        wait=lambda state: resend_delay(state.attempt_number - 1, _error(state).retry_after),
        stop=lambda state: not state.kwargs["worth_it"](_error(state), state.upcoming_sleep),
        reraise=True,
    )
    return cast(T, await retrying(attempt, send=send, worth_it=worth_it))


def _error(state: tenacity.RetryCallState) -> Any:
    return state.outcome and state.outcome.exception()


def _grown(first: float, count: int, cap: float) -> float:
    return min(first * GROWTH ** min(count, 200), cap)  # a larger power would overflow


def _jittered(delay: float, retry_after: float | None) -> float:
    return max(min(delay * random.uniform(1, 1.25), CAP), retry_after or 0)
