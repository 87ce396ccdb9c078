"""Find a server's program, and install it from Debian's packages if it is missing."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path


def program(find: Callable[[], str | Path | None], package: str) -> Path:
    """What `find` returns, after installing `package` if need be. Its service must have the same name."""
    if not find() and os.geteuid() == 0 and shutil.which("apt-get"):
        _install(package)
    if found := find():
        return Path(found)
    raise RuntimeError(
        f"{package} is missing, and only root on Debian or Ubuntu can install it from here. "
        f"Install it (sudo apt-get install {package}) and run this again."
    )


def _install(package: str) -> None:
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    for arguments in (["update"], ["install", "--yes", "--no-install-recommends", package]):
        done = subprocess.run(["apt-get", *arguments], env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"apt-get could not install {package}:\n{done.stderr[-2000:]}")
    # Debian starts a server that it installs, now and at every boot. Nobody asked for that one.
    for command in (["/usr/sbin/service", package, "stop"], ["/usr/sbin/update-rc.d", package, "disable"]):
        subprocess.run(command, capture_output=True, check=True)
