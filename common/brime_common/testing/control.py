"""JSON for the /_simulator/ routes, which carry plans, faults and records between processes."""

import json
from typing import Any

from .records import Charge, Request
from .script import Chaos, Fault, Plan

_TYPES = {cls.__name__: cls for cls in (Chaos, Charge, Fault, Plan, Request)}
_TAG = "$simulator"


def encode(value: object) -> bytes:
    return json.dumps(value, default=_tagged).encode()


def decode(data: bytes) -> Any:
    return json.loads(data, object_hook=_untagged)


def _tagged(value: object) -> dict[str, Any]:
    if isinstance(value, bytes):
        return {_TAG: "bytes", "latin1": value.decode("latin-1")}
    if type(value) in _TYPES.values():
        return {_TAG: type(value).__name__, **vars(value)}
    raise TypeError(f"cannot send a {type(value).__name__} to the simulator's process")


def _untagged(fields: dict[str, Any]) -> Any:
    tag = fields.pop(_TAG, None)
    if tag is None:
        return fields
    return fields["latin1"].encode("latin-1") if tag == "bytes" else _TYPES[tag](**fields)
