"""What a task remembers of its job, so that neither a retry nor a clear buys the job again.

Task state serves retries. Airflow's Clear button discards it, so until the task has its outcome
the same entry is in a Variable too, which is all that a cleared task looks at.
"""

from __future__ import annotations

import json
import logging
from typing import TYPE_CHECKING, Any, cast

from airflow.sdk import Variable

import brime_common
from brime_airflow.work import FORMAT_VERSION, job_kind, require_known_format
from brime_common.fingerprints import fingerprint

if TYPE_CHECKING:
    from airflow.sdk import Context

    from brime_airflow.work import Work
    from brime_common import JobRecord
    from brime_common.engine.options import WaitOptions

log = logging.getLogger(__name__)

STATE_KEY = "brime_job"


class TaskMemory:
    """One value for a task instance, valid for as long as the task asks the same `request`."""

    def __init__(self, context: Context, request: object = None) -> None:
        ti = self._ti = context["ti"]
        self._state = context["task_state_store"]
        self._request = fingerprint(request)
        self._is_first_start = ti.try_number == 1 and not context["task_reschedule_count"]
        region = ti.region_id, ti.region_index  # tells the turns of a loop apart
        place = fingerprint(ti.dag_id, ti.run_id, ti.task_id, ti.map_index, region)
        self._variable = f"{STATE_KEY}.{place}"
        # The same across retries. A clear changes it, and so does deleting a run and creating it again.
        self._generation = fingerprint(place, ti.max_tries, context["dag_run"].start_date)
        self.key = fingerprint(self._generation, self._request)

    def get(self) -> Any:
        if self._is_first_start:
            return None  # whatever is there is left over from a deleted run of the same id
        entry = self._own_entry() or Variable.get(self._variable, None, deserialize_json=True)
        if not entry:
            return None
        require_known_format(entry)
        return entry["value"] if entry["request"] == self._request else None

    def last_set(self) -> Any:
        """Whatever was set since the last clear, for any request."""
        return self._own_entry().get("value")

    def set(self, value: Any, *, for_retries: bool = True) -> None:
        entry = {
            "version": FORMAT_VERSION,
            "generation": self._generation,
            "request": self._request,
            "value": value,
        }
        if for_retries:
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
        from brime_common.engine.service import Repeat

        request = work["kind"], work["conn_id"], work["request"], work["options"].get("idempotency_key")
        self.memory = TaskMemory(context, request)
        self.saved: JobRecord | None = None
        order = job_kind(work["kind"]).order(work["request"] or {}, cast("WaitOptions", work["options"]))
        self._resends_are_free = order.repeat is Repeat.FREE

    async def load(self) -> JobRecord | None:
        stored = self.memory.get()
        return brime_common.JobRecord.model_validate(stored) if stored else None

    async def save(self, record: JobRecord) -> None:
        # Before a deduplicated send, spare the api-server a write: a retry comes to the same key anyway.
        self.memory.set(record.model_dump(), for_retries=not (record.in_doubt and self._resends_are_free))
        self.saved = record
