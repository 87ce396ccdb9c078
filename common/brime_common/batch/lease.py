"""Keeps two processes from working on one run, on storage that has no locks. All calls block.

The holder rewrites a small file every few seconds. A newcomer takes over once the holder
is dead or has been silent, and a holder checks the file before each write that costs money.
"""

import os
import socket
import time
import uuid
from pathlib import Path

from brime_common.batch.folder import Folder
from brime_common.batch.stored import Stored
from brime_common.fingerprints import fingerprint

BEAT = 2.0
SILENCE = 10.0
_CLAIM = "claim-"


class Holder(Stored):
    token: str
    machine: str
    pid: int
    beat: int = 0


class Superseded(BaseException):
    """Another process has taken the run over. Like a cancellation, it passes every `except Exception`."""


class Lease:
    def __init__(self, folder: Folder, run: str) -> None:
        self._folder = folder
        self._run = run
        self._name = f"{run}/lease.json"
        self._me = Holder(token=uuid.uuid4().hex, machine=_machine(), pid=os.getpid())
        self._watched: Holder | None = None
        self._watched_since = 0.0
        self._rivals_since: dict[str, float] = {}

    def try_to_take(self) -> bool:
        """Each newcomer posts a claim and then looks for others, so two cannot both find themselves alone."""
        if not self._is_free():
            return False
        claim = f"{_CLAIM}{uuid.uuid4().hex}"
        self._folder.save(f"{self._run}/{claim}.json", self._me)
        try:
            if self._has_rival(claim) or not self._is_free():
                return False
            self._folder.save(self._name, self._me)
            return True
        finally:
            self._folder.remove(f"{self._run}/{claim}.json")

    def check(self) -> None:
        if not self._is_mine():
            raise Superseded

    def renew(self) -> None:
        self.check()
        self._me.beat += 1
        self._folder.save(self._name, self._me)

    def release(self) -> None:
        if self._is_mine():
            self._folder.remove(self._name)

    def _is_free(self) -> bool:
        holder = self._folder.load(self._name, Holder)
        if holder != self._watched:
            # Silence is timed by our own clock, as another machine's may be off.
            self._watched, self._watched_since = holder, time.monotonic()
        return not holder or self._is_dead(holder) or time.monotonic() >= self._watched_since + SILENCE

    def _has_rival(self, own_claim: str) -> bool:
        now, seen_since = time.monotonic(), self._rivals_since
        self._rivals_since = {}
        for name in self._folder.stems(self._run):
            if name.startswith(_CLAIM) and name != own_claim:
                if now < (since := seen_since.get(name, now)) + SILENCE:
                    self._rivals_since[name] = since
                else:  # its process died in the act
                    self._folder.remove(f"{self._run}/{name}.json")
        return bool(self._rivals_since)

    def _is_mine(self) -> bool:
        holder = self._folder.load(self._name, Holder)
        return holder is not None and holder.token == self._me.token

    def _is_dead(self, holder: Holder) -> bool:
        if holder.machine != self._me.machine or os.name != "posix":  # elsewhere, signal 0 kills
            return False
        try:
            os.kill(holder.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def _machine() -> str:
    """Equal only where process ids mean the same: containers can share a host name."""
    namespace = Path("/proc/self/ns/pid")
    return fingerprint(socket.gethostname(), namespace.is_symlink() and namespace.readlink())
