"""What may be asked of Brime. Options keep the API's names, and only those that are set are sent."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, Field, StringConstraints, with_config
from typing_extensions import TypedDict

from brime_common.engine.options import ANY_CASE, STRICT, Count, WebUrl

MAX_QUESTION_LENGTH = 20_000
MAX_BASIC_ROUNDS = 3


def _has_words(text: str) -> str:
    if not any(char.isalnum() for char in text):
        raise ValueError("is empty")
    if "\0" in text:
        raise ValueError("contains a NUL character")
    return text


def _iso_day(day: date | str) -> str:
    """Of a moment, such as the start of a data interval, the date counts."""
    return datetime.fromisoformat(str(day).strip()).date().isoformat()


QuestionText = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=MAX_QUESTION_LENGTH), AfterValidator(_has_words)
]
Depth = Annotated[Literal["basic", "deep"], ANY_CASE]
SearchDepth = Annotated[Literal["instant", "basic", "advanced"], ANY_CASE]
Topic = Annotated[Literal["general", "news", "finance"], ANY_CASE]
TimeRange = Annotated[Literal["day", "week", "month", "year"], ANY_CASE]
IncludeAnswer = bool | Literal["basic", "advanced"]
Day = Annotated[date | datetime | str, AfterValidator(_iso_day)]


@with_config(STRICT)
class ResearchOptions(TypedDict, total=False):
    depth: Depth
    max_rounds: Annotated[Count, Field(le=8)]
    topic: Topic
    max_results: Count
    time_range: TimeRange
    fast: bool
    scrape: bool
    query_gen: bool


@with_config(STRICT)
class SearchOptions(TypedDict, total=False):
    depth: SearchDepth
    topic: Topic
    max_results: Annotated[Count, Field(le=20)]
    time_range: TimeRange
    start_date: Day
    end_date: Day
    include_answer: IncludeAnswer
    include_images: bool
    domains: list[str]
    exclude_domains: list[str]


@with_config(STRICT)
class ExtractOptions(TypedDict, total=False):
    include_metadata: bool
    per_url_timeout_ms: Count


@with_config(STRICT)
class ResearchRequest(ResearchOptions):
    query: QuestionText
    fields: NotRequired[Any]  # as `field_specs` returns them


@with_config(STRICT)
class SearchRequest(SearchOptions):
    query: QuestionText


@with_config(STRICT)
class ExtractRequest(ExtractOptions):
    urls: list[WebUrl]
