"""Sends a request again, on the resend schedule."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import tenacity

from brime_common.engine.backoff import resend_delay
from brime_common.errors import JobError

T = TypeVar("T")


async def resend_after(
    failure: JobError,
    send: Callable[[], Awaitable[T]],
    worth_it: Callable[[JobError, float], bool],
    sleep: Callable[[float], Awaitable[None]],
) -> T:
    """Go on from a first `failure`, while the error is retryable and `worth_it(error, pause)`."""

    def error_of(state: tenacity.RetryCallState) -> Any:
        return state.outcome and state.outcome.exception()

    async for attempt in tenacity.AsyncRetrying(
        sleep=sleep,
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, JobError) and error.retryable),
        wait=lambda state: resend_delay(state.attempt_number - 1, error_of(state).retry_after),
        stop=lambda state: not worth_it(error_of(state), state.upcoming_sleep),
        reraise=True,
    ):
        with attempt:
            if attempt.retry_state.attempt_number == 1:
                raise failure
            result = await send()
    return result
