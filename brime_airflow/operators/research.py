"""Brime's research. Request options keep the API's names, and `str` in a type is for a template."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from brime_airflow.compat import Context, XComArg
from brime_airflow.hooks import BrimeHook
from brime_airflow.operators.base import ServiceOperator
from brime_airflow.payload import WAIT_FIELDS, Payload
from brime_airflow.reporting import TaskLog
from brime_airflow.templates import plain_fields
from brime_common import ResearchResult
from brime_common.adapter import (
    Depth,
    Duration,
    Extractor,
    Fields,
    Follow,
    ResearchOptions,
    TimeRange,
    Topic,
    check_extractor,
    read_values,
)

RESEARCH_FIELDS = tuple(ResearchOptions.__annotations__)


class BrimeResearchOperator(ServiceOperator):
    """Ask a question. Returns `answer`, `sources`, `credits_used` and the rest of the result as a dict.

    Args:
        query: The question.
        fields: Typed values to ask for, such as `{"ceo": "text"}`, or a flat Pydantic model.
        extractor: Your own function from the result to those values, in place of our parser.
        depth: How thoroughly to research.
        max_rounds: The most rounds of searching: up to 3, or up to 8 if deep.
        topic: What kind of sources to search.
        max_results: The most results of each search.
        time_range: How recent the sources must be.
        fast, scrape, query_gen: Brime's options of these names.
        wait_for_completion: With False, start deep research and return its job id, for a
            `BrimeResearchSensor`. A service that answers inline returns the result instead.
        allow_backfill: Buy today's research for a backfill or an overtaken run too, instead of skipping.
        brime_conn_id: The connection.
        deferrable: Wait in a triggerer, and hold no worker. By default `[operators] default_deferrable`.
        follow: "auto" streams and falls back to polling; "stream" and "poll" force one way.
        poll_interval: The first pause between polls. Each next one is 1.5 times as long.
        max_poll_interval: The longest pause between polls.
        wait_timeout: How long to wait for each attempt.
        max_attempts: The most sends that may be charged, in one try of the task.
        accept_partial: Return what research had found when the service ran out of time.
        idempotency_key: Your own name for the purchase, for a service that deduplicates on it.
    """

    kind = "research"
    request_fields = ("query", "fields", *RESEARCH_FIELDS)
    template_fields: Sequence[str] = (*request_fields, *WAIT_FIELDS, "allow_backfill", "brime_conn_id")

    extractor: Extractor | None

    def __init__(
        self,
        *,
        query: str | XComArg,
        fields: Fields | XComArg | str | None = None,
        extractor: Extractor | None = None,
        depth: Depth | str | None = None,
        max_rounds: int | str | None = None,
        topic: Topic | str | None = None,
        max_results: int | str | None = None,
        time_range: TimeRange | str | None = None,
        fast: bool | str | None = None,
        scrape: bool | str | None = None,
        query_gen: bool | str | None = None,
        wait_for_completion: bool = True,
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

    def check(self, request: dict[str, Any]) -> None:
        check_extractor(self.extractor, request.get("fields"))

    def deliver(self, context: Context, payload: Payload, result: dict[str, Any], spent: float = 0) -> Any:
        # Here and not in the trigger, which cannot run an extractor. If that fails, the answer stays stored.
        if fields := (payload["request"] or {}).get("fields"):
            answer = ResearchResult.model_validate(result)
            result = read_values(answer, fields, self.extractor, TaskLog(self.log).warning).model_dump(
                mode="json"
            )
        return super().deliver(context, payload, result, spent)
