"""Follows one job to its end, by stream and by status."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any, Generic
from urllib.parse import quote

from brime_common.engine.http_client import READ_TIMEOUT, HttpClient, Reply
from brime_common.engine.options import WaitOptions
from brime_common.engine.schedule import IDLE_TIMEOUT, PollSchedule
from brime_common.engine.service import Event, JobKind, R
from brime_common.errors import JobError, ReplyTooLarge, WaitTimeout
from brime_common.http.sse import Frame
from brime_common.http.text import parse_json

LOOKUP_TIMEOUT = 5.0  # for a single look, or to fetch what a finished job's last event lacks
LAST_POLL_TIMEOUT = 2.0  # after the deadline: the answer may have come while nobody watched
DONE_TIMEOUT = 0.1  # for the empty frame that follows an inline answer


class Follower(Generic[R]):
    def __init__(
        self, http: HttpClient, kind: JobKind[R], request: dict[str, Any], options: WaitOptions
    ) -> None:
        self.kind = kind
        self.options = options
        self.tracker = kind.tracker(request, options)
        self.last_event_id: str | None = None
        self._http = http
        self._now = http.clock.now
        self._seen: set[int] = set()
        self._has_status_path = True
        self._yielded_the_end = False

    async def follow(self, job_id: str, deadline: float) -> AsyncGenerator[Event, None]:
        """Yield the job's events until the tracker has its outcome."""
        tracker = self.tracker
        schedule = PollSchedule(self._now, self.options, stream_is_status=self.kind.stream_opens_with_status)
        while not tracker.settled:
            schedule.begin_turn()
            if schedule.may_stream() and self._now() < deadline:
                try:
                    with await self._open_stream(job_id, deadline, self.last_event_id) as reply:
                        async with aclosing(self.listen(reply, deadline, IDLE_TIMEOUT)) as events:
                            async for event in events:
                                schedule.saw_progress()
                                yield event
                except JobError as error:
                    if self._ends_the_wait(error):
                        raise
                    schedule.stream_failed(error)
                if tracker.settled or (not tracker.ended and schedule.reconnects_at_once()):
                    continue
            if progress := await self._check(job_id, deadline, schedule):
                yield progress
            if not tracker.settled:
                await self._pause(job_id, deadline, schedule)
        if closing := await self._complete(job_id):
            yield closing

    def _ends_the_wait(self, error: JobError) -> bool:
        """Whether the status cannot make up for this error of the stream."""
        if isinstance(error, ReplyTooLarge) or error.http_status == 401:
            return True
        return self.options["follow"] == "stream" and not error.retryable

    async def _check(self, job_id: str, deadline: float, schedule: PollSchedule) -> Event | None:
        """Ask for the status once, if that is due."""
        if schedule.may_poll(urgent=self.tracker.ended or self._now() >= deadline):
            try:
                return await self._ask(job_id, max(deadline, self._now() + LAST_POLL_TIMEOUT))
            except JobError as error:
                if not error.retryable:
                    raise
                schedule.status_failed(error)
        return None

    async def _pause(self, job_id: str, deadline: float, schedule: PollSchedule) -> None:
        left = deadline - self._now()
        if left <= 0:
            raise self.timeout(job_id, schedule.last_error)
        await self._http.sleep(min(schedule.pause(), left))

    async def listen(self, reply: Reply, deadline: float, idle_timeout: float) -> AsyncGenerator[Event, None]:
        """Yield one stream's new events, until it ends or says that the job has."""
        tracker = self.tracker
        tracker.ended = False
        until = min(deadline, self._now() + idle_timeout)
        while frames := await reply.frames(until):
            for frame in frames:
                if event := self._read(frame):
                    yield event
                    until = min(deadline, self._now() + idle_timeout)
                if tracker.expects_done:
                    until = self._now() + DONE_TIMEOUT
                elif tracker.ended:
                    return

    def _read(self, frame: Frame) -> Event | None:
        event = self.tracker.read_frame(frame)
        if frame.id and not self.tracker.ended:  # an end that could not be read must be sent again
            self.last_event_id = frame.id
        if event is None or self.tracker.settled:
            self._yielded_the_end |= event is not None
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

        return await self._http.read(ask, until)

    async def _complete(self, job_id: str) -> Event | None:
        """Fetch what a settled outcome lacks. The outcome stands if that fails."""
        with suppress(JobError):
            if self.tracker.missing() == "status":
                await self.look(job_id, self._now() + LOOKUP_TIMEOUT)
            if self.tracker.missing() == "replay":
                await self._replay(job_id, self._now() + LOOKUP_TIMEOUT)
        return None if self._yielded_the_end else self.tracker.closing_event()

    async def _replay(self, job_id: str, until: float) -> None:
        with await self._open_stream(job_id, until) as reply:
            while self.tracker.missing() and (frames := await reply.frames(until)):
                for frame in frames:
                    self.tracker.read_frame(frame)

    async def _ask(self, job_id: str, until: float) -> Event | None:
        if self._has_status_path:
            try:
                path = self.kind.status_path.format(quote(job_id, safe=""))
                return self._read_status(await self._http.get_json(path, until))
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
        raise self._http.foreign_reply()

    async def _open_stream(self, job_id: str, until: float, last_event_id: str | None = None) -> Reply:
        path = self.kind.stream_path.format(quote(job_id, safe=""))
        until = min(until, self._now() + IDLE_TIMEOUT)
        reply = await self._http.open(path, until, stream=True, last_event_id=last_event_id)
        if reply.is_stream:
            return reply
        with reply:
            raise self._http.foreign_reply()

    def timeout(self, job_id: str | None, last_error: JobError | None = None) -> WaitTimeout:
        last = f" The last error: {last_error.message}" if last_error else ""
        return WaitTimeout(
            f"No result within wait_timeout ({self.options['wait_timeout']:g} s).{last}",
            code="wait_timeout",
            retryable=True,
            retry_after=last_error.retry_after if last_error else None,
            job_id=job_id,
            remedy="The job may still be running: a retry, or wait() with its id, reattaches at no cost."
            if job_id
            else "There is no job id to reattach to, so a retry may be charged; raise wait_timeout.",
        )
