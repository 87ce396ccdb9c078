"""Builds: how one is submitted, and how its events add up to an agent."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from pydantic import BeforeValidator, with_config
from typing_extensions import TypedDict

from brime_common.checking import checked
from brime_common.engine.options import STRICT, JobId, WaitOptions, WebUrl, checked_keywords
from brime_common.engine.service import JobKind, Repeat, SubmitRequest, Tracker
from brime_common.engine.store import JobRecord
from brime_common.fingerprints import fingerprint
from brime_common.http.sse import Frame
from brime_common.http.text import parse_json, storable
from brime_common.services.brainstormer.models import PHASES, BuildEvent, BuildJob, BuildProblem, BuildResult
from brime_common.services.brainstormer.service import (
    BRAINSTORMER,
    EVENTS_PATH,
    SNAPSHOT_PATH,
    SUBMIT_FIELDS,
    SUBMIT_PATH,
    SUBMIT_REPLY_ID,
)

READ_TIMEOUT = 120.0


def _with_scheme(url: object) -> object:
    """People type `youtube.com/@name`."""
    typed = isinstance(url, str) and "://" not in url and "." in url.split("/")[0] and "/" in url
    return f"https://{str(url).strip()}" if typed else url


@with_config(STRICT)
class BuildRequest(TypedDict):
    url: Annotated[WebUrl, BeforeValidator(_with_scheme)]
    turnstile_token: NotRequired[str]


class BuildTracker(Tracker[BuildResult]):
    status: BuildEvent | None

    def __init__(self, url: str | None) -> None:
        self._url = url
        self._phase = 0
        self._progress = 0.0
        self._shown: set[str] = set()

    def read_reply(self, payload: Any) -> None:
        build_id = payload.get(SUBMIT_REPLY_ID) if isinstance(payload, dict) else None
        self.job_id = checked(dict[str, JobId], {"id": build_id})["id"]

    def read_frame(self, frame: Frame) -> BuildEvent | None:
        data = parse_json(frame.data)
        closing = frame.event in ("done", "error")
        self.ended |= closing
        try:
            event = BuildEvent.model_validate(data)
        except ValueError:
            if closing or frame.event == "progress" or frame.data == "[DONE]":
                return None
            unknown = {"status": f"unknown event {frame.event}", "data": data or storable(frame.data)}
            return BuildEvent.model_validate(unknown)
        if event.is_terminal and not (event.agent_slug if event.status == "ready" else event.error):
            self.ended = True  # but it does not say how, so the status must
            return None
        return self._advance(event)

    def read_status(self, payload: Any) -> BuildEvent | None:
        event = self._advance(BuildEvent.model_validate(payload))
        return None if self.settled else event

    def _advance(self, event: BuildEvent) -> BuildEvent | None:
        """Take a state, unless it is a replay of this one or of an earlier one."""
        if self.settled:
            return None
        phase = PHASES.index(event.status) if event.status in PHASES else self._phase
        progress = max(event.progress or 0, 0)
        if phase < self._phase or (event.status == PHASES[self._phase] and progress < self._progress):
            return None
        self._phase, self._progress = phase, max(self._progress, min(progress, 100))
        event.progress = self._progress
        self.status = event
        if event.is_terminal:
            self.ended = self.settled = True
        line = f"{event.status} {event.describe()}"
        if line in self._shown:
            return None
        self._shown.add(line)
        return event

    def closing_event(self) -> BuildEvent | None:
        return self.status

    def conclude(self, record: JobRecord) -> BuildResult:
        last = self.status
        assert last
        assert record.job_id
        if last.status == "failed":
            problem = last.error or BuildProblem(code="unknown")
            raise BRAINSTORMER.failure(problem.code, problem.message or "", problem.retryable)
        if not last.agent_slug:
            raise BRAINSTORMER.failure("empty_result", "it is ready but names no agent.")
        return BuildResult(
            url=self._url,
            build_id=record.job_id,
            agent_slug=last.agent_slug,
            starter_questions=last.starter_questions or [],
            warning=last.warning,
            platform=last.platform,
            channel_title=last.channel_title,
            request_id=record.request_id,
            attempts=max(record.sends, 1),
        )


class Build(JobKind[BuildResult]):
    name = "build"
    service = BRAINSTORMER
    result_type = BuildResult
    id_field = "build_id"
    status_path = SNAPSHOT_PATH
    stream_path = EVENTS_PATH
    stream_opens_with_status = True
    uncertain_remedy = (
        "Look for the agent in Brainstormer. If it is there, wait for its build id; "
        "if not, submit it again in a new run."
    )
    used_token_remedy = "A Turnstile token works only once. Get a fresh one, and submit again."

    def request(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return dict(checked_keywords(BuildRequest, fields))

    def identity(self, request: Mapping[str, Any]) -> dict[str, Any]:
        return {"url": request["url"]}

    def submit_request(self, part: Mapping[str, Any], options: WaitOptions) -> SubmitRequest:
        body = {SUBMIT_FIELDS[name]: value for name, value in part.items()}
        token_digest = fingerprint(part["turnstile_token"]) if part.get("turnstile_token") else None
        return SubmitRequest(SUBMIT_PATH, body, Repeat.FORBIDDEN, READ_TIMEOUT, token_digest=token_digest)

    def tracker(self, request: Mapping[str, Any], options: WaitOptions) -> BuildTracker:
        return BuildTracker(request.get("url"))

    def handle(self, record: JobRecord, result: BuildResult | None) -> BuildJob:
        return BuildJob(build_id=record.job_id or (result.build_id if result else ""))


BUILD = Build()
