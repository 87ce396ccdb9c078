"""Sends a paid request, and keeps count of what it may have cost."""

from dataclasses import dataclass
from typing import Any

from brime_common.engine.backoff import resubmit_delay
from brime_common.engine.follower import Follower
from brime_common.engine.http_client import GIVE_UP_AFTER, NEVER_SENT, HttpClient
from brime_common.engine.progress import Listeners
from brime_common.engine.service import Repeat, SubmitRequest
from brime_common.engine.store import RecordKeeper
from brime_common.errors import (
    AnswerLost,
    ConnectionFailed,
    JobError,
    JobFailed,
    RequestRefused,
    SubmitUncertain,
)

# Assumed: a job id comes within this time. A request held for longer is being worked on inline.
ID_COMES_WITHIN = 10.0
# Assumed: these, with the service's own error body, are how an inline job fails.
INLINE_FAILURE_STATUSES = (500, 502)
# An inline call is not put off until less than this is left: it would be paid for and then abandoned.
INLINE_TAKES = 90.0
TIMER_SLACK = 0.1  # a socket's time limit can end just before the deadline that it was set from
# A longer Retry-After goes into the record, so that an orchestrator can free its worker meanwhile.
SHORT_PAUSE = 3.0


@dataclass(slots=True)
class Submitter:
    order: SubmitRequest
    http: HttpClient
    keeper: RecordKeeper
    follower: Follower[Any]
    listeners: Listeners

    async def make(self) -> None:
        """Ends with a job id in the record, an outcome in the tracker, or a later `not_before`."""
        now, record = self.http.clock.now, self.keeper.record
        if record.in_doubt and self.order.repeat is Repeat.FORBIDDEN:
            raise self._uncertain("An earlier try sent it and saw no reply.")
        await self.http.sleep(record.not_before - now())
        give_up = 0.0

        def worth_resending(error: JobError, pause: float) -> bool:
            nonlocal give_up
            give_up = give_up or min(now() + GIVE_UP_AFTER, self._last_send())
            if error.http_status == 429 and pause > SHORT_PAUSE:
                return False
            return isinstance(error, RequestRefused | ConnectionFailed) and now() + pause < give_up

        try:
            await self.http.resend(self._send, worth_resending)
        except RequestRefused as error:
            pause = error.retry_after or resubmit_delay(0, None)
            if error.http_status != 429 or not error.retryable or now() + pause >= self._last_send():
                raise
            await self.keeper.note(not_before=now() + pause)
            await self.listeners.notice(f"{error.message} Sending again in {pause:.0f} s")

    def _last_send(self) -> float:
        needed = 0 if self.order.yields_id else min(INLINE_TAKES, self.follower.options["wait_timeout"] / 2)
        return self.keeper.record.deadline - needed

    async def _wait_for_calm(self) -> None:
        http = self.http
        while (calm := http.rate_limited_until - http.clock.now()) > 0:
            if http.rate_limited_until >= self._last_send():
                raise http.held_back(http.rate_limited_until)
            await http.sleep(calm)

    async def _send(self) -> None:
        now, before, repeat = self.http.clock.now, self.keeper.record, self.order.repeat
        await self._wait_for_calm()
        began = now()
        if began >= before.deadline:
            raise self.follower.timeout(None)
        free = before.in_doubt and repeat is Repeat.FREE
        await self.keeper.commit(sends=before.sends + (not free), in_doubt=True)
        try:
            await self._exchange()
        except JobError as error:
            if error.code in NEVER_SENT or 400 <= (error.http_status or 0) < 500:
                await self.keeper.note(sends=before.sends, in_doubt=before.in_doubt)
                raise
            if repeat is Repeat.FORBIDDEN:
                raise self._uncertain(error.message) from None
            worked_inline = self.order.yields_id and now() - began > ID_COMES_WITHIN
            if repeat is Repeat.FREE and self.keeper.record.in_doubt and not worked_inline:
                raise
            await self.keeper.note(in_doubt=False)
            raise self._loss(error) from None

    async def _exchange(self) -> None:
        """Send the order once, and take whichever of the three replies comes."""
        order, follower, record = self.order, self.follower, self.keeper.record
        tracker = follower.tracker
        until = min(record.deadline, self.http.clock.now() + order.patience)
        with await self.http.open(
            order.path,
            until,
            body=order.body,
            stream=order.wants_stream,
            key=record.idempotency_key,
            last_event_id=follower.last_event_id,
        ) as reply:
            try:
                if reply.is_stream and order.repeat is not Repeat.FORBIDDEN:
                    await self.keeper.note(in_doubt=False, request_id=reply.request_id)
                    await self.listeners.events(follower.listen(reply, record.deadline, order.patience))
                else:
                    tracker.read_reply(await reply.json(until))
            except ValueError:
                raise self.http.foreign_reply() from None
            except ConnectionFailed:
                if not tracker.settled:
                    raise
        learned = {"in_doubt": False, "request_id": reply.request_id}
        if tracker.job_id:
            follower.last_event_id = None
            await self.keeper.note(job_id=tracker.job_id, credits=tracker.credits, **learned)
            await self.listeners.notice(f"Submitted {follower.kind.name} job {tracker.job_id}")
        elif tracker.settled:
            self.keeper.record = self.keeper.record.model_copy(update=learned)
        elif tracker.garbled:  # a second answer would be written the same way, so it is not bought
            raise AnswerLost(
                "The stream's last event could not be read.",
                code="unreadable_answer",
                remedy='Use follow="poll", which asks for the answer as JSON.',
            )
        else:
            raise ConnectionFailed("The stream ended without an answer.", retryable=True)

    def _loss(self, error: JobError) -> JobError:
        """What it means that a send which may have been charged brought no result."""
        if isinstance(error, RequestRefused):
            if error.retryable and error.http_status not in INLINE_FAILURE_STATUSES:
                return AnswerLost(**vars(error))
            error.retryable = self.http.service.is_retryable(error.code)
            return JobFailed(**vars(error))
        if not error.retryable:
            return error
        if self.http.clock.now() >= self.keeper.record.deadline - TIMER_SLACK:
            return self.follower.timeout(None)
        error.code = "answer_lost"
        error.remedy = "There is no job id to reattach to, so a retry may be charged again."
        return AnswerLost(**vars(error))

    def _uncertain(self, cause: str) -> SubmitUncertain:
        kind = self.follower.kind
        return SubmitUncertain(
            f"The {kind.name} may or may not have started, so it is not sent again. {cause}",
            code="submit_uncertain",
            remedy=kind.uncertain_remedy,
        )
