"""What a task tells its log and Airflow's metrics."""

from __future__ import annotations

import asyncio
import contextvars
import re
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk.observability import stats

from brime_common.display import one_line

if TYPE_CHECKING:
    from airflow.sdk.types import Logger

    from brime_airflow.work import Work
    from brime_common.engine.service import Event

_FOLD_MARKER = re.compile(r"::(?=(end)?group::)|##(?=\[(end)?group\])")


class ProgressLog:
    """One line for each change, the same on a worker and in a trigger."""

    def __init__(self, log: Logger) -> None:
        self._log = log
        self._last_line = ""

    def event(self, event: Event) -> None:
        self.notice(event.describe())

    def notice(self, line: str) -> None:
        if line != self._last_line:
            self._last_line = line
            # In remote text, one of the log viewer's markers would hide the lines after it.
            self._log.info("%s", _FOLD_MARKER.sub(r"\g<0> ", one_line(line)))

    def receipt(self, result: Mapping[str, Any]) -> None:
        facts = {
            "credits": result.get("credits_used"),
            "attempts": result.get("attempts"),
            "job": result.get("job_id") or result.get("build_id"),
            "request": result.get("request_id"),
            "report": result.get("report_html"),
        }
        shown = [
            f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in facts.items()
            if value is not None
        ]
        self.notice(f"Finished: {', '.join(shown)}")


class TriggerProgressLog:
    """Writes from a thread. A line costs Airflow most of a millisecond, and blocks while its pipe is full."""

    _writer = ThreadPoolExecutor(1, thread_name_prefix="brime-log")  # starts on first use

    def __init__(self, log: Logger) -> None:
        self._progress = ProgressLog(log)

    async def event(self, event: Event) -> None:
        await self.notice(event.describe())

    async def notice(self, line: str) -> None:
        context = contextvars.copy_context()  # it says whose log the line belongs in
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(self._writer, context.run, self._progress.notice, line)


def count_success(work: Work, result: Mapping[str, Any], tags: dict[str, str]) -> None:
    stats.timing("brime.duration", timedelta(seconds=time.time() - work["started_at"]), tags=tags)
    if work["request"] is None:
        return  # the task that bought the job has counted it
    for metric, field in (("brime.credits", "credits_used"), ("brime.attempts", "attempts")):
        if result.get(field):
            stats.incr(metric, result[field], tags=tags)


def count_failure(code: str, tags: dict[str, str]) -> None:
    stats.incr("brime.failures", tags={**tags, "code": code})
