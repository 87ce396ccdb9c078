"""Start, watch and end the processes that tests, benchmarks and the demo need."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")


def free_port() -> int:
    """A loopback port that nothing listens on right now."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(check: Callable[[], T | None], what: str, timeout: float = 60, interval: float = 0.1) -> T:
    """Return the first truthy value of `check()`, or raise a TimeoutError that names `what`."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}")
        time.sleep(interval)
    return value


class Process:
    """A command in a process group of its own, with its output appended to a log file."""

    def __init__(
        self, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> None:
        self.command = list(command)
        self.log = log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                self.command,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    def check_alive(self) -> None:
        """Raise with the end of the log if the process has exited."""
        if (code := self.popen.poll()) is not None:
            tail = self.log.read_text(errors="replace")[-3000:]
            raise RuntimeError(f"{' '.join(self.command)} exited with {code}:\n{tail}")

    def family(self) -> list[psutil.Process]:
        """The process and its descendants, including those that left its group."""
        if self.popen.poll() is None:
            with suppress(psutil.NoSuchProcess):
                leader = psutil.Process(self.pid)
                return [leader, *leader.children(recursive=True)]
        return []

    def stop(self, grace: float = 5) -> None:
        """Ask the group to end, and kill what is left after `grace` seconds."""
        family = self.family()
        self._signal_group(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(grace)
        self._kill(family)

    def kill(self) -> None:
        """End everything at once, as a crash would."""
        self._kill(self.family())

    def _kill(self, family: list[psutil.Process]) -> None:
        self._signal_group(signal.SIGKILL)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.popen.wait()

    def _signal_group(self, number: signal.Signals) -> None:
        # macOS answers EPERM for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)


@contextmanager
def running(
    command: Sequence[str], log: Path, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> Iterator[Process]:
    """Run `command` for the length of a `with` block."""
    process = Process(command, log, env, cwd)
    try:
        yield process
    finally:
        process.stop()
