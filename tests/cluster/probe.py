"""A trigger that finds out whose code holds up the triggerer's event loop.

Airflow warns when a sleep of 0.1 s takes 0.2 s, and cannot say why. This takes the same sleeps, samples
the loop's stack meanwhile, and notes who had the time. Unlike asyncio's log of slow callbacks, it also
sees a stall that is made of a thousand short ones. Linux only.
"""

import asyncio
import gc
import json
import os
import signal
import time
from collections import Counter

from airflow.triggers.base import BaseTrigger

SLEEP = 0.1
WARNED_AT = 0.2
SAMPLE_EVERY = 0.005
# With all that they call, Airflow's logging and connections included. Only we use aiohttp here.
OURS = ("brime_airflow", "brime_common", "aiohttp")


class Probe(BaseTrigger):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def serialize(self):
        return f"{__name__}.Probe", {"path": self.path}

    async def run(self):
        sampler = _Sampler()
        with open(self.path, "a", buffering=1) as stalls:  # noqa: PTH123
            while True:
                began, sampler.spent = time.monotonic(), Counter()
                await asyncio.sleep(SLEEP)
                if (took := time.monotonic() - began) > WARNED_AT:
                    print(json.dumps({"at": time.time(), "took": took, "spent": sampler.spent}), file=stalls)
        yield


class _Sampler:
    def __init__(self):
        self.spent = Counter()
        self._schedstat = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        self._last = self._clocks()
        self._collecting = False
        gc.callbacks.append(self._on_collection)
        signal.signal(signal.SIGALRM, lambda _, frame: self._book(_owner(frame)))
        signal.setitimer(signal.ITIMER_REAL, SAMPLE_EVERY, SAMPLE_EVERY)

    def _on_collection(self, phase, info):
        if info["generation"] == 2:
            if phase == "stop":
                self._book("garbage collection")
            self._collecting = phase == "start"

    def _clocks(self):
        return time.monotonic(), int(os.pread(self._schedstat, 100, 0).split()[1]) / 1e9

    def _book(self, owner):
        (then, queued_then), self._last = self._last, self._clocks()
        queued = self._last[1] - queued_then
        self.spent["waiting for a core"] += queued
        self.spent["garbage collection" if self._collecting else owner] += self._last[0] - then - queued


def _owner(frame):
    if frame and frame.f_globals.get("__name__") == "selectors":
        return "idle"
    while frame:
        if frame.f_globals.get("__name__", "").startswith(OURS):
            return "ours"
        frame = frame.f_back
    return "Airflow and asyncio"
