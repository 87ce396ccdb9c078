"""Keeps two processes from working on one run, on storage that has no locks. All calls block.

The holder rewrites a small file every few seconds. A newcomer takes over once the holder is dead or has been
silent. So a holder that has renewed lately may write without asking, and one that has not must renew first.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from brime_common.batch.folder import Folder
from brime_common.batch.stored import Stored
from brime_common.fingerprints import fingerprint

BEAT = 3.0
TRUSTED_FOR = 6.0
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
    """It is held once. After `release` or `Superseded`, make a new one."""

    def __init__(self, folder: Folder, run: str) -> None:
        self._folder = folder
        self._run = run
        self._name = f"{run}/lease.json"
        self._me = Holder(token=uuid.uuid4().hex, machine=_machine(), pid=os.getpid())
        self._watched: bytes | None = None
        self._watched_since = 0.0
        self._rivals_since: dict[str, float] = {}
        self._renewed = (0.0, 0.0)
        self._ended = threading.Event()
        self._lock = threading.Lock()

    def try_to_take(self) -> bool:
        with self._lock:
            if self._ended.is_set() or not self.is_free() or not self._write_alone(self.is_free):
                return False
        threading.Thread(target=self._keep, name="brime-lease", daemon=True).start()
        return True

    def is_free(self) -> bool:
        data = self._folder.read(self._name)
        if data != self._watched:
            # Silence is timed by our own clock, as another machine's may be off.
            self._watched, self._watched_since = data, time.monotonic()
        if data is None or time.monotonic() >= self._watched_since + SILENCE:
            return True
        holder = self._folder.parse(self._name, data, Holder)
        return holder is not None and self._is_dead(holder)

    def check(self) -> None:
        """Raise `Superseded` unless this process may write."""
        if self._ended.is_set() or self._age() > TRUSTED_FOR:
            self._renew(unless_younger_than=TRUSTED_FOR)

    def release(self) -> None:
        self._ended.set()
        with self._lock, suppress(Exception):  # a lease that stays behind only delays the next try
            if self._is_mine():
                self._folder.remove(self._name)

    def _keep(self) -> None:
        while not self._ended.wait(BEAT):
            with suppress(Exception, Superseded):  # the next `check` tells whether it is lost
                self._renew(unless_younger_than=0)

    def _renew(self, unless_younger_than: float) -> None:
        with self._lock:
            if self._ended.is_set():
                raise Superseded
            if self._age() < unless_younger_than:
                return
            holder = self._folder.load(self._name, Holder)
            # While we are trusted, nobody has taken over and left again: a missing file is only damage.
            if self._age() <= TRUSTED_FOR and (holder is None or holder.token == self._me.token):
                self._write()
            elif not (holder and holder.token == self._me.token and self._write_alone(self._is_mine)):
                self._ended.set()
                raise Superseded

    def _write_alone(self, allowed: Callable[[], bool]) -> bool:
        """Each posts a claim and then looks for others, so two cannot both find themselves alone."""
        claim = f"{_CLAIM}{uuid.uuid4().hex}"
        self._folder.save(f"{self._run}/{claim}.json", self._me)
        try:
            if self._has_rival(claim) or not allowed():
                return False
            self._write()
            return True
        finally:
            self._folder.remove(f"{self._run}/{claim}.json")

    def _write(self) -> None:
        began = (time.monotonic(), time.time())
        self._me.beat += 1
        self._folder.save(self._name, self._me)
        self._renewed = began

    def _age(self) -> float:
        # The monotonic clock stands still while a machine sleeps.
        return max(time.monotonic() - self._renewed[0], time.time() - self._renewed[1])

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
