"""The few calls of Airflow's REST API that tests and benchmarks make, on Airflow 2 and 3."""

from __future__ import annotations

import threading
import uuid
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import requests

from harness.processes import wait_until

AIRFLOW_2 = version("apache-airflow").startswith("2.")
ROOT = "/api/v1" if AIRFLOW_2 else "/api/v2"
PAGE = 100  # the API's default limit


class AirflowApi:
    """For a server that treats everyone as an admin. Safe to share between threads."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._token: str | None = None
        # On SQLite, concurrent writes can deadlock the api-server, and take the scheduler down with it.
        self._writing = threading.Lock()

    def call(self, method: str, path: str, body: object = None, **query: object) -> Any:
        headers = {}
        if not AIRFLOW_2:
            self._token = self._token or self._send("GET", "/auth/token")["access_token"]
            headers["Authorization"] = f"Bearer {self._token}"
        with nullcontext() if method == "GET" else self._writing:
            return self._send(method, ROOT + path, json=body, params=query, headers=headers)

    def health(self) -> dict[str, Any]:
        """The state of each component; empty while the server is not listening."""
        try:
            return dict(self._send("GET", ROOT + ("/health" if AIRFLOW_2 else "/monitor/health")))
        except requests.ConnectionError:
            return {}

    def wait_for_dag(self, dag_id: str) -> None:
        def is_parsed() -> bool:
            if errors := self.call("GET", "/importErrors")["import_errors"]:
                raise RuntimeError(errors[0]["stack_trace"])
            return any(dag["dag_id"] == dag_id for dag in self.call("GET", "/dags", limit=PAGE)["dags"])

        wait_until(is_parsed, f"the DAG {dag_id} to be parsed", timeout=120, interval=0.5)

    def unpause(self, dag_id: str) -> None:
        self.wait_for_dag(dag_id)
        self.call("PATCH", f"/dags/{dag_id}", {"is_paused": False})

    def trigger(self, dag_id: str, conf: dict[str, Any] | None = None, run_id: str | None = None) -> DagRun:
        """Unpause a DAG and start a run of it."""
        self.unpause(dag_id)
        run_id = run_id or f"run_{uuid.uuid4().hex[:8]}"
        body = {"dag_run_id": run_id, "conf": conf or {}}
        self.call("POST", f"/dags/{dag_id}/dagRuns", body if AIRFLOW_2 else body | {"logical_date": None})
        return DagRun(self, dag_id, run_id)

    def runs(self, dag_id: str) -> list[DagRun]:
        found = self.call("GET", f"/dags/{dag_id}/dagRuns", limit=PAGE)["dag_runs"]
        return [DagRun(self, dag_id, run_id) for run_id in sorted(run["dag_run_id"] for run in found)]

    def variables(self) -> list[dict[str, Any]]:
        return list(self.call("GET", "/variables", limit=PAGE)["variables"])

    def _send(self, method: str, path: str, **arguments: Any) -> Any:
        with requests.Session() as session:
            session.trust_env = False
            for _ in range(3):  # SQLite refuses a write whose transaction began before another's commit
                reply = session.request(method, self.url + path, timeout=120, **arguments)
                if reply.status_code != 500:
                    break
        if not reply.ok:
            raise RuntimeError(f"{method} {path} answered {reply.status_code}: {reply.text[:2000]}")
        return reply.json() if reply.content else None


@dataclass(frozen=True)
class DagRun:
    api: AirflowApi
    dag_id: str
    run_id: str

    @property
    def path(self) -> str:
        return f"/dags/{self.dag_id}/dagRuns/{self.run_id}"

    def details(self) -> dict[str, Any]:
        return dict(self.api.call("GET", self.path))

    def wait(self, timeout: float = 240, interval: float = 1) -> str:
        """Wait for the run to end, and return `success` or `failed`."""

        def final_state() -> str | None:
            state = self.details()["state"]
            return state if state in ("success", "failed") else None

        return wait_until(final_state, f"{self.dag_id}/{self.run_id} to end", timeout, interval)

    def tasks(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while True:
            order = {} if AIRFLOW_2 else {"order_by": "id"}
            page = self.api.call("GET", f"{self.path}/taskInstances", limit=PAGE, offset=len(found), **order)
            found += page["task_instances"]
            if len(page["task_instances"]) < PAGE:
                return found

    def task(self, task_id: str) -> dict[str, Any]:
        return dict(self.api.call("GET", f"{self.path}/taskInstances/{task_id}"))

    def wait_for_task(self, task_id: str, *states: str, timeout: float = 240) -> dict[str, Any]:
        def task_in_state() -> dict[str, Any] | None:
            task = self.task(task_id)
            return task if task["state"] in states else None

        return wait_until(task_in_state, f"{self.dag_id}.{task_id} to be {' or '.join(states)}", timeout, 1)

    def xcom(self, task_id: str, key: str = "return_value", map_index: int = -1) -> Any:
        path = f"{self.path}/taskInstances/{task_id}/xcomEntries/{key}"
        as_json = {"stringify": "false"} if AIRFLOW_2 else {}
        return self.api.call("GET", path, map_index=map_index, **as_json)["value"]

    def links(self, task_id: str) -> dict[str, str]:
        """A task's extra links, by name."""
        found = self.api.call("GET", f"{self.path}/taskInstances/{task_id}/links")
        return dict(found.get("extra_links", found))

    def asset_events(self) -> list[dict[str, Any]]:
        name = "dataset" if AIRFLOW_2 else "asset"
        return list(self.api.call("GET", f"/{name}s/events", source_run_id=self.run_id)[f"{name}_events"])

    def mark_failed(self, task_id: str) -> None:
        """What the Mark Failed button of a task does."""
        body = {"new_state": "failed"} | ({"dry_run": False} if AIRFLOW_2 else {})
        self.api.call("PATCH", f"{self.path}/taskInstances/{task_id}", body)

    def clear_task(self, task_id: str, **options: object) -> None:
        """What the Clear button of a task does."""
        body = {"dry_run": False, "only_failed": False, "dag_run_id": self.run_id, "task_ids": [task_id]}
        self.api.call(
            "POST", f"/dags/{self.dag_id}/clearTaskInstances", body | {"reset_dag_runs": True} | options
        )

    def clear(self) -> None:
        """What the Clear button of a run does."""
        self.api.call("POST", f"{self.path}/clear", {"dry_run": False})

    def delete(self) -> None:
        self.api.call("DELETE", self.path)
