"""Where a run keeps what its retries need.

Entries are *flow run inputs* on the root run. Like variables they are created atomically and survive a crash.
Unlike variables they can hold a whole answer, stay out of the UI, and go when their run is deleted.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.exceptions import PrefectHTTPStatusError

from .api import prefect_client, threads

_PREFIX = "brime-job-"
_PAGE = 100


class Shelf(Protocol):
    """Entries that are written once. All methods block."""

    def add(self, key: str, value: str) -> bool:
        """False if the key is taken by another value."""

    def find(self, key_prefix: str, known: Collection[str] = ()) -> dict[str, str]:
        """The entries whose keys start so, less the `known` ones."""

    def is_empty(self) -> bool: ...


@dataclass
class FlowRunShelf:
    flow_run_id: UUID

    def add(self, key: str, value: str) -> bool:
        client = prefect_client()
        try:
            # Not `create_flow_run_input`, which raises a NameError in Prefect 3.4.0.
            entry = {"key": _PREFIX + key, "value": value}
            client.request("POST", "/flow_runs/{id}/input", path_params={"id": self.flow_run_id}, json=entry)
        except PrefectHTTPStatusError as error:
            if error.response.status_code != 409:
                raise
            # The client resends a request whose reply was lost, so the entry may be our own.
            return client.read_flow_run_input(self.flow_run_id, _PREFIX + key) == value
        return True

    def find(self, key_prefix: str, known: Collection[str] = ()) -> dict[str, str]:
        found: dict[str, str] = {}
        while True:
            found |= (page := self._page(key_prefix, [*known, *found]))
            if len(page) < _PAGE:
                return found

    def is_empty(self) -> bool:
        return not self._page(size=1)

    def clear(self) -> None:
        while page := self._page():
            list(threads("outcomes").map(partial(_delete, prefect_client(), self.flow_run_id), page))

    def _page(self, key_prefix: str = "", known: Collection[str] = (), size: int = _PAGE) -> dict[str, str]:
        inputs = prefect_client().filter_flow_run_input(
            self.flow_run_id, _PREFIX + key_prefix, size, exclude_keys={_PREFIX + key for key in known}
        )
        return {entry.key.removeprefix(_PREFIX): entry.value for entry in inputs}


def _delete(client: SyncPrefectClient, flow_run_id: UUID, key: str) -> None:
    try:
        client.delete_flow_run_input(flow_run_id, _PREFIX + key)
    except PrefectHTTPStatusError as error:
        if error.response.status_code != 404:
            raise


@dataclass
class MemoryShelf:
    """For a task outside any flow, whose retries all happen in this process."""

    entries: dict[str, str] = field(default_factory=dict)

    def add(self, key: str, value: str) -> bool:
        return self.entries.setdefault(key, value) == value

    def find(self, key_prefix: str, known: Collection[str] = ()) -> dict[str, str]:
        entries = self.entries.copy().items()
        return {key: value for key, value in entries if key.startswith(key_prefix) and key not in known}

    def is_empty(self) -> bool:
        return not self.entries
