"""A throwaway PostgreSQL on 127.0.0.1."""

from __future__ import annotations

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import debian
from harness.processes import free_port, running, wait_until

SETTINGS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300", "fsync=off")


@contextmanager
def postgres(log: Path) -> Iterator[str]:
    """Run a server for the length of a `with` block, which gets the URL of an empty database."""
    programs = debian.program(_find_initdb, "postgresql").resolve().parent
    port, password = str(free_port()), secrets.token_hex(16)
    # Not beside the log: the server's user may be unable to enter that folder.
    with tempfile.TemporaryDirectory(prefix="brime-postgres-") as folder:
        home = Path(folder)
        (home / "password").write_text(password)
        as_owner = _hand_over(home)
        login = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password"]
        initdb = [*as_owner, f"{programs}/initdb", "data", *login, "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(initdb, cwd=home, stdout=subprocess.DEVNULL, check=True)

        command = [*as_owner, f"{programs}/postgres", "-D", "data", "-p", port, *(f"--{s}" for s in SETTINGS)]
        with running(command, log, cwd=home) as server:

            def is_ready() -> bool:
                server.check_alive()
                return not subprocess.call([programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port])

            wait_until(is_ready, "PostgreSQL to start", interval=0.3)
            try:
                yield f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
            finally:
                server.popen.send_signal(signal.SIGINT)  # on SIGTERM it would wait for its clients


def _find_initdb() -> str | Path | None:
    return shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


def _hand_over(home: Path) -> list[str]:
    """PostgreSQL refuses to run as root. Returns what to put before its commands."""
    if os.geteuid():
        return []
    for path in (home, *home.iterdir()):
        shutil.chown(path, "postgres", "postgres")
    return ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
