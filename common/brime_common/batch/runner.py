"""Fetching: buys each question's answer and saves it at once. It compares nothing."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from brime_common.batch.budget import Budget, OverCap
from brime_common.batch.folder import THREADS
from brime_common.batch.job_store import GiveWay, QuestionStore
from brime_common.batch.options import BatchOptions
from brime_common.batch.store import ResultStore, storage_failed
from brime_common.batch.stored import Answer, Failure, Fetched, Item, QuestionList, Status
from brime_common.batch.survey import Survey
from brime_common.batch.throttle import Throttle, most_jobs
from brime_common.display import one_line
from brime_common.engine.client import AsyncClient
from brime_common.engine.http_client import NEVER_SENT
from brime_common.engine.progress import Listener, Listeners, tell
from brime_common.errors import JobError, NotSent, is_account_error
from brime_common.services.brime.research import RESEARCH

T = TypeVar("T")

RAMP = 0.002  # between the first sends: hundreds in one turn would stall a loop that a triggerer shares
ANSWER_SAVES = 8  # each with the retries of any call to storage
JOB_IDS_HOLD_FOR = 86_400  # a service that gave this run a job id so recently is taken to give them still


@dataclass(frozen=True)
class BatchProgress:
    """Sent each time a question is finished. Questions that ask the same count once."""

    done: int
    total: int
    credits_used: float
    question: str
    status: Status
    error: JobError | None

    @property
    def percent(self) -> float:
        return 100 * self.done / self.total

    def describe(self) -> str:
        outcome = self.status.replace("_", " ") + (f" ({self.error.code})" if self.error else "")
        return one_line(f"[{self.done}/{self.total}] {outcome}: {self.question}", 200)


class Runner:
    def __init__(
        self,
        client: AsyncClient,
        store: ResultStore,
        questions: QuestionList,
        survey: Survey,
        options: BatchOptions,
        waiting: Mapping[str, Any],
        try_id: str,
        on_progress: Listener | None,
        on_notice: Listener | None,
    ) -> None:
        self.store, self.entries, self.options, self.try_id = store, survey.entries, options, try_id
        self._client, self._questions, self._survey, self._waiting = client, questions, survey, waiting
        self._on_progress, self._on_notice = on_progress, on_notice
        self.budget = Budget(options.get("max_credits"), survey.credits, survey.unsent, client.prices)
        # A job with an id may ask for its status while its stream is open.
        self._fits = most_jobs(1 + any(item.options.get("depth") == "deep" for item in questions.distinct))
        self.throttle = Throttle(options.get("concurrency"), self._fits)
        self.working: set[str] = set()  # slugs
        self._halted_by: JobError | None = None
        self._held_back_by: JobError | None = None
        self._failures: dict[str, Failure] = {}  # those that failed alike share one
        self._done = 0
        # Its own, so that slow storage cannot starve a triggerer's other work.
        self._threads = ThreadPoolExecutor(THREADS, "brime-storage")

    async def fetch(self) -> Fetched:
        started = self._now()
        self._recall()
        again = [item for item in self._questions.distinct if self._is_due_again(item.slug)]
        prices = self._client.prices
        await self._client.require_budget(
            self.budget.reserved() + sum(prices.expected(RESEARCH, item.options) for item in again)
        )
        if self._fits < min(self.options.get("concurrency", 0), len(self._questions.distinct)):
            await Listeners(None, self._on_notice).warning(
                f"The limit on open files (`ulimit -n`) leaves room for only {self._fits} jobs at once."
            )
        await self._work_through(deque(sorted(self._questions.distinct, key=self._turn)))
        halt = self._halted_by or self._held_back_by
        return Fetched(
            list_digest=self._questions.digest,
            started_at=started,
            finished_at=self._now(),
            credits=self.budget.credits,
            max_credits=self.budget.limit,
            failures=list(self._failures.values()),
            halted_by=halt.to_dict() if halt else None,
        )

    async def off_loop(self, function: Callable[..., T], *args: Any) -> T:
        # Shielded, so that an answer which is waiting for a thread is saved even if the run is cancelled.
        return await asyncio.shield(
            asyncio.get_running_loop().run_in_executor(self._threads, function, *args)
        )

    def failed_for_good(self, slug: str) -> dict[str, Any] | None:
        """The stored permanent failure, unless `retry_failed` has yet to ask again in this try."""
        entry = self.entries.get(slug)
        if not entry or (self.options["retry_failed"] and entry.try_id != self.try_id):
            return None
        return entry.error

    def require_sending(self) -> None:
        if not (cause := self._halted_by) and (last := self.throttle.outage):
            cause = self._held_back_by = JobError(
                f"Brime keeps failing or refusing, so the sending stopped. {last.message}",
                code=last.code if last.code == "rate_limited" else "outage",
                retryable=True,
                retry_after=last.retry_after,
                remedy="Run the same run again when the service is back.",
            )
        if cause:
            raise NotSent(
                f"Not sent, after another question met this: {cause.message}",
                code=cause.code,
                retryable=cause.retryable,
                remedy=cause.remedy,
            )

    def halt_if_general(self, error: JobError) -> None:
        """Stop the sending on an error that would meet every other question too."""
        general = is_account_error(error) or error.code in ("storage_failed", *NEVER_SENT)
        if general and not isinstance(error, OverCap) and not self._halted_by:
            self._halted_by = JobError.from_dict(error.to_dict())

    def _recall(self) -> None:
        """Tell the client what earlier tries learned of the service."""
        http = self._client.http
        for item in self._questions.distinct:
            self._client.prices.learn(RESEARCH, item.options, self._survey.prices.get(item.slug))
        http.gives_job_ids |= self._survey.last_job_id_at > http.clock.now() - JOB_IDS_HOLD_FOR

    def _is_due_again(self, slug: str) -> bool:
        if not (entry := self.entries.get(slug)) or entry.record.job_id or slug in self._survey.reusable:
            return False
        return not self.failed_for_good(slug) and bool(entry.error or entry.record.sends)

    def _turn(self, item: Item) -> int:
        """Running jobs come first. Retries come last, or a few bad questions could pass for an outage."""
        if entry := self.entries.get(item.slug):
            return 1 if entry.record.job_id else 3 if entry.record.sends else 2
        return 0 if item.slug in self._survey.answered else 2

    async def _work_through(self, queue: deque[Item]) -> None:
        tasks: set[asyncio.Task[None]] = set()
        ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()
        widest = 0
        try:
            while queue or tasks:
                # In an outage, a job that is still running may yet show that it is over.
                room = len(self.working) < self.throttle.limit and not (self.throttle.outage and tasks)
                if queue and room and ended.empty():
                    item = queue.popleft()
                    self.working.add(item.slug)
                    tasks.add(task := asyncio.create_task(self._work(item, queue)))
                    task.add_done_callback(ended.put_nowait)
                    if len(tasks) > widest:
                        widest = len(tasks)
                        await asyncio.sleep(RAMP)
                else:
                    tasks.remove(task := await ended.get())
                    task.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.to_thread(self._threads.shutdown)  # answers that have come are saved first

    async def _work(self, item: Item, queue: deque[Item]) -> None:
        error = None
        try:
            status = await self._saved(item) or await self._reused(item) or await self._bought(item)
        except GiveWay:
            queue.appendleft(item)
            return
        except JobError as failure:
            status = self._failed(item, failure)
            error = JobError.from_dict(failure.to_dict())  # a traceback would keep the job in memory
        self.working.discard(item.slug)
        self.budget.reserve(item, False)
        self._done += 1
        if self._on_progress:
            total, spent = len(self._questions.distinct), self.budget.spent
            await tell(
                self._on_progress, BatchProgress(self._done, total, spent, item.question, status, error)
            )

    def _failed(self, item: Item, error: JobError) -> Status:
        self.throttle.failed(item.slug, error)
        self.halt_if_general(error)
        held_back = isinstance(error, NotSent)
        if error.code == "rate_limited" and not held_back:
            self.throttle.outage = error  # it waited as long as it may, and so would each of the rest
        status: Status = "not_sent" if held_back and not self.budget.credits.get(item.slug) else "failed"
        failure = Failure(status=status, error=error.to_dict(), slugs=[])
        self._failures.setdefault(failure.model_dump_json(), failure).slugs.append(item.slug)
        return status

    async def _saved(self, item: Item) -> Status | None:
        if item.slug in self._survey.restorable:
            answer = await self.off_loop(self.store.answer_in_results, item.slug)
            await self.off_loop(self.store.save, f"answers/{item.slug}.json", answer)
        return self._survey.answered.get(item.slug)

    async def _reused(self, item: Item) -> Status | None:
        if not (run := self._survey.reusable.get(item.slug)):
            return None
        assert self._survey.history
        if not (earlier := await self.off_loop(self._survey.history.answer, run, item.slug)):
            return None
        answer = self._answer(item, "reused", earlier)
        answer.answered_at, answer.reused_from = earlier.answered_at, earlier.reused_from or run
        await self.off_loop(self.store.save, f"answers/{item.slug}.json", answer)
        return "reused"

    async def _bought(self, item: Item) -> Status:
        entry = self.entries.get(item.slug)
        if not entry:
            self.require_sending()  # spares a long list the ledger and the engine
        request, store = self._questions.request(item), QuestionStore(self, item)
        job = self._client.job(RESEARCH, request, self._waiting, store=store, on_notice=self._on_notice)
        await (job.resume() if entry and entry.try_id == self.try_id else job.start())
        if job.record.job_id:
            self.throttle.sent(item.slug)
        result = await job.run()
        self.throttle.answered(item.slug)
        answer = self._answer(item, "answered", result)
        answer.price = job.record.price
        await self._save_bought(item, answer)
        self.entries.pop(item.slug, None)
        return "answered"

    async def _save_bought(self, item: Item, answer: Answer) -> None:
        """Nothing more is sent while storage fails, but a paid answer waits a good while for it."""
        for saves_left in reversed(range(ANSWER_SAVES)):
            try:
                await self.off_loop(self.store.save, f"answers/{item.slug}.json", answer)
                return
            except JobError as error:
                self.halt_if_general(error)
                if not saves_left:
                    raise storage_failed(
                        f"The answer came, and could not be saved. {error.message}"
                    ) from error

    def _answer(self, item: Item, status: Status, result: Any) -> Answer:
        return Answer(
            id=item.id,
            question=item.question,
            options=item.options,
            request_digest=item.slug,
            status=status,
            answer=result.answer,
            sources=result.sources,
            sources_complete=result.sources_complete,
            partial=result.partial,
            job_id=result.job_id,
            credits=self.budget.credits.get(item.slug, 0.0),
            answered_at=self._now(),
            account=self._client.account,
        )

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._client.http.clock.now(), UTC)
