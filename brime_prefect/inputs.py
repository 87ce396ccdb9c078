"""Write-once values, kept as *flow run inputs* of the root run. Everything here blocks.

Like variables, inputs are created atomically and survive a crash. Unlike variables they can hold a whole
answer, stay out of the UI, and go when their run is deleted. Many values can share one input, as a bundle,
and a value that is too large for one request is compressed and stored in parts.
"""

import base64
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from uuid import UUID, uuid4

from prefect.exceptions import PrefectHTTPStatusError
from pydantic import BaseModel

from .api import prefect_client

BUNDLE = "bundle-"
_PREFIX = "brime-job-"
_PART = "-part-"
_PAGE = 100
# Prefect Cloud refuses a body over 5 MiB. Escaping can triple the size of a plain value, but not of a part.
_LARGEST_VALUE = 1_500_000
_PART_SIZE = 4_000_000


class Bundle(BaseModel):
    version: Literal[1] = 1
    entries: dict[str, str]


class Part(BaseModel):
    version: Literal[1] = 1
    index: int
    count: int
    data: str


@dataclass(frozen=True)
class RunInputs:
    run_id: UUID

    def add(self, key: str, value: str) -> bool:
        """False if the key is taken by another value."""
        if len(value.encode()) <= _LARGEST_VALUE:
            return self._create(key, value)
        data = base64.b64encode(zlib.compress(value.encode(), 1)).decode()
        pieces = [data[start : start + _PART_SIZE] for start in range(0, len(data), _PART_SIZE)]
        parts = (Part(index=index, count=len(pieces), data=piece) for index, piece in enumerate(pieces))
        return all(self._create(f"{key}{_PART}{part.index}", part.model_dump_json()) for part in parts)

    def add_bundle(self, values: Mapping[str, str]) -> None:
        """Unlike `add`, this does not notice a key that is taken."""
        self.add(f"{BUNDLE}{uuid4().hex}", Bundle(entries=dict(values)).model_dump_json())

    def read(self, prefix: str = "") -> dict[str, str]:
        """The values of the inputs whose keys start so, with parts joined and bundles opened."""
        values = _joined(self._list(prefix))
        bundled: dict[str, str] = {}
        for key in [key for key in values if key.startswith(BUNDLE)]:
            bundled |= Bundle.model_validate_json(values.pop(key)).entries
        return bundled | values

    def keys(self) -> list[str]:
        return list(self._list(""))

    def delete(self, key: str) -> None:
        try:
            prefect_client().delete_flow_run_input(self.run_id, _PREFIX + key)
        except PrefectHTTPStatusError as error:
            if error.response.status_code != 404:
                raise

    def _create(self, key: str, value: str) -> bool:
        client = prefect_client()
        try:
            # Not `create_flow_run_input`, which raises a NameError in Prefect 3.4.0.
            body = {"key": _PREFIX + key, "value": value}
            client.request("POST", "/flow_runs/{id}/input", path_params={"id": self.run_id}, json=body)
        except PrefectHTTPStatusError as error:
            if error.response.status_code != 409:
                raise
            # The client resends a request whose reply was lost, so the input may be our own.
            return client.read_flow_run_input(self.run_id, _PREFIX + key) == value
        return True

    def _list(self, prefix: str) -> dict[str, str]:
        found: dict[str, str] = {}
        while True:
            page = prefect_client().filter_flow_run_input(self.run_id, _PREFIX + prefix, _PAGE, set(found))
            found |= {each.key: each.value for each in page}
            if len(page) < _PAGE:
                return {key.removeprefix(_PREFIX): value for key, value in found.items()}


def _joined(inputs: Mapping[str, str]) -> dict[str, str]:
    """A value that lacks a part, because its writer was killed, counts as not written."""
    values = {key: value for key, value in inputs.items() if _PART not in key}
    split: defaultdict[str, list[Part]] = defaultdict(list)
    for key in inputs.keys() - values.keys():
        split[key.partition(_PART)[0]].append(Part.model_validate_json(inputs[key]))
    for key, parts in split.items():
        if len(parts) == parts[0].count:
            data = "".join(part.data for part in sorted(parts, key=lambda part: part.index))
            values[key] = zlib.decompress(base64.b64decode(data)).decode()
    return values
