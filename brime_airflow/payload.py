"""What a task hands to its trigger and gets back, as plain JSON data.

Airflow stores both, and they can outlive an upgrade of this package, so their keys never change.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from brime_airflow.compat import BaseOperator
from brime_common.adapter import WaitOptions, checked_keywords

PAYLOAD_VERSION = 2  # 1 has no `pipeline`, `task` or `state`
WAIT_FIELDS = tuple(WaitOptions.__annotations__)


class StateAddress(TypedDict):
    variable: str
    request: str  # the fingerprint of what the task asks
    holds_request: bool  # the request is there, and not in the trigger's arguments


class Payload(TypedDict):
    """Fixed when a try starts, since templates may render differently when it resumes. Holds no secret."""

    version: int
    kind: str
    conn_id: str
    request: dict[str, Any] | None  # None to follow a job that something else bought
    options: dict[str, Any]
    started_at: float
    give_up_at: float | None  # from `execution_timeout`
    ticket: NotRequired[str]  # new with each deferral, to tell its event from any other
    pipeline: NotRequired[str]  # these two name the ledger's bookings
    task: NotRequired[str]
    state: NotRequired[StateAddress]
    submit_only: NotRequired[bool]  # a job id is enough


class Event(TypedDict):
    """With no result, error or `overdue`, the worker takes the next step."""

    work: Payload  # whose event this is
    record: NotRequired[dict[str, Any]]
    result: NotRequired[dict[str, Any]]
    error: NotRequired[dict[str, Any]]
    overdue: NotRequired[bool]


def new_payload(
    task: BaseOperator, kind: str, conn_id: str, request: dict[str, Any] | None, options: Mapping[str, Any]
) -> Payload:
    now = time.time()
    return Payload(
        version=PAYLOAD_VERSION,
        kind=kind,
        conn_id=conn_id,
        request=request,
        options=dict(checked_keywords(WaitOptions, options)),
        started_at=now,
        give_up_at=now + task.execution_timeout.total_seconds() if task.execution_timeout else None,
        pipeline=task.dag_id,
        task=task.task_id,
    )


def require_version(data: Mapping[str, Any], newest: int = PAYLOAD_VERSION) -> None:
    if data.get("version") not in range(1, newest + 1):
        raise RuntimeError(
            f"Got format {data.get('version')} where {newest} is the newest known. "
            "Install the same brime-pipelines on every worker and triggerer."
        )
