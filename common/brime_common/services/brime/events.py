"""The ten events of a research stream."""

from typing import Annotated, Any, ClassVar

from pydantic import AliasChoices, BeforeValidator, Field

from brime_common.display import one_line
from brime_common.engine.service import Model, OrNone
from brime_common.http.sse import Frame
from brime_common.http.text import parse_json, storable
from brime_common.services.brime.results import Credits, Sources, Text


class ResearchEvent(Model):
    """Any event. One that is unknown, or unreadable, arrives as this class itself."""

    template: ClassVar[str] = "{0.event}"

    event: str
    id: str | None = None
    data: Any = Field(default=None, repr=False)  # as it came, unknown fields included
    percent: float | None = None  # a rough guide, from the rounds

    def describe(self) -> str:
        return one_line(self.template.format(self))


class IntentEvent(ResearchEvent):
    template = "Researching: {0.query}"
    query: Text = ""
    follow_up: Any = None


class StatusEvent(ResearchEvent):
    template = "{0.message}"
    message: str


class ToolCallEvent(ResearchEvent):
    round: int
    queries: list[str] = Field(default_factory=list)

    def describe(self) -> str:
        return one_line(f"Round {self.round}: searching for {'; '.join(self.queries)}")


class ToolResultEvent(ResearchEvent):
    template = "Round {0.round}: results found: {0.result_count}"
    round: int
    result_count: int = 0
    top_titles: list[str] = Field(default_factory=list)


class SourcesEvent(ResearchEvent):
    sources: Sources

    def describe(self) -> str:
        return f"Sources so far: {len(self.sources)}"


class AnswerEvent(ResearchEvent):
    template = "Answer ready"
    answer: Annotated[str, BeforeValidator(lambda answer: "" if answer is None else answer)]
    sources: OrNone[Sources] = None
    # The vendor documents both spellings.
    credits_used: Credits = Field(None, validation_alias=AliasChoices("credits_used", "credits"))
    request_id: OrNone[str] = None


class FinalEvent(AnswerEvent):
    """The answer to an inline call."""


class CompleteEvent(AnswerEvent):
    """The answer of a job."""


class DoneEvent(ResearchEvent):
    template = "Done"


class ErrorEvent(ResearchEvent):
    template = "Failed: {0.message} [{0.code}]"
    code: str
    message: Text = ""
    details: Any = None


class TimeoutEvent(ResearchEvent):
    template = "The service ran out of time"


# In place of an event that nobody will see.
UNREAD = ResearchEvent.model_construct(event="unread")

_TYPES: dict[str, type[ResearchEvent]] = {
    "intent": IntentEvent,
    "status": StatusEvent,
    "tool_call": ToolCallEvent,
    "tool_result": ToolResultEvent,
    "sources": SourcesEvent,
    "final": FinalEvent,
    "done": DoneEvent,
    "complete": CompleteEvent,
    "error": ErrorEvent,
    "timeout": TimeoutEvent,
}
TERMINAL = frozenset({"final", "done", "complete", "error", "timeout"})
_PROGRESS = frozenset({"intent", "status", "tool_call", "tool_result"})
_DONE_MARKER = "[DONE]"  # how some gateways end a stream, under any name


def is_mere_progress(frame: Frame) -> bool:
    """Whether the outcome is the same whatever the frame holds."""
    return frame.event in _PROGRESS and frame.data != _DONE_MARKER


def parse_event(frame: Frame) -> ResearchEvent:
    name, text, event_id = frame
    if text == _DONE_MARKER:
        name = "done"
    data = parse_json(text)
    fields = data if isinstance(data, dict) else {}
    if not isinstance(data, dict | list | str):
        data = storable(text)
    if name == "status" and isinstance(data, str):
        fields = {"message": data}
    envelope = {"event": name, "id": event_id, "data": data, "percent": None}
    try:
        return _TYPES.get(name, ResearchEvent).model_validate(fields | envelope)
    except ValueError:
        return ResearchEvent.model_validate(envelope)
