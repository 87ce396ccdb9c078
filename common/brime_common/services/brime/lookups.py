"""Search and extract: paid calls that are answered in one reply."""

from collections.abc import Mapping
from typing import Any, TypeVar

from brime_common.engine.options import WaitOptions, checked_keywords
from brime_common.engine.service import JobKind, Model, Repeat, SubmitRequest, Tracker
from brime_common.engine.store import JobRecord
from brime_common.errors import JobError
from brime_common.fingerprints import fingerprint
from brime_common.services.brime.requests import ExtractRequest, SearchRequest
from brime_common.services.brime.results import (
    Credits,
    ExtractResult,
    FailedPage,
    PageProblem,
    Paid,
    SearchResult,
)
from brime_common.services.brime.service import BRIME, EXTRACT_PRICE, SEARCH_PRICE

P = TypeVar("P", bound=Paid)

URLS_PER_CALL = 10
READ_TIMEOUT = 300.0


class _Usage(Model):
    credits_used: Credits = None


def _read(result_type: type[P], payload: Any, list_price: float, **known: Any) -> P:
    if not isinstance(payload, dict):
        raise ValueError("not an object")
    credits = _Usage.model_validate(payload).credits_used
    ours = {
        "credits_used": list_price if credits is None else credits,
        "credits_estimated": credits is None,
        "attempts": 1,
        "reused": False,
    }
    given = {name: value for name, value in payload.items() if value is not None}
    return result_type.model_validate(given | ours | known)


class SearchTracker(Tracker[SearchResult]):
    def __init__(self, query: str) -> None:
        self._query = query

    def read_reply(self, payload: Any) -> None:
        self._result = _read(SearchResult, payload, SEARCH_PRICE, query=self._query)
        self.credits = None if self._result.credits_estimated else self._result.credits_used
        self.ended = self.settled = True

    def conclude(self, record: JobRecord) -> SearchResult:
        request_id = self._result.request_id or record.request_id
        return self._result.model_copy(update={"attempts": record.sends, "request_id": request_id})


class Search(JobKind[SearchResult]):
    name = "search"
    service = BRIME
    result_type = SearchResult

    def request(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return dict(checked_keywords(SearchRequest, fields))

    def list_price(self, part: Mapping[str, Any]) -> float:
        return SEARCH_PRICE

    def tariff(self, part: Mapping[str, Any]) -> str:
        return f"search {part.get('depth', 'basic')}"

    def submit_request(self, part: Mapping[str, Any], options: WaitOptions) -> SubmitRequest:
        return SubmitRequest("/v1/search", part, Repeat.CHARGED, READ_TIMEOUT)

    def tracker(self, request: Mapping[str, Any], options: WaitOptions) -> SearchTracker:
        return SearchTracker(request["query"])


class ExtractTracker(Tracker[ExtractResult]):
    """Gathers the replies to one call after another."""

    def __init__(self, urls: list[str]) -> None:
        self._urls = urls
        self._replies: list[ExtractResult] = []
        self.settled = not urls

    def read_reply(self, payload: Any) -> None:
        reply = _read(ExtractResult, payload, self._next_price())
        self._replies.append(reply)
        self.credits = None if reply.credits_estimated else reply.credits_used
        self.settled = self._done() == len(self._urls)

    def conclude(self, record: JobRecord) -> ExtractResult:
        replies = self._replies
        return ExtractResult(
            results=[page for reply in replies for page in reply.results],
            failed=[page for reply in replies for page in reply.failed],
            credits_used=sum(reply.credits_used for reply in replies),
            credits_estimated=any(reply.credits_estimated for reply in replies),
            request_id=(replies[0].request_id if replies else None) or record.request_id,
            attempts=min(len(replies), 1),
        )

    def salvage(self, error: JobError, record: JobRecord) -> ExtractResult | None:
        if not self._replies:
            return None
        result, problem = self.conclude(record), PageProblem(code=error.code, message=str(error))
        result.failed += [FailedPage(url=url, error=problem) for url in self._urls[self._done() :]]
        if record.in_doubt:  # the call that failed may have been charged
            result.credits_used += self._next_price()
            result.credits_estimated = True
        return result

    def _done(self) -> int:
        return min(len(self._replies) * URLS_PER_CALL, len(self._urls))

    def _next_price(self) -> float:
        return EXTRACT_PRICE * min(len(self._urls) - self._done(), URLS_PER_CALL)


class Extract(JobKind[ExtractResult]):
    name = "extract"
    service = BRIME
    result_type = ExtractResult

    def request(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        urls = fields.get("urls")
        request = checked_keywords(
            ExtractRequest, {**fields, "urls": [urls] if isinstance(urls, str) else urls}
        )
        return {**request, "urls": list(dict.fromkeys(request["urls"]))}

    def parts(self, request: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        urls = request["urls"]
        starts = range(0, len(urls), URLS_PER_CALL)
        return [{**request, "urls": urls[start : start + URLS_PER_CALL]} for start in starts]

    def job_key(self, users_key: str, request: Mapping[str, Any]) -> str:
        return users_key  # the key of each call is tied to its own URLs

    def idempotency_key(self, record: JobRecord, part: Mapping[str, Any]) -> str:
        return fingerprint(record.key, part)

    def list_price(self, part: Mapping[str, Any]) -> float:
        return EXTRACT_PRICE * len(part["urls"])

    def tariff(self, part: Mapping[str, Any]) -> str:
        return f"extract {len(part['urls'])}"

    def submit_request(self, part: Mapping[str, Any], options: WaitOptions) -> SubmitRequest:
        return SubmitRequest("/v1/extract", part, Repeat.FREE, READ_TIMEOUT)

    def tracker(self, request: Mapping[str, Any], options: WaitOptions) -> ExtractTracker:
        return ExtractTracker(request["urls"])


SEARCH = Search()
EXTRACT = Extract()
