"""One run of a list of questions, from checking the input to the manifest."""

import asyncio
import os
import random
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from brime_common.batch.archive import Archive
from brime_common.batch.budget import Budget
from brime_common.batch.folder import Folder
from brime_common.batch.lease import BEAT, Lease, Superseded
from brime_common.batch.options import BatchOptions
from brime_common.batch.questions import checked_items
from brime_common.batch.runner import Runner
from brime_common.batch.stored import Manifest
from brime_common.batch.summary import write_summary
from brime_common.engine.client import AsyncClient
from brime_common.engine.options import WaitOptions, checked_keywords, split_options
from brime_common.engine.progress import Listener, Listeners
from brime_common.errors import BatchIncomplete, InvalidInput
from brime_common.services.brime.service import RESEARCH_PRICE

T = TypeVar("T")

STORAGE_THREADS = 16  # of its own, so that a slow store cannot starve a triggerer's other work


@dataclass(frozen=True)
class BatchPlan:
    """What a run would do. All but `questions` count those that ask the same once."""

    questions: int
    distinct: int
    finished: int  # by an earlier try of this run
    reusable: int
    to_send: int  # for the first time
    credits_spent: float
    credits_needed: float  # for those first attempts, at the list price


class Batch:
    """Making one checks all input and sends nothing. It may block, on a long list or a remote store."""

    def __init__(
        self,
        questions: Iterable[str | Mapping[str, Any]],
        result_path: str | os.PathLike[str],
        **keywords: Any,
    ) -> None:
        own = {name: keywords.pop(name) for name in BatchOptions.__annotations__ if name in keywords}
        defaults, waiting = split_options(keywords)
        self.options = checked_keywords(BatchOptions, own)
        self._waiting_options = checked_keywords(WaitOptions, waiting)
        if "idempotency_key" in self._waiting_options:
            raise InvalidInput("idempotency_key: a batch gives each question its own; name the `run` instead")
        self._items = checked_items(questions, defaults)
        self._distinct = list({item.slug: item for item in self._items}.values())
        self._archive = Archive(Folder(result_path, self.options.get("storage_options")), self.options["run"])

    def plan(self, account: str, now: float) -> BatchPlan:
        """Look at the folder without writing to it. Raises if the first attempts would pass the budget."""
        return self._survey(account, now)[0]

    def _survey(self, account: str, now: float) -> tuple[BatchPlan, Budget, set[str]]:
        archive, since = self._archive, self._reuse_since(now)
        answered = archive.answered_slugs()
        with ThreadPoolExecutor(STORAGE_THREADS) as threads:
            slugs = archive.tab_slugs()
            tabs = {
                slug: tab for slug, tab in zip(slugs, threads.map(archive.tab, slugs), strict=True) if tab
            }
            touched = answered | {slug for slug, tab in tabs.items() if tab.record.sends or tab.error}
            fresh = [item.slug for item in self._distinct if item.slug not in touched]
            unsent = set(fresh)
            if since:
                found = threads.map(lambda slug: archive.reusable(slug, account, since) and slug, fresh)
                unsent.difference_update(found)
        budget = Budget(self.options.get("max_credits"), tabs, unsent)
        plan = BatchPlan(
            questions=len(self._items),
            distinct=len(self._distinct),
            finished=sum(item.slug in answered for item in self._distinct),
            reusable=len(fresh) - len(unsent),
            to_send=len(unsent),
            credits_spent=budget.spent,
            credits_needed=len(unsent) * RESEARCH_PRICE,
        )
        if unsent and budget.limit is not None and budget.spent + plan.credits_needed > budget.limit:
            spent = f", on top of {budget.spent:g} already spent" if budget.spent else ""
            raise InvalidInput(
                f"max_credits: {len(unsent):,} questions need {plan.credits_needed:g} credits{spent}, "
                f"which is more than {budget.limit:g}. Nothing was sent."
            )
        return plan, budget, answered

    def _reuse_since(self, now: float) -> datetime | None:
        reuse_for = self.options.get("reuse_for")
        return datetime.fromtimestamp(now - reuse_for, UTC) if reuse_for else None

    async def run(
        self, client: AsyncClient, on_progress: Listener | None = None, on_notice: Listener | None = None
    ) -> Manifest:
        self._threads = ThreadPoolExecutor(STORAGE_THREADS, "brime-storage")
        lease = Lease(self._archive.folder, self._archive.run)
        try:
            while True:
                await self._take(lease, Listeners(None, on_notice))
                renewing = asyncio.create_task(self._keep(lease))
                try:
                    with suppress(Superseded):  # wait for the other process, then finish what it left
                        return await self._run_held(client, lease, on_progress, on_notice)
                finally:
                    renewing.cancel()
                    with suppress(Exception):  # a lease that stays behind only delays the next try
                        await self._off_loop(lease.release)
        finally:
            self._threads.shutdown(wait=False)

    async def _run_held(
        self, client: AsyncClient, lease: Lease, on_progress: Listener | None, on_notice: Listener | None
    ) -> Manifest:
        now = client.http.clock.now
        started = now()
        _, budget, answered = await self._off_loop(self._survey, client.account, started)
        runner = Runner(
            client,
            self._archive,
            lease,
            budget,
            self._off_loop,
            answered,
            self._reuse_since(started),
            self._waiting_options,
            on_progress,
            on_notice,
        )
        await runner.run(self._distinct, self.options["concurrency"])
        await self._off_loop(lease.check)
        times = [datetime.fromtimestamp(moment, UTC) for moment in (started, now())]
        manifest = await self._off_loop(
            write_summary, self._archive, self._items, runner.verdicts, budget, *times
        )
        if manifest.answered < manifest.questions and not self.options["allow_failures"]:
            raise _incomplete(manifest, runner)
        return manifest

    async def _take(self, lease: Lease, listeners: Listeners) -> None:
        """The lease is a run's first write, so it also proves that the path is writable."""
        try:
            if not await self._off_loop(lease.try_to_take):
                await listeners.notice(f"Waiting for another process that holds run {self._archive.run}")
                while not await self._off_loop(lease.try_to_take):
                    await asyncio.sleep(random.uniform(0, BEAT / 2))  # or two newcomers could meet each time
        except Exception as error:  # each storage backend has its own errors
            where = self._archive.folder.address(self._archive.run)
            raise InvalidInput(f"result_path: cannot write to {where}: {error}") from error

    async def _keep(self, lease: Lease) -> None:
        while True:
            await asyncio.sleep(BEAT)
            with suppress(Exception, Superseded):  # the next check before a send tells whether it is lost
                await asyncio.to_thread(lease.renew)  # not in line behind thousands of answers

    async def _off_loop(self, function: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *args)


def _incomplete(manifest: Manifest, runner: Runner) -> BatchIncomplete:
    errors = [verdict.error for verdict in runner.verdicts.values() if verdict.error]
    halt = runner.budget.halted_by
    codes = ", ".join(f"{count} {code}" for code, count in manifest.errors.items())
    return BatchIncomplete(
        f"{manifest.questions - manifest.answered} of {manifest.questions} questions are unanswered "
        f"({codes}). The rest is saved in {manifest.path}.",
        code=halt.code if halt else "batch_incomplete",
        retryable=halt.retryable if halt else any(error.retryable for error in errors),
        retry_after=max(error.retry_after or 0 for error in errors) or None,
        remedy=halt.remedy if halt else "The report has each cause. Running the same run again resumes it.",
        manifest=manifest.model_dump(mode="json"),
    )
