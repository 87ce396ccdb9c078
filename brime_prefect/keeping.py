"""Which shelf a call uses, and its clean-up when the run has succeeded."""

import threading
import weakref
from typing import Any

from prefect import Flow
from prefect.client.schemas.objects import FlowRun, State, TaskRun

from .api import finish_reports
from .caller import flow_lineage, root_context
from .clerk import Clerk
from .runs import enclosing_tasks
from .shelf import FlowRunShelf, MemoryShelf, Shelf

_clerks: dict[object, Clerk] = {}
_attaching = threading.Lock()


def current_clerk() -> Clerk:
    """May call Prefect's API."""
    if lineage := flow_lineage():
        forget_jobs_on_completion()
        root = ((context := root_context()) and context.flow_run) or lineage[-1]
        return _clerk_of(root, FlowRunShelf(root.id))
    if tasks := enclosing_tasks():
        return _clerk_of(tasks[-1].task_run, MemoryShelf())
    return Clerk(MemoryShelf())


def _clerk_of(run: FlowRun | TaskRun, shelf: Shelf) -> Clerk:
    """One for each time that a flow run was read, as a suspended one is when it resumes."""
    key = run.id, isinstance(run, FlowRun) and run.updated
    clerk = _clerks.setdefault(key, new := Clerk(shelf))
    if clerk is new:
        weakref.finalize(run, _clerks.pop, key, None)
    return clerk


def forget_jobs_on_completion() -> None:
    """Give the root flow our hook. On a task runner's worker, that flow is only a copy."""
    if (context := root_context()) and context.flow:
        with _attaching:
            if forget_jobs not in context.flow.on_completion_hooks:
                context.flow.on_completion(forget_jobs)


def forget_jobs(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """An `on_completion` hook that deletes what the run kept for its retries.

    The tasks attach it by themselves, unless they are only ever called from other tasks in other processes.
    """
    finish_reports()
    FlowRunShelf(flow_run.id).clear()
