import time

import pytest

from brime_common import Clock


class FastClock(Clock):
    """Records pauses in `pauses` and jumps over them.

    Socket limits shorten only after `speed_up`, so that a slow machine cannot pass for a silent server.
    """

    def __init__(self):
        self.pauses = []
        self._speed = 1
        self._ahead = 0.0
        self._since = time.time()

    def now(self):
        return self._since + self._ahead + (time.time() - self._since) * self._speed

    def pause(self, seconds):
        self.pauses.append(seconds)
        self.skip(seconds)
        return min(seconds / 500, 0.02)  # the simulator's jobs need some real time to end in

    def limit(self, seconds):
        return seconds / self._speed

    def skip(self, seconds):
        self._ahead += seconds

    def speed_up(self, factor):
        """From now on, `factor` seconds pass in each real one."""
        now, self._since = self.now(), time.time()
        self._ahead, self._speed = now - self._since, factor


@pytest.fixture
def clock():
    return FastClock()
