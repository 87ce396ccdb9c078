"""Puts the values of an answer on its result, by our reader or by the user's extractor."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from datetime import date
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel

from brime_common.display import one_line
from brime_common.errors import JobError
from brime_common.fields.specs import Fields, Value, field_specs

Extractor: TypeAlias = Callable[[Any], Any]  # from a ResearchResult to a dict or a Pydantic model of values
R = TypeVar("R", bound=BaseModel)

IGNORED = "ignored: the answer sets out none of the fields"
IGNORED_WARNING = (
    "Brime ignored the request for fields, so every value is None and no change can be seen. "
    "Pass extractor= to read the values from the prose."
)


class ExtractorFailed(JobError):
    """The user's extractor raised, or returned no values. `result` is the paid result, without fields."""

    _result: Any = None

    @property
    def result(self) -> Any:
        return self._result


def with_fields(result: R, fields: Fields | None, extractor: Extractor | None = None) -> R:
    """A copy of a research result with `fields`, `field_sources` and `field_problems`.

    It costs nothing and can be repeated. An extractor may block or run an event loop of its own, so call
    this in a thread if one is running.
    """
    if fields is None:
        return result
    from brime_common.fields.reader import read_answer, read_extracted

    specs = field_specs(fields)
    research: Any = result
    if extractor is None:
        readings = read_answer(research.answer, research.sources, specs, cut_off=research.partial)
    else:
        readings = read_extracted(_extracted(research, extractor), research.answer, research.sources, specs)
    problems = {name: reading.problem for name, reading in readings.items() if reading.problem}
    missing = [problem for problem in problems.values() if problem.startswith("missing")]
    if len(missing) == len(specs) and extractor is None and not research.partial:
        problems = dict.fromkeys(specs, IGNORED)
    return result.model_copy(
        update={
            "fields": {name: reading.value for name, reading in readings.items()},
            "field_sources": {name: list(reading.urls) for name, reading in readings.items()},
            "field_problems": problems,
        }
    )


def was_ignored(field_problems: Mapping[str, str] | None) -> bool:
    """Whether the answer ignored the request for fields. One that says "unknown" did not."""
    return IGNORED in (field_problems or {}).values()


def typed_values(values: Mapping[str, Any], fields: Fields) -> dict[str, Value]:
    """Values that have been through JSON, with their dates as dates again."""
    dates = {name for name, spec in field_specs(fields).items() if spec["type"] == "date"}
    return {
        name: date.fromisoformat(value) if name in dates and isinstance(value, str) else value
        for name, value in values.items()
    }


def _extracted(result: Any, extractor: Extractor) -> Mapping[str, object]:
    try:
        values = extractor(result)
        if inspect.isawaitable(values):
            values = _awaited(values)
        if isinstance(values, BaseModel):
            return dict(values)
        if not isinstance(values, Mapping):
            raise TypeError(f"it returned {type(values).__name__}, not a dict or a Pydantic model")
        return values
    except Exception as cause:
        error = ExtractorFailed(
            f"The extractor failed: {type(cause).__name__}: {one_line(str(cause), 300)}",
            code="extractor_failed",
            retryable=True,
            remedy="Mend the extractor. The paid answer is on this error, as `result`.",
            job_id=getattr(result, "job_id", None),
            request_id=getattr(result, "request_id", None),
            partial_answer=result.answer,
        )
        error._result = result
        raise error from cause


def _awaited(values: Awaitable[object]) -> object:
    import asyncio

    async def wait() -> object:
        return await values

    return asyncio.run(wait())
