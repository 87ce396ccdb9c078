import time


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
