"""A Dask scheduler and workers on 127.0.0.1, each a process of its own."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from harness.processes import Process, free_port, wait_until

# Even with no dashboard, each process serves HTTP, by default on every interface.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    """Runs for the length of a `with` block. Workers have no nanny, so a dead one stays dead."""

    def __init__(self, home: Path, env: Mapping[str, str], workers: Sequence[str], threads: int) -> None:
        port = str(free_port())
        self.home = home
        self.address = f"tcp://127.0.0.1:{port}"
        self.env = {**env, "DASK_TEMPORARY_DIRECTORY": str(home)}
        worker = ["worker", self.address, "--no-nanny", "--nthreads", str(threads)]
        self.components = {"scheduler": ["scheduler", "--port", port], **dict.fromkeys(workers, worker)}
        self.processes: dict[str, Process] = {}

    def __enter__(self) -> Self:
        try:
            for name in self.components:
                self.start(name)
            wait_until(self._is_ready, "Dask to start", timeout=180, interval=0.5)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        while self.processes:
            self.processes.popitem()[1].stop(grace=2)

    def start(self, name: str) -> None:
        command = [sys.executable, "-m", "dask", *self.components[name], *LOOPBACK]
        self.processes[name] = Process(command, self.home / f"{name}.log", self.env, self.home)

    def kill(self, name: str) -> None:
        """End a process as a crash would. `start` brings it back."""
        self.processes.pop(name).kill()

    def _is_ready(self) -> bool:
        for process in self.processes.values():
            process.check_alive()
        return self.processes["scheduler"].log.read_text().count("Register worker") >= len(self.processes) - 1
