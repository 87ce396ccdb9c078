"""A real Airflow on 127.0.0.1, in a home of its own."""

from __future__ import annotations

import base64
import json
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from harness.airflow_api import AIRFLOW_2, AirflowApi
from harness.processes import Process, free_port, wait_until

AIRFLOW = [sys.executable, "-m", "airflow"]

# Name -> arguments of `airflow`. The log servers would bind every interface.
COMPONENTS: Mapping[str, Sequence[str]] = {
    "scheduler": ["scheduler", "--skip-serve-logs"],
    "triggerer": ["triggerer", "--skip-serve-logs"],
} | (
    {"webserver": ["webserver", "--workers", "1"]}
    if AIRFLOW_2
    else {"api-server": ["api-server"], "dag-processor": ["dag-processor"]}
)
TEXT_LOG_LINE = re.compile(
    r"\[(?P<timestamp>[^]]+)\] \{.*?\} (?P<level>[A-Z]+) - (?P<event>.*)"
)  # Airflow 2's


def airflow_settings(home: Path, dags_folder: Path) -> dict[str, str]:
    """The variables that keep an Airflow inside `home`, with no telemetry and no bundled examples."""
    return {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags_folder),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "SCARF_ANALYTICS": "false",
        "DO_NOT_TRACK": "1",
    }


def environment_without_airflow() -> dict[str, str]:
    """This process's environment, less whatever would lead to the user's own Airflow or accounts."""
    foreign = ("AIRFLOW", "_AIRFLOW", "BRIME_", "BRAINSTORMER_")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)}


def connection_setting(conn_id: str, conn_type: str, base_url: str, api_key: str) -> dict[str, str]:
    """The variable that defines one connection."""
    fields = {"conn_type": conn_type, "host": base_url, "password": api_key}
    return {f"AIRFLOW_CONN_{conn_id.upper()}": json.dumps(fields)}


def _airflow_2_settings(port: int) -> dict[str, str]:
    return {
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__API__AUTH_BACKENDS": "airflow.api.auth.backend.default",
        "AIRFLOW__WEBSERVER__WEB_SERVER_HOST": "127.0.0.1",
        "AIRFLOW__WEBSERVER__WEB_SERVER_PORT": str(port),
        "AIRFLOW__WEBSERVER__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__WEBSERVER__WORKER_REFRESH_BATCH_SIZE": "0",
        "AIRFLOW__SCHEDULER__MIN_FILE_PROCESS_INTERVAL": "3600",
    }


class AirflowCluster:
    """Airflow's components as separate processes, for the length of a `with` block.

    `settings` are environment variables laid over ours, such as another database or executor.
    Airflow 2 needs a PostgreSQL there.
    `components` replaces COMPONENTS, to add workers or a second triggerer.
    """

    def __init__(
        self,
        home: Path,
        dags_folder: Path,
        settings: Mapping[str, str] | None = None,
        components: Mapping[str, Sequence[str]] = COMPONENTS,
    ) -> None:
        port = free_port()
        self.home = home
        self.url = f"http://127.0.0.1:{port}"
        self.api = AirflowApi(self.url)
        self.components = components
        self.processes: dict[str, Process] = {}
        self.env = {
            **environment_without_airflow(),
            **airflow_settings(home, dags_folder),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
            "NO_PROXY": ",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY")])),
            "PYTHONUNBUFFERED": "1",  # so that the logs are up to date
            # On a busy machine, SQLite's usual 5 s of patience would crash the scheduler.
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home.absolute()}/airflow.db?timeout=15",
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
            "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            # The DAG files do not change, and parsing them again only adds noise.
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            **(_airflow_2_settings(port) if AIRFLOW_2 else {}),
            **(settings or {}),
        }
        # An installed package has bytecode. Without it, every task would compile our source again.
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def __enter__(self) -> Self:
        self.home.mkdir(parents=True, exist_ok=True)
        try:
            if AIRFLOW_2:
                (self.home / "webserver_config.py").write_text('AUTH_ROLE_PUBLIC = "Admin"\n')
            self.cli("db", "migrate")
            for name in self.components:
                self.start(name)
            wait_until(self._is_healthy, "Airflow to start", timeout=240, interval=0.5)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda process: process.stop(grace=2), self.processes.values()))
        self.processes.clear()

    def start(self, name: str) -> None:
        log = self.home / "components" / f"{name}.log"
        self.processes[name] = Process([*AIRFLOW, *self.components[name]], log, self.env, self.home)

    def kill(self, name: str) -> None:
        """End a component as a crash would. `start` brings it back."""
        self.processes.pop(name).kill()

    def cli(self, *arguments: str) -> str:
        """Run an `airflow` command against this cluster and return what it printed."""
        done = subprocess.run(
            [*AIRFLOW, *arguments], env=self.env, cwd=self.home, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"airflow {' '.join(arguments)} failed:\n{done.stdout}\n{done.stderr}")
        return done.stdout

    def log_folder(self, dag_id: str, run_id: str) -> Path:
        return self.home / "logs" / f"dag_id={dag_id}" / f"run_id={run_id}"

    def task_log(self, dag_id: str, run_id: str, task_id: str) -> list[dict[str, Any]]:
        """What worker and triggerer have logged so far for all tries of a task, in order of time."""
        folder = self.log_folder(dag_id, run_id) / f"task_id={task_id}"
        entries = []
        for file in folder.rglob("*.log"):
            for line in file.read_bytes().splitlines():
                # A line may be half written, or torn: a task's next trigger truncates the last one's log.
                with suppress(ValueError, TypeError):
                    text = line.lstrip(b"\0").decode()
                    match = TEXT_LOG_LINE.fullmatch(text)
                    entries.append(match.groupdict() if match else {"event": "", **json.loads(text)})
        return sorted(entries, key=lambda entry: entry.get("timestamp", ""))

    def check_alive(self) -> None:
        if not self.processes:
            raise RuntimeError("Airflow is not running")
        for process in list(self.processes.values()):
            process.check_alive()

    def _is_healthy(self) -> bool:
        self.check_alive()
        commands = {arguments[0].replace("-", "_") for arguments in self.components.values()}
        health = self.api.health()
        return bool(health) and all(health[name]["status"] == "healthy" for name in commands & health.keys())
