"""`reuse_for`: answers shared between flow runs, in Prefect's result store.

A cache policy will not do. It would persist every result, whether or not `reuse_for` is set, and return a
hit without running the task, which could then neither judge its age nor say that it cost nothing.
"""

from datetime import UTC, datetime
from typing import Any, Literal

from prefect.context import TaskRunContext
from prefect.results import get_result_store
from prefect.settings import get_current_settings
from prefect.transactions import TransactionState, get_transaction
from pydantic import AwareDatetime, BaseModel

from brime_common import ResearchResult
from brime_common.adapter import RESEARCH, reuse

from .call import Call
from .context import our_task


class CachedAnswer(BaseModel):
    version: Literal[1] = 1
    answered_at: AwareDatetime
    result: dict[str, Any]


async def find_answer(call: Call, max_age: float) -> ResearchResult | None:
    if _refreshing() or _caching_is_off():
        return None
    store = get_result_store()
    for key in _keys(call):
        if not await store.aexists(key):
            continue
        try:
            cached = CachedAnswer.model_validate((await store.aread(key)).result)
            answer = ResearchResult.model_validate(cached.result)
        except ValueError:
            call.notice("A cached answer cannot be read, and is passed over")
            continue
        if result := reuse(answer, cached.answered_at, datetime.now(UTC), max_age):
            call.notice(f"Reusing the answer of {cached.answered_at:%Y-%m-%d %H:%M} UTC, at no cost")
            return result
    return None


async def keep_answer(call: Call, result: ResearchResult, answered_at: datetime) -> None:
    if not result.partial and not _caching_is_off():
        cached = CachedAnswer(answered_at=answered_at, result=result.model_dump(mode="json"))
        await get_result_store().awrite(cached.model_dump(mode="json"), key=_keys(call)[0])


def _keys(call: Call) -> list[str]:
    """Today's key, then those of the first release, which had one for each way to spell the request."""
    digest = RESEARCH.digest(call.request)
    unspelt = {name: value for name, value in call.request.items() if name != "depth"}
    spellings = [{"depth": "basic", **call.request}, unspelt]
    requests = [digest, *(request for request in spellings if RESEARCH.digest(request) == digest)]
    return [f"brime-answer-{call.digest(call.client.account, request)}" for request in requests]


def _refreshing() -> bool:
    task = TaskRunContext.get()
    if task and task.task.refresh_cache is not None:
        return task.task.refresh_cache
    return get_current_settings().tasks.refresh_cache


def _caching_is_off() -> bool:
    return getattr(get_current_settings().tasks, "disable_caching", False)  # not in Prefect 3.4.0


def end_as_cached() -> None:
    """A task run is named "Cached" if its transaction is already committed. One with a key must write."""
    if (transaction := get_transaction()) and transaction.key is None and our_task():
        transaction.state = TransactionState.COMMITTED
