"""The flow runs and task runs that enclose the current call.

Prefect offers no public way to reach an outer run's context, or to learn that a task's thread should stop.
The two private names that we read for that are both in this file, and a Prefect without them still works.
"""

import threading
from collections.abc import Callable
from typing import TypeVar

from prefect.context import FlowRunContext, TaskRunContext

Context = TypeVar("Context", FlowRunContext, TaskRunContext)


def our_task() -> TaskRunContext | None:
    """None under `research.fn(...)`, through which a task of the user's can make any number of calls."""
    context = TaskRunContext.get()
    return context if context and context.task.fn.__module__.startswith(f"{__package__}.") else None


def enclosing_tasks() -> list[TaskRunContext]:
    """Innermost first. A run may be listed more than once."""
    return _stack(TaskRunContext.get())


def enclosing_flows() -> list[FlowRunContext]:
    """The flow runs in this process, innermost first."""
    return _stack(FlowRunContext.get())


def interruption_check() -> Callable[[], bool] | None:
    """For a call in a submitted task's thread: a test of whether its flow is being torn down.

    A signal reaches only the flow's own thread, which then waits for every submitted task to end.
    """
    task_run_ids = {task.task_run.id for task in enclosing_tasks()}
    signals: list[tuple[FlowRunContext, threading.Event]] = [
        (flow, event)
        for flow in enclosing_flows()
        for task_run_id in task_run_ids
        if (event := getattr(flow.task_runner, "_cancel_events", {}).get(task_run_id))
    ]
    if not signals:
        return None
    return lambda: any(event.is_set() and _was_cut_short(flow) for flow, event in signals)


def _was_cut_short(flow: FlowRunContext) -> bool:
    """The event is also set when a flow simply returns or raises. Jobs that are paid for then run on."""
    run = flow.flow_run
    if run is None or run.state is None:
        return False
    # The engine replaces `state` when the flow's function ends, and leaves `state_id` as it was read.
    return run.state.id == run.state_id or run.state.name == "TimedOut" or run.state.is_cancelled()


def _stack(innermost: Context | None) -> list[Context]:
    stack: list[Context] = []
    context: object = innermost
    while innermost is not None and isinstance(context, type(innermost)):
        stack.append(context)
        context = getattr(getattr(context, "_token", None), "old_value", None)
    return stack
