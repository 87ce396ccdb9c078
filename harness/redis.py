"""A throwaway Redis on 127.0.0.1."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import debian
from harness.processes import free_port, running, wait_until


@contextmanager
def redis(log: Path) -> Iterator[str]:
    """Run a server for the length of a `with` block, which gets its URL."""
    program = debian.program(lambda: shutil.which("redis-server"), "redis-server")
    port, password = free_port(), secrets.token_hex(16)
    # In a file, because anyone can read a command line.
    settings = log.with_suffix(".conf")
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\n')
    with running([str(program), str(settings)], log, cwd=log.parent) as server:

        def is_ready() -> bool:
            server.check_alive()
            return "Ready to accept connections" in log.read_text()

        wait_until(is_ready, "Redis to start")
        yield f"redis://:{password}@127.0.0.1:{port}/0"
