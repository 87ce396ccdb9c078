"""What Brainstormer returns."""

import json
from collections.abc import Mapping
from typing import Any, Self

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from brime_common.checking import checked
from brime_common.display import one_line
from brime_common.engine.service import Model, OrNone
from brime_common.http.text import parse_json, storable

PHASES = ("queued", "detecting", "scraping", "analyzing", "provisioning", "indexing", "ready", "failed")


class BuildProblem(Model):
    code: str
    message: OrNone[str] = None
    retryable: OrNone[bool] = None


class BuildEvent(Model):
    """A build's state: a stream's event, a poll's snapshot or a webhook's body."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="allow")

    build_id: OrNone[str] = None
    status: str  # one of PHASES, or a phase or event that is newer than this package
    progress: OrNone[float] = None
    step: OrNone[str] = None
    step_label: OrNone[str] = None
    detail: OrNone[str] = None
    platform: OrNone[str] = None
    channel_title: OrNone[str] = None
    agent_slug: OrNone[str] = None
    starter_questions: OrNone[list[str]] = None
    warning: OrNone[str] = None
    error: OrNone[BuildProblem] = None
    emitted_at: OrNone[str] = None

    @classmethod
    def parse(cls, body: bytes | str | Mapping[str, Any]) -> Self:
        """Read a webhook's body. This does not check who sent it."""
        if isinstance(body, Mapping):
            body = json.dumps(dict(body), default=str)
        text = storable(body) if isinstance(body, str) else body.decode("utf-8-sig", "replace")
        return checked(cls, parse_json(text))

    @property
    def is_terminal(self) -> bool:
        return self.status in ("ready", "failed")

    @property
    def percent(self) -> float | None:
        return self.progress

    def describe(self) -> str:
        percent = "" if self.progress is None else f"{self.progress:.0f}% "
        cause = self.error and (self.error.message or self.error.code)
        notes = "".join(f" ({note})" for note in (self.detail, self.warning, cause) if note)
        return one_line(f"{percent}{self.step_label or self.status}{notes}")


class BuildJob(Model):
    build_id: str


class BuildResult(Model):
    url: str | None = None  # of the channel; unknown when waiting for a bare id
    build_id: str
    agent_slug: str
    starter_questions: list[str] = Field(default_factory=list)
    warning: str | None = None  # a soft issue, such as thin content; the agent is live
    platform: str | None = None
    channel_title: str | None = None
    request_id: str | None = None
    attempts: int = 1
