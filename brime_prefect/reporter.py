"""Shows one call in Prefect: its log, progress bar, artifact and events. None of it can fail the call."""

import asyncio
import logging
from collections.abc import Awaitable
from datetime import UTC, datetime
from typing import Any, Self, TypeVar
from uuid import UUID, uuid4

from prefect.client.schemas.actions import LogCreate
from prefect.context import FlowRunContext, TaskRunContext
from prefect.events import emit_event
from prefect.logging import get_logger, get_run_logger
from prefect.settings import get_current_settings
from prefect.utilities.context import get_task_and_flow_run_ids
from pydantic import BaseModel

from brime_common.batch.stored import Manifest
from brime_common.checking import checked
from brime_common.display import one_line
from brime_common.engine.service import Event
from brime_common.engine.store import JobRecord
from brime_common.errors import BatchIncomplete, JobError
from brime_common.fingerprints import fingerprint

from .api import in_thread, prefect_client
from .artifacts import publish
from .progress import ProgressBar

T = TypeVar("T", bound=BaseModel)

# A result is held back no longer than this for Prefect's API, whose client retries for a minute.
PATIENCE = 5.0
MOMENT = 0.4  # and no longer than this for what is only shown

_EVENT_FIELDS = {
    *("job_id", "build_id", "request_id", "credits_used", "attempts", "reused", "partial"),
    *("agent_slug", "warning"),
    *("run", "questions", "answered", "changed", "report_html"),
}


class Reporter:
    """`async with` it around the call, and end a call that succeeds with `completed`.

    `topic` starts the names of the events. `subject` is the question, the channel or the like.
    """

    def __init__(self, topic: str, subject: object, enabled: bool, *, outcome: str = "completed") -> None:
        in_run = bool(TaskRunContext.get() or FlowRunContext.get())
        self.topic = topic
        self.call_id = uuid4().hex
        self.job_id: str | None = None
        self._subject = one_line(str(subject))
        self.success_event = f"{topic}.{outcome}"
        self._enabled = checked(dict[str, bool], {"report": enabled})["report"] and in_run
        self._log = get_run_logger() if in_run else get_logger("brime")
        self._bar = ProgressBar(self._subject)
        self._last_line = ""
        self._credits: float | None = None
        self._in_flight = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, JobError):
                await self._failed(error)
            elif isinstance(error, asyncio.CancelledError):
                await self._say_last(self._what_runs_on())
        finally:
            self._bar.drop()

    def notice(self, text: str) -> None:
        """What we did. Logged even with reporting off, since it names the job."""
        self._say(text)

    def event(self, event: Event) -> None:
        """What the service said."""
        if self._enabled:
            self._say(event.describe())
            if event.percent is not None:
                self._bar.move(event.percent)

    def follow(self, record: JobRecord) -> None:
        self.job_id = record.job_id
        self._in_flight = record.sends > 0
        if record.credits is not None:  # the record forgets them when its job fails
            self._credits = record.credits

    async def completed(self, result: T) -> T:
        self.job_id, self._in_flight = None, False
        if self._enabled:
            facts = {"credits_used": None} | result.model_dump(mode="json", include=_EVENT_FIELDS)
            # A retry that comes by the same result must not count its credits again.
            event_id = UUID(fingerprint(self.call_id, facts.get("job_id")))
            await self._finish(result, self._emit(self.success_event, {"code": None, **facts}, event_id))
        return result

    async def at_best(self, what: str, doing: Awaitable[object], patience: float = PATIENCE) -> None:
        """Wait a short while for something that the result does not depend on. It goes on after that."""

        async def logged() -> None:
            try:
                await doing
            except Exception as error:
                self._say(f"Could not {what}: {error!r}", logging.WARNING)

        await asyncio.wait([asyncio.create_task(logged())], timeout=patience)

    async def _failed(self, error: JobError) -> None:
        if not self._enabled:
            return
        manifest = Manifest.model_validate(error.manifest) if isinstance(error, BatchIncomplete) else None
        facts = {
            "code": error.code,
            "retryable": error.retryable,
            "message": str(error),
            "job_id": error.job_id,
            "request_id": error.request_id,
            "credits_used": self._credits,
            **(manifest.model_dump(mode="json", include=_EVENT_FIELDS) if manifest else {}),
        }
        await self._finish(manifest, self._emit(f"{self.topic}.failed", facts, uuid4()))

    async def _finish(self, result: BaseModel | None, emitting: Awaitable[None]) -> None:
        steps = {
            "emit the event": emitting,
            "update the progress bar": self._bar.close(full=result is not None),
        }
        if result is not None:
            steps["create the artifact"] = in_thread("reports", publish, self.topic, self._subject, result)
        await asyncio.gather(*(self.at_best(what, doing, MOMENT) for what, doing in steps.items()))

    async def _emit(self, event: str, facts: dict[str, Any], event_id: UUID) -> None:
        job = facts.get("job_id") or facts.get("build_id") or self.call_id
        # Automations match on a resource's labels, not on the payload.
        labels = {f"brime.{name}": facts.get(name) for name in ("code", "retryable", "changed")}
        resource = {
            "prefect.resource.id": f"{self.topic}.{job}",
            "prefect.resource.name": one_line(self._subject, 200),
            **{
                name: one_line(str(value).lower(), 200) for name, value in labels.items() if value is not None
            },
        }
        emit_event(event, resource, payload=facts, id=event_id)

    def _what_runs_on(self) -> str:
        if self.job_id:
            return (
                f"Stopped waiting. Job {self.job_id} is still running; a retry reattaches to it at no cost."
            )
        if self._in_flight:
            return (
                "Stopped waiting. The request has no job id, so only a retry in this process can pick it up."
            )
        return "Stopped. A retry goes on from here."

    async def _say_last(self, text: str) -> None:
        """Prefect sends logs in batches, and a cancelled run's process may end before the next one."""
        self._log.warning("%s", text, extra={"send_to_api": False})
        await self.at_best("send that line", in_thread("reports", _send_warning, text), MOMENT)

    def _say(self, text: str, level: int = logging.INFO) -> None:
        if text != self._last_line:
            self._last_line = text
            self._log.log(level, "%s", one_line(text))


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
