"""Follows one job to its end, by stream and by status."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any, Generic
from urllib.parse import quote

from brime_common.engine.channel import READ_TIMEOUT, Channel, Reply
from brime_common.engine.facts import Event, JobKind, R
from brime_common.engine.options import WaitOptions
from brime_common.engine.policies import look_again_delay, resend_delay
from brime_common.errors import JobError, ReplyTooLarge, WaitTimeout
from brime_common.wire.sse import Frame
from brime_common.wire.text import parse_json

QUIET = 30.0  # a stream with no event for this long is checked against the status
SHORT_ERRAND = 5.0  # for the rest of a settled outcome
LAST_LOOK = 2.0  # after the deadline: the answer may have come while nobody watched
LINGER = 0.1  # for the empty frame that follows an inline answer
QUICK_RECONNECTS = 3  # after these, a failing stream is tried only as often as the status


class Follower(Generic[R]):
    def __init__(
        self, channel: Channel, kind: JobKind[R], request: dict[str, Any], options: WaitOptions
    ) -> None:
        self.tracker = kind.tracker(request, options)
        self.last_event_id: str | None = None
        self._channel = channel
        self._now = channel.clock.now
        self.kind = kind
        self._options = options
        self._seen: set[int] = set()
        self._has_status_path = True
        self._told_the_end = False

    async def follow(self, job_id: str, deadline: float) -> AsyncGenerator[Event, None]:
        """Yield the job's events until the tracker has its outcome."""
        tracker, mode = self.tracker, self._options["follow"]
        streaming = mode != "poll"
        setbacks = looks = 0
        while not tracker.settled:
            trouble: JobError | None = None
            began = self._now()
            overdue = began >= deadline
            if streaming and not overdue:
                resumed_from = len(self._seen)
                try:
                    with await self._open_stream(job_id, deadline, self.last_event_id) as reply:
                        async with aclosing(self.listen(reply, deadline, QUIET)) as events:
                            async for event in events:
                                began = self._now()
                                yield event
                except JobError as error:
                    if isinstance(error, ReplyTooLarge) or (mode == "stream" and not error.retryable):
                        raise
                    trouble, streaming = error, error.retryable
                if tracker.settled:
                    break
                if len(self._seen) > resumed_from and not tracker.ended and self._now() < began + QUIET / 2:
                    setbacks = 0
                    continue

            if mode != "stream" or tracker.ended or overdue:
                try:
                    if news := await self._ask(job_id, max(deadline, self._now() + LAST_LOOK)):
                        yield news
                except JobError as error:
                    if not error.retryable:
                        raise
                    trouble = error
                if tracker.settled:
                    break
            if self._now() >= deadline:
                raise self.timeout(job_id, trouble)

            retry_after = trouble.retry_after if trouble else None
            if streaming and self._now() >= began + QUIET / 2:
                pause = retry_after or 0  # listening was the pause
            elif setbacks < QUICK_RECONNECTS if streaming else trouble:
                pause = resend_delay(setbacks, retry_after)
                setbacks += 1
            else:
                pause = max(look_again_delay(looks, self._options), retry_after or 0)
                looks += 1
                setbacks = setbacks if streaming else 0
            left = deadline - self._now()
            await self._channel.sleep(min(pause, left))
            if retry_after and retry_after > left:
                raise self.timeout(job_id, trouble)

        if closing := await self.complete(job_id):
            yield closing

    async def listen(self, reply: Reply, deadline: float, quiet: float) -> AsyncGenerator[Event, None]:
        """Yield one stream's new events, until it ends or says that the job has."""
        tracker = self.tracker
        until = min(deadline, self._now() + quiet)
        while frames := await reply.frames(until):
            for frame in frames:
                if event := self._read(frame):
                    yield event
                    until = min(deadline, self._now() + quiet)
            if tracker.owes_frame:
                until = self._now() + LINGER
            elif tracker.ended:
                return

    def _read(self, frame: Frame) -> Event | None:
        event = self.tracker.read_frame(frame)
        self.last_event_id = frame.id or self.last_event_id
        if event is None or self.tracker.settled:
            self._told_the_end |= event is not None
            return event
        # Ids alone will not do: they can be missing, or be timestamps that two events share.
        mark = hash(frame)
        if mark in self._seen:
            return None
        self._seen.add(mark)
        return event

    async def look(self, job_id: str, until: float) -> Event | None:
        """Ask for the status, with resends."""

        async def ask() -> Event | None:
            return await self._ask(job_id, until)

        return await self._channel.read(ask, until)

    async def complete(self, job_id: str) -> Event | None:
        """Fetch what a settled outcome lacks. The outcome stands if that fails."""
        with suppress(JobError):
            if self.tracker.missing() == "status":
                await self.look(job_id, self._now() + SHORT_ERRAND)
            if self.tracker.missing() == "replay":
                await self._replay(job_id, self._now() + SHORT_ERRAND)
        return None if self._told_the_end else self.tracker.closing_event()

    async def _replay(self, job_id: str, until: float) -> None:
        with await self._open_stream(job_id, until) as reply:
            while self.tracker.missing() and (frames := await reply.frames(until)):
                for frame in frames:
                    self.tracker.read_frame(frame)

    async def _ask(self, job_id: str, until: float) -> Event | None:
        if self._has_status_path:
            try:
                path = self.kind.status_path.format(quote(job_id, safe=""))
                return self._read_status(await self._channel.get_json(path, until))
            except JobError as error:
                if not self.kind.stream_opens_with_status or error.retry_after:
                    raise
                self._has_status_path = error.retryable and error.http_status != 404
        until = min(until, self._now() + READ_TIMEOUT)
        with await self._open_stream(job_id, until) as reply:
            frames = await reply.frames(until)
        # The last of them is the newest, should a server replay more than the current state.
        return self._read_status(*(parse_json(frame.data) for frame in reversed(frames)))

    def _read_status(self, *candidates: Any) -> Event | None:
        for payload in candidates:
            with suppress(ValueError):
                return self.tracker.read_status(payload)
        raise self._channel.foreign_reply()

    async def _open_stream(self, job_id: str, until: float, last_event_id: str | None = None) -> Reply:
        path = self.kind.stream_path.format(quote(job_id, safe=""))
        until = min(until, self._now() + QUIET)
        reply = await self._channel.open(path, until, stream=True, last_event_id=last_event_id)
        if reply.is_stream:
            return reply
        with reply:
            raise self._channel.foreign_reply()

    def timeout(self, job_id: str | None, trouble: JobError | None = None) -> WaitTimeout:
        last = f" The last trouble: {trouble.message}" if trouble else ""
        return WaitTimeout(
            f"No result within wait_timeout ({self._options['wait_timeout']:g} s).{last}",
            code="wait_timeout",
            retryable=True,
            retry_after=trouble.retry_after if trouble else None,
            job_id=job_id,
            remedy="The job may still be running: a retry, or wait() with its id, reattaches at no cost."
            if job_id
            else "There is no job id to reattach to, so a retry may be charged; raise wait_timeout.",
        )
