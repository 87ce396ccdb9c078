"""When a follower listens, asks and pauses. It does no I/O."""

from collections.abc import Callable

from brime_common.engine.backoff import look_again_delay, resend_delay
from brime_common.engine.options import WaitOptions
from brime_common.errors import JobError

QUIET = 30.0  # a stream with no event for this long is checked against the status
QUICK_RECONNECTS = 3  # after these, a failing stream is tried only as often as the status
FREE_RECONNECTS = 20  # after progress; beyond these, one a second


class PollSchedule:
    """A wait goes in turns: listen to the stream, ask for the status, pause."""

    def __init__(self, now: Callable[[], float], options: WaitOptions, *, stream_is_status: bool) -> None:
        self.trouble: JobError | None = None  # the last of this turn
        self._now = now
        self._options = options
        self._stream_is_status = stream_is_status
        self._streams = options["follow"] != "poll"
        self._polls = options["follow"] != "stream"
        self._stream_due = self._status_due = 0.0  # each from its own Retry-After
        self._began = self._last_heard = now()
        self._progressed = False
        self._reconnects = self._setbacks = self._looks = 0

    def begin_turn(self) -> None:
        self._last_heard, self._progressed = self._now(), False
        if self._last_heard >= self._status_due:
            self.trouble = None

    def may_listen(self) -> bool:
        return self._streams and self._now() >= self._stream_due

    def may_ask(self, *, urgent: bool) -> bool:
        return (self._polls or urgent) and self._now() >= self._status_due

    def heard_news(self) -> None:
        self._last_heard, self._progressed = self._now(), True

    def stream_failed(self, error: JobError) -> None:
        self.trouble, self._streams = error, error.retryable
        self._stream_due = self._now() + (error.retry_after or 0)
        if self._stream_is_status or not self._polls:
            self._status_due = max(self._status_due, self._stream_due)

    def status_failed(self, error: JobError) -> None:
        self.trouble = error
        self._status_due = self._now() + (error.retry_after or 0)
        if self._stream_is_status:
            self._stream_due = max(self._stream_due, self._status_due)

    def reconnects_at_once(self) -> bool:
        """After progress, but not for a server that greets each connection and hangs up."""
        allowed = FREE_RECONNECTS + self._now() - self._began
        if not self._progressed or self._was_quiet() or self._reconnects >= allowed:
            return False
        self._reconnects, self._setbacks = self._reconnects + 1, 0
        return True

    def pause(self) -> float:
        due = min(self._stream_due, self._status_due) if self._streams else self._status_due
        return max(self._scheduled_pause(), due - self._now())

    def _scheduled_pause(self) -> float:
        if self._streams and self._was_quiet():
            return 0  # listening was the pause
        if self._setbacks < QUICK_RECONNECTS if self._streams else self.trouble:
            self._setbacks += 1
            return resend_delay(self._setbacks - 1, None)
        if not self._streams:
            self._setbacks = 0
        self._looks += 1
        return look_again_delay(self._looks - 1, self._options)

    def _was_quiet(self) -> bool:
        return self._now() >= self._last_heard + QUIET / 2
