"""What a batch stores. Every later release must open these, so change them only with a migration."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from brime_common.batch.changes import Change
from brime_common.engine.service import Model
from brime_common.engine.store import JobRecord
from brime_common.services.brime.results import Source

Status = Literal["answered", "reused", "failed", "not_sent"]


class Stored(Model):
    format: Literal[1] = 1


class Row(Stored):
    """One question's outcome: a line of `results.jsonl`, and a file under `answers/`."""

    id: str
    question: str
    options: dict[str, Any] = Field(default_factory=dict)
    status: Status
    answer: str | None = None
    sources: list[Source] = Field(default_factory=list)
    sources_complete: bool = True
    partial: bool = False
    error: dict[str, Any] | None = None  # `JobError.to_dict()`
    credits: float = 0  # all that this run may have been charged for it
    job_id: str | None = None
    answered_at: datetime | None = None
    reused_from: str | None = None  # a run's name
    duplicate: bool = False  # an earlier row asks the same, and bears the cost
    change: Change | None = None
    compared_with: str | None = None  # a run's name


class Tab(Stored):
    """What one question has cost in one run, and where its job stands: a file under `jobs/`."""

    record: JobRecord
    price: float  # of one send
    error: dict[str, Any] | None = None

    @property
    def credits(self) -> float:
        return self.record.sends * self.price


class Changes(Model):
    new: int = 0
    identical: int = 0
    text: int = 0  # changed in text only
    facts: int = 0  # changed in figures or sources


class Manifest(Stored):
    """A run in figures. It stays small however many questions there are."""

    run: str
    path: str
    results: str
    report_md: str
    report_html: str
    started_at: datetime
    finished_at: datetime
    questions: int
    answered: int  # the reused ones included
    reused: int
    failed: int
    not_sent: int
    changed: int  # in text, figures or sources
    changes: Changes
    errors: dict[str, int]  # how many questions ended with each code
    credits_used: float
    max_credits: float | None


class Sighting(Model):
    run: str
    answered_at: datetime
    account: str


class Sightings(Stored):
    """Which runs last answered one question, newest first: a file under `_history/questions/`."""

    latest: list[Sighting] = Field(default_factory=list)


class RecentRuns(Stored):
    """`_history/runs.json`, oldest first."""

    runs: list[Manifest] = Field(default_factory=list)
