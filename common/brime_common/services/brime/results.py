"""What Brime returns."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, OnErrorOmit

from brime_common.engine.service import Model, OrNone

Text = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, str) else "")]
Credits = OrNone[Annotated[float, Field(ge=0)]]  # a negative figure would raise a budget


class Source(Model):
    title: Text = ""
    url: Text = ""  # empty if the service gave none
    content: OrNone[str] = None
    score: OrNone[float] = None
    published_date: OrNone[str] = None


def _as_source(value: object) -> object:
    return value if isinstance(value, dict | Source) else {"url": value}


# None is ever dropped: an answer cites them by position.
Sources = list[Annotated[Source, BeforeValidator(_as_source)]]


class Problem(Model):
    code: Text = ""
    message: Text = ""
    details: Any = None


class Paid(Model):
    credits_used: float
    credits_estimated: bool = False  # the service named no figure, so this is the list price
    request_id: OrNone[str] = None
    attempts: int = 1  # sends that may have been charged
    reused: bool = False  # taken from an earlier run, at no cost


class ResearchResult(Paid):
    query: str | None = None
    answer: str
    sources: list[Source] = Field(default_factory=list)
    sources_complete: bool = True  # false if the full list could not be had
    partial: bool = False  # the service ran out of time, and `accept_partial` was set
    job_id: str | None = None
    fields: dict[str, Any] = Field(default_factory=dict)  # each name that was asked for: its value, or None
    field_sources: dict[str, list[str]] = Field(default_factory=dict)  # the URLs that each value cites
    field_problems: dict[str, str] = Field(default_factory=dict)  # why a value is None


class ResearchJob(Model):
    """Submitted research. If the service answered at once, there is a `result` and no id."""

    job_id: str | None
    request_id: str | None = None
    credits_used: float | None = None
    result: ResearchResult | None = None


class ResearchStatus(Model):
    job_id: OrNone[str] = None
    status: str  # queued, running, complete, errored or timeout
    current_round: OrNone[int] = None
    max_rounds: OrNone[int] = None
    query: OrNone[str] = None
    depth: OrNone[str] = None
    started_at: OrNone[str] = None
    updated_at: OrNone[str] = None
    completed_at: OrNone[str] = None
    answer: OrNone[str] = None
    sources_count: OrNone[int] = None
    steps_count: OrNone[int] = None
    error: OrNone[Problem] = None
    credits_used: Credits = None


class SearchResult(Paid):
    query: str
    answer: OrNone[str] = None
    results: Sources


class Page(Model):
    url: str
    markdown: Text = ""
    method: OrNone[str] = None
    content_type: OrNone[str] = None
    status: OrNone[int] = None  # of the page's own HTTP reply
    metadata: OrNone[dict[str, Any]] = None


class PageProblem(Problem):
    needs_browser: OrNone[bool] = None


def _as_problem(value: object) -> object:
    return value if isinstance(value, dict | Problem) else {"message": value}


class FailedPage(Model):
    url: Text = ""
    error: Annotated[PageProblem, BeforeValidator(_as_problem)] = Field(default_factory=PageProblem)


class ExtractResult(Paid):
    results: list[OnErrorOmit[Page]]
    failed: list[OnErrorOmit[FailedPage]] = Field(default_factory=list)
