"""Reads an Airflow connection: its password is the API key, its host the base URL."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from brime_airflow.compat import exceptions

if TYPE_CHECKING:
    from airflow.sdk import Connection

# Of a PostgreSQL connection's extras, those that the driver takes. The others are for Airflow's hook.
_POSTGRES_OPTIONS = ("sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl", "options", "connect_timeout")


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


def ledger_location(connection: Connection, look_up: Callable[[str], Connection]) -> str | None:
    """The `ledger` field holds an absolute path, a SQLAlchemy URL, or the id of a database's connection."""
    extra = connection.extra_dejson
    ledger = str(extra.get("ledger") or extra.get("extra__brime__ledger") or "").strip()
    if not ledger or "://" in ledger or ledger.startswith(("/", "~")):
        return ledger or None
    try:
        database = look_up(ledger)
    except exceptions.AirflowNotFoundException:
        # A relative path would be another file, with other limits, in each working directory.
        raise ValueError("ledger: must be an absolute path, a URL, or the id of a connection") from None
    return _database_url(database)


def _database_url(database: Connection) -> str:
    if database.conn_type == "sqlite":
        return database.host or f"/{database.schema or ''}"
    if database.conn_type not in ("postgres", "postgresql"):
        raise ValueError(f"ledger: connection {database.conn_id} must be of type postgres or sqlite")
    from sqlalchemy.engine import URL  # slow to import, and only a ledger needs it

    extra, host = database.extra_dejson, database.host or None
    options = {name: str(extra[name]) for name in _POSTGRES_OPTIONS if name in extra}
    if host and host.startswith("/"):  # the folder of a socket
        options["host"], host = host, None
    url = URL.create(
        "postgresql", database.login, database.password, host, database.port, database.schema, options
    )
    return url.render_as_string(hide_password=False)
