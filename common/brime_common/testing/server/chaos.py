"""Seeded trouble for campaigns."""

import random
from collections import Counter

from ..script import Chaos, Fault, Route
from .wire import utf8

STREAMING_ROUTES = ("research", "stream", "events")
PAID_ROUTES = ("research", "search", "extract", "build")
RETRYABLE_FAILURES = {
    "research": ("upstream_error", "internal_error", "rate_limited"),
    "build": ("scrape_failed", "analysis_failed", "indexing_failed", "internal"),
}


class Dice:
    def __init__(self, chaos: Chaos) -> None:
        self._chaos = chaos
        self._throws: Counter[str] = Counter()

    def fault(self, route: Route, query: str) -> Fault | None:
        chaos = self._chaos
        if not (dice := self._hit(f"{route} {query}")):
            return None
        faults = []
        if chaos.errors:
            faults.append(Fault(route, "error", status=429, retry_after=chaos.retry_after))
            faults.append(Fault(route, "error", status=dice.choice((500, 502, 503))))
        if chaos.cuts and route in STREAMING_ROUTES:
            faults.append(Fault(route, "cut", after=dice.randrange(6), mid_frame=dice.random() < 0.5))
            faults.append(Fault(route, "close", after=dice.randrange(6), mid_frame=dice.random() < 0.5))
        if chaos.lost_replies and route in PAID_ROUTES:
            faults.append(Fault(route, "lose_reply", status=dice.choice((None, 504))))
        return dice.choice(faults) if faults else None

    def job_failure(self, route: Route, query: str) -> str | None:
        dice = self._hit(f"job {query}") if self._chaos.job_failures else None
        return dice.choice(RETRYABLE_FAILURES[route]) if dice else None

    def _hit(self, subject: str) -> random.Random | None:
        # Each subject has its own sequence, so a seed repeats however concurrent requests interleave.
        self._throws[subject] += 1
        dice = random.Random(utf8(f"{self._chaos.seed} {self._throws[subject]} {subject}"))
        return dice if dice.random() < self._chaos.rate else None
