"""Serves all the calls of one run in one process, with as few requests to its shelf as will do.

Prefect's server takes about as long to store, find or delete an entry as to record a task run. So entries
that queue up while one is being written go together, as a bundle.
"""

import asyncio
import threading
from bisect import bisect_left
from collections import deque
from concurrent.futures import Future
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel

from .api import in_thread
from .shelf import Shelf

_BUNDLE = "bundle-"
_FULL_BUNDLE = 100_000  # characters


class Bundle(BaseModel):
    version: Literal[1] = 1
    entries: dict[str, str]


class Clerk:
    """Only `add_in_company` is for the event loop; the other methods block."""

    def __init__(self, shelf: Shelf) -> None:
        self.add = shelf.add
        self._shelf = shelf
        self._lock = threading.Lock()
        self._began_empty: bool | None = None
        self._queue: deque[tuple[str, str, Future[bool]]] = deque()
        self._opened: set[str] = set()
        self._unbundled: list[tuple[str, str]] = []  # sorted

    def began_empty(self) -> bool:
        with self._lock:
            if self._began_empty is None:
                self._began_empty = self._shelf.is_empty()
            return self._began_empty

    def find(self, key_prefix: str) -> dict[str, str]:
        """An entry that was added alone outranks a bundled one of the same key."""
        alone = self._shelf.find(key_prefix)
        bundles = self._shelf.find(_BUNDLE, self._opened.copy())
        with self._lock:
            if new := bundles.keys() - self._opened:
                for key in new:
                    self._unbundled += Bundle.model_validate_json(bundles[key]).entries.items()
                self._unbundled.sort()
                self._opened |= new
            start, end = (bisect_left(self._unbundled, (key,)) for key in (key_prefix, f"{key_prefix}~"))
            return dict(self._unbundled[start:end]) | alone

    async def add_in_company(self, key: str, value: str) -> bool:
        """Like `add`, but it may miss that the key is taken."""
        if len(value) > _FULL_BUNDLE:
            return await in_thread("outcomes", self.add, key, value)
        added: Future[bool] = Future()
        self._queue.append((key, value, added))
        in_thread("bundles", self._write_queue)
        return await asyncio.wrap_future(added)

    def _write_queue(self) -> None:
        entries, waiting, size = {}, [], 0
        while self._queue and size < _FULL_BUNDLE:
            key, value, added = self._queue.popleft()
            if added.set_running_or_notify_cancel():
                entries[key] = value
                waiting.append(added)
                size += len(value)
        if len(entries) > 1:
            entries = {f"{_BUNDLE}{uuid4().hex}": Bundle(entries=entries).model_dump_json()}
        try:
            stored = all(self.add(key, value) for key, value in entries.items())
        except Exception as error:
            for added in waiting:
                added.set_exception(error)
        else:
            for added in waiting:
                added.set_result(stored)
