"""What a task remembers of its job, so that neither a retry nor a clear buys the job again.

Task state serves retries. Airflow's Clear button discards it, so until the task has its outcome
the same entry is in a Variable too, which is all that a cleared task looks at.
"""

from __future__ import annotations

import hashlib
import json
import logging
from typing import TYPE_CHECKING, Any

from airflow.sdk import Variable

import brime_common
from brime_airflow.work import FORMAT_VERSION, require_known_format

if TYPE_CHECKING:
    from airflow.sdk import Context

    from brime_airflow.work import Work
    from brime_common import JobRecord

log = logging.getLogger(__name__)

STATE_KEY = "brime_job"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


class TaskMemory:
    """One value for a task instance, valid for as long as the task asks the same `request`."""

    def __init__(self, context: Context, request: object = None) -> None:
        ti = self._ti = context["ti"]
        self._state = context["task_state_store"]
        self._request = digest(request)
        # Since Airflow 3.4, the region tells the turns of a loop apart.
        region = getattr(ti, "region_id", None), getattr(ti, "region_index", None)
        place = digest(ti.dag_id, ti.run_id, ti.task_id, ti.map_index, region)
        self._variable = f"{STATE_KEY}.{place}"
        # The same across retries. A clear changes it, and so does deleting a run and creating it again.
        self._generation = digest(place, ti.max_tries, context["dag_run"].start_date)
        self.key = digest(self._generation, self._request)

    def get(self) -> Any:
        entry = self._own_entry()
        # On a first try, a Variable can only be left over from a deleted run of the same id.
        if not entry and self._ti.try_number > 1:
            entry = Variable.get(self._variable, None, deserialize_json=True)
        if not entry:
            return None
        require_known_format(entry)
        return entry["value"] if entry["request"] == self._request else None

    def last_set(self) -> Any:
        """Whatever was set since the last clear, for any request."""
        return self._own_entry().get("value")

    def set(self, value: Any) -> None:
        entry = {
            "version": FORMAT_VERSION,
            "generation": self._generation,
            "request": self._request,
            "value": value,
        }
        self._state.set(STATE_KEY, entry)
        ti = self._ti
        about = f"Lets {ti.dag_id}.{ti.task_id} of {ti.run_id} reattach to its job after a clear."
        try:
            Variable.set(self._variable, json.dumps(entry), about)
        except Exception:  # a deployment may forbid tasks to write Variables
            log.warning("Could not write Variable %s, so a clear would start afresh", self._variable)

    def forget_on_clear(self) -> None:
        """Retries still see the value: one may follow a failure to push the result."""
        try:
            Variable.delete(self._variable)
        except Exception:
            log.warning("Could not delete Variable %s; delete it before a clear", self._variable)

    def _own_entry(self) -> Any:
        entry: Any = self._state.get(STATE_KEY)
        return entry if entry and entry.get("generation") == self._generation else {}


class TaskStore:
    """The engine's `JobStore`."""

    def __init__(self, context: Context, work: Work) -> None:
        request = work["kind"], work["conn_id"], work["request"], work["options"].get("idempotency_key")
        self.memory = TaskMemory(context, request)
        self.saved: JobRecord | None = None

    async def load(self) -> JobRecord | None:
        stored = self.memory.get()
        return brime_common.JobRecord.model_validate(stored) if stored else None

    async def save(self, record: JobRecord) -> None:
        self.memory.set(record.model_dump())
        self.saved = record
