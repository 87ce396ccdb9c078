"""What a task instance remembers, so that no retry, clear or restarted trigger buys its job again.

It is one entry in an Airflow Variable, the only store that outlives a clear and that a trigger can write.

- Nothing is sent unless the entry could be read and written: "could not read" is never "there is none".
- The entry goes when the task ends, unless a clear could still use it. Then it expires (see `expiry`).
"""

from __future__ import annotations

import json
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from brime_airflow import compat, expiry
from brime_airflow.compat import BaseOperator, Context
from brime_airflow.payload import require_version
from brime_common import NotSent
from brime_common.adapter import fingerprint

log = logging.getLogger(__name__)

ENTRY_VERSION = 1
TASK_STATE_KEY = "brime_job"  # where the first release kept a copy of the entry

# generation, request: whose it is. value: a job's record, or a batch's run name. outcome: how the job ended.
# revision: new with each write. large_request: a request that does not fit in a trigger's arguments.
Entry = dict[str, Any]


def read_entry(variable: str) -> Entry | None:
    with _failure_named("read", variable):
        entry: Entry | None = json.loads(compat.read_variable(variable) or "null")
    if entry:
        require_version(entry, ENTRY_VERSION)
    return entry


def write_entry(variable: str, entry: Entry) -> Entry:
    entry = {**entry, "revision": uuid.uuid4().hex, "expires_at": time.time() + expiry.KEEP_FOR}
    with _failure_named("write", variable):
        compat.write_variable(variable, json.dumps(entry), entry["description"])
    return entry


@contextmanager
def _failure_named(verb: str, variable: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise NotSent(
            f"Could not {verb} Variable {variable}, which records what this task has bought: {error}",
            code="state_unavailable",
            retryable=True,
            remedy="Try again. Tasks and triggers must be allowed to read, write and delete Variables.",
        ) from error


class TaskState:
    """The entry of the task instance that is running on this worker."""

    def __init__(self, context: Context) -> None:
        if "ti" not in context:
            raise TypeError(
                "This operator needs a running task's context. "
                "In a test, run it with the `run_task` fixture of brime_airflow.testing."
            )
        self._context = context
        ti = self._ti = context["ti"]
        place = fingerprint(ti.dag_id, ti.run_id, ti.task_id, ti.map_index, compat.loop_turn(context))
        self.variable = f"{expiry.PREFIX}{place}"
        # The same across retries. A clear changes it, and so does deleting a run and creating it again.
        self._generation = fingerprint(place, ti.max_tries, context["dag_run"].start_date)
        self._discarded = False

    def key(self, subject: object = None) -> str:
        """A name that stays the same until the task is cleared."""
        return fingerprint(self._generation, fingerprint(subject))

    def begin(self, request: str) -> Entry:
        """What an earlier try has left for the `request` with this fingerprint. Empty if nothing."""
        expiry.sweep(self._ti, self.variable)
        if self._ti.try_number == 1 and not self._context.get("task_reschedule_count"):
            return {}  # whatever is there is left over from a deleted run of the same id
        return self.read(request)

    def read(self, request: str) -> Entry:
        entry = read_entry(self.variable) or self._entry_of_first_release()
        if not entry or entry["request"] != request:
            return {}
        if entry["generation"] != self._generation and entry.get("outcome", {}).get("error"):
            del entry["outcome"]  # a clear asks for another go
        return entry

    def write(self, request: str, value: Any, **more: Any) -> None:
        ti = self._ti
        entry = {
            "version": ENTRY_VERSION,
            "description": f"Lets {ti.dag_id}.{ti.task_id} of {ti.run_id} reattach to its job.",
            "generation": self._generation,
            "request": request,
            "value": value,
        }
        write_entry(self.variable, entry | {name: item for name, item in more.items() if item})

    def job_id(self) -> str | None:
        """For a message, so it never fails."""
        try:
            value = (read_entry(self.variable) or {}).get("value")
        except NotSent:
            return None
        return value["job_id"] if isinstance(value, dict) else None

    def clean_up_after(self, task: BaseOperator) -> None:
        """Only a callback knows that no retry follows: one can, even after the task has returned."""
        for end in ("success", "failure", "skipped"):
            users = getattr(task, f"on_{end}_callback") or []
            ours = self._after_success if end == "success" else self._after_other_end
            setattr(
                task, f"on_{end}_callback", [ours, *(users if isinstance(users, list | tuple) else [users])]
            )

    def _after_success(self, context: Context) -> None:
        self._delete_if(lambda: compat.success_was_recorded(context))

    def _after_other_end(self, context: Context) -> None:
        self._delete_if(lambda: self._discarded or not _is_of_use(read_entry(self.variable)))

    def _delete_if(self, is_due: Callable[[], bool]) -> None:
        try:
            if is_due():
                expiry.delete(self._ti, self.variable)
        except Exception as error:
            log.warning("Could not delete Variable %s; delete it before a clear. %s", self.variable, error)

    def discard(self) -> None:
        """Delete the entry even if the task ends in failure, so that a clear starts afresh."""
        self._discarded = True

    def _entry_of_first_release(self) -> Entry | None:
        store = compat.task_state_store(self._context)
        entry: Entry | None = store.get(TASK_STATE_KEY) if store else None
        return entry if entry and entry.get("generation") == self._generation else None


def _is_of_use(entry: Entry | None) -> bool:
    """Whether it holds a batch to resume, a result to deliver or a job that may be running."""
    if not entry or isinstance(entry["value"], str):
        return bool(entry)
    if outcome := entry.get("outcome"):
        return outcome["result"] is not None
    return bool(entry["value"]["job_id"] or entry["value"]["in_doubt"])
