"""What a Prefect server holds, read over its REST API as the UI would."""

from __future__ import annotations

from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

from harness.processes import wait_until

Json = dict[str, Any]

# The server answers 503 while SQLite is locked. Prefect's own client tries again too.
WHILE_BUSY = Retry(8, connect=0, read=0, status_forcelist=[503], allowed_methods=None, backoff_factor=0.2)


class PrefectApi:
    """Task runs, logs and events reach the server late, so their readers wait for what is expected."""

    def __init__(self, api_url: str) -> None:
        self._url = api_url

    def call(self, method: str, path: str, body: Json | None = None) -> Any:
        with requests.Session() as session:
            session.trust_env = False  # loopback never needs the user's proxy
            session.headers["Connection"] = "close"  # as the server does, unannounced, after a 503
            session.mount("http://", HTTPAdapter(max_retries=WHILE_BUSY))
            reply = session.request(method, self._url + path, json=body, timeout=60)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def start(self, deployment: str, **parameters: object) -> str:
        """Schedule a run of `flow/deployment` for now, once that exists. Returns the run's id."""
        flow, name = deployment.split("/")
        wanted = {"flows": {"name": {"any_": [flow]}}, "deployments": {"name": {"any_": [name]}}}
        found = wait_until(lambda: self.call("POST", "/deployments/filter", wanted), f"deployment {name}")
        body = {"parameters": parameters, "state": {"type": "SCHEDULED"}}
        return str(self.call("POST", f"/deployments/{found[0]['id']}/create_flow_run", body)["id"])

    def set_state(self, run_id: object, kind: str, name: str | None = None, *, force: bool = False) -> None:
        state = {"type": kind, "name": name}
        outcome = self.call("POST", f"/flow_runs/{run_id}/set_state", {"state": state, "force": force})
        assert outcome["status"] == "ACCEPT", outcome

    def wait_for_state(self, run_id: object, *kinds: str) -> None:
        wait_until(lambda: self.call("GET", f"/flow_runs/{run_id}")["state_type"] in kinds, kinds[0], 120)

    def kept(self, run_id: object) -> list[Json]:
        """The run's inputs, which is where the tasks keep their records."""
        return list(self.call("POST", f"/flow_runs/{run_id}/input/filter", {"prefix": "", "limit": 10_000}))

    def artifacts(self, run_id: object, kind: str | None = None) -> list[Json]:
        found = self.call("POST", "/artifacts/filter", {"artifacts": _of_run(run_id)})
        return [artifact for artifact in found if kind in (None, artifact["type"])]

    def task_runs(self, run_id: object, count: int) -> list[Json]:
        def ended() -> list[Json] | None:
            found = self.call("POST", "/task_runs/filter", {"task_runs": _of_run(run_id)})
            return found if sum(bool(run["end_time"]) for run in found) >= count else None

        return wait_until(ended, f"{count} task runs to end")

    def log(self, run_id: object, until: str) -> list[str]:
        """The run's log, once a line contains `until`."""

        def lines() -> list[str] | None:
            body = {"logs": _of_run(run_id), "sort": "TIMESTAMP_ASC"}
            found = [entry["message"] for entry in self.call("POST", "/logs/filter", body)]
            return found if any(until in line for line in found) else None

        return wait_until(lines, f"{until!r} in the log")

    def events(self, run_id: object, prefix: str) -> list[Json]:
        """Those of a finished run whose name starts with `prefix`, oldest first."""

        def related(*prefixes: str) -> list[Json]:
            wanted = {"event": {"prefix": prefixes}, "related": {"id": [f"prefect.flow-run.{run_id}"]}}
            return list(self.call("POST", "/events/filter", {"filter": wanted | {"order": "ASC"}})["events"])

        def all_arrived() -> bool:
            began = len(related("prefect.task-run.Pending"))
            ends = (f"prefect.task-run.{name}" for name in ("Completed", "Failed", "Cached", "TimedOut"))
            return 0 < began == len(related(*ends))

        wait_until(all_arrived, "the run's events")
        return related(prefix)


def _of_run(run_id: object) -> Json:
    return {"flow_run_id": {"any_": [str(run_id)]}}
