"""What a task tells its log, its outlets and Airflow's metrics."""

from __future__ import annotations

import asyncio
import contextvars
import re
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import islice
from typing import Any

from brime_airflow.compat import Asset, BaseOperator, Context, stats
from brime_airflow.payload import Payload
from brime_common.adapter import Event, one_line

OPENING_LINES = 6
SOURCES_SHOWN = 20

_FOLD_MARKER = re.compile(r"::(?=(end)?group::)|##(?=\[(end)?group\])")


class TaskLog:
    """One line for each change, the same on a worker and in a trigger."""

    def __init__(self, log: Any) -> None:
        self._log = log
        self._last_line = ""

    def event(self, event: Event) -> None:
        self.notice(event.describe())

    def notice(self, line: str) -> None:
        if line != self._last_line:
            self._last_line = line
            self._log.info("%s", _plain(line))

    def warning(self, line: str) -> None:
        self._log.warning("%s", _plain(line))

    def result(self, result: Mapping[str, Any]) -> None:
        """The receipt, and then what was bought."""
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
        for line in filter(None, result.get("digest", "").splitlines()):
            self.notice(line)
        if result.get("answer"):
            self._answer(result)

    def _answer(self, result: Mapping[str, Any]) -> None:
        problems = result.get("field_problems") or {}
        for name, value in (result.get("fields") or {}).items():
            self.notice(f"Field {name}: {problems.get(name) if value is None else value}")
        lines = filter(str.strip, result["answer"].splitlines())
        self.notice("Partial answer:" if result.get("partial") else "Answer:")
        for line in islice(lines, OPENING_LINES):
            self.notice(line)
        if next(lines, None):
            self.notice("… (the whole answer is in XCom)")
        sources = result.get("sources", result.get("results", []))
        self.notice("Sources:" if sources else "No sources")
        for number, source in enumerate(sources[:SOURCES_SHOWN], 1):
            self.notice(f"[{number}] {one_line(source.get('title') or '', 100)} {source.get('url') or ''}")
        if len(sources) > SOURCES_SHOWN:
            self.notice(f"… and {len(sources) - SOURCES_SHOWN} more")


def _plain(text: str) -> str:
    """In remote text, one of the log viewer's markers would hide the lines after it."""
    return _FOLD_MARKER.sub(r"\g<0> ", one_line(text))


class TriggerLog:
    """Writes from a thread. A line costs Airflow most of a millisecond, and blocks while its pipe is full."""

    _writer = ThreadPoolExecutor(1, thread_name_prefix="brime-log")  # starts on first use

    def __init__(self, log: Any) -> None:
        self._log = TaskLog(log)

    async def event(self, event: Event) -> None:
        await self.notice(event.describe())

    async def notice(self, line: str) -> None:
        context = contextvars.copy_context()  # it says whose log the line belongs in
        await asyncio.get_running_loop().run_in_executor(self._writer, context.run, self._log.notice, line)


def report_success(
    task: BaseOperator, context: Context, payload: Payload, result: Mapping[str, Any], spent: float = 0
) -> None:
    """`spent` is what all the sends may have cost, if more is known of that than the result says."""
    TaskLog(task.log).result(result)
    for outlet in task.outlets:
        if isinstance(outlet, Asset):
            context["outlet_events"][outlet].extra.update(_summary(result))

    tags = _tags(task, payload["kind"])
    stats.timing("brime.duration", timedelta(seconds=time.time() - payload["started_at"]), tags=tags)
    if payload["request"] is None:
        return  # the task that bought the job has counted it
    credits = max(spent, result.get("credits_used") or 0)
    for metric, count in (("brime.credits", credits), ("brime.attempts", result.get("attempts"))):
        if count:
            stats.incr(metric, count, tags=tags)  # type: ignore[arg-type]  # half a credit is a count too


def count_failure(task: BaseOperator, kind: str, code: str) -> None:
    stats.incr("brime.failures", tags={**_tags(task, kind), "code": code})


def _tags(task: BaseOperator, kind: str) -> dict[str, str]:
    return {"dag_id": task.dag_id, "task_id": task.task_id, "kind": kind}


def _summary(result: Mapping[str, Any]) -> dict[str, Any]:
    """The result without its bulk: a list becomes its length, and the question and answer their opening."""
    summary = {name: len(value) if isinstance(value, list) else value for name, value in result.items()}
    return summary | {name: one_line(result[name]) for name in ("query", "answer") if result.get(name)}
