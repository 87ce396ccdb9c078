"""A batch's folder, as worker and triggerer both reach it. All calls block."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import brime_common
from brime_airflow.compat import ObjectStoragePath
from brime_airflow.payload import Payload
from brime_common import InvalidInput

if TYPE_CHECKING:
    from brime_common import Row
    from brime_common.adapter import Batch, Extractor

_USE_A_CONNECTION = "name a connection, as in s3://conn_id@bucket/path"


def is_location(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or hasattr(value, "storage_options")


def address_of(path: Any, parameter: str) -> str:
    """A path as text that holds no secret, and means the same in another process."""
    if not is_location(path) or not str(path).strip():
        raise InvalidInput(f"{parameter}: must be a path or a URL")
    options = {
        name: value for name, value in getattr(path, "storage_options", {}).items() if value is not None
    }
    conn_id = options.pop("conn_id", None) or getattr(path, "conn_id", None)
    if options:  # dropping them could send the files to another service
        raise InvalidInput(f"{parameter}: cannot carry {', '.join(options)}; {_USE_A_CONNECTION}")
    address = str(path)
    if conn_id and not urlsplit(address).username:  # Airflow 2 leaves it out
        address = address.replace("://", f"://{conn_id}@", 1)
    if "://" not in address:
        return str(Path(address).expanduser().absolute())
    if urlsplit(address).password:
        raise InvalidInput(f"{parameter}: must hold no password; {_USE_A_CONNECTION}")
    return address


def open_path(address: str) -> Any:
    """`s3://conn_id@bucket/path` takes its credentials from an Airflow connection."""
    if not urlsplit(address).username:
        return address
    return ObjectStoragePath(address)


def open_file(address: str) -> Any:
    """As a path object, which is how a batch tells a file of questions from a question."""
    from upath import UPath

    return UPath(path) if isinstance(path := open_path(address), str) else path


def with_connection(manifest: dict[str, Any], address: str) -> dict[str, Any]:
    """The text of Airflow 2's paths leaves out the `conn_id@`, which a later task needs to open them."""
    shown, address = f"{str(open_path(address)).rstrip('/')}/", f"{address.rstrip('/')}/"
    return {
        name: address + value.removeprefix(shown)
        if isinstance(value, str) and value.startswith(shown)
        else value
        for name, value in manifest.items()
    }


def read_results(manifest: Mapping[str, Any]) -> list[Row]:
    """The rows of a batch task's run, typed. Unlike the core's, it opens a path that names a connection.

    Args:
        manifest: What the task returned.
    """
    return brime_common.read_results(open_path(manifest["path"]))


def open_batch(payload: Payload, extractor: Extractor | None = None) -> Batch:
    from brime_common.adapter import Batch  # slow to import, and only a batch needs it

    arguments = {**(payload["request"] or {}), **payload["options"]}
    return Batch.open(open_path(arguments.pop("result_path")), **arguments, extractor=extractor)
