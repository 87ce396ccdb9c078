"""The worker's side of a deferral, for operators and sensors alike."""

from __future__ import annotations

import time
import uuid
from datetime import timedelta
from typing import Any, NoReturn

from brime_airflow.compat import BaseOperator, conf, exceptions, note_deferral
from brime_airflow.payload import PAYLOAD_VERSION, Event, Payload, require_version
from brime_common import JobError

# A trigger keeps `execution_timeout` itself. Airflow steps in this much later, if no triggerer runs it.
BACKSTOP_DELAY = 5.0


def is_deferrable(given: bool | None) -> bool:
    return conf.getboolean("operators", "default_deferrable", fallback=False) if given is None else given


def defer(task: BaseOperator, trigger: str, payload: Payload, record: dict[str, Any] | None) -> NoReturn:
    """Free the worker until the trigger of that name fires. The task resumes in `execute_complete`."""
    from brime_airflow import triggers  # on Airflow 3 they load part of the server, which a DAG file need not

    payload = {**payload, "version": PAYLOAD_VERSION, "ticket": uuid.uuid4().hex}
    if "state" in payload and payload["state"]["holds_request"]:
        payload["request"] = None
    timeout = None
    if payload["give_up_at"]:
        timeout = timedelta(seconds=max(payload["give_up_at"] - time.time(), 0) + BACKSTOP_DELAY)
    note_deferral()
    task.defer(
        trigger=getattr(triggers, trigger)(payload, record),
        method_name="execute_complete",
        kwargs={"awaited": {"trigger": trigger, "work": payload, "record": record}},
        timeout=timeout,
    )


def payload_of(task: BaseOperator, event: Event, awaited: dict[str, Any] | None) -> Payload:
    """Defers again unless the event is from the awaited trigger.

    Airflow delivers an event by its trigger's id, and SQLite gives a deleted trigger's id to the next.
    """
    sender = event.get("work") if isinstance(event, dict) else None
    if awaited and not (isinstance(sender, dict) and sender.get("ticket") == awaited["work"]["ticket"]):
        task.log.warning("Airflow woke this task with another trigger's event, so it waits on")
        defer(task, awaited["trigger"], awaited["work"], awaited["record"])
    require_version(event["work"])
    return event["work"]


def raise_if_failed(event: Event) -> None:
    if "error" in event:
        raise JobError.from_dict(event["error"])
    if event.get("overdue"):
        raise exceptions.AirflowTaskTimeout
