"""Research: how it is submitted, and how its replies, events and statuses add up to an answer."""

from collections.abc import Mapping
from typing import Any, Literal

from brime_common.engine.options import JobId, WaitOptions, checked_keywords
from brime_common.engine.service import JobKind, Model, OrNone, Repeat, SubmitRequest, Tracker
from brime_common.engine.store import JobRecord
from brime_common.errors import InvalidInput, JobError
from brime_common.fields import field_specs, instruction
from brime_common.http.sse import Frame
from brime_common.services.brime import events
from brime_common.services.brime.requests import MAX_BASIC_ROUNDS, ResearchRequest
from brime_common.services.brime.results import (
    Credits,
    Problem,
    ResearchJob,
    ResearchResult,
    ResearchStatus,
    Source,
)
from brime_common.services.brime.service import BRIME, RESEARCH_PRICE

# The server gives up after ten minutes. Until then, a silent request may still bring the answer.
READ_TIMEOUT = 660.0
_ENDS = ("complete", "errored", "timeout")
_TIMEOUT = Problem(code="timeout", message="it reached the service's ten-minute limit.")
_EMPTY = Problem(code="empty_answer", message="it ended without an answer.")


class _Accepted(Model):
    job_id: JobId
    credits_used: Credits = None
    request_id: OrNone[str] = None


class ResearchTracker(Tracker[ResearchResult]):
    status: ResearchStatus | None

    def __init__(self, request: Mapping[str, Any], options: WaitOptions) -> None:
        self._query: str | None = request.get("query")
        self._rounds: int | None = request.get("max_rounds")
        self._accept_partial = options["accept_partial"]
        self._round = 0
        self._best_percent = 0.0
        self._answer = ""
        self._sources: list[Source] = []
        self._sources_final = False
        self._problem: Problem | None = None
        self._request_id: str | None = None

    def read_reply(self, payload: Any) -> None:
        if not isinstance(payload, dict):
            raise ValueError("not an object")
        # An answer beside any other status is a partial one.
        unfinished = payload.get("status") not in (None, "complete")
        if payload.get("job_id") and (unfinished or not payload.get("answer")):
            accepted = _Accepted.model_validate(payload)
            self.job_id, self.credits = accepted.job_id, accepted.credits_used
            self._request_id = accepted.request_id
        elif payload.get("status") in ("errored", "timeout"):
            self.read_status(payload)
        elif "answer" in payload or "sources" in payload:
            self._take_answer(events.FinalEvent.model_validate({"answer": "", **payload, "event": "final"}))
        else:
            raise ValueError("neither a job nor an answer")

    def read_frame(self, frame: Frame) -> events.ResearchEvent | None:
        self.expects_done = False
        if not self.has_listener and events.is_mere_progress(frame):
            return events.UNREAD
        event = events.parse_event(frame)
        if isinstance(event, events.ToolCallEvent | events.ToolResultEvent):
            self._round = max(self._round, event.round)
        elif isinstance(event, events.SourcesEvent) and not self._sources_final:
            self._sources = event.sources
        elif event.event in events.TERMINAL:
            return self._read_terminal(event)
        event.percent = self._percent()
        return event

    def _read_terminal(self, event: events.ResearchEvent) -> events.ResearchEvent | None:
        self.ended = True
        inline = isinstance(event, events.FinalEvent)  # so there is no status to find a better answer in
        if isinstance(event, events.AnswerEvent) and (event.answer.strip() or (inline and not self.settled)):
            self._take_answer(event)
            self.expects_done = inline
        elif isinstance(event, events.ErrorEvent) and not self.settled:
            self._settle(Problem(code=event.code, message=event.message, details=event.details))
        elif isinstance(event, events.TimeoutEvent) and not self.settled:
            self._settle(_TIMEOUT)
        self.garbled = not self.settled and event.event != "done"
        event.percent = self._percent()
        return event if self.settled else None

    def read_status(self, payload: Any) -> events.ResearchEvent | None:
        before, status = self.status, ResearchStatus.model_validate(payload)
        self.status = status
        self._query = self._query or status.query
        self._rounds = status.max_rounds or self._rounds
        self._round = max(self._round, status.current_round or 0)
        if status.credits_used is not None:
            self.credits = status.credits_used
        if status.status in _ENDS:
            self._answer = status.answer or ""
            self._sources_final = status.sources_count == len(self._sources)
            problems = {"errored": status.error or Problem(), "timeout": _TIMEOUT}
            self._settle(problems.get(status.status))
            return None
        if before and (before.status, before.current_round) == (status.status, status.current_round):
            return None
        rounds = f": round {self._round} of {self._rounds}" if self._round and self._rounds else ""
        message = status.status.capitalize() + rounds
        return events.StatusEvent(event="status", message=message, data=message, percent=self._percent())

    def missing(self) -> Literal["status", "replay"] | None:
        if self.status is None or self.status.status not in _ENDS:
            return "status" if self._timed_out() else None
        if self._problem is None:
            return None if self._sources_final and self._answer.strip() else "replay"
        return "replay" if self._is_partial() and not self._sources_final else None

    def closing_event(self) -> events.ResearchEvent:
        if self._timed_out():
            return events.TimeoutEvent(event="timeout")
        if problem := self._failure():
            return events.ErrorEvent(event="error", code=problem.code, message=problem.message)
        return events.CompleteEvent(
            event="complete",
            answer=self._answer,
            sources=self._sources,
            credits_used=self.credits,
            percent=100,
        )

    def conclude(self, record: JobRecord) -> ResearchResult:
        if (problem := self._failure()) and not self._is_partial():
            error = BRIME.failure(problem.code or "unknown", problem.message)
            error.partial_answer, error.details = self._answer or None, problem.details
            if self._timed_out() and self._answer.strip():
                error.remedy += " Or take the partial answer, with accept_partial=True."
            raise error
        credits = record.credits if self.credits is None else self.credits
        counted = self.status is not None and self.status.sources_count == len(self._sources)
        return ResearchResult(
            query=self._query,
            answer=self._answer,
            sources=self._sources,
            sources_complete=self._sources_final or counted,
            partial=problem is not None,
            credits_used=RESEARCH_PRICE if credits is None else credits,
            credits_estimated=credits is None,
            job_id=record.job_id,
            request_id=self._request_id or record.request_id,
            attempts=max(record.sends, 1),
        )

    def _take_answer(self, event: events.AnswerEvent) -> None:
        self._answer = event.answer
        if event.sources is not None:
            self._sources, self._sources_final = event.sources, True
        elif self.status is None:
            self._sources_final = bool(self._sources)  # the stream's last list stands
        if event.credits_used is not None:
            self.credits = event.credits_used
        self._request_id = self._request_id or event.request_id
        if not self.settled:
            self._settle(None)

    def _settle(self, problem: Problem | None) -> None:
        self.ended = self.settled = True
        self._problem = problem

    def _failure(self) -> Problem | None:
        return self._problem or (None if self._answer.strip() else _EMPTY)

    def _timed_out(self) -> bool:
        return self._problem is not None and self._problem.code == "timeout"

    def _is_partial(self) -> bool:
        return self._accept_partial and self._timed_out() and bool(self._answer.strip())

    def _percent(self) -> float:
        if self.settled and self._problem is None:
            return 100.0
        # Without a known last round, each one closes part of the distance that is left.
        done = min(max(self._round, 0), 100)
        parts = max(self._rounds, done) + 1 if self._rounds else done + 2
        self._best_percent = max(self._best_percent, round(95 * done / parts, 1))
        return self._best_percent


class Research(JobKind[ResearchResult]):
    name = "research"
    service = BRIME
    result_type = ResearchResult
    status_path = "/v1/research/{}"
    stream_path = "/v1/research/{}/stream"  # always this, whatever `stream_url` says

    def request(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        request = checked_keywords(ResearchRequest, fields)
        if request.get("depth") != "deep" and request.get("max_rounds", 1) > MAX_BASIC_ROUNDS:
            raise InvalidInput(f'max_rounds: at most {MAX_BASIC_ROUNDS} unless depth is "deep"')
        if "fields" in request:
            request["fields"] = field_specs(request["fields"])
        return dict(request)

    def request_for_id(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        request = self.request({**fields, "depth": fields.get("depth") or "deep"})
        if request["depth"] != "deep":
            raise InvalidInput('depth: only "deep" research can have a job id; wait for any other')
        if "fields" in request:
            raise InvalidInput("fields: only a call that waits for the answer can read them")
        return request

    def digest(self, request: Mapping[str, Any]) -> str:
        return super().digest({"depth": "basic", **request})

    def list_price(self, part: Mapping[str, Any]) -> float:
        return RESEARCH_PRICE

    def tariff(self, part: Mapping[str, Any]) -> str:
        return f"research {part.get('depth', 'basic')}"

    def submit_request(self, part: Mapping[str, Any], options: WaitOptions) -> SubmitRequest:
        body = dict(part)
        if specs := body.pop("fields", None):  # Brime has no parameter for them
            body["query"] += instruction(specs)
        deep = body.get("depth") == "deep"
        stream = not deep and options["follow"] != "poll"
        return SubmitRequest(
            "/v1/research",
            {**body, "stream": True} if stream else body,
            Repeat.CHARGED,  # whether inline research is deduplicated is unknown
            READ_TIMEOUT,
            may_yield_id=deep,
            wants_stream=stream,
        )

    def tracker(self, request: Mapping[str, Any], options: WaitOptions) -> ResearchTracker:
        return ResearchTracker(request, options)

    def handle(self, record: JobRecord, result: ResearchResult | None) -> ResearchJob:
        return ResearchJob(
            job_id=record.job_id,
            request_id=record.request_id,
            credits_used=result.credits_used if result else record.credits,
            result=None if record.job_id else result,
        )

    def recover(
        self, error: JobError, request: Mapping[str, Any], options: WaitOptions, record: JobRecord
    ) -> ResearchResult | None:
        if not (
            options["accept_partial"] and error.code == "timeout" and (error.partial_answer or "").strip()
        ):
            return None
        return ResearchResult(
            query=request["query"],
            answer=error.partial_answer or "",
            sources_complete=False,
            partial=True,
            credits_used=record.price,
            job_id=error.job_id,
            request_id=error.request_id,
            attempts=record.sends,
        )


RESEARCH = Research()
