"""One job from order to result: a state machine over its record."""

import uuid
from collections.abc import Mapping
from typing import Any, Generic

from brime_common.engine.backoff import CAP, look_again_delay, resubmit_delay
from brime_common.engine.follower import SHORT_ERRAND, Follower
from brime_common.engine.http_client import HttpClient
from brime_common.engine.options import WaitOptions
from brime_common.engine.progress import Listener, Listeners
from brime_common.engine.service import JobKind, R, Repeat
from brime_common.engine.store import JobRecord, JobStore, RecordKeeper
from brime_common.engine.submit import Submitter
from brime_common.errors import AnswerLost, InvalidInput, JobError, JobFailed


class Job(Generic[R]):
    """Call `start`, unless a `record` continues a try, then `run`.

    An orchestrator that must not wait alternates `run_until_waiting` on a worker with
    `wait_once` elsewhere, and carries `record` between them. Without a `request` the
    job can be followed but not bought.
    """

    def __init__(
        self,
        http: HttpClient,
        kind: JobKind[R],
        request: Mapping[str, Any] | None,
        options: WaitOptions,
        *,
        store: JobStore | None = None,
        record: JobRecord | None = None,
        job_id: str | None = None,
        on_event: Listener | None = None,
        on_notice: Listener | None = None,
    ) -> None:
        self.kind = kind
        self.request = dict(request or {})
        self.follower = Follower(http, kind, self.request, options)
        self._order = kind.order(request, options) if request else None
        self._http = http
        self._now = http.clock.now
        self._options = options
        self._listeners = Listeners(on_event, on_notice)
        key = options.get("idempotency_key") or uuid.uuid4().hex
        self._keeper = RecordKeeper(
            record or JobRecord(key=key, job_id=job_id, deadline=self._fresh_deadline()), store
        )

    @property
    def record(self) -> JobRecord:
        return self._keeper.record

    async def start(self) -> None:
        """Begin a try, from where an earlier one stopped."""
        if self._keeper.store is None:
            return
        stored = await self._keeper.store.load()
        digest = self.kind.digest(self.request) if self.request else None
        if stored is None:
            self._keeper.record = self.record.model_copy(update={"request_digest": digest})
            return
        if digest and stored.request_digest not in (None, digest):
            raise InvalidInput("store: holds the job of another request; give each request its own store")
        # Whatever must be sent anew gets the whole of its wait, or it would be paid for and abandoned.
        under_way = stored.job_id and stored.deadline > self._now()
        resent_free = stored.in_doubt and self._order is not None and self._order.repeat is Repeat.FREE
        self._keeper.record = stored
        if self._is_too_long(stored.not_before - self._now()):
            raise self._http.held_back(stored.not_before)
        await self._keeper.note(
            earlier_sends=max(stored.sends - bool(stored.job_id or resent_free), 0),
            deadline=stored.deadline if under_way else self._fresh_deadline(stored.not_before),
        )
        if stored.job_id:
            await self._listeners.notice(f"Reattaching to {self.kind.name} job {stored.job_id}")

    async def run(self) -> R:
        while (result := await self._step()) is None:
            pass
        return result

    async def submit(self) -> R | None:
        """Go on until there is a job id. Returns the result if that came instead."""
        while not self.record.job_id:
            if (result := await self._step()) is not None:
                return result
        return None

    async def run_until_waiting(self) -> R | None:
        """Do only what is quick: a submit that yields an id."""
        while self._submits_for_id() and self.record.not_before <= self._now():
            if (result := await self._step()) is not None:
                return result
        return None

    async def wait_once(self) -> R | None:
        """Do the next slow thing, which is never a submit that yields an id."""
        if self._submits_for_id():
            await self._http.sleep(self.record.not_before - self._now())
            return None
        return await self._step()

    async def look(self) -> R | None:
        """Ask once, without waiting. None if the job runs on, or cannot be seen just now."""
        job_id = self.record.job_id
        assert job_id, "only a submitted job can be looked at"
        try:
            await self._listeners.event(await self.follower.look(job_id, self._now() + SHORT_ERRAND))
        except JobError as error:
            error.job_id = job_id
            if not error.retryable:
                raise
            await self._listeners.notice(f"Could not see the job: {error}")
        return await self._step() if self.follower.tracker.settled else None

    def next_look(self, looks: int, since: float) -> float:
        """When to `look` again after `looks` pauses, in a wait that began at `since` and is not over."""
        deadline = since + self._options["wait_timeout"]
        if self._now() >= deadline:
            raise self.follower.timeout(self.record.job_id)
        due = self._now() + look_again_delay(looks, self._options)
        return min(max(due, self._http.rate_limited_until), deadline)

    def _submits_for_id(self) -> bool:
        return bool(self._order and self._order.yields_id and not self.record.job_id)

    async def _step(self) -> R | None:
        """Send or follow once. None means that the record has moved on."""
        self.follower.tracker.has_audience = self._listeners.want_events
        try:
            if self.record.job_id:
                await self._listeners.events(self.follower.follow(self.record.job_id, self.record.deadline))
            else:
                assert self._order, "a job needs a request or an id"
                await Submitter(self._order, self._http, self._keeper, self.follower, self._listeners).make()
            tracker = self.follower.tracker
            return tracker.conclude(self.record) if tracker.settled else None
        except JobError as error:
            error.job_id = error.job_id or self.record.job_id
            error.request_id = error.request_id or self.record.request_id
            if not (self._order and await self._plan_next_attempt(error)):
                raise
            return None

    async def _plan_next_attempt(self, error: JobError) -> bool:
        """Move the record past `error`, for this try or a later one. True if this try goes on."""
        record = self.record
        sends = record.sends - record.earlier_sends
        again = isinstance(error, JobFailed | AnswerLost) and error.retryable
        again = again and sends < self._options["max_attempts"] and not self._is_too_long(error.retry_after)
        pause = resubmit_delay(max(sends - 1, 0), error.retry_after) if again else error.retry_after

        changes: dict[str, Any] = {}
        if isinstance(error, JobFailed) or (record.job_id and error.code == "not_found"):
            # Under the old key, the server would replay the failure for ever.
            changes = {"attempt": record.attempt + 1, "job_id": None, "request_id": None, "credits": None}
            self.follower = Follower(self._http, self.kind, self.request, self._options)
        if pause and (changes or not record.job_id):
            not_before = self._now() + pause
            changes |= {"not_before": not_before, "deadline": self._fresh_deadline(not_before)}
        if changes:
            await self._keeper.note(**changes)
        if again:
            await self._listeners.notice(
                f"{error.message} [{error.code}] Attempt {sends + 1} in {pause:.0f} s"
            )
        return again

    def _is_too_long(self, pause: float | None) -> bool:
        """No Retry-After may make a call sleep for longer than it would wait for a result."""
        return (pause or 0) > max(self._options["wait_timeout"], CAP)

    def _fresh_deadline(self, not_before: float = 0) -> float:
        return max(self._now(), not_before) + self._options["wait_timeout"]
