"""Who is asking: enough about a call to tell a retry of it from the next turn of a loop.

A task run's id changes on a flow retry and its key changes with the code, so neither can name a job. What
does hold is that a retry runs inside a *later try* of some run that also enclosed the first call.
"""

from collections.abc import Iterator, Sequence
from typing import Self
from uuid import UUID, uuid4

from prefect.client.schemas.objects import FlowRun
from prefect.transactions import BaseTransaction, get_transaction
from pydantic import BaseModel, Field

from .context import enclosing_flows, enclosing_tasks, our_task


class Caller(BaseModel, frozen=True, populate_by_name=True):
    id: UUID
    tries: dict[str, float]  # for each enclosing run, a number that rises whenever it starts over
    hints: frozenset[str] = Field(alias="landmarks")  # whatever else should be the same on a retry
    manual_try: int  # the root run's count of tries if this one is not an automatic retry, and else 0

    @classmethod
    def current(cls, lineage: Sequence[FlowRun], *hints: str) -> Self:
        runs = [*(task.task_run for task in enclosing_tasks()), *lineage]
        tries: dict[str, float] = {str(run.id): run.run_count for run in runs}  # type: ignore[attr-defined]
        for flow in enclosing_flows():
            # A suspended run starts over without counting a try, but Prefect reads the run anew.
            if flow.flow_run and flow.flow_run.updated:
                tries[f"{flow.flow_run.id} read"] = flow.flow_run.updated.timestamp()
        subflow_calls = {str(run.parent_task_run_id) for run in lineage if run.parent_task_run_id}
        cache_keys = {transaction.key for transaction in _transactions() if transaction.key}
        automatic = not lineage or lineage[-1].empirical_policy.retry_type == "in_process"
        return cls(
            id=task.task_run.id if (task := our_task()) else uuid4(),
            tries=tries,
            landmarks=frozenset({*hints, *subflow_calls, *cache_keys}),
            manual_try=0 if automatic else lineage[-1].run_count,
        )

    def may_repeat(self, earlier: "Caller") -> bool:
        """Whether this call could be `earlier` being tried again."""
        return self.id == earlier.id or any(
            count > earlier.tries.get(run, count) for run, count in self.tries.items()
        )

    def similarity(self, earlier: "Caller") -> tuple[bool, int, int]:
        """Ranks the calls that this one may repeat, since a retry skips the steps that Prefect has cached."""
        shared_runs = self.tries.keys() & earlier.tries.keys()
        return self.id == earlier.id, len(shared_runs), len(self.hints & earlier.hints)


def may_be_cached() -> bool:
    """Whether a retry may skip this call, because Prefect persists a task or a subflow around it."""
    subflows = [flow for flow in enclosing_flows() if flow.flow_run and flow.flow_run.parent_task_run_id]
    return any(flow.persist_result for flow in subflows) or any(
        transaction.key and transaction.write_on_commit for transaction in _transactions()
    )


def _transactions() -> Iterator[BaseTransaction]:
    transaction = get_transaction()
    while transaction is not None:
        yield transaction
        transaction = transaction.get_parent()
