"""The three schedules. `count` is how many pauses of that kind came before."""

import random

from brime_common.engine.options import WaitOptions

GROWTH = 1.5
CAP = 30.0


def look_again_delay(count: int, options: WaitOptions) -> float:
    """The job is still running."""
    first = options["poll_interval"]
    return _grown(first, count, options.get("max_poll_interval") or max(first, CAP))


def resend_delay(count: int, retry_after: float | None) -> float:
    """A request failed on its way; sending it again is free."""
    return _jittered(_grown(0.5, count, CAP), retry_after)


def resubmit_delay(count: int, retry_after: float | None) -> float:
    """A job failed, or its answer was lost; sending it again costs money."""
    return _jittered(_grown(5.0, count, CAP), retry_after)


def _grown(first: float, count: int, cap: float) -> float:
    return min(first * GROWTH ** min(count, 200), cap)  # a larger power would overflow


def _jittered(delay: float, retry_after: float | None) -> float:
    return max(min(delay * random.uniform(1, 1.25), CAP), retry_after or 0)
