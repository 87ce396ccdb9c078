"""Shows one call in Prefect: its log, artifact and events. None of it can fail the call."""

import asyncio
import logging
from collections.abc import Awaitable
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from prefect.client.schemas.actions import LogCreate
from prefect.context import FlowRunContext, TaskRunContext
from prefect.events import emit_event
from prefect.logging import get_logger, get_run_logger
from prefect.settings import get_current_settings
from prefect.utilities.context import get_task_and_flow_run_ids
from pydantic import BaseModel

from brime_common import BatchIncomplete, JobError, Manifest
from brime_common.adapter import checked, fingerprint, one_line

from .api import in_thread, prefect_client
from .artifacts import publish

# A result is held back no longer than this for what is only shown.
REPORT_TIMEOUT = 0.4

_EVENT_FIELDS = {
    *("job_id", "build_id", "request_id", "credits_used", "attempts", "reused", "partial"),
    *("agent_slug", "warning"),
    *("run", "questions", "answered", "changed", "report_html"),
}


class Reporter:
    """`topic` starts the names of the events. `subject` is the question, the channel or the like."""

    def __init__(self, topic: str, subject: object, enabled: bool | None, outcome: str) -> None:
        in_run = bool(TaskRunContext.get() or FlowRunContext.get())
        self.topic = topic
        self.subject = one_line(str(subject))
        self.success_event = f"{topic}.{outcome}"
        self.enabled = checked(dict[str, bool | None], {"report": enabled})["report"] is not False and in_run
        self.call_id = uuid4().hex
        self._log = get_run_logger() if in_run else get_logger("brime")
        self._last_line = ""

    def say(self, text: str, level: int = logging.INFO) -> None:
        if text != self._last_line:
            self._last_line = text
            self._log.log(level, "%s", one_line(text))

    def warn(self, text: str) -> None:
        self.say(text, logging.WARNING)

    async def completed(self, result: BaseModel) -> None:
        if self.enabled:
            facts = {"credits_used": None} | result.model_dump(mode="json", include=_EVENT_FIELDS)
            # A retry that comes by the same result must not count its credits again.
            event_id = UUID(fingerprint(self.call_id, facts.get("job_id")))
            await self._finish(result, self._emit(self.success_event, {"code": None, **facts}, event_id))

    async def failed(self, error: JobError, credits: float | None) -> None:
        if not self.enabled:
            return
        manifest = Manifest.model_validate(error.manifest) if isinstance(error, BatchIncomplete) else None
        facts = {
            "code": error.code,
            "retryable": error.retryable,
            "message": str(error),
            "job_id": error.job_id,
            "request_id": error.request_id,
            "credits_used": credits,
            **(manifest.model_dump(mode="json", include=_EVENT_FIELDS) if manifest else {}),
        }
        await self._finish(manifest, self._emit(f"{self.topic}.failed", facts, uuid4()))

    async def interrupted(self, text: str) -> None:
        """Prefect sends logs in batches, and a cancelled run's process may end before the next one."""
        self._log.warning("%s", text, extra={"send_to_api": False})
        await self.best_effort("send that line", in_thread("reports", _send_warning, text))

    async def best_effort(self, what: str, doing: Awaitable[object], timeout: float = REPORT_TIMEOUT) -> None:
        """Wait a short while for something that the result does not depend on. It goes on after that."""

        async def logged() -> None:
            try:
                await doing
            except Exception as error:
                self.warn(f"Could not {what}: {error!r}")

        await asyncio.wait([asyncio.create_task(logged())], timeout=timeout)

    async def _finish(self, result: BaseModel | None, emitting: Awaitable[None]) -> None:
        await self.best_effort("emit the event", emitting)
        if result is not None:
            publishing = in_thread("reports", publish, self.topic, self.subject, result)
            await self.best_effort("create the artifact", publishing)

    async def _emit(self, event: str, facts: dict[str, Any], event_id: UUID) -> None:
        job = facts.get("job_id") or facts.get("build_id") or self.call_id
        # Automations match on a resource's labels, not on the payload.
        labels = {f"brime.{name}": facts.get(name) for name in ("code", "retryable", "changed")}
        resource = {
            "prefect.resource.id": f"{self.topic}.{job}",
            "prefect.resource.name": one_line(self.subject, 200),
            **{
                name: one_line(str(value).lower(), 200) for name, value in labels.items() if value is not None
            },
        }
        emit_event(event, resource, payload=facts, id=event_id)


def _send_warning(text: str) -> None:
    task_run_id, flow_run_id = get_task_and_flow_run_ids()
    if flow_run_id and get_current_settings().logging.to_api.enabled:
        line = LogCreate(
            name="prefect.task_runs",
            level=logging.WARNING,
            message=text,
            timestamp=datetime.now(UTC),  # type: ignore[arg-type]
            flow_run_id=flow_run_id,
            task_run_id=task_run_id,
        )
        prefect_client().create_logs([line])
