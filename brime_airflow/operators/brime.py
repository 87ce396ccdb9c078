"""Brime's calls. Request options keep the API's names."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from brime_airflow.base import WAIT_FIELDS, ServiceTask
from brime_airflow.hooks import BrimeHook
from brime_airflow.operators.job import JobOperator
from brime_airflow.progress import ProgressLog
from brime_airflow.store import TaskMemory
from brime_airflow.work import Work, job_kind

if TYPE_CHECKING:
    from airflow.sdk import Context, XComArg

RESEARCH_FIELDS = ("depth", "max_rounds", "topic", "max_results", "time_range", "fast", "scrape", "query_gen")


class BrimeTask(ServiceTask):
    conn_field = "brime_conn_id"

    def __init__(self, *, brime_conn_id: str = BrimeHook.default_conn_name, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.brime_conn_id = brime_conn_id


class ResearchTask(BrimeTask):
    """The options of a question, asked alone or in a batch."""

    def __init__(
        self,
        *,
        depth: str | None = None,
        max_rounds: int | str | None = None,
        topic: str | None = None,
        max_results: int | str | None = None,
        time_range: str | None = None,
        fast: bool | str | None = None,
        scrape: bool | str | None = None,
        query_gen: bool | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.depth = depth
        self.max_rounds = max_rounds
        self.topic = topic
        self.max_results = max_results
        self.time_range = time_range
        self.fast = fast
        self.scrape = scrape
        self.query_gen = query_gen


class BrimeResearchOperator(ResearchTask, JobOperator):
    """Ask a question. Returns `answer`, `sources`, `credits_used` and the rest of the result as a dict.

    With `wait_for_completion=False` it starts deep research and returns the job id, for a
    `BrimeResearchSensor`.
    """

    kind = "research"
    request_fields = ("query", *RESEARCH_FIELDS)
    template_fields: Sequence[str] = (*request_fields, *WAIT_FIELDS, "brime_conn_id")

    def __init__(self, *, query: str | XComArg, wait_for_completion: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query = query
        self.wait_for_completion = wait_for_completion


class BrimeSearchOperator(BrimeTask, JobOperator):
    """Search the web. Returns `results`, `answer` and `credits_used` as a dict."""

    kind = "search"
    request_fields = (
        "query",
        "depth",
        "topic",
        "max_results",
        "time_range",
        "include_answer",
        "include_images",
        "domains",
        "exclude_domains",
    )
    template_fields: Sequence[str] = (
        *request_fields,
        "published_from",
        "published_until",
        *WAIT_FIELDS,
        "brime_conn_id",
    )

    def __init__(
        self,
        *,
        query: str | XComArg,
        depth: str | None = None,
        topic: str | None = None,
        max_results: int | str | None = None,
        time_range: str | None = None,
        published_from: date | str | None = None,
        published_until: date | str | None = None,
        include_answer: bool | str | None = None,
        include_images: bool | str | None = None,
        domains: Sequence[str] | XComArg | None = None,
        exclude_domains: Sequence[str] | XComArg | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.query = query
        self.depth = depth
        self.topic = topic
        self.max_results = max_results
        self.time_range = time_range
        self.published_from = published_from
        self.published_until = published_until
        self.include_answer = include_answer
        self.include_images = include_images
        self.domains = domains
        self.exclude_domains = exclude_domains

    def keywords(self, context: Context) -> dict[str, Any]:
        # The API's names are taken: on any operator they say when it is scheduled.
        dates = {"start_date": self.published_from or None, "end_date": self.published_until or None}
        return super().keywords(context) | dates


class BrimeExtractOperator(BrimeTask):
    """Read any number of pages. Returns `results`, the URLs that `failed`, and `credits_used` as a dict."""

    kind = "extract"
    request_fields = ("urls", "include_metadata", "per_url_timeout_ms")
    template_fields: Sequence[str] = (*request_fields, *WAIT_FIELDS, "brime_conn_id")

    def __init__(
        self,
        *,
        urls: Sequence[str] | str | XComArg,
        include_metadata: bool | str | None = None,
        per_url_timeout_ms: int | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.urls = urls
        self.include_metadata = include_metadata
        self.per_url_timeout_ms = per_url_timeout_ms

    def begin(self, context: Context) -> Any:
        request = job_kind(self.kind).request(self.settings(self.request_fields))
        options = {"idempotency_key": TaskMemory(context).key} | self.settings(WAIT_FIELDS)
        work = self.new_work(request, options)
        with BrimeHook(self.brime_conn_id).get_conn() as client:
            if self.deferrable:
                self.hand_over("ExtractTrigger", work)
            result = client.extract(**request, **work["options"])
        return self.deliver(context, work, result.model_dump(mode="json"))

    def deliver(self, context: Context, work: Work, result: dict[str, Any]) -> Any:
        progress = ProgressLog(self.log)
        for page in result["failed"]:
            progress.notice(f"Could not read {page['url']} [{page['error']['code']}]")
        return super().deliver(context, work, result)
