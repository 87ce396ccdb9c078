"""Time, which a test can replace."""

import threading
import time

_LONGEST_SLEEP = 0.02  # not zero: the simulator's jobs need some real time to end in


class Clock:
    """Wall-clock time. Tests pass a subclass that skips pauses and shortens time limits."""

    def now(self) -> float:
        return time.time()

    def pause(self, seconds: float) -> float:
        """How many real seconds to sleep for a pause of `seconds`."""
        return seconds

    def limit(self, seconds: float) -> float:
        """How many real seconds a socket may stay silent under a limit of `seconds`."""
        return seconds


class SkippingClock(Clock):
    """A pause takes a moment of real time, after which the clock shows the pause's end."""

    def __init__(self) -> None:
        self._offset = 0.0
        self._jumps: list[tuple[float, float]] = []  # at what real time, to what offset
        self._lock = threading.Lock()

    def now(self) -> float:
        with self._lock:
            now = time.time()
            self._offset = max([self._offset, *(offset for at, offset in self._jumps if at <= now)])
            self._jumps = [(at, offset) for at, offset in self._jumps if at > now]
            return now + self._offset

    def pause(self, seconds: float) -> float:
        # The jump comes during the sleep, not before it, so that concurrent pauses overlap and do not add up.
        sleep, end = min(seconds, _LONGEST_SLEEP), self.now() + seconds
        with self._lock:
            now = time.time()
            self._jumps.append((now + sleep / 2, end - now - sleep))
        return sleep
