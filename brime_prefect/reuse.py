"""`reuse_for`: answers shared between flow runs, in Prefect's result store.

A cache policy will not do. It would persist every result, whether or not `reuse_for` is set, and return a
hit without running the task, which could then neither judge its age nor say that it cost nothing.
"""

from datetime import UTC, datetime, timedelta
from typing import Any, Generic, Literal, TypeVar

from prefect.context import TaskRunContext
from prefect.results import get_result_store
from prefect.settings import get_current_settings
from prefect.transactions import TransactionState, get_transaction
from pydantic import AwareDatetime, BaseModel

from brime_common.checking import checked
from brime_common.engine.options import Seconds
from brime_common.engine.service import Model

from .reporter import Reporter
from .runs import our_task

T = TypeVar("T", bound=Model)


class Cached(BaseModel):
    version: Literal[1] = 1
    answered_at: AwareDatetime
    result: dict[str, Any]


class Reuse(Generic[T]):
    def __init__(
        self, digest: str, reuse_for: timedelta | float, result_type: type[T], reporter: Reporter
    ) -> None:
        self._key = f"brime-answer-{digest}"
        self._max_age = timedelta(seconds=checked(dict[str, Seconds], {"reuse_for": reuse_for})["reuse_for"])
        self._result_type = result_type
        self._reporter = reporter

    async def find(self) -> T | None:
        store = get_result_store()
        if _refreshing() or _caching_is_off() or not await store.aexists(self._key):
            return None
        try:
            cached = Cached.model_validate((await store.aread(self._key)).result)
            result = self._result_type.model_validate(
                cached.result | {"reused": True, "credits_used": 0, "credits_estimated": False, "attempts": 0}
            )
        except ValueError:
            self._reporter.notice("The cached answer cannot be read, so the question is asked again")
            return None
        if datetime.now(UTC) - cached.answered_at > self._max_age:
            return None
        self._reporter.notice(f"Reusing the answer of {cached.answered_at:%Y-%m-%d %H:%M} UTC, at no cost")
        _end_as_cached()
        return result

    async def keep(self, result: T, answered_at: datetime) -> None:
        fields = result.model_dump(mode="json")
        if not fields.get("partial") and not _caching_is_off():
            cached = Cached(answered_at=answered_at, result=fields)
            await get_result_store().awrite(cached.model_dump(mode="json"), key=self._key)


def _refreshing() -> bool:
    task = TaskRunContext.get()
    if task and task.task.refresh_cache is not None:
        return task.task.refresh_cache
    return get_current_settings().tasks.refresh_cache


def _caching_is_off() -> bool:
    return getattr(get_current_settings().tasks, "disable_caching", False)  # not in Prefect 3.4.0


def _end_as_cached() -> None:
    """A task run is named "Cached" if its transaction is already committed. One with a key must write."""
    if (transaction := get_transaction()) and transaction.key is None and our_task():
        transaction.state = TransactionState.COMMITTED
