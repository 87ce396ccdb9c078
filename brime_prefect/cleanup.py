"""Deletes what a run kept for its retries, once it has succeeded."""

import threading
from typing import Any

from prefect import Flow
from prefect.client.schemas.objects import FlowRun, State

from brime_common.adapter import background

from .api import finish_requests
from .context import root_context
from .state import RunState

_attaching = threading.Lock()


def forget_jobs(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """An `on_completion` hook that deletes what the run kept for its retries.

    The tasks attach it by themselves, unless they are only ever called from other tasks in other processes.
    """
    background.run(lambda _: RunState.delete(flow_run.id))
    finish_requests()


def forget_jobs_on_completion() -> None:
    """Give the root flow our hook. In a worker process, that flow is only a copy."""
    if (context := root_context()) and context.flow:
        with _attaching:
            if forget_jobs not in context.flow.on_completion_hooks:
                context.flow.on_completion(forget_jobs)
