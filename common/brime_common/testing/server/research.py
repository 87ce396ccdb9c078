"""A Brime research job: its events, its status, and its inline answer."""

import time
from collections.abc import Iterator

from ..script import Plan, Settings
from . import content
from .jobs import Job
from .wire import Event, Json, Refusal, Verbatim, new_id, simulated, timestamp

PRICE = 5
DEFAULT_ROUNDS = {"basic": 2, "deep": 3}


class Research(Job):
    def __init__(self, account: str, options: Json, plan: Plan, *, inline: bool, settings: Settings) -> None:
        super().__init__(new_id("rsh"), account, options["query"], plan)
        self.inline = inline
        self._depth = options.get("depth", "basic")
        usual_rounds = DEFAULT_ROUNDS[self._depth]
        allowed_rounds = options.get("max_rounds", usual_rounds)
        self._rounds = min(allowed_rounds, usual_rounds) if plan.rounds is None else plan.rounds
        self._max_rounds = max(allowed_rounds, self._rounds)
        self._text, self._fields, sources = content.research(self.query, settings)
        self._sources = list(sources if plan.sources is None else plan.sources)
        self._unknown_fields = {"simulated_novelty": {"nested": [1, 2]}} if plan.extra_events else {}
        self._state = "queued"
        self._round = 0
        self._sources_found = 0
        self._last_id = 0
        self._started_at = self._updated_at = time.time()

    def work(self) -> Iterator[float]:
        yield 0
        self._state = "running"
        self._emit("intent", {"query": self.query, "follow_up": False, **self._unknown_fields})
        for number in range(1, self._rounds + 1):
            yield (number - 1) / self._rounds
            self._begin_round(number)
            yield (number - 0.5) / self._rounds
            self._end_round(number)
        yield 1
        self._finish()

    def backlog(self, last_event_id: str | None) -> list[Event]:
        seen = int(last_event_id) if last_event_id and last_event_id.isdecimal() else 0
        return [event for event in self.events if int(event.id or 0) > seen]

    def answer(self) -> str | None:
        if self._state != "complete":
            return self.plan.partial_answer if self.ended.is_set() else None
        if self.plan.answer is not None:
            return self.plan.answer
        size = self.plan.answer_bytes  # padded only now, so that large answers do not stay in memory
        if size is None:
            return self._text + self._fields
        return content.resized(self._text, size, ending=self._fields)

    def receipt(self, request_id: str) -> Json:
        return {
            "job_id": self.id,
            "status": "queued",
            "status_url": f"/v1/research/{self.id}",
            "stream_url": self.plan.stream_url or f"/v1/research/{self.id}/stream",
            "request_id": request_id,
            "credits_used": PRICE,
            "started_at": timestamp(self._started_at),
            **self._unknown_fields,
        }

    def status(self) -> Json:
        return {
            "job_id": self.id,
            "status": self._state,
            "current_round": self._round,
            "max_rounds": self._max_rounds,
            "query": self.query,
            "depth": self._depth,
            "started_at": timestamp(self._started_at),
            "updated_at": timestamp(self._updated_at),
            "completed_at": timestamp(self._updated_at) if self.ended.is_set() else None,
            "answer": self.answer(),
            "sources_count": self._sources_found,
            "steps_count": self._round,
            "error": self._error() if self._state == "errored" else None,
            "credits_used": PRICE,
            **self._unknown_fields,
        }

    async def inline_reply(self, request_id: str) -> Json:
        await self.ended.wait()
        if self._state != "complete":
            # The job ran and was charged, and a 429 would say that it was never taken.
            status = 502 if self.plan.outcome == "rate_limited" else None
            raise Refusal(self.plan.outcome, self.error_message, status)
        return {"query": self.query, **self._result("credits_used"), "request_id": request_id}

    def _begin_round(self, number: int) -> None:
        self._round = number
        hint = f"Round {number}: thinking… (simulated)"
        self._emit("status", Verbatim(hint) if self.plan.bare_status else hint)
        self._emit("tool_call", {"round": number, "queries": [self.query], **self._unknown_fields})
        if self.plan.extra_events:
            self._emit("reflection", {"round": number, "note": simulated("An undocumented event.")})

    def _end_round(self, number: int) -> None:
        found = self._sources[: max(1, len(self._sources) * number // self._rounds)]
        self._sources_found = len(found)
        titles = [source.get("title", "") for source in found[:3]]
        self._emit("tool_result", {"round": number, "result_count": len(found), "top_titles": titles})
        self._emit("sources", {"sources": found})

    def _finish(self) -> None:
        outcome = self.plan.outcome
        self._state = outcome if outcome in ("complete", "timeout") else "errored"
        self._sources_found = len(self._sources)
        if self._state == "timeout":
            self._emit("timeout", self.terminal_data({}))
        elif self._state == "errored":
            self._emit("error", self.terminal_data(self._error()))
        elif not self.inline:
            self._emit("complete", self.terminal_data(lambda: self._result(self.plan.credits_field)))
        else:
            if not self.plan.omit_final:
                self._emit("final", self.terminal_data(self._final))
            self._emit("done", {})

    def _final(self) -> Json:
        return {"answer": self.answer(), "sources": self._sources, **self._unknown_fields}

    def _result(self, credits_field: str) -> Json:
        return {
            **self._final(),
            "steps": [{"round": number + 1, "queries": [self.query]} for number in range(self._rounds)],
            credits_field: PRICE,
            "latency_ms": round((self._updated_at - self._started_at) * 1000),
        }

    def _error(self) -> Json:
        return {"code": self.plan.outcome, "message": self.error_message}

    def _emit(self, name: str, data: object) -> None:
        self._last_id += 1
        self._updated_at = time.time()
        self.publish(Event(name, str(self._last_id), data))
