"""The flow runs and task runs that enclose the current call.

Prefect has no public way to reach an outer run's context, or to learn that a task's thread should stop. The
two private names that we read for that are both in this file, and each call warns if one of them is gone.
"""

import time
from functools import lru_cache
from typing import TypeVar
from uuid import UUID

from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext, TaskRunContext
from prefect.task_runners import ThreadPoolTaskRunner

from .api import in_thread, prefect_client

Context = TypeVar("Context", FlowRunContext, TaskRunContext)


def our_task() -> TaskRunContext | None:
    """None under `research.fn(...)`, through which a task of the user's can make any number of calls."""
    context = TaskRunContext.get()
    return context if context and context.task.fn.__module__.startswith(f"{__package__}.") else None


def enclosing_tasks() -> list[TaskRunContext]:
    """Innermost first. A run may be listed more than once."""
    return _stack(TaskRunContext.get())


def enclosing_flows() -> list[FlowRunContext]:
    """The flow runs that this process has a context for, innermost first."""
    return _stack(FlowRunContext.get())


def root_context() -> FlowRunContext | None:
    """None in a subflow that runs in a worker process, below another subflow."""
    return next((flow for flow in enclosing_flows() if flow.flow_run and _is_root(flow.flow_run)), None)


def in_worker_process() -> bool:
    """Whether a task runner such as Dask's has moved this call out of the root flow's own process."""
    flows = enclosing_flows()
    return bool(flows) and (root_context() is None or any(flow.detached for flow in flows))


def flow_lineage() -> tuple[FlowRun, ...]:
    """The current flow run and its parents, ending with the root. Calls Prefect's API in a subflow."""
    context = FlowRunContext.get()
    if context is None or (run := context.flow_run) is None:
        return ()
    return (run,) if _is_root(run) else (run, *_ancestors(run.parent_task_run_id, run.updated))


async def flow_has_stopped(*, before_send: bool = False) -> bool:
    """Whether an enclosing flow was cancelled or has timed out. Prefect does not tell a submitted task.

    A flow that simply returns or raises has not stopped in this sense: its paid jobs run on.
    """
    task_run_ids = [task.task_run.id for task in enclosing_tasks()]
    for flow in enclosing_flows():
        if (run := flow.flow_run) is None or run.state is None:
            continue
        if flow.detached:  # only the server knows, and it is asked sparingly
            timeout = flow.flow and flow.flow.timeout_seconds
            if before_send or (timeout and time.time() > run.state.timestamp.timestamp() + timeout):
                try:
                    latest = await in_thread("state", prefect_client().read_flow_run, run.id)
                except Exception:
                    if before_send:
                        raise
                    continue  # a server that is down must not end the wait for a paid job
                if latest.run_count > run.run_count or _was_interrupted(latest):
                    return True
        else:
            events = getattr(flow.task_runner, "_cancel_events", {})
            shutting_down = any(events[each].is_set() for each in task_run_ids if each in events)
            # The engine replaces `state` when the flow's function ends, and leaves `state_id` as it was read.
            if shutting_down and (run.state.id == run.state_id or _was_interrupted(run)):
                return True
    return False


def compatibility_warning() -> str | None:
    """What this version of Prefect keeps us from doing, if anything."""
    flow = FlowRunContext.get()
    if (context := TaskRunContext.get() or flow) and not hasattr(context, "_token"):
        return "a retry of a task around this one is not recognised, and MAY PAY AGAIN"
    runner = flow and flow.task_runner
    if isinstance(runner, ThreadPoolTaskRunner) and not hasattr(runner, "_cancel_events"):
        return "a submitted task does not stop with its flow, and MAY PAY after a timeout or a cancellation"
    return None


def _was_interrupted(run: FlowRun) -> bool:
    state = run.state
    return state is not None and (
        state.name == "TimedOut" or state.is_cancelling() or state.is_cancelled() or state.is_crashed()
    )


def _is_root(run: FlowRun) -> bool:
    """So is a deployment's run that a flow started: it can be retried alone, and outlive that flow."""
    return run.parent_task_run_id is None or run.deployment_id is not None


@lru_cache(maxsize=128)
def _ancestors(task_run_id: UUID, read_at: object) -> tuple[FlowRun, ...]:
    client = prefect_client()
    if (parent_id := client.read_task_run(task_run_id).flow_run_id) is None:
        return ()
    parent = client.read_flow_run(parent_id)
    return (parent,) if _is_root(parent) else (parent, *_ancestors(parent.parent_task_run_id, read_at))


def _stack(innermost: Context | None) -> list[Context]:
    stack: list[Context] = []
    context: object = innermost
    while innermost is not None and isinstance(context, type(innermost)):
        stack.append(context)
        context = getattr(getattr(context, "_token", None), "old_value", None)
    return stack
