"""Sends a paid request, and keeps count of what it may have cost.

A send is counted before it leaves, and is taken back only on evidence that it was free: the service refused
it, it never left this machine, or a job id shows that the service deduplicates on the key.
"""

from collections.abc import Mapping
from typing import Any

from brime_common.engine.backoff import resubmit_delay
from brime_common.engine.follower import Follower
from brime_common.engine.http_client import GIVE_UP_AFTER, NEVER_SENT, HttpClient, Reply
from brime_common.engine.meter import Prices
from brime_common.engine.progress import Listeners
from brime_common.engine.service import Repeat
from brime_common.engine.state import JobState
from brime_common.engine.store import JobRecord
from brime_common.errors import (
    AnswerLost,
    ConnectionFailed,
    JobError,
    JobFailed,
    RequestRefused,
    SubmitUncertain,
)

# Assumed: a job id or a refusal comes within this time. A request held for longer was being worked on.
QUICK_REPLY = 10.0
# Assumed: these, with the service's own error body, are how an inline job fails.
INLINE_FAILURE_STATUSES = (500, 502)
# Assumed, from the Idempotency-Key draft: the first request under this key is still running.
STILL_RUNNING = 409
# An inline call is not put off until less than this is left: it would be paid for and then abandoned.
INLINE_TAKES = 90.0
TIMER_SLACK = 0.1  # a socket's time limit can end just before the deadline that it was set from
# A longer Retry-After goes into the record, so that an orchestrator can free its worker meanwhile.
SHORT_PAUSE = 3.0
LOST_REMEDY = "There is no job id to reattach to, so a retry may be charged again."


class Submitter:
    """Sends one call: a job's whole request, or the `part` of it that has this index."""

    def __init__(
        self,
        request: Mapping[str, Any],
        part: int,
        http: HttpClient,
        prices: Prices,
        state: JobState,
        follower: Follower[Any],
        listeners: Listeners,
    ) -> None:
        self._kind = follower.kind
        self._request = request
        self._submit = self._kind.submit_request(request, follower.options)
        self._already_paid = part < state.record.parts_done
        self._http = http
        self._now = http.clock.now
        self._prices = prices
        self._state = state
        self._follower = follower
        self._listeners = listeners
        self._give_up_at = 0.0
        self._answered_inline = False

    async def run(self) -> bool:
        """True once the service has taken the request. False if it asked for a pause, until `not_before`."""
        record = self._state.record
        if record.in_doubt and self._submit.repeat is Repeat.FORBIDDEN:
            raise self._uncertain("An earlier try sent it and saw no reply.")
        await self._http.sleep(record.not_before - self._now())
        try:
            await self._http.resend(self._send, self._worth_resending)
        except RequestRefused as error:
            pause = error.retry_after or resubmit_delay(0, None)
            if error.http_status != 429 or not error.retryable or self._now() + pause >= self._last_send():
                raise
            self._state.update(not_before=self._now() + pause)
            await self._state.save()
            await self._listeners.notice(f"{error.message} Sending again in {pause:.0f} s")
            return False
        return True

    def _worth_resending(self, error: JobError, pause: float) -> bool:
        if error.http_status == STILL_RUNNING:
            return self._now() + pause < self._state.record.deadline
        self._give_up_at = self._give_up_at or min(self._now() + GIVE_UP_AFTER, self._last_send())
        if error.http_status == 429 and pause > SHORT_PAUSE:
            return False
        return isinstance(error, RequestRefused | ConnectionFailed) and self._now() + pause < self._give_up_at

    def _last_send(self) -> float:
        quick = self._submit.repeat is Repeat.FORBIDDEN or self._expects_id()
        needed = 0 if quick else min(INLINE_TAKES, self._follower.options["wait_timeout"] / 2)
        return self._state.record.deadline - needed

    def _expects_id(self) -> bool:
        return self._submit.may_yield_id and self._http.gives_job_ids

    def _is_deduplicated(self) -> bool:
        return self._submit.repeat is Repeat.FREE or self._expects_id()

    async def _send(self) -> None:
        await self._http.wait_out_rate_limit(self._last_send())
        state, before = self._state, self._state.record
        if self._now() >= before.deadline:
            raise self._follower.timeout(None)
        deduplicated = self._is_deduplicated()
        free = self._already_paid or (before.in_doubt and deduplicated)
        if not free and self._submit.repeat is not Repeat.FREE:
            self._require_an_attempt(before)
        await state.before_send(
            self._kind.tariff(self._request),
            None if free else self._prices.expected(self._kind, self._request),
            in_doubt=before.in_doubt or not self._already_paid,
            repeats=before.repeats + (before.in_doubt and not free),
            token_digest=self._submit.token_digest,
        )
        began = self._now()
        try:
            await self._exchange()
        except JobError as error:
            held_long = self._now() - began > QUICK_REPLY
            if self._was_free(error, held_long):
                await self._take_back(before, error)
                raise
            if self._submit.repeat is Repeat.FORBIDDEN:
                raise self._uncertain(error.message) from None
            self._answered_inline |= held_long
            if self._submit.repeat is Repeat.FREE or (deduplicated and not self._answered_inline):
                await state.failed(error)
                raise
            if self._answered_inline or not self._submit.may_yield_id:
                await self._count_as_inline(free)
            raise self._loss(error) from None
        await self._accepted(free)

    def _was_free(self, error: JobError, held_long: bool) -> bool:
        if error.code in NEVER_SENT or error.http_status == STILL_RUNNING:
            return True
        after_work = held_long and self._submit.repeat is Repeat.CHARGED
        return 400 <= (error.http_status or 0) < 500 and not after_work

    def _require_an_attempt(self, record: JobRecord) -> None:
        """Another copy of this try, or this one before a restart, may have used them up."""
        if (sends := record.sends - record.earlier_sends) >= self._follower.options["max_attempts"]:
            raise AnswerLost(
                f"Sent {sends} times, which is max_attempts, and each wait was interrupted.",
                code="answer_lost",
                retryable=True,
                remedy=LOST_REMEDY,
            )

    async def _exchange(self) -> None:
        """Send the request once, and take whichever of the three replies comes."""
        submit, tracker, record = self._submit, self._follower.tracker, self._state.record
        until = min(record.deadline, self._now() + submit.read_timeout)
        with await self._http.open(
            submit.path,
            until,
            body=submit.body,
            stream=submit.wants_stream,
            key=self._kind.idempotency_key(record, self._request),
            last_event_id=self._follower.last_event_id,
        ) as reply:
            self._state.update(request_id=reply.request_id)
            if reply.is_stream and submit.repeat is Repeat.CHARGED:
                await self._listen(reply)
                return
            try:
                tracker.read_reply(await reply.json(until))
            except ValueError:
                raise self._http.foreign_reply() from None

    async def _listen(self, reply: Reply) -> None:
        self._answered_inline = True
        follower, deadline = self._follower, self._state.record.deadline
        try:
            await self._listeners.events(follower.listen(reply, deadline, self._submit.read_timeout))
        except ValueError:
            raise self._http.foreign_reply() from None
        except ConnectionFailed:
            if not follower.tracker.settled:
                raise
        if follower.tracker.settled:
            return
        if follower.tracker.garbled:  # a second answer would be written the same way, so it is not bought
            raise AnswerLost(
                "The stream's last event could not be read.",
                code="unreadable_answer",
                remedy='Use follow="poll", which asks for the answer as JSON.',
            )
        raise ConnectionFailed("The stream ended without an answer.", retryable=True)

    async def _accepted(self, free: bool) -> None:
        state, tracker = self._state, self._follower.tracker
        if self._already_paid:
            return
        if tracker.job_id:
            self._http.gives_job_ids |= self._submit.may_yield_id
            self._follower.last_event_id = None
            repeats = state.record.repeats
            await state.recount(sends=-repeats, credits=-repeats * state.record.price)
            earlier_sends = min(state.record.earlier_sends, state.record.sends - 1)
            state.update(job_id=tracker.job_id, in_doubt=False, repeats=0, earlier_sends=earlier_sends)
        elif self._submit.repeat is Repeat.FREE:
            state.update(in_doubt=False, parts_done=state.record.parts_done + 1)
        else:
            await self._count_as_inline(free)
        self._prices.learn(self._kind, self._request, tracker.credits)
        await state.take_price(self._kind.tariff(self._request), tracker.credits)
        if tracker.job_id:
            await state.save()
            await self._listeners.notice(f"Submitted {self._kind.name} job {tracker.job_id}")

    async def _count_as_inline(self, was_taken_for_free: bool) -> None:
        """The service worked on the send without making a job of it."""
        if self._submit.may_yield_id:
            self._http.gives_job_ids = False
        if was_taken_for_free:
            await self._state.recount(sends=1, credits=self._state.record.price)
        self._state.update(in_doubt=False, repeats=0)

    async def _take_back(self, before: JobRecord, error: JobError) -> None:
        state = self._state
        if state.record.sends > before.sends:
            await state.recount(sends=-1, credits=-state.record.price)
        state.update(in_doubt=before.in_doubt, repeats=before.repeats, price=before.price)
        if error.http_status == STILL_RUNNING and self._submit.repeat is not Repeat.FORBIDDEN:
            error.code, error.retryable = "still_running", True
            error.remedy = "An earlier send is still running. Try again when it has ended."
        await state.failed(error)

    def _loss(self, error: JobError) -> JobError:
        """What it means that a send which may have been charged brought no result."""
        if isinstance(error, RequestRefused):
            if error.retryable and error.http_status not in INLINE_FAILURE_STATUSES:
                return AnswerLost(**vars(error))
            error.retryable = self._http.service.is_retryable(error.code)
            return JobFailed(**vars(error))
        if not error.retryable:
            return error
        if self._now() >= self._state.record.deadline - TIMER_SLACK:
            return self._follower.timeout(None)
        error.code, error.remedy = "answer_lost", LOST_REMEDY
        return AnswerLost(**vars(error))

    def _uncertain(self, cause: str) -> SubmitUncertain:
        return SubmitUncertain(
            f"The {self._kind.name} may or may not have started, so it is not sent again. {cause}",
            code="submit_uncertain",
            remedy=self._kind.uncertain_remedy,
        )
