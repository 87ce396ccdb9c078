"""What a task hands to its trigger and gets back, as plain JSON data."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

import brime_common
from brime_airflow.hooks import BrainstormerHook, BrimeHook

if TYPE_CHECKING:
    from brime_common import InvalidInput, JobError
    from brime_common.engine.service import JobKind

# Of `Work` with its `Outcome`, and of stored records, which can outlive an upgrade of this package.
FORMAT_VERSION = 1

_JOB_KINDS = {
    "research": "brime_common.services.brime.research",
    "search": "brime_common.services.brime.lookups",
    "extract": "brime_common.services.brime.lookups",
    "build": "brime_common.services.brainstormer.build",
}


class Work(TypedDict):
    """Fixed when a try starts, since templates may render differently when it resumes. Holds no secret."""

    version: int
    kind: str
    conn_id: str
    request: dict[str, Any] | None  # None to follow a job that something else bought
    options: dict[str, Any]
    started_at: float
    give_up_at: float | None  # from `execution_timeout`
    ticket: NotRequired[str]  # new with each deferral, to tell its outcome from any other event


class Outcome(TypedDict):
    """A trigger's event. With no result, error or `overdue`, the worker must take the next step."""

    work: Work  # whose outcome this is
    record: NotRequired[dict[str, Any]]
    result: NotRequired[dict[str, Any]]
    error: NotRequired[dict[str, Any]]
    overdue: NotRequired[bool]


def is_outcome_of(work: Work, event: object) -> bool:
    """Airflow delivers an event by its trigger's id, and SQLite gives a deleted trigger's id to the next."""
    sender = event.get("work") if isinstance(event, dict) else None
    return isinstance(sender, dict) and sender.get("ticket") == work["ticket"]


def hook_for(work: Work) -> BrimeHook | BrainstormerHook:
    return (BrainstormerHook if work["kind"] == "build" else BrimeHook)(work["conn_id"])


def job_kind(name: str) -> JobKind[Any]:
    return cast("JobKind[Any]", getattr(import_module(_JOB_KINDS[name]), name.upper()))


def refused(error: InvalidInput) -> JobError:
    """Bad input, with the fields of any other failure."""
    return brime_common.JobError(str(error), code="invalid_input")


def require_known_format(data: Mapping[str, Any]) -> None:
    if data.get("version") != FORMAT_VERSION:
        raise RuntimeError(
            f"Got format {data.get('version')} where {FORMAT_VERSION} is known. "
            "Install the same brime-pipelines on every worker and triggerer."
        )
