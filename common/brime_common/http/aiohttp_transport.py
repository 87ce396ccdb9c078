"""The asyncio transport. All clients on one event loop share one connection pool."""

import asyncio
import ssl
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from brime_common.http.compression import decompressed
from brime_common.http.transport import CONNECT_TIMEOUT, Response, TransportError, ca_bundle, proxy_for

_NETWORK_ERRORS = (OSError, aiohttp.ClientError, HttpProcessingError)
_MAX_HEADER_SIZE = 2**16  # as in http.client, and so in requests
_OPERATIONS_PER_ITERATION = 8
_GRACE_ITERATIONS = 8  # enough to poll a socket, parse a reply's headers and wake its task


class _Connector(aiohttp.TCPConnector):
    """Marks failures to connect as not sent. aiohttp's error types do not, when a proxy hangs up."""

    async def connect(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return await super().connect(*args, **kwargs)
        except aiohttp.ClientHttpProxyError as error:
            # Its own text shows the proxy's URL, password included.
            raise TransportError(OSError(f"the proxy answered {error.status}"), sent=False) from None
        except _NETWORK_ERRORS as error:
            raise TransportError(error, sent=False) from None


class _Pool:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.users = 0
        self._permits = asyncio.Semaphore(_OPERATIONS_PER_ITERATION)
        self._permits_taken = 0
        self.session = aiohttp.ClientSession(
            connector=_Connector(limit=0),  # each running job holds a connection
            cookie_jar=aiohttp.DummyCookieJar(),  # accounts share this pool
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_TIMEOUT),
            auto_decompress=False,
            max_line_size=_MAX_HEADER_SIZE,
            max_field_size=_MAX_HEADER_SIZE,
        )

    async def throttle(self) -> None:
        """Spread sends and reads over iterations of the loop: a thousand in one would block it."""
        await self._permits.acquire()
        self._permits_taken += 1
        # They are released together, since releasing each would cost an iteration of its own.
        if self._permits_taken == _OPERATIONS_PER_ITERATION:
            self.loop.call_soon(self._release_permits)

    def _release_permits(self) -> None:
        self._permits_taken = 0
        for _ in range(_OPERATIONS_PER_ITERATION):
            self._permits.release()


_pools: dict[asyncio.AbstractEventLoop, _Pool] = {}


class AiohttpTransport:
    def __init__(self, base_url: str) -> None:
        self._proxy = proxy_for(base_url)
        self._ca_bundle = ca_bundle() if base_url.startswith("https:") else None
        self._tls: ssl.SSLContext | None = None
        self._pool: _Pool | None = None

    async def open(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> Response:
        if self._ca_bundle and not self._tls:
            try:
                self._tls = await asyncio.to_thread(_shared_tls_context, self._ca_bundle)
            except OSError as error:
                raise TransportError(error, sent=False) from None
        pool = await self._current_pool()
        await pool.throttle()
        try:
            async with _timeout(timeout):
                reply = await pool.session.request(
                    method,
                    URL(url, encoded=True),
                    headers=headers,
                    data=body,
                    allow_redirects=False,
                    proxy=self._proxy,
                    ssl=self._tls or True,
                )
        except _NETWORK_ERRORS as error:
            raise TransportError(error) from None
        return decompressed(_Response(reply, pool))

    async def _current_pool(self) -> _Pool:
        loop = asyncio.get_running_loop()
        if self._pool and self._pool.loop is not loop:  # as under a second `asyncio.run`
            await self.close()
        if self._pool is None:
            self._pool = _pools.get(loop) or _pools.setdefault(loop, _Pool(loop))
            self._pool.users += 1
        return self._pool

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.users -= 1
            # A loop that runs in another thread, or in the parent of a fork, is not ours to touch.
            if not pool.users and (pool.loop is asyncio.get_running_loop() or pool.loop.is_closed()):
                del _pools[pool.loop]
                await pool.session.close()


class _Response:
    def __init__(self, reply: aiohttp.ClientResponse, pool: _Pool) -> None:
        self.status = reply.status
        self.headers: Mapping[str, str] = reply.headers
        self._reply = reply
        self._pool = pool
        self._error: BaseException | None = None

    async def read(self, timeout: float) -> bytes:
        content = self._reply.content
        if not self._error and (broken := content.exception()):
            # aiohttp would raise it ahead of the bytes that came before it, which may hold a paid answer.
            self._error = broken
            content.set_exception(None)  # type: ignore[arg-type]
        try:
            if not (arrived := content.read_nowait()):
                if self._error:
                    raise TransportError(self._error)
                if content.at_eof():
                    return b""
                async with _timeout(timeout):
                    arrived = await content.readany()
        except _NETWORK_ERRORS as error:
            raise TransportError(error) from None
        await self._pool.throttle()
        return arrived

    def close(self) -> None:
        self._reply.release()  # keeps the connection only if the body was read to its end


@asynccontextmanager
async def _timeout(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but bytes that have already arrived win over the timer.

    When a paused process or a blocked loop goes on, overdue timers run before the task that a socket wakes.
    Cancelling that task would throw away a paid reply.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.Handle

    def expire(iterations_left: int) -> None:
        nonlocal timer
        if iterations_left:
            timer = loop.call_soon(expire, iterations_left - 1)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(seconds, expire, _GRACE_ITERATIONS)
        try:
            yield
        finally:
            timer.cancel()


_tls_lock = threading.Lock()


def _shared_tls_context(bundle: str) -> ssl.SSLContext:
    """Load a bundle once: it is slow, and connections are pooled by context."""
    with _tls_lock:
        return _tls_context(bundle)


@cache
def _tls_context(bundle: str) -> ssl.SSLContext:
    if Path(bundle).is_dir():
        return ssl.create_default_context(capath=bundle)
    return ssl.create_default_context(cafile=bundle)
