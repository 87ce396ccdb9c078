"""What a batch stores. Every later release must open these, so change them only with a migration."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from brime_common.changes import Change
from brime_common.engine.service import Model
from brime_common.engine.store import JobRecord
from brime_common.fingerprints import fingerprint
from brime_common.services.brime.results import ResearchResult, Source

Status = Literal["answered", "reused", "failed", "not_sent"]


class Stored(Model):
    format: Literal[1, 2] = 2


@dataclass(frozen=True, slots=True)
class Item:
    """A checked question. Items that ask the same share a `slug`, and are bought once."""

    id: str
    id_given: bool
    slug: str  # the request's digest
    key: str  # its digest without the fields
    question: str
    options: dict[str, Any]
    data: dict[str, Any]  # a template's columns


class QuestionList(Stored):
    """`RUN/questions-DIGEST.json`. Each edit of a list is a file of its own."""

    items: list[Item]
    fields: dict[str, dict[str, Any]] | None = None
    tolerance: dict[str, str | float] = Field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        return fingerprint(self.model_dump_json())[:16]

    @cached_property
    def distinct(self) -> list[Item]:
        return list({item.slug: item for item in self.items}.values())

    def request(self, item: Item) -> dict[str, Any]:
        return {"query": item.question, **item.options, **({"fields": self.fields} if self.fields else {})}


class RunInfo(Stored):
    """`RUN/run.json`: whose run this is, and what it now asks."""

    run: str
    place: int  # in the history: when it, or the run that it replaces, first started, in microseconds
    series: str  # shared with the runs that it replaces
    list_digest: str
    owner: str | None = None
    logical_run: str | None = None
    allow_failures: bool | int = False


class Row(Stored):
    """One question's outcome: a line of `results.jsonl`."""

    id: str
    question: str
    data: dict[str, Any] = Field(default_factory=dict)  # a template's columns
    options: dict[str, Any] = Field(default_factory=dict)
    status: Status
    fields: dict[str, Any] | None = None
    field_sources: dict[str, list[str]] = Field(default_factory=dict)
    field_problems: dict[str, str] = Field(default_factory=dict)
    answer: str | None = None
    sources: list[Source] = Field(default_factory=list)
    sources_complete: bool = True
    partial: bool = False
    error: dict[str, Any] | None = None  # `JobError.to_dict()`
    credits: float = 0  # all that this run may have been charged for it
    job_id: str | None = None
    request_digest: str | None = None
    answered_at: datetime | None = None
    reused_from: str | None = None  # a run's name
    duplicate: bool = False  # an earlier row asks the same, and bears the cost
    change: Change | None = None
    compared_with: str | None = None  # a run's name

    def result(self) -> ResearchResult:
        return ResearchResult.model_construct(
            query=self.question,
            answer=self.answer or "",
            sources=self.sources,
            sources_complete=self.sources_complete,
            partial=self.partial,
            job_id=self.job_id,
            credits_used=self.credits,
            reused=self.status == "reused",
        )


class Answer(Row):
    """`RUN/answers/SLUG.json`: a row as it was fetched, before anything is read from it."""

    account: str | None = None
    price: float = 0  # of its last send


class JobEntry(Stored):
    """`RUN/jobs/SLUG.json`: where one question's job stands, and what it has cost."""

    record: JobRecord
    price: float = 0  # of one send, in format 1, whose records hold no cost
    error: dict[str, Any] | None = None  # a permanent failure
    try_id: str | None = None


class Failure(Model):
    status: Status
    error: dict[str, Any]
    slugs: list[str]


class Fetched(Stored):
    """`RUN/fetched.json`: how the last fetch ended. With the answers, it is all that reading needs."""

    list_digest: str
    started_at: datetime
    finished_at: datetime
    credits: dict[str, float]  # by slug, with those that were edited out of the list
    max_credits: float | None = None
    failures: list[Failure] = Field(default_factory=list)
    halted_by: dict[str, Any] | None = None  # the error that stopped the sending


class Changes(Model):
    new: int = 0
    identical: int = 0
    text: int = 0
    facts: int = 0
    unsure: int = 0


class Manifest(Stored):
    """A run in figures. It stays small however many questions there are."""

    run: str
    path: str
    results: str
    results_csv: str = ""
    report_md: str
    report_html: str
    index_html: str = ""
    started_at: datetime
    finished_at: datetime
    questions: int
    answered: int  # the reused ones included
    reused: int
    failed: int
    not_sent: int
    changed: int  # `facts` and `unsure`
    changes: Changes
    errors: dict[str, int]  # how many questions ended with each code
    credits_used: float
    max_credits: float | None
    fields: dict[str, dict[str, Any]] | None = None  # as they were asked for
    fields_ignored: int = 0  # answers that set out none of them
    extracted: bool = False  # the values came from the user's extractor
    digest: str = ""


@dataclass(slots=True)
class HistoryEntry:
    """One whole answer, as later runs need it."""

    slug: str
    key: str
    id_key: str | None  # None unless the user gave the id
    topic: str  # see `history.topic_of`
    answered_at: datetime
    fields: dict[str, Any] | None = None
    baseline: dict[str, Any] | None = None
    finding: str = ""
    run: str = ""  # set on loading


class RunHistory(Stored):
    """`RUN/history.json`: what a run that succeeded passes on."""

    owner: str | None = None
    drew_on: list[str] = Field(default_factory=list)  # the runs that it was compared with
    entries: list[HistoryEntry]
