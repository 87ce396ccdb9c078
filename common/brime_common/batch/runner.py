"""Gets each question of a run answered, a limited number at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from brime_common.batch.archive import Archive
from brime_common.batch.budget import Budget
from brime_common.batch.changes import Kind
from brime_common.batch.lease import Lease
from brime_common.batch.questions import Item
from brime_common.batch.stored import Row, Status, Tab
from brime_common.display import one_line
from brime_common.engine.client import AsyncClient
from brime_common.engine.http_client import NEVER_SENT
from brime_common.engine.progress import Listener, tell
from brime_common.engine.store import JobRecord
from brime_common.errors import JobError, NotSent, RequestRefused, is_permanent_failure
from brime_common.services.brime.research import RESEARCH

# Between the first sends. Hundreds in one turn would stall a loop that a triggerer shares.
RAMP = 0.002
# These would meet every other question too.
HALTING_CODES = ("unauthorized", "forbidden", "insufficient_credits", "storage_failed", *NEVER_SENT)
_CHANGES = {
    "new": "new",
    "identical": "identical",
    "text": "text changed",
    "facts": "figures or sources changed",
}


class Verdict(NamedTuple):
    """All that stays in memory of a finished question."""

    status: Status
    change: Kind | None = None
    error: JobError | None = None


@dataclass(frozen=True)
class BatchProgress:
    """Sent each time a question is finished. Questions that ask the same count once."""

    done: int
    total: int
    credits_used: float
    question: str
    status: Status
    change: Kind | None
    error: JobError | None

    @property
    def percent(self) -> float:
        return 100 * self.done / self.total

    def describe(self) -> str:
        detail = self.error.code if self.error else _CHANGES[self.change or "new"]
        outcome = f"{self.status.replace('_', ' ')} ({detail})"
        return one_line(f"[{self.done}/{self.total}] {outcome}: {self.question}", 200)


@dataclass
class Runner:
    client: AsyncClient
    archive: Archive
    lease: Lease
    budget: Budget
    off_loop: Callable[..., Awaitable[Any]]  # storage blocks, so it is used from threads
    answered: set[str]
    reuse_since: datetime | None
    waiting_options: Mapping[str, Any]
    on_progress: Listener | None
    on_notice: Listener | None
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    async def run(self, items: list[Item], concurrency: int) -> None:
        # Jobs that already run come first: they are in flight, whether or not we watch them.
        queue = iter(sorted(items, key=lambda item: not self._has_job(item.slug)))
        workers = [
            asyncio.create_task(self._work(queue, len(items), number * RAMP))
            for number in range(min(concurrency, len(items)))
        ]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)

    def _has_job(self, slug: str) -> bool:
        return slug in self.budget.tabs and self.budget.tabs[slug].record.job_id is not None

    async def _work(self, queue: Iterator[Item], total: int, delay: float) -> None:
        await asyncio.sleep(delay)
        for item in queue:
            verdict = self.verdicts[item.slug] = await self._settle(item)
            self.budget.unsent.discard(item.slug)
            if self.on_progress:
                progress = BatchProgress(
                    len(self.verdicts), total, self.budget.spent, item.request["query"], *verdict
                )
                await tell(self.on_progress, progress)

    async def _settle(self, item: Item) -> Verdict:
        try:
            row = await self._saved(item) or await self._reused(item) or await self._bought(item)
            return Verdict(row.status, row.change.kind if row.change else None)
        except JobError as failure:
            error = JobError.from_dict(failure.to_dict())  # a traceback would keep the job in memory
        except Exception as failure:  # each storage backend has its own errors
            error = JobError(
                f"Could not use result_path: {failure!r}",
                code="storage_failed",
                retryable=True,
                remedy="Check the storage, and run the same run again.",
            )
        if error.code in HALTING_CODES and not self.budget.halted_by:
            self.budget.halted_by = error
        tab = self.budget.tabs.get(item.slug)
        if tab and is_final(error) and not tab.error:
            await self.save_tab(item.slug, tab.model_copy(update={"error": error.to_dict()}))
        held_back = isinstance(error, NotSent) and not (tab and tab.record.sends)
        return Verdict("not_sent" if held_back else "failed", error=error)

    async def _saved(self, item: Item) -> Row | None:
        row: Row | None = (
            await self.off_loop(self.archive.answer, item.slug) if item.slug in self.answered else None
        )
        if row:  # the last try may have been killed between these two files
            await self.off_loop(self.archive.note_sighting, item.slug, row, self.client.account)
        return row

    async def _reused(self, item: Item) -> Row | None:
        if not self.reuse_since or self._has_job(item.slug):
            return None
        account = self.client.account
        row: Row | None = await self.off_loop(self.archive.reusable, item.slug, account, self.reuse_since)
        if row:
            await self.off_loop(self.archive.save_answer, item.slug, row, account)
        return row

    async def _bought(self, item: Item) -> Row:
        slug = item.slug
        if slug in self.budget.tabs and (error := self.budget.tabs[slug].error):
            raise JobError.from_dict(error)
        store = _TabStore(self, slug)
        job = self.client.job(
            RESEARCH, item.request, self.waiting_options, store=store, on_notice=self.on_notice
        )
        await job.start()
        result = await job.run()

        tab = self.budget.tabs[slug]
        repriced = not result.credits_estimated and result.credits_used != tab.price
        if repriced:
            tab = tab.model_copy(update={"price": result.credits_used})
            self.budget.book(slug, tab)
        row = blank_row(item, "answered")
        row.answer, row.sources, row.sources_complete = result.answer, result.sources, result.sources_complete
        row.partial, row.job_id, row.credits = result.partial, result.job_id, tab.credits
        row.answered_at = datetime.fromtimestamp(self.client.http.clock.now(), UTC)
        await self.off_loop(self.archive.save_answer, slug, row, self.client.account)
        if repriced:
            await self.save_tab(slug, tab)
        return row

    async def save_tab(self, slug: str, tab: Tab) -> None:
        def save() -> None:
            self.lease.check()
            self.archive.save_tab(slug, tab)

        self.budget.book(slug, tab)  # first, so that no other send is approved on the same credits
        await self.off_loop(save)


@dataclass(slots=True)
class _TabStore:
    """The engine saves a record before each paid send, which is where the budget has its say."""

    runner: Runner
    slug: str

    async def load(self) -> JobRecord | None:
        tab = self.runner.budget.tabs.get(self.slug)
        return tab.record if tab else None

    async def save(self, record: JobRecord) -> None:
        budget = self.runner.budget
        tab = budget.tabs.get(self.slug)
        if record.sends > (tab.record.sends if tab else 0):
            budget.approve(self.slug)
        price = record.credits or (tab.price if tab and tab.record.sends else budget.price)
        await self.runner.save_tab(self.slug, Tab(record=record, price=price))


def blank_row(item: Item, status: Status) -> Row:
    options = {name: value for name, value in item.request.items() if name != "query"}
    return Row(id=item.id, question=item.request["query"], options=options, status=status)


def is_final(error: JobError) -> bool:
    """Whether the question itself is at fault, so that resuming should not send it again."""
    refused = isinstance(error, RequestRefused) and not error.retryable
    return (refused or is_permanent_failure(error)) and error.code not in (*HALTING_CODES, "not_found")
