"""Many questions in one task. The trigger, or else the worker, fetches the answers; the worker reads them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from brime_airflow.compat import Context, ObjectStoragePath, XComArg, exceptions
from brime_airflow.deferral import defer, raise_if_failed
from brime_airflow.hooks import BrimeHook, hook_for
from brime_airflow.links import REPORT_XCOM_KEY, ReportLink, report_link
from brime_airflow.operators.base import ServiceOperator
from brime_airflow.operators.research import RESEARCH_FIELDS
from brime_airflow.payload import WAIT_FIELDS, Event, Payload, new_payload
from brime_airflow.reporting import TaskLog
from brime_airflow.storage import address_of, is_location, open_batch, open_file, open_path, with_connection
from brime_airflow.templates import plain_fields, settings
from brime_common import BatchIncomplete, InvalidInput
from brime_common.adapter import (
    Depth,
    Duration,
    Extractor,
    Fields,
    Follow,
    TimeRange,
    Tolerance,
    Topic,
    background,
    fingerprint,
)

Location = str | os.PathLike[str] | ObjectStoragePath | XComArg

BATCH_FIELDS = (
    *("run", "template", "column", "fields", "tolerance"),
    *("concurrency", "max_credits", "reuse_for", "allow_failures", "retry_failed"),
)


class BrimeResearchBatchOperator(ServiceOperator):
    """Answer a list or a file of questions into a folder under `result_path`, with a report of what changed.

    Returns only the manifest: counts, credits, the digest and the paths of the files.

    Args:
        questions: Questions, rows for a `template`, or a file's path or URL. An empty list skips the task.
        result_path: A folder or a URL. `s3://conn_id@bucket/path` takes its credentials from that connection.
        run: The run's subfolder. By default it is named after the DAG run and the task.
        template: Makes a question of each row, as in "Who runs {company}?".
        column: The file's question column.
        fields: Typed values to ask for, such as `{"ceo": "text"}`, or a flat Pydantic model.
        extractor: Your own function from a result to those values, in place of our parser.
        tolerance: How far a field may move without counting as changed, such as `{"price": "5%"}`.
        concurrency: The most jobs in flight. By default it adapts to the service.
        max_credits: The most that the run may cost, across retries.
        reuse_for: Take an earlier run's answer, at no cost, if it is this recent.
        allow_failures: Succeed although questions are unanswered: True, or the most that may be.
        retry_failed: When the run resumes, ask the questions that failed for good again.
        report_url: Where `result_path` is served over HTTP. Gives the task a "Report" link.
        depth, max_rounds, topic, max_results, time_range, fast, scrape, query_gen: The defaults for every
            question, as for `BrimeResearchOperator`.
        allow_backfill: Buy today's research for a backfill or an overtaken run too, instead of skipping.
        brime_conn_id: The connection.
        deferrable: Fetch in a triggerer, and hold no worker. By default `[operators] default_deferrable`.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial: The waiting
            options of each question, as for `BrimeResearchOperator`.
        idempotency_key: Refused, since each question has its own.
    """

    kind = "batch"
    request_fields = (*BATCH_FIELDS, *RESEARCH_FIELDS)
    template_fields: Sequence[str] = (
        *("questions", "result_path", *request_fields, *WAIT_FIELDS),
        *("report_url", "allow_backfill", "brime_conn_id"),
    )
    operator_extra_links = (ReportLink(),)

    questions: Any
    result_path: Any
    max_credits: Any
    extractor: Extractor | None
    brime_conn_id: str

    def __init__(
        self,
        *,
        questions: Iterable[str | Mapping[str, Any]] | Location,
        result_path: Location,
        run: str | int | None = None,
        template: str | None = None,
        column: str | None = None,
        fields: Fields | XComArg | str | None = None,
        extractor: Extractor | None = None,
        tolerance: Tolerance | XComArg | str | None = None,
        concurrency: int | str | None = None,
        max_credits: float | str | None = None,
        reuse_for: Duration | str | None = None,
        allow_failures: bool | int | str | None = None,
        retry_failed: bool | str | None = None,
        report_url: str | None = None,
        depth: Depth | str | None = None,
        max_rounds: int | str | None = None,
        topic: Topic | str | None = None,
        max_results: int | str | None = None,
        time_range: TimeRange | str | None = None,
        fast: bool | str | None = None,
        scrape: bool | str | None = None,
        query_gen: bool | str | None = None,
        allow_backfill: bool | str = False,
        brime_conn_id: str = BrimeHook.default_conn_name,
        deferrable: bool | None = None,
        follow: Follow | str | None = None,
        poll_interval: Duration | str | None = None,
        max_poll_interval: Duration | str | None = None,
        wait_timeout: Duration | str | None = None,
        max_attempts: int | str | None = None,
        accept_partial: bool | str | None = None,
        idempotency_key: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.set_parameters(locals())
        self.fields = plain_fields(fields)
        self._has_cap = max_credits is not None
        if report_url is None:
            self.operator_extra_links = ()  # type: ignore[assignment]

    def begin(self, context: Context) -> Any:
        from brime_common.adapter import Batch  # slow to import, and only a batch needs it

        questions, address = self._questions(), address_of(self.result_path, "result_path")
        if isinstance(questions, list) and not questions:
            raise exceptions.AirflowSkipException("There are no questions to ask.")
        ti, request = context["ti"], fingerprint(address)
        run = self._state.begin(request).get("value") or _run_name(context, self._state.key(address))
        keywords = {"run": run} | self.keywords(context)
        owner = f"{ti.dag_id}.{ti.task_id}[{ti.map_index}]"
        # Making a batch checks all of its input.
        batch = Batch(
            questions,
            open_path(address),
            **keywords,
            extractor=self.extractor,
            owner=owner,
            logical_run=ti.run_id,
        )
        self._link(batch.options["run"])  # checks `report_url`
        payload = new_payload(self, self.kind, self.brime_conn_id, None, {})
        hook_for(payload).get_conn().close()  # checks the connection before anything is written
        payload["request"] = {"result_path": address, **batch.save()}
        payload["options"] = {}  # they are among the batch's own arguments
        if keywords["run"] == run:  # a clear would derive another name
            self._state.write(request, run)
        if self.deferrable:
            defer(self, "BatchTrigger", payload, None)

        client, log = hook_for(payload).get_async_conn(), TaskLog(self.log)

        async def fetch(_: object) -> None:
            async with client:
                await batch.fetch(client, log.event, log.notice)

        background.run(fetch)
        return self._read(context, payload)

    def resume(self, context: Context, payload: Payload, event: Event) -> Any:
        raise_if_failed(event)
        return self._read(context, payload)

    def keywords(self, context: Context) -> dict[str, Any]:
        if self._has_cap and str(self.max_credits).strip() == "None":
            raise InvalidInput(
                "max_credits: rendered as None, as from a null Param, which would lift the cap"
            )
        return super().keywords(context)

    def _questions(self) -> Any:
        if is_location(given := self.questions):
            return open_file(address_of(given, "questions"))
        # The output of a mapped task is read lazily, and can be read here only.
        return list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping) else given

    def _read(self, context: Context, payload: Payload) -> Any:
        batch, address = open_batch(payload, self.extractor), (payload["request"] or {})["result_path"]
        try:
            manifest = batch.read(TaskLog(self.log).warning).model_dump(mode="json")
        except BatchIncomplete as error:
            error.manifest = with_connection(error.manifest, address)
            self._publish_link(context, batch.options["run"])
            raise
        self._publish_link(context, batch.options["run"])
        return self.deliver(context, payload, with_connection(manifest, address))

    def _link(self, run: str) -> str | None:
        report_url = settings(self, ["report_url"]).get("report_url")
        return report_link(report_url, run) if report_url else None

    def _publish_link(self, context: Context, run: str) -> None:
        self.report_link = self._link(run)
        if self.report_link:
            context["ti"].xcom_push(REPORT_XCOM_KEY, self.report_link)


def _run_name(context: Context, key: str) -> str:
    """Readable in a listing, and valid on any file system."""
    ti = context["ti"]
    words = re.findall(r"[A-Za-z0-9]+", f"{ti.run_id} {ti.task_id}")
    return f"{'-'.join(words)[:120]}-{key[:12]}".lstrip("-")
