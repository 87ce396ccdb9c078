"""Where a flow run keeps what its retries need, and the clean-up when it has succeeded.

Entries are *flow run inputs* on the root run. Like variables they are created atomically and survive a crash.
Unlike variables they can hold a whole answer, stay out of the UI, and go when their run is deleted.
"""

import threading
import weakref
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import UUID

from prefect import Flow
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import PrefectHTTPStatusError

from .api import finish_reports, prefect_client, threads
from .caller import flow_lineage, is_root
from .runs import enclosing_flows, enclosing_tasks

_PREFIX = "brime-job-"
_PAGE = 100
_attaching = threading.Lock()


class Shelf(Protocol):
    """Entries that are written once. Both methods block."""

    def add(self, key: str, value: str) -> bool:
        """False if the key is taken by another value."""

    def find(self, key_prefix: str) -> dict[str, str]:
        """Oldest first."""


@dataclass
class FlowRunShelf:
    flow_run_id: UUID

    def add(self, key: str, value: str) -> bool:
        client = prefect_client()
        try:
            # Not `create_flow_run_input`, which raises a NameError in Prefect 3.4.0.
            entry = {"key": _PREFIX + key, "value": value}
            client.request("POST", "/flow_runs/{id}/input", path_params={"id": self.flow_run_id}, json=entry)
        except PrefectHTTPStatusError as error:
            if error.response.status_code != 409:
                raise
            # The client resends a request whose reply was lost, so the entry may be our own.
            return client.read_flow_run_input(self.flow_run_id, _PREFIX + key) == value
        return True

    def find(self, key_prefix: str) -> dict[str, str]:
        found: dict[str, str] = {}
        while True:
            page = prefect_client().filter_flow_run_input(
                self.flow_run_id, _PREFIX + key_prefix, _PAGE, exclude_keys=set(found)
            )
            found |= {entry.key: entry.value for entry in page}
            if len(page) < _PAGE:
                return {key.removeprefix(_PREFIX): value for key, value in found.items()}


@dataclass
class MemoryShelf:
    """For a task outside any flow, whose retries all happen in this process."""

    entries: dict[str, str] = field(default_factory=dict)

    def add(self, key: str, value: str) -> bool:
        return self.entries.setdefault(key, value) == value

    def find(self, key_prefix: str) -> dict[str, str]:
        return {key: value for key, value in self.entries.copy().items() if key.startswith(key_prefix)}


_task_shelves: dict[UUID, MemoryShelf] = {}


def current_shelf() -> Shelf:
    """May call Prefect's API."""
    if lineage := flow_lineage():
        forget_jobs_on_completion()
        return FlowRunShelf(lineage[-1].id)
    if tasks := enclosing_tasks():
        outermost = tasks[-1].task_run
        weakref.finalize(outermost, _task_shelves.pop, outermost.id, None)
        return _task_shelves.setdefault(outermost.id, MemoryShelf())
    return MemoryShelf()


def forget_jobs_on_completion() -> None:
    """Give the root flow our hook. On a task runner's worker, that flow is only a copy."""
    for context in enclosing_flows():
        if context.flow and context.flow_run and is_root(context.flow_run):
            with _attaching:
                if forget_jobs not in context.flow.on_completion_hooks:
                    context.flow.on_completion(forget_jobs)
            return


def forget_jobs(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """An `on_completion` hook that deletes what the run kept for its retries.

    The tasks attach it by themselves, unless they are only ever called from other tasks in other processes.
    """
    finish_reports()
    client = prefect_client()

    def delete(key: str) -> None:
        try:
            client.delete_flow_run_input(flow_run.id, key)
        except PrefectHTTPStatusError as error:
            if error.response.status_code != 404:
                raise

    while page := client.filter_flow_run_input(flow_run.id, _PREFIX, _PAGE, exclude_keys=set()):
        list(threads("outcomes").map(delete, [entry.key for entry in page]))
