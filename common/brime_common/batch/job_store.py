"""One question's store for the engine. This is where the budget and the throttle have their say."""

from typing import TYPE_CHECKING, Any

from brime_common.batch.stored import Item, JobEntry
from brime_common.engine.store import JobRecord, Outcome, Store
from brime_common.errors import JobError

if TYPE_CHECKING:
    from brime_common.batch.runner import Runner


class GiveWay(Exception):
    """Fewer jobs may now be in flight, so this one goes back into the queue before it sends again."""


class QuestionStore(Store):
    def __init__(self, runner: "Runner", item: Item) -> None:
        self._runner = runner
        self._item = item
        self._slug = item.slug

    async def load(self) -> JobRecord | None:
        entry = self._runner.entries.get(self._slug)
        return entry.record if entry else None

    async def load_outcome(self) -> Outcome | None:
        error = self._runner.failed_for_good(self._slug)
        return Outcome(error=error) if error else None

    async def before_send(self, record: JobRecord) -> None:
        runner, before = self._runner, self._runner.entries.get(self._slug)
        runner.require_sending()
        if before and len(runner.working) > runner.throttle.limit:
            runner.working.discard(self._slug)
            raise GiveWay
        spent = runner.budget.credits.get(self._slug, 0.0)
        runner.budget.approve(self._item, record.spent)  # at once, so that no other send gets these credits
        runner.throttle.sent(self._slug)
        try:
            await self._write(record)
            if record.sends > max(before.record.sends if before else 0, 1):
                # The name counts this send even if a power cut empties the files.
                name = f"jobs/{self._slug}.{record.sends}.json"
                await runner.off_loop(runner.store.save, name, runner.entries[self._slug])
        except JobError:
            runner.budget.book(self._item, spent)
            raise

    async def save(self, record: JobRecord) -> None:
        self._runner.budget.book(self._item, record.spent)
        await self._write(record)

    async def after_failure(self, record: JobRecord, error: JobError) -> None:
        self._runner.throttle.failed(self._slug, error)
        await self.save(record)

    async def save_outcome(self, record: JobRecord, outcome: Outcome) -> None:
        """The runner saves a result, since failing to must fail the question."""
        repriced = record.spent != self._runner.budget.credits.get(self._slug)
        self._runner.budget.book(self._item, record.spent)
        if outcome.error or repriced:
            await self._write(record, outcome.error)

    async def _write(self, record: JobRecord, error: dict[str, Any] | None = None) -> None:
        runner = self._runner
        entry = runner.entries[self._slug] = JobEntry(record=record, error=error, try_id=runner.try_id)
        try:
            await runner.off_loop(runner.store.save, f"jobs/{self._slug}.json", entry)
        except JobError as failure:
            runner.halt_if_general(failure)
            raise
