"""The typed values of one answer, for whoever hands that answer to the user."""

from collections.abc import Callable

from brime_common.errors import InvalidInput
from brime_common.fields import IGNORED_WARNING, Extractor, Fields, was_ignored, with_fields
from brime_common.services.brime.results import ResearchResult


def check_extractor(extractor: object, fields: object) -> None:
    """Call this before the answer is paid for."""
    if extractor is not None and not callable(extractor):
        raise InvalidInput("extractor: must be a function from a result to its values")
    if extractor is not None and fields is None:
        raise InvalidInput("extractor: needs `fields`, which name and type its values")


def read_values(
    result: ResearchResult, fields: Fields | None, extractor: Extractor | None, warn: Callable[[str], object]
) -> ResearchResult:
    """Blocks for as long as the `extractor` does, which may start an event loop of its own."""
    result = with_fields(result, fields, extractor)
    if fields is not None and was_ignored(result.field_problems):
        warn(IGNORED_WARNING)
    return result
