"""When a follower streams, polls and pauses. It does no I/O."""

from collections.abc import Callable

from brime_common.engine.backoff import poll_delay, resend_delay
from brime_common.engine.options import WaitOptions
from brime_common.errors import JobError

IDLE_TIMEOUT = 30.0  # a stream with no event for this long is checked against the status
QUICK_RECONNECTS = 3  # after these, a failing stream is tried only as often as the status
FREE_RECONNECTS = 20  # after progress; beyond these, one a second


class PollSchedule:
    """A wait goes in turns: listen to the stream, ask for the status, pause."""

    def __init__(self, now: Callable[[], float], options: WaitOptions, *, stream_is_status: bool) -> None:
        self.last_error: JobError | None = None  # the last of this turn
        self._now = now
        self._options = options
        self._stream_is_status = stream_is_status
        self._streams = options["follow"] != "poll"
        self._polls = options["follow"] != "stream"
        self._stream_due = self._status_due = 0.0  # each from its own Retry-After
        self._began = self._last_event_at = now()
        self._progressed = False
        self._reconnects = self._failures = self._polls_made = 0

    def begin_turn(self) -> None:
        self._last_event_at, self._progressed = self._now(), False
        if self._last_event_at >= self._status_due:
            self.last_error = None

    def may_stream(self) -> bool:
        return self._streams and self._now() >= self._stream_due

    def may_poll(self, *, urgent: bool) -> bool:
        return (self._polls or urgent) and self._now() >= self._status_due

    def saw_progress(self) -> None:
        self._last_event_at, self._progressed = self._now(), True

    def stream_failed(self, error: JobError) -> None:
        self.last_error, self._streams = error, error.retryable
        self._stream_due = self._now() + (error.retry_after or 0)
        if self._stream_is_status or not self._polls:
            self._status_due = max(self._status_due, self._stream_due)

    def status_failed(self, error: JobError) -> None:
        self.last_error = error
        self._status_due = self._now() + (error.retry_after or 0)
        if self._stream_is_status:
            self._stream_due = max(self._stream_due, self._status_due)

    def reconnects_at_once(self) -> bool:
        """After progress, unless the server sends one event on each connection and then hangs up."""
        allowed = FREE_RECONNECTS + self._now() - self._began
        if not self._progressed or self._was_idle() or self._reconnects >= allowed:
            return False
        self._reconnects, self._failures = self._reconnects + 1, 0
        return True

    def pause(self) -> float:
        due = min(self._stream_due, self._status_due) if self._streams else self._status_due
        return max(self._scheduled_pause(), due - self._now())

    def _scheduled_pause(self) -> float:
        if self._streams and self._was_idle():
            return 0  # the idle stream has already taken longer than a pause would
        if self._failures < QUICK_RECONNECTS if self._streams else self.last_error:
            self._failures += 1
            return resend_delay(self._failures - 1, None)
        if not self._streams:
            self._failures = 0
        self._polls_made += 1
        return poll_delay(self._polls_made - 1, self._options)

    def _was_idle(self) -> bool:
        return self._now() >= self._last_event_at + IDLE_TIMEOUT / 2
