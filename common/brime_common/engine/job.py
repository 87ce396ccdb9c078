"""One job from request to result: a state machine over its record."""

import uuid
from collections.abc import Mapping
from typing import Any, Generic

from brime_common.engine.backoff import CAP, poll_delay, resubmit_delay
from brime_common.engine.follower import LOOKUP_TIMEOUT, Follower
from brime_common.engine.http_client import HttpClient
from brime_common.engine.meter import Bookings, Meter, Prices
from brime_common.engine.options import WaitOptions
from brime_common.engine.progress import Listeners
from brime_common.engine.service import JobKind, R, Repeat
from brime_common.engine.state import JobState
from brime_common.engine.store import JobRecord, JobStore, Outcome, as_store
from brime_common.engine.submit import Submitter
from brime_common.errors import AnswerLost, InvalidInput, JobError, JobFailed, is_permanent_failure


class Job(Generic[R]):
    """Call `start` or `resume`, then `run` or `submit`. Without a `request` it can be followed, not bought.

    An orchestrator that must not wait alternates `run_until_waiting` on a worker with `wait` elsewhere,
    and carries `record` between them.
    """

    def __init__(
        self,
        http: HttpClient,
        prices: Prices,
        meter: Meter | None,
        kind: JobKind[R],
        request: Mapping[str, Any] | None,
        options: WaitOptions,
        listeners: Listeners,
        *,
        store: JobStore | None = None,
        record: JobRecord | None = None,
        job_id: str | None = None,
    ) -> None:
        self.kind = kind
        self.request = dict(request or {})
        self.follower = Follower(http, kind, self.request, options)
        self._http = http
        self._now = http.clock.now
        self._prices = prices
        self._options = options
        self._listeners = listeners
        self._parts = kind.parts(request) if request else []
        self._part = 0
        self._submit = kind.submit_request(self._parts[0], options) if self._parts else None
        self._outcome: Outcome | None = None
        self._digest = kind.digest(request) if request else None
        if record is None:
            users_key = options.get("idempotency_key")
            key = kind.job_key(users_key, request) if users_key and request else uuid.uuid4().hex
            record = JobRecord(key=key, request_digest=self._digest, job_id=job_id, deadline=self._deadline())
        self._state = JobState(self._priced(record), as_store(store), Bookings(meter, listeners))

    @property
    def record(self) -> JobRecord:
        return self._state.record

    @property
    def _needs_worker(self) -> bool:
        """Whether the next step is a submit that must not be handed to a process that may run twice."""
        return bool(self._submit and self._submit.repeat is Repeat.FORBIDDEN and not self.record.job_id)

    async def start(self) -> None:
        """Begin a new try, with `max_attempts` of its own, from where an earlier one stopped."""
        if not await self._load() or self._outcome:
            return
        state = self._state
        # Another key may be of another account, so a job counts as gone only for the key that missed it.
        if self.record.unknown_to == self._http.endpoint.account:
            self._begin_next_attempt()
        record = self.record
        if self._is_too_long(record.not_before - self._now()):
            raise self._http.held_back(record.not_before)
        state.update(earlier_sends=max(record.sends - bool(record.job_id), 0), unknown_to=None)
        if not record.job_id or record.deadline <= self._now():
            state.update(deadline=self._deadline(record.not_before))
        await state.save()
        if record.job_id:
            await self._listeners.notice(f"Reattaching to {self.kind.name} job {record.job_id}")

    async def resume(self) -> None:
        """Go on with the same try after a restart. The sends that it has made still count."""
        await self._load()
        if not self.record.job_id:  # a send needs its whole wait, or it would be paid for and abandoned
            self._state.update(deadline=self._deadline(self.record.not_before))

    async def run(self) -> R:
        while (result := await self._step()) is None:
            pass
        return result

    async def submit(self) -> Any:
        """Go on until there is a job id, or an inline result. Returns the kind's handle for either."""
        result = await self._submitted()
        return self.kind.handle(self.record, result)

    async def run_until_waiting(self) -> R | None:
        """Do only what cannot be handed over."""
        while self._outcome or (self._needs_worker and self.record.not_before <= self._now()):
            if (result := await self._step()) is not None:
                return result
        return None

    async def wait(self, *, until_submitted: bool = False) -> R | None:
        """Do all that can be handed over. None if the worker's turn has come, or a job id is enough."""
        if until_submitted and not self._needs_worker:
            result = await self._submitted()
            return None if self.record.job_id else result
        while self._outcome or not self._needs_worker:
            if (result := await self._step()) is not None:
                return result
        await self._http.sleep(self.record.not_before - self._now())
        return None

    async def look(self) -> R | None:
        """Ask once, without waiting. None if the job runs on, or cannot be seen just now."""
        job_id = self.record.job_id
        assert job_id, "only a submitted job can be looked at"
        if self._outcome:
            return await self._step()
        try:
            await self._listeners.event(await self.follower.look(job_id, self._now() + LOOKUP_TIMEOUT))
        except JobError as error:
            self._describe(error)
            if not error.retryable:
                await self._handle_failure(error)
                raise
            await self._listeners.notice(f"Could not see the job: {error}")
        return await self._step() if self.follower.tracker.settled else None

    def next_look(self, looks: int, since: float) -> float:
        """When to `look` again after `looks` pauses, in a wait that began at `since` and is not over."""
        deadline = since + self._options["wait_timeout"]
        if self._now() >= deadline:
            raise self.follower.timeout(self.record.job_id)
        due = self._now() + poll_delay(looks, self._options)
        return min(max(due, self._http.rate_limited_until), deadline)

    async def _load(self) -> bool:
        """Take what the store has. False if it has no record."""
        store = self._state.store
        if stored := await store.load():
            if self._digest and stored.request_digest not in (None, self._digest):
                raise InvalidInput("store: holds the job of another request; give each request its own store")
            self._state.record = self._priced(stored)
        outcome = await store.load_outcome()
        new_token = self._submit and self._submit.token_digest != self.record.token_digest
        self._outcome = None if outcome and outcome.error and new_token else outcome
        return stored is not None

    def _priced(self, record: JobRecord) -> JobRecord:
        """A record from the first release counts its sends, but not what they cost."""
        if not record.sends or record.spent or record.price or not self._parts:
            return record
        price = self._prices.expected(self.kind, self._parts[0]) if record.credits is None else record.credits
        return record.model_copy(update={"price": price, "spent": record.sends * price})

    async def _submitted(self) -> R | None:
        # An earlier try's job may have failed since, and its id would then be of no use.
        result = await self.look() if self.record.job_id else None
        while result is None and not self.record.job_id:
            result = await self._step()
        return result

    async def _step(self) -> R | None:
        """Send or follow once. None means that the record has moved on."""
        if self._outcome:
            return await self._replay(self._outcome)
        tracker = self.follower.tracker
        tracker.has_listener = self._listeners.want_events
        try:
            if self.record.job_id:
                await self._follow(self.record.job_id)
            elif not tracker.settled:
                await self._send_next_part()
            if not tracker.settled:
                return None
            result = tracker.conclude(self.record)
        except JobError as error:
            self._describe(error)
            if (salvaged := tracker.salvage(error, self.record)) is None:
                if await self._handle_failure(error):
                    return None
                raise
            result = salvaged
        await self._state.ended(Outcome(result=result.model_dump(mode="json")))
        return result

    async def _follow(self, job_id: str) -> None:
        await self._listeners.events(self.follower.follow(job_id, self.record.deadline))
        if self._parts:
            self._prices.learn(self.kind, self.request, self.follower.tracker.credits)
            await self._state.take_price(self.kind.tariff(self.request), self.follower.tracker.credits)

    async def _send_next_part(self) -> None:
        request = self._parts[self._part]
        submitter = Submitter(
            request, self._part, self._http, self._prices, self._state, self.follower, self._listeners
        )
        if await submitter.run() and self._part + 1 < len(self._parts):
            self._part += 1
            self._state.update(deadline=self._deadline())

    async def _replay(self, outcome: Outcome) -> R:
        if outcome.error is None:
            await self._listeners.notice("An earlier try has the result, so nothing is bought again")
            return self.kind.result_type.model_validate(outcome.result)
        error = JobError.from_dict(outcome.error)
        if (result := self.kind.recover(error, self.request, self._options, self.record)) is None:
            await self._listeners.notice("An earlier try failed for good, so nothing is sent again")
            raise error
        await self._state.ended(Outcome(result=result.model_dump(mode="json")))
        return result

    def _describe(self, error: JobError) -> None:
        error.job_id = error.job_id or self.record.job_id
        error.request_id = error.request_id or self.record.request_id
        error.url = self.request.get("url")

    async def _handle_failure(self, error: JobError) -> bool:
        """Move the record past `error`, for this try or a later one. True if this try goes on."""
        if not self._parts:
            return False
        state, before = self._state, self.record
        lost = isinstance(error, JobFailed | AnswerLost)
        if lost and error.retryable and before.token_digest:
            error.retryable, error.remedy = False, self.kind.used_token_remedy
        sends = before.sends - before.earlier_sends
        again = lost and error.retryable and sends < self._options["max_attempts"]
        again = again and not self._is_too_long(error.retry_after)
        pause = resubmit_delay(max(sends - 1, 0), error.retry_after) if again else error.retry_after

        if isinstance(error, JobFailed):
            self._begin_next_attempt()
        elif before.job_id and error.code == "not_found":
            state.update(unknown_to=self._http.endpoint.account)
        if pause and not self.record.job_id:
            state.update(not_before=self._now() + pause, deadline=self._deadline(self._now() + pause))

        if is_permanent_failure(error):
            await state.ended(Outcome(error=error.to_dict()))
        elif lost:
            await state.failed(error)
        elif self.record != before:
            await state.save()
        if again:
            await self._listeners.notice(
                f"{error.message} [{error.code}] Attempt {sends + 1} in {pause:.0f} s"
            )
        return again

    def _begin_next_attempt(self) -> None:
        """Under the old key, the server would replay the failure for ever."""
        nothing_known = {"job_id": None, "request_id": None, "credits": None, "in_doubt": False, "repeats": 0}
        self._state.update(attempt=self.record.attempt + 1, **nothing_known)
        self.follower = Follower(self._http, self.kind, self.request, self._options)

    def _is_too_long(self, pause: float | None) -> bool:
        """No Retry-After may make a call sleep for longer than it would wait for a result."""
        return (pause or 0) > max(self._options["wait_timeout"], CAP)

    def _deadline(self, not_before: float = 0) -> float:
        return max(self._now(), not_before) + self._options["wait_timeout"]
