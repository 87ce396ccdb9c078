"""Runs one example in each orchestrator, and prints only our own lines of its log."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from harness.airflow_cluster import AirflowCluster, connection_setting
from harness.prefect_server import prefect_server

ROOT = Path(__file__).parents[1]


class DemoFailed(Exception):
    pass


class Airflow(ExitStack):
    def __init__(self, home: Path, url: str, key: str) -> None:
        super().__init__()
        settings = {
            **connection_setting("brime_default", "brime", url, key),
            "BRIME_LEDGER": os.environ.get("BRIME_LEDGER", ""),
            # Unpausing a scheduled example must not start a second, paid run.
            "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "False",
        }
        self._cluster = AirflowCluster(home, ROOT / "example_dags", settings)

    def __enter__(self) -> Self:
        self.enter_context(self._cluster)
        return self

    def run(self, dag_id: str, **params: object) -> dict:
        run = self._cluster.api.trigger(dag_id, params)
        shown, state = set(), None
        while state not in ("success", "failed", "up_for_retry"):
            time.sleep(0.3)
            state = run.task("research")["state"]
            for entry in self._cluster.task_log(dag_id, run.run_id, "research"):
                line = entry.get("timestamp"), entry.get("event")
                if "brime_airflow" in entry.get("logger", "") and line not in shown:
                    shown.add(line)
                    print(f"   {entry['event']}", flush=True)
        if state != "success":
            try:
                cause = "{message} {remedy}".format(**run.xcom("research", "error"))
            except RuntimeError:
                cause = ""
            raise DemoFailed(f"{cause} The logs are in {self._cluster.home}")
        run.wait()
        return run.xcom("research")


class Prefect(ExitStack):
    def __init__(self, home: Path, url: str, key: str) -> None:
        super().__init__()
        self._home = home
        self._account = {"BRIME_BASE_URL": url, "BRIME_API_KEY": key}
        self._account["BRIME_LEDGER"] = os.environ.get("BRIME_LEDGER", "")

    def __enter__(self) -> Self:
        self._env = self.enter_context(prefect_server(self._home)).env | self._account
        return self

    def run(self, flow: str, **parameters: object) -> dict:
        result, log = self._home / "result.json", self._home / "flows.log"
        with log.open("ab") as noise:
            done = subprocess.run(
                [sys.executable, "-m", "demo.run_flow", flow, str(result)],
                input=json.dumps(parameters).encode(),
                env=self._env,
                stderr=noise,
            )
        if done.returncode:
            raise DemoFailed(f"{log.read_text().splitlines()[-1]} The log is {log}")
        return json.loads(result.read_bytes())
