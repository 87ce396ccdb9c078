"""Turn an Airflow connection into a client: its password is the API key, its host the base URL."""

from __future__ import annotations

import asyncio
import re
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast
from urllib.parse import urlsplit

from airflow.sdk import BaseHook

import brime_common

if TYPE_CHECKING:
    from airflow.sdk import Connection

    from brime_common import AsyncBrainstormerClient, AsyncBrimeClient, BrainstormerClient, BrimeClient

Blocking = TypeVar("Blocking", bound="BrimeClient | BrainstormerClient")
Async = TypeVar("Async", bound="AsyncBrimeClient | AsyncBrainstormerClient")


class ServiceHook(BaseHook, Generic[Blocking, Async]):
    hook_name: ClassVar[str]  # also the start of the core's client names

    def __init__(self, conn_id: str) -> None:
        super().__init__()
        self.conn_id = conn_id

    def get_conn(self) -> Blocking:
        """A new blocking client, to use in a `with` block."""
        return cast(Blocking, self._client(f"{self.hook_name}Client", self.get_connection(self.conn_id)))

    async def aget_conn(self) -> Async:
        """A new asyncio client, to use in an `async with` block."""
        connection = await self.aget_connection(self.conn_id)
        # The first client of a process imports aiohttp, which would stall the loop.
        return cast(Async, await asyncio.to_thread(self._client, f"Async{self.hook_name}Client", connection))

    def test_connection(self) -> tuple[bool, str]:
        """Check the base URL and the key, at no cost."""
        try:
            with self.get_conn() as client:
                client.check()
        except (brime_common.JobError, brime_common.InvalidInput) as error:
            return False, str(error)
        return True, f"{self.hook_name} accepts the key."

    def _client(self, class_name: str, connection: Connection) -> Any:
        # Nothing falls back to the environment, which may differ between worker and triggerer.
        api = getattr(brime_common, f"Async{self.hook_name}Client").service
        try:
            if not (connection.password or "").strip():
                raise ValueError("has no API key; put it in the password field")
            url = base_url(connection, api.default_base_url)
            return getattr(brime_common, class_name)(connection.password, url)
        except ValueError as error:
            raise brime_common.InvalidInput(f"Connection {self.conn_id}: {error}") from None


class BrimeHook(ServiceHook["BrimeClient", "AsyncBrimeClient"]):
    hook_name = "Brime"
    conn_type = "brime"
    conn_name_attr = "brime_conn_id"
    default_conn_name = "brime_default"

    def __init__(self, brime_conn_id: str = default_conn_name) -> None:
        super().__init__(brime_conn_id)


class BrainstormerHook(ServiceHook["BrainstormerClient", "AsyncBrainstormerClient"]):
    hook_name = "Brainstormer"
    conn_type = "brainstormer"
    conn_name_attr = "brainstormer_conn_id"
    default_conn_name = "brainstormer_default"

    def __init__(self, brainstormer_conn_id: str = default_conn_name) -> None:
        super().__init__(brainstormer_conn_id)


def base_url(connection: Connection, default: str) -> str:
    """Put together what Airflow spreads over host, port and schema."""
    host = (connection.host or "").strip()
    # `schema` holds the path of a URI, or a scheme by the custom of Airflow's HTTP connections.
    schema = (connection.schema or "").strip("/ ")
    scheme, path = (schema.lower(), "") if schema.lower() in ("http", "https") else ("https", schema)
    if not host:
        if connection.port or path:
            raise ValueError("has a port or a path but no host")
        return default
    if re.fullmatch(r"[0-9a-f]*(:[0-9a-f]*){2,}", host):
        host = f"[{host}]"  # Airflow strips the brackets from an IPv6 address
    parts = urlsplit(host if "://" in host else f"{scheme}://{host}")
    port = f":{connection.port}" if connection.port and not re.search(r":\d+$", parts.netloc) else ""
    whole_path = "/".join(filter(None, [parts.path.strip("/"), path]))
    return parts._replace(netloc=parts.netloc + port, path=whole_path).geturl()
