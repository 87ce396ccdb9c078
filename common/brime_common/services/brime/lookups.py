"""Search and extract: paid calls that are answered in one reply."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from brime_common.engine.options import WaitOptions, checked_keywords
from brime_common.engine.service import JobKind, Model, Repeat, SubmitRequest, Tracker
from brime_common.engine.store import JobRecord
from brime_common.errors import JobError
from brime_common.services.brime.requests import ExtractRequest, SearchRequest
from brime_common.services.brime.results import (
    Credits,
    ExtractResult,
    FailedPage,
    Paid,
    Problem,
    SearchResult,
)
from brime_common.services.brime.service import BRIME, EXTRACT_PRICE, SEARCH_PRICE

P = TypeVar("P", bound=Paid)

URLS_PER_CALL = 10
PATIENCE = 300.0


class _Usage(Model):
    credits_used: Credits = None


class OneReply(Tracker[P], Generic[P]):
    def __init__(self, result_type: type[P], list_price: float, **known: Any) -> None:
        self._result_type = result_type
        self._list_price = list_price
        self._known = known

    def read_reply(self, payload: Any) -> None:
        if not isinstance(payload, dict):
            raise ValueError("not an object")
        credits = _Usage.model_validate(payload).credits_used
        ours = {
            "credits_used": self._list_price if credits is None else credits,
            "credits_estimated": credits is None,
            "attempts": 1,
            "reused": False,
        }
        given = {name: value for name, value in payload.items() if value is not None}
        self._result = self._result_type.model_validate(given | ours | self._known)
        self.ended = self.settled = True

    def conclude(self, record: JobRecord) -> P:
        request_id = self._result.request_id or record.request_id
        return self._result.model_copy(update={"attempts": record.sends, "request_id": request_id})


class Search(JobKind[SearchResult]):
    name = "search"
    service = BRIME
    result_type = SearchResult

    def request(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return dict(checked_keywords(SearchRequest, fields))

    def order(self, request: Mapping[str, Any], options: WaitOptions) -> SubmitRequest:
        return SubmitRequest("/v1/search", request, Repeat.CHARGED, PATIENCE)

    def tracker(self, request: Mapping[str, Any], options: WaitOptions) -> OneReply[SearchResult]:
        return OneReply(SearchResult, SEARCH_PRICE, query=request["query"])


class Extract(JobKind[ExtractResult]):
    """One call. `client.extract` splits a longer list into these."""

    name = "extract"
    service = BRIME
    result_type = ExtractResult

    def request(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        urls = fields.get("urls")
        request = checked_keywords(
            ExtractRequest, {**fields, "urls": [urls] if isinstance(urls, str) else urls}
        )
        return {**request, "urls": list(dict.fromkeys(request["urls"]))}

    def order(self, request: Mapping[str, Any], options: WaitOptions) -> SubmitRequest:
        return SubmitRequest("/v1/extract", request, Repeat.FREE, PATIENCE)

    def tracker(self, request: Mapping[str, Any], options: WaitOptions) -> OneReply[ExtractResult]:
        return OneReply(ExtractResult, EXTRACT_PRICE * len(request["urls"]))


SEARCH = Search()
EXTRACT = Extract()


def extract_calls(request: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    urls = request["urls"]
    for start in range(0, len(urls), URLS_PER_CALL):
        yield {**request, "urls": urls[start : start + URLS_PER_CALL]}


def unextracted(urls: Sequence[str], error: JobError, sends: int) -> ExtractResult:
    """The URLs from a failed call on. Its `sends` may have been charged."""
    problem = Problem(code=error.code, message=str(error))
    failed = [FailedPage(url=url, error=problem) for url in urls]
    credits = sends * EXTRACT_PRICE * len(urls[:URLS_PER_CALL])
    return ExtractResult(
        results=[], failed=failed, credits_used=credits, credits_estimated=sends > 0, attempts=sends
    )


def merged(parts: Sequence[ExtractResult]) -> ExtractResult:
    return ExtractResult(
        results=[page for part in parts for page in part.results],
        failed=[page for part in parts for page in part.failed],
        credits_used=sum(part.credits_used for part in parts),
        credits_estimated=any(part.credits_estimated for part in parts),
        request_id=parts[0].request_id if parts else None,
        attempts=max((part.attempts for part in parts), default=0),
    )
