"""Removes the Variables of tasks that ended with a job unfinished, or were killed or marked failed.

Airflow gives a Variable no lifetime, so each task that starts deletes those that have expired. Where tasks
cannot list Variables, each task keeps an index of the Variables of its own runs.
"""

from __future__ import annotations

import json
import logging
import random
import time
from typing import Any

from brime_airflow import compat
from brime_common.adapter import fingerprint

log = logging.getLogger(__name__)

PREFIX = "brime_job."
INDEX_PREFIX = "brime_jobs."
KEEP_FOR = 7 * 24 * 3600.0  # after the last write
# A sweep holds a worker, so it ends at either limit. It draws at random, so the next one looks at others.
MAX_LIVE_READS = 5
MAX_SECONDS = 5.0


def sweep(ti: Any, own: str) -> None:
    """Call before the task writes its `own` Variable. A failure only puts the sweep off."""
    try:
        if not compat.CAN_LIST_VARIABLES:
            _write_index(ti, [*_delete_expired(_read_index(ti), own), own])
        elif ti.map_index <= 0:  # one of a thousand mapped tasks is enough
            _delete_expired(compat.list_variables(PREFIX), own)
    except Exception as error:
        log.warning("Could not look for expired Variables: %s", error)


def delete(ti: Any, variable: str) -> None:
    compat.delete_variable(variable)
    if not compat.CAN_LIST_VARIABLES and variable in (index := _read_index(ti)):
        _write_index(ti, [name for name in index if name != variable])


def _delete_expired(variables: list[str], own: str) -> list[str]:
    """Returns those that are left, apart from `own`."""
    unread, live = [name for name in variables if name != own], list[str]()
    random.shuffle(unread)
    stop_at = time.monotonic() + MAX_SECONDS
    while unread and len(live) < MAX_LIVE_READS and time.monotonic() < stop_at:
        if _outlives_check(name := unread.pop()):
            live.append(name)
    return live + unread


def _outlives_check(variable: str) -> bool:
    if not (entry := json.loads(compat.read_variable(variable) or "null")):
        return False
    if "expires_at" not in entry:  # the first release wrote it
        entry["expires_at"] = time.time() + KEEP_FOR
        compat.write_variable(variable, json.dumps(entry), "Lets a task reattach to its job.")
    if entry["expires_at"] > time.time():
        return True
    compat.delete_variable(variable)
    return False


def _index_name(ti: Any) -> str:
    return f"{INDEX_PREFIX}{fingerprint(ti.dag_id, ti.task_id, ti.map_index)}"


def _read_index(ti: Any) -> list[str]:
    return list(json.loads(compat.read_variable(_index_name(ti)) or "[]"))


def _write_index(ti: Any, variables: list[str]) -> None:
    if variables:
        about = f"The Variables of {ti.dag_id}.{ti.task_id}, so that they can expire."
        compat.write_variable(_index_name(ti), json.dumps(variables), about)
    else:
        compat.delete_variable(_index_name(ti))
