"""The base of every operator that buys one job."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import brime_common
from brime_airflow.base import WAIT_FIELDS, ServiceTask
from brime_airflow.progress import ProgressLog
from brime_airflow.store import TaskMemory, TaskStore
from brime_airflow.work import Outcome, Work, hook_for, job_kind
from brime_common.http.blocking import drive

if TYPE_CHECKING:
    from airflow.sdk import Context

    from brime_common import JobError, JobRecord
    from brime_common.engine.job import Job


class JobOperator(ServiceTask):
    """A subclass states its `kind` and names the attributes that make up its request."""

    request_fields: ClassVar[tuple[str, ...]]
    wait_for_completion = True

    def keywords(self, context: Context) -> dict[str, Any]:
        """The request and the waiting options, as the user gave them."""
        return self.settings((*self.request_fields, *WAIT_FIELDS))

    def secrets(self) -> dict[str, Any]:
        """The part of the request that stays on the worker."""
        return {}

    def begin(self, context: Context) -> Any:
        from brime_common.engine.options import split_options

        kind = job_kind(self.kind)
        fields, options = split_options(self.keywords(context))
        request = kind.request(fields) if self.wait_for_completion else kind.request_for_id(fields)
        work = self.new_work(kind.identity(request), options)
        store = TaskStore(context, work)
        with self._job(work, store) as job:
            drive(job.start())
            return self._advance(context, work, job, store)

    def take_note(self, context: Context, work: Work, outcome: Outcome) -> None:
        if "record" in outcome:
            drive(TaskStore(context, work).save(brime_common.JobRecord.model_validate(outcome["record"])))

    def resume(self, context: Context, work: Work, outcome: Outcome) -> Any:
        store = TaskStore(context, work)
        store.saved = brime_common.JobRecord.model_validate(outcome["record"])
        with self._job(work, store, store.saved) as job:
            return self._advance(context, work, job, store)

    def running_job_id(self, context: Context) -> str | None:
        record = TaskMemory(context).last_set()
        return record["job_id"] if record else None

    def deliver(self, context: Context, work: Work, result: dict[str, Any]) -> Any:
        TaskMemory(context).forget_on_clear()
        return super().deliver(context, work, result)

    def fail(self, context: Context, error: JobError, exception: BaseException) -> NoReturn:
        memory = TaskMemory(context)
        if error.code == "submit_uncertain":
            error.remedy += " Clearing this task also submits it again."
            memory.forget_on_clear()
        elif (record := memory.last_set()) and not (record["job_id"] or record["in_doubt"]):
            memory.forget_on_clear()  # there is nothing to reattach to
        super().fail(context, error, exception)

    @contextmanager
    def _job(self, work: Work, store: TaskStore, record: JobRecord | None = None) -> Iterator[Job[Any]]:
        progress = ProgressLog(self.log)
        with hook_for(work).get_conn() as client:
            yield client.job(
                job_kind(self.kind),
                (work["request"] or {}) | self.secrets(),
                {"idempotency_key": store.memory.key} | work["options"],
                store=store,
                record=record,
                on_event=progress.event,
                on_notice=progress.notice,
            )

    def _advance(self, context: Context, work: Work, job: Job[Any], store: TaskStore) -> Any:
        if self.deferrable:
            result = drive(job.run_until_waiting())
        else:
            result = drive(job.run() if self.wait_for_completion else job.submit())
        if result is not None:
            return self.deliver(context, work, result.model_dump(mode="json"))

        record = job.record
        if self.wait_for_completion or not record.job_id:
            if store.saved is None:  # an inline call, which only the trigger will send
                drive(store.save(record))
            self.hand_over("JobTrigger", work, record.model_dump())
        receipt = {"job_id": record.job_id, "request_id": record.request_id, "attempts": record.sends}
        self.deliver(context, work, receipt | {"credits_used": record.credits})
        return record.job_id
