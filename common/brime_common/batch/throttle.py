"""How many jobs a run keeps in flight, and when it stops sending into an outage. No I/O."""

import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from brime_common.engine.http_client import NEVER_SENT
from brime_common.errors import JobError, WaitTimeout

START, MOST = 8, 64
FEWEST_AFTER_FAILURES = 4
CALM_ROUNDS = 3  # after a 429, each job in flight is replaced this often before more are tried
OUTAGE_FAILURES = 12
SPARE_FILES = 64  # for storage, and for the rest of the process


class _Send(NamedTuple):
    others: int  # in flight when it left
    refusals: int  # waves of 429s before it
    is_probe: bool  # it left after a failure, with no success since


class Throttle:
    """A given `concurrency` is the limit. Without one, the limit doubles with each round of answers until the
    first 429, falls to what the service took, and then rises by a step that starts at one and doubles.
    """

    def __init__(self, concurrency: int | None, ceiling: int) -> None:
        self._fixed = concurrency is not None
        self._most = min(concurrency or MOST, ceiling)
        self.limit = min(concurrency or START, self._most)
        self._in_flight: dict[str, _Send] = {}
        self._refusals = 0
        self._floor = 1
        self._step = 1
        self._answers_to_step = 0
        self._failing = False
        self._failed_probes = 0
        self.outage: JobError | None = None  # the last failure, while there is one

    def sent(self, slug: str) -> None:
        self._in_flight.pop(slug, None)
        self._in_flight[slug] = _Send(len(self._in_flight), self._refusals, self._failing)

    def answered(self, slug: str) -> None:
        if self._in_flight.pop(slug, None) is None:
            return
        self._failing, self._failed_probes, self.outage = False, 0, None
        self._answers_to_step -= 1
        if not self._refusals:
            self._set(self.limit + 1)
        elif self._answers_to_step <= 0:
            self._set(self.limit + self._step)
            self._step, self._answers_to_step = min(2 * self._step, MOST), self.limit

    def failed(self, slug: str, error: JobError) -> None:
        if (send := self._in_flight.pop(slug, None)) is None:
            return
        if error.http_status == 429:
            if send.refusals == self._refusals:  # one wave of refusals halves the limit at most
                self._refusals, self._floor = self._refusals + 1, math.ceil(self.limit / 2)
            self._set(min(self.limit, max(send.others, self._floor)))
            self._step, self._answers_to_step = 1, CALM_ROUNDS * self.limit
        elif _is_the_services_fault(error):
            self._set(max(self.limit - 2, min(self.limit, FEWEST_AFTER_FAILURES)))
            # Only later sends count, so that one network fault that cuts every open call is no outage.
            # Failures also come sooner than answers, so those that are still running count against it.
            self._failing = True
            self._failed_probes += send.is_probe
            running = sum(each.is_probe for each in self._in_flight.values())
            if self._failed_probes >= max(OUTAGE_FAILURES, 2 * running):
                self.outage = error

    def _set(self, limit: int) -> None:
        if not self._fixed:
            self.limit = min(limit, self._most)


def _is_the_services_fault(error: JobError) -> bool:
    if error.code in NEVER_SENT or error.http_status == 409:  # free, and with limits of their own
        return False
    return error.retryable or isinstance(error, WaitTimeout) or (error.http_status or 0) >= 500


def most_jobs(connections_each: int) -> int:
    """How many jobs fit under the process's limit on open files, with room left to save their answers."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if limit == resource.RLIM_INFINITY:
        return sys.maxsize
    with suppress(OSError):
        limit -= sum(1 for _ in Path("/dev/fd").iterdir())
    return max(1, (limit - SPARE_FILES) // connections_each)
