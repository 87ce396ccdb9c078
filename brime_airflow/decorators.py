"""`@task.brime_research`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk.bases.decorator import DecoratedOperator, task_decorator_factory

from brime_airflow.operators import BrimeResearchOperator

if TYPE_CHECKING:
    from airflow.sdk import Context
    from airflow.sdk.bases.decorator import TaskDecorator


class BrimeResearchDecoratedOperator(DecoratedOperator, BrimeResearchOperator):
    """The function runs once for each try. What it returns is text, never a template."""

    custom_operator_name = "@task.brime_research"
    template_fields: Sequence[str] = (
        *DecoratedOperator.template_fields,
        *(name for name in BrimeResearchOperator.template_fields if name != "query"),
    )

    def __init__(self, **kwargs: Any) -> None:
        kwargs["query"] = ""  # the function gives it
        super().__init__(**kwargs)

    def keywords(self, context: Context) -> dict[str, Any]:
        arguments = {**self.determine_kwargs({**context, **self.op_kwargs}), **self.op_kwargs}
        asked = self.python_callable(*self.op_args, **arguments)
        return super().keywords(context) | (dict(asked) if isinstance(asked, Mapping) else {"query": asked})


def brime_research_task(
    python_callable: Callable[..., Any] | None = None, *, multiple_outputs: bool = False, **kwargs: Any
) -> TaskDecorator:
    """Research what the function returns: a question, or a mapping with `query` and other options.

    Takes the arguments of `BrimeResearchOperator`, but for `query`.
    """
    return task_decorator_factory(
        python_callable,
        multiple_outputs=multiple_outputs,  # not inferred: the annotation describes the request
        decorated_operator_class=BrimeResearchDecoratedOperator,
        **kwargs,
    )
