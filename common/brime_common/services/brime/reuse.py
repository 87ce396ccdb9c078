"""When an earlier answer may stand in for a new one."""

from datetime import datetime

from brime_common.services.brime.results import ResearchResult

CLOCK_SKEW = 300.0  # seconds; an answer dated later than this was stored under a wrong clock


def reuse(
    result: ResearchResult, answered_at: datetime, now: datetime, max_age: float
) -> ResearchResult | None:
    """A free copy of `result`, if it is whole and no older than `max_age` seconds."""
    if result.partial or not -CLOCK_SKEW <= (now - answered_at).total_seconds() <= max_age:
        return None
    free = {"reused": True, "credits_used": 0.0, "credits_estimated": False, "attempts": 0}
    return result.model_copy(update=free)
