"""The blocking transport's connections, on requests."""

import os
import socket
from collections.abc import Mapping
from functools import cache
from http.client import HTTPException
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from brime_common.http.compression import decompressed
from brime_common.http.transport import (
    CHUNK_SIZE,
    CONNECT_TIMEOUT,
    Response,
    TransportError,
)

_NETWORK_ERRORS = (OSError, HTTPError, HTTPException)


class Pool:
    def __init__(self, proxy: str | None, ca_bundle: str | None) -> None:
        self.pid = os.getpid()
        self._proxies = {"all": proxy} if proxy else {}
        self._verify = ca_bundle or True
        # An adapter, not a session: a session would let ~/.netrc replace our key,
        # and reads the whole body of a redirect that it was told not to follow.
        self._adapter = _Adapter(pool_maxsize=100)

    def send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> Response:
        request = requests.PreparedRequest()
        request.prepare_method(method)
        request.prepare_url(url, None)
        request.prepare_headers(headers)
        request.prepare_body(body, None)
        try:
            reply = self._adapter.send(
                request,
                stream=True,
                timeout=(min(CONNECT_TIMEOUT, timeout), timeout),
                verify=self._verify,
                proxies=self._proxies,
            )
        except _NETWORK_ERRORS as error:
            raise TransportError(error) from None
        return decompressed(_Response(reply))

    def close(self) -> None:
        self._adapter.close()


class _Response:
    def __init__(self, reply: requests.Response) -> None:
        self.status = reply.status_code
        self.headers: Mapping[str, str] = reply.headers
        self._reply = reply
        self._raw: Any = reply.raw

    async def read(self, timeout: float) -> bytes:
        try:
            # Once the body has ended, the socket is closed or serves another request.
            if self._raw.connection is not None:
                self._raw.socket.settimeout(timeout)
            return self._raw.read1(CHUNK_SIZE, decode_content=False) or b""
        except _NETWORK_ERRORS as error:
            raise TransportError(error) from None

    def close(self) -> None:
        self._reply.close()


class _Adapter(HTTPAdapter):
    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        pool.ConnectionCls = _instrumented(type(pool).ConnectionCls)
        return pool


@cache
def _instrumented(connection: type) -> type:
    """A subclass of urllib3's connection class that reports two things that requests hides.

    One is whether a failure came before anything was sent. The other is the socket of a reply,
    so that each read can have its own timeout.
    """

    class Instrumented(connection):  # type: ignore[misc]
        sock: socket.socket

        def connect(self) -> None:
            try:
                super().connect()
            except _NETWORK_ERRORS as error:
                raise TransportError(error.__cause__ or error, sent=False) from None

        def getresponse(self) -> Any:
            sock = self.sock  # `Connection: close` unsets it
            response = super().getresponse()
            response.socket = sock
            return response

    return Instrumented
