"""Who is asking: enough about a call to tell a retry of it from the next turn of a loop.

A task run's id changes on a flow retry and its key changes with the code, so neither can name a job. What
does hold is that a retry runs inside a *later try* of some run that also enclosed the first call.
"""

from functools import lru_cache
from typing import Self
from uuid import UUID, uuid4

from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.transactions import get_transaction
from pydantic import BaseModel

from .api import prefect_client
from .runs import enclosing_flows, enclosing_tasks, our_task


class Caller(BaseModel, frozen=True):
    id: UUID
    tries: dict[str, float]  # for each enclosing run, a number that rises whenever it starts over
    landmarks: frozenset[str]  # names of enclosing steps that stay the same on a retry
    manual_try: int  # the root run's count of tries if this one is not an automatic retry, and else 0

    @classmethod
    def current(cls, *landmarks: str) -> Self:
        """May call Prefect's API."""
        tries: dict[str, float] = {
            str(each.task_run.id): each.task_run.run_count for each in enclosing_tasks()
        }
        lineage = flow_lineage()
        tries |= {str(run.id): run.run_count for run in lineage}
        for flow in enclosing_flows():
            # A suspended run starts over without counting a try, but Prefect reads the run anew.
            if flow.flow_run and flow.flow_run.updated:
                tries[f"{flow.flow_run.id} read"] = flow.flow_run.updated.timestamp()
        subflow_calls = {str(run.parent_task_run_id) for run in lineage if run.parent_task_run_id}
        automatic = not lineage or lineage[-1].empirical_policy.retry_type == "in_process"
        return cls(
            id=task.task_run.id if (task := our_task()) else uuid4(),
            tries=tries,
            landmarks=frozenset({*landmarks, *subflow_calls, *_transaction_keys()}),
            manual_try=0 if automatic else lineage[-1].run_count,
        )

    def may_repeat(self, earlier: "Caller") -> bool:
        """Whether this call could be `earlier` being tried again."""
        return self.id == earlier.id or any(
            count > earlier.tries.get(run, count) for run, count in self.tries.items()
        )

    def likeness(self, earlier: "Caller") -> tuple[bool, int, int]:
        """Ranks the calls that this one may repeat, since a retry skips the steps that Prefect has cached."""
        shared_runs = self.tries.keys() & earlier.tries.keys()
        return self.id == earlier.id, len(shared_runs), len(self.landmarks & earlier.landmarks)


def flow_lineage() -> tuple[FlowRun, ...]:
    """The current flow run and its parents, ending with the root. May call Prefect's API."""
    context = FlowRunContext.get()
    if context is None or (run := context.flow_run) is None:
        return ()
    if is_root(run):
        return (run,)
    return (run, *_ancestors(run.parent_task_run_id, run.updated))


def root_context() -> FlowRunContext | None:
    """None in a subflow that runs on a task runner's worker, below another subflow."""
    return next((flow for flow in enclosing_flows() if flow.flow_run and is_root(flow.flow_run)), None)


def is_first_try() -> bool:
    """Of every enclosing run. Not on a task runner's worker, where a lost task starts over uncounted."""
    flows = enclosing_flows()
    if flows and (root_context() is None or any(flow.detached for flow in flows)):
        return False
    runs = [*(flow.flow_run for flow in flows), *(task.task_run for task in enclosing_tasks())]
    return all(run and run.run_count == 1 for run in runs)


def is_root(run: FlowRun) -> bool:
    """So is a deployment's run that a flow started: it can be retried alone, and outlive that flow."""
    return run.parent_task_run_id is None or run.deployment_id is not None


@lru_cache(maxsize=128)
def _ancestors(task_run_id: UUID, read_at: object) -> tuple[FlowRun, ...]:
    client = prefect_client()
    if (parent_id := client.read_task_run(task_run_id).flow_run_id) is None:
        return ()
    parent = client.read_flow_run(parent_id)
    return (parent,) if is_root(parent) else (parent, *_ancestors(parent.parent_task_run_id, read_at))


def _transaction_keys() -> set[str]:
    """These include the cache keys of enclosing tasks."""
    keys = set()
    transaction = get_transaction()
    while transaction is not None:
        if transaction.key:
            keys.add(transaction.key)
        transaction = transaction.get_parent()
    return keys
