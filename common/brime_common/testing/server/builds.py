"""A Brainstormer build: its phases and its provisioning events."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace

from ..script import Plan
from .jobs import Job
from .wire import Event, Json, new_id, simulated, timestamp

PHASES = (
    ("detecting", 5, "Recognising the channel"),
    ("scraping", 20, "Fetching recent posts"),
    ("analyzing", 35, "Studying the channel"),
    ("provisioning", 65, "Creating the agent"),
    ("indexing", 80, "Indexing posts"),
)
UNKNOWN_PHASE = ("polishing", 99, "An undocumented phase")

# The phase in which each documented error ends a build here, and its documented `retryable` flag.
ERRORS = {
    "unsupported_url": ("detecting", False),
    "private_or_empty": ("scraping", False),
    "scrape_failed": ("scraping", True),
    "analysis_failed": ("analyzing", True),
    "indexing_failed": ("indexing", True),
    "turnstile_failed": ("detecting", False),
    "rate_limited": ("detecting", True),
    "plan_limit": ("detecting", False),
    "insufficient_credits": ("detecting", False),
    "internal": ("provisioning", True),
}
UNKNOWN_ERROR = ("analyzing", False)


class Build(Job):
    def __init__(self, account: str, url: str, plan: Plan) -> None:
        if plan.outcome == "complete":
            plan = replace(plan, outcome=_outcome_of(url))
        super().__init__(new_id("bld"), account, url, plan)
        self.title = url.rstrip("/").rpartition("/")[2].lstrip("@")
        self.snapshot: Json = {}
        self._emitted_ms = 0

    def work(self) -> Iterator[float]:
        self._report("queued", 0, "Waiting for a worker")
        phases = self._phases()
        for number, phase in enumerate(phases, start=1):
            yield number / (len(phases) + 1)
            self._report(*phase)
        yield 1
        if self.plan.outcome == "complete":
            self._succeed()
        else:
            self._fail()

    def backlog(self, last_event_id: str | None) -> list[Event]:
        return [self.events[-1]]  # the current state, on every connect

    def answer(self) -> str | None:
        return self.snapshot.get("agentSlug")

    def receipt(self) -> Json:
        return {
            "buildId": self.id,
            "streamUrl": self.plan.stream_url or f"/v1/agents/builds/{self.id}/events",
        }

    def _phases(self) -> list[tuple[str, int, str]]:
        if self.plan.outcome != "complete":
            last, _ = ERRORS.get(self.plan.outcome, UNKNOWN_ERROR)
            return list(PHASES[: [name for name, _, _ in PHASES].index(last) + 1])
        ticks = self.plan.rounds or 0
        indexing = [
            ("indexing", 81 + 18 * done // ticks, f"Indexing post {done + 1}") for done in range(ticks)
        ]
        return [*PHASES, *indexing, *([UNKNOWN_PHASE] if self.plan.extra_events else [])]

    def _report(self, phase: str, progress: int, label: str) -> None:
        state = self._update(phase, phase, progress, label, detail=simulated(f"{progress}% done"))
        # As in the vendor's samples, a progress frame has its time in `id:` only.
        event_id = state.pop("emittedAt")
        self.publish(Event("progress", event_id, state))

    def _succeed(self) -> None:
        slug = "-".join(["simulated", *re.findall(r"[a-z0-9]+", self.title.lower()), "agent"])
        questions = [simulated("What is this channel about?"), simulated("What is new this week?")]
        warning = {} if self.plan.warning is None else {"warning": self.plan.warning}
        state = self._update(
            "ready", "ready", 100, "The agent is ready", agentSlug=slug, starterQuestions=questions, **warning
        )
        self.publish(Event("done", state["emittedAt"], self.terminal_data(state)))

    def _fail(self) -> None:
        error: Json = {"code": self.plan.outcome, "message": self.error_message}
        if self.plan.retryable == "auto":
            _, error["retryable"] = ERRORS.get(self.plan.outcome, UNKNOWN_ERROR)
        elif self.plan.retryable is not None:
            error["retryable"] = self.plan.retryable
        step, progress = self.snapshot["step"], self.snapshot["progress"]
        state = self._update("failed", step, progress, "The build failed", error=error)
        self.publish(Event("error", None, self.terminal_data(state)))  # the vendor's sample has no id

    def _update(self, status: str, step: str, progress: int, label: str, **fields: object) -> Json:
        # The time doubles as the event id, so no two events may share a millisecond.
        self._emitted_ms = max(self._emitted_ms + 1, int(time.time() * 1000))
        self.snapshot = {
            "buildId": self.id,
            "status": status,
            "progress": progress,
            "step": step,
            "stepLabel": simulated(label),
            "platform": "instagram" if "instagram" in self.query.lower() else "youtube",
            "channelTitle": self.title,
            **fields,
            **({"simulatedNovelty": {"nested": [1, 2]}} if self.plan.extra_events else {}),
            "emittedAt": timestamp(self._emitted_ms / 1000),
        }
        return dict(self.snapshot)


def _outcome_of(url: str) -> str:
    supported = re.search(r"youtu\.?be|instagram", url, re.IGNORECASE)
    return next((code for code in ERRORS if code in url), "complete" if supported else "unsupported_url")
