"""Brime's search and extract. Request options keep the API's names, and `str` in a type is for a template."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import Any

from brime_airflow.compat import Context, XComArg
from brime_airflow.hooks import BrimeHook
from brime_airflow.operators.base import ServiceOperator
from brime_airflow.payload import WAIT_FIELDS, Payload
from brime_airflow.reporting import TaskLog
from brime_common import InvalidInput
from brime_common.adapter import (
    Duration,
    ExtractOptions,
    Follow,
    IncludeAnswer,
    SearchDepth,
    SearchOptions,
    TimeRange,
    Topic,
    checked_keywords,
)

# On any operator, the API's names say when it is scheduled.
RENAMED = {"start_date": "published_from", "end_date": "published_until"}


class BrimeSearchOperator(ServiceOperator):
    """Search the web. Returns `results`, `answer` and `credits_used` as a dict.

    Args:
        query: What to search for.
        depth: How thoroughly to search.
        topic: What kind of sources to search.
        max_results: The most results, up to 20.
        time_range: How recent the results must be.
        published_from, published_until: The first and last day of publication, as a date or a time.
        include_answer: Add a short answer.
        include_images: Add images.
        domains, exclude_domains: Search only these sites, or all but these.
        brime_conn_id: The connection.
        deferrable: Wait in a triggerer, and hold no worker. By default `[operators] default_deferrable`.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `BrimeResearchOperator`.
    """

    kind = "search"
    request_fields = ("query", *(RENAMED.get(name, name) for name in SearchOptions.__annotations__))
    template_fields: Sequence[str] = (*request_fields, *WAIT_FIELDS, "brime_conn_id")

    def __init__(
        self,
        *,
        query: str | XComArg,
        depth: SearchDepth | str | None = None,
        topic: Topic | str | None = None,
        max_results: int | str | None = None,
        time_range: TimeRange | str | None = None,
        published_from: date | str | None = None,
        published_until: date | str | None = None,
        include_answer: IncludeAnswer | str | None = None,
        include_images: bool | str | None = None,
        domains: Sequence[str] | XComArg | None = None,
        exclude_domains: Sequence[str] | XComArg | None = None,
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

    def keywords(self, context: Context) -> dict[str, Any]:
        keywords = super().keywords(context)
        for theirs, ours in RENAMED.items():
            try:
                keywords |= checked_keywords(SearchOptions, {theirs: keywords.pop(ours, None)})
            except InvalidInput as error:
                raise InvalidInput(str(error).replace(theirs, ours)) from None
        return keywords


class BrimeExtractOperator(ServiceOperator):
    """Read any number of pages. Returns `results`, the URLs that `failed`, and `credits_used` as a dict.

    Args:
        urls: The pages.
        include_metadata: Add each page's title, author and the like.
        per_url_timeout_ms: How long the service may take over one page.
        brime_conn_id: The connection.
        deferrable: Wait in a triggerer, and hold no worker. By default `[operators] default_deferrable`.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `BrimeResearchOperator`.
    """

    kind = "extract"
    request_fields = ("urls", *ExtractOptions.__annotations__)
    template_fields: Sequence[str] = (*request_fields, *WAIT_FIELDS, "brime_conn_id")

    def __init__(
        self,
        *,
        urls: Sequence[str] | str | XComArg,
        include_metadata: bool | str | None = None,
        per_url_timeout_ms: int | str | None = None,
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

    def deliver(self, context: Context, payload: Payload, result: dict[str, Any], spent: float = 0) -> Any:
        log = TaskLog(self.log)
        for page in result["failed"]:
            log.warning(f"Could not read {page['url']} [{page['error']['code']}]")
        return super().deliver(context, payload, result, spent)
