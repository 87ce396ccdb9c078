"""`@task.brime_research`."""

from __future__ import annotations

import asyncio
import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from brime_airflow.compat import (
    AIRFLOW,
    Context,
    DecoratedOperator,
    TaskDecorator,
    XComArg,
    determine_kwargs,
    task_decorator_factory,
)
from brime_airflow.operators import BrimeResearchOperator
from brime_common.adapter import Depth, Duration, Extractor, Fields, Follow, TimeRange, Topic, arguments


class BrimeResearchDecoratedOperator(DecoratedOperator, BrimeResearchOperator):
    """The function runs once for each try. What it returns is text, never a template."""

    custom_operator_name = "@task.brime_research"
    template_fields: Sequence[str] = (
        *DecoratedOperator.template_fields,
        *(name for name in BrimeResearchOperator.template_fields if name != "query"),
    )
    if AIRFLOW == (3, 0):
        xcom_push = None  # its DecoratedOperator reads this attribute, which its BaseOperator lacks

    def __init__(self, **kwargs: Any) -> None:
        kwargs["query"] = ""  # the function gives it
        super().__init__(**kwargs)

    def keywords(self, context: Context) -> dict[str, Any]:
        offered = copy.copy(context)
        offered.update(self.op_kwargs)  # type: ignore[typeddict-item]
        wanted = determine_kwargs(self.python_callable, self.op_args, offered)
        asked = self.python_callable(*self.op_args, **{**wanted, **self.op_kwargs})
        if inspect.iscoroutine(asked):
            asked = asyncio.run(asked)
        return super().keywords(context) | (dict(asked) if isinstance(asked, Mapping) else {"query": asked})


def brime_research_task(
    python_callable: Callable[..., Any] | None = None,
    *,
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
    wait_for_completion: bool | None = None,
    allow_backfill: bool | str | None = None,
    brime_conn_id: str | None = None,
    deferrable: bool | None = None,
    follow: Follow | str | None = None,
    poll_interval: Duration | str | None = None,
    max_poll_interval: Duration | str | None = None,
    wait_timeout: Duration | str | None = None,
    max_attempts: int | str | None = None,
    accept_partial: bool | str | None = None,
    idempotency_key: str | None = None,
    multiple_outputs: bool = False,
    **kwargs: Any,
) -> TaskDecorator:
    """Research what the function returns: a question, or a mapping with `query` and other options.

    Args:
        python_callable: The function, which may be `async`.
        fields, extractor, depth, max_rounds, topic, max_results, time_range, fast, scrape, query_gen,
            wait_for_completion, allow_backfill, brime_conn_id, deferrable, follow, poll_interval,
            max_poll_interval, wait_timeout, max_attempts, accept_partial, idempotency_key: As for
            `BrimeResearchOperator`.
        multiple_outputs: Push each key of the result to XCom. The function's annotation does not imply it.
    """
    # One that is left at None must stay out, or it would hide the DAG's `default_args`.
    given = arguments(locals(), "python_callable", "kwargs")
    return task_decorator_factory(
        python_callable,
        decorated_operator_class=BrimeResearchDecoratedOperator,
        **{name: value for name, value in given.items() if value is not None},
        **kwargs,
    )
