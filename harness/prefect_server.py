"""A real Prefect server on loopback, with a home folder of its own and no telemetry."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from harness.processes import Process, free_port, running, wait_until


@dataclass(frozen=True)
class PrefectServer:
    url: str  # of the UI
    env: dict[str, str]  # a whole environment for a process that should use this server
    process: Process

    @property
    def api_url(self) -> str:
        return f"{self.url}/api"


def isolated_settings(home: Path, port: int) -> dict[str, str]:
    """The variables that keep Prefect inside `home` and on our server. Set them before importing it."""
    return {
        "PREFECT_HOME": str(home),
        "PREFECT_PROFILES_PATH": str(home / "profiles.toml"),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "DO_NOT_TRACK": "1",
    }


@contextmanager
def prefect_server(
    home: Path, *, port: int | None = None, ui: bool = False, settings: Mapping[str, str] | None = None
) -> Iterator[PrefectServer]:
    """Run a server for the length of a `with` block. Its log is `home/server.log`."""
    port = port or free_port()
    # The user's own settings could name their database or their Cloud workspace.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    env |= isolated_settings(home, port)
    server_settings = {
        "PREFECT_SERVER_UI_ENABLED": str(ui),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Task runs and events are otherwise written in batches, up to five seconds late.
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        **(settings or {}),
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    with running(command, home / "server.log", env | server_settings, cwd=home) as process:
        server = PrefectServer(f"http://127.0.0.1:{port}", env, process)
        wait_until(lambda: _is_healthy(server), "the Prefect server to start", timeout=180)
        yield server


def _is_healthy(server: PrefectServer) -> bool:
    server.process.check_alive()
    with requests.Session() as session:
        session.trust_env = False  # loopback never needs the user's proxy
        try:
            return session.get(f"{server.api_url}/health", timeout=5).ok
        except requests.RequestException:
            return False
