"""The blocking transport. Its coroutines never suspend, so `drive` runs them without a loop."""

import os
import time
from typing import TYPE_CHECKING

from brime_common.http.transport import Response, ca_bundle, proxy_for

if TYPE_CHECKING:
    from brime_common.http.requests_pool import Pool


class RequestsTransport:
    def __init__(self, base_url: str) -> None:
        self._proxy = proxy_for(base_url)
        self._ca_bundle = ca_bundle() if base_url.startswith("https:") else None
        self._pool: Pool | None = None

    async def open(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> Response:
        # Not at the top: an Airflow task that defers sends nothing, and would hold its worker for the import.
        from brime_common.http.requests_pool import Pool

        if self._pool is None or self._pool.pid != os.getpid():  # a fork must not share connections
            self._pool = Pool(self._proxy, self._ca_bundle)
        return self._pool.send(method, url, headers, body, timeout)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        if self._pool:
            self._pool.close()
