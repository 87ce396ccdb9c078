"""The base of every operator.

A try starts in `execute` and, after each deferral, goes on in `execute_complete`. Both end in one of three
ways: they defer, they `deliver` a result, or they raise an error that `_running` reports.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

from brime_airflow import compat
from brime_airflow.backfill import skip_past_run
from brime_airflow.compat import BaseOperator, Context
from brime_airflow.deferral import defer, is_deferrable, payload_of, raise_if_failed
from brime_airflow.failures import ERROR_XCOM_KEY, as_job_error, failure, timeout_failure
from brime_airflow.hooks import hook_for
from brime_airflow.payload import WAIT_FIELDS, Event, Payload, new_payload
from brime_airflow.reporting import TaskLog, report_success
from brime_airflow.state import TaskState
from brime_airflow.stores import WorkerStore
from brime_airflow.templates import TEXT_PARAMETERS, Renderer, settings
from brime_common import InvalidInput, JobError, JobRecord, NotSent
from brime_common.adapter import Job, checked, drive, job_kind, split_options


class ServiceOperator(BaseOperator):
    """Buys one job. A subclass lists its parameters, and names those that make up its request."""

    kind: ClassVar[str]
    conn_field: ClassVar[str] = "brime_conn_id"
    request_fields: ClassVar[tuple[str, ...]]
    ui_color = "#d6ecf3"

    deferrable: bool
    wait_for_completion = True
    allow_backfill: bool | str | None = True  # a parameter only where research is bought
    _with_gaps: tuple[str, ...] = ()  # parameters whose template wrote "None" into their text

    def set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Takes the `locals()` of a subclass's `__init__`. None stays None: the core has the defaults."""
        for name, value in parameters.items():
            if name not in ("self", "kwargs", "__class__"):
                setattr(self, name, value)
        self.deferrable = is_deferrable(parameters["deferrable"])

    # What Airflow calls, in this order.

    def _do_render_template_fields(
        self,
        parent: Any,
        template_fields: Iterable[str],
        context: Context,
        jinja_env: Any,
        seen_oids: set[int],
    ) -> None:
        for name in template_fields:
            value = getattr(parent, name)
            if parent is not self or name in ("op_args", "op_kwargs") or not _is_plain_data(value):
                super()._do_render_template_fields(parent, [name], context, jinja_env, seen_oids)
                continue
            renderer = Renderer(self, context, jinja_env, seen_oids)
            setattr(self, name, renderer.render(value, as_text=name in TEXT_PARAMETERS))
            if renderer.has_gap:
                self._with_gaps += (name,)

    if compat.AIRFLOW < (3, 0):

        def pre_execute(self, context: Any) -> None:
            if compat.resumes_too_late(context):
                with self._running(context):
                    raise compat.exceptions.AirflowTaskTimeout
            super().pre_execute(context)

    def execute(self, context: Context) -> Any:
        with self._running(context):
            allow_backfill = settings(self, ["allow_backfill"])
            if not checked(dict[str, bool], allow_backfill).get("allow_backfill"):
                skip_past_run(context)
            if gaps := self._with_gaps:
                raise InvalidInput(f"{gaps[0]}: its template has a value of None, as from a null Param")
            return self.begin(context)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        if compat.resumes_an_earlier_try(context, ERROR_XCOM_KEY):
            return self.execute(context)
        with self._running(context):
            return super().resume_execution(next_method, next_kwargs, context)

    def execute_complete(self, context: Context, event: Event, awaited: dict[str, Any] | None = None) -> Any:
        payload = payload_of(self, event, awaited)
        if "result" in event:
            return self.deliver(context, payload, event["result"], event.get("record", {}).get("spent", 0))
        return self.resume(context, payload, event)

    # The steps of a try. The batch operator has its own `begin` and `resume`.

    def keywords(self, context: Context) -> dict[str, Any]:
        """The request and the waiting options, as the user gave them."""
        return settings(self, (*self.request_fields, *WAIT_FIELDS))

    def check(self, request: dict[str, Any]) -> None:
        """Raise `InvalidInput` for what the core cannot know to be wrong."""

    def secrets(self) -> dict[str, Any]:
        """The part of the request that stays on the worker."""
        return {}

    def begin(self, context: Context) -> Any:
        kind = job_kind(self.kind)
        given, options = split_options(self.keywords(context))
        request = kind.request(given) if self.wait_for_completion else kind.request_for_id(given)
        self.check(request)
        payload = new_payload(
            self, self.kind, getattr(self, self.conn_field), kind.identity(request), options
        )
        store = WorkerStore(self._state, payload)
        with self._job(payload, store) as job:
            store.begin()
            drive(job.start())
            if self.deferrable and not self.wait_for_completion and job.record.job_id:
                drive(job.look())  # an earlier try's job may have failed since
            return self._advance(context, payload, job, store)

    def resume(self, context: Context, payload: Payload, event: Event) -> Any:
        """After an event without a result."""
        store = WorkerStore(self._state, payload)
        if "record" in event:
            with suppress(NotSent):  # a store that fails must not hide the event's own error
                store.take_over(JobRecord.model_validate(event["record"]))
        raise_if_failed(event)
        with self._job(payload, store, JobRecord.model_validate(event["record"])) as job:
            drive(job.resume())
            return self._advance(context, payload, job, store)

    def deliver(self, context: Context, payload: Payload, result: dict[str, Any], spent: float = 0) -> Any:
        """End in success. What this returns goes to XCom."""
        report_success(self, context, payload, result, spent)
        self._state.discard()
        return result

    def _advance(self, context: Context, payload: Payload, job: Job[Any], store: WorkerStore) -> Any:
        if self.deferrable:
            result = drive(job.run_until_waiting())
        elif self.wait_for_completion:
            result = drive(job.run())
        else:
            result = getattr(drive(job.submit()), "result", None)  # research may be answered inline

        record = job.record
        if record.job_id and not self.wait_for_completion:
            receipt = {"job_id": record.job_id, "request_id": record.request_id, "attempts": record.sends}
            self.deliver(context, payload, receipt | {"credits_used": record.credits}, record.spent)
            return record.job_id
        if result is not None:
            return self.deliver(context, payload, result.model_dump(mode="json"), record.spent)

        if store.record != record:
            store.write(record)  # the trigger goes on from there
        payload = {**payload, "state": store.address, "submit_only": not self.wait_for_completion}
        return defer(self, "JobTrigger", payload, record.model_dump())

    @contextmanager
    def _job(
        self, payload: Payload, store: WorkerStore, record: JobRecord | None = None
    ) -> Iterator[Job[Any]]:
        log = TaskLog(self.log)
        with hook_for(payload).get_conn() as client:
            yield client.job(
                job_kind(self.kind),
                (payload["request"] or {}) | self.secrets(),
                {"idempotency_key": self._state.key()} | payload["options"],
                store=store,
                record=record,
                on_event=log.event,
                on_notice=log.notice,
            )

    @contextmanager
    def _running(self, context: Context) -> Iterator[None]:
        self._state = TaskState(context)
        self._state.clean_up_after(self)
        try:
            yield
        except compat.TIMEOUTS:
            raise timeout_failure(self, context, self.kind, self._state.job_id()) from None
        except (JobError, InvalidInput) as cause:
            error = as_job_error(cause)
            if error.code == "submit_uncertain":
                error.remedy += " Clearing this task also submits it again."
                self._state.discard()
            raise failure(self, context, self.kind, error, error.retryable) from cause.__cause__


def _is_plain_data(value: object) -> bool:
    return type(value) in (str, list, tuple, dict)
