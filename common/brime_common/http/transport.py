"""All that the engine needs from an HTTP library."""

import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol
from urllib.parse import urlsplit

from brime_common.errors import InvalidInput, ReplyTooLarge

CONNECT_TIMEOUT = 10.0
MAX_BYTES = 32 * 2**20
CHUNK_SIZE = 2**18


class TransportError(Exception):
    """The network failed. `sent` is false only if the request cannot have left this machine."""

    def __init__(self, cause: BaseException, *, sent: bool = True) -> None:
        super().__init__(f"{type(cause).__name__}: {cause}".removesuffix(": "))
        self.sent = sent
        self.bad_certificate = isinstance(cause, ssl.SSLCertVerificationError)


class Response(Protocol):
    status: int
    headers: Mapping[str, str]

    async def read(self, timeout: float) -> bytes:
        """The bytes that have arrived, as soon as there are any; empty at the end."""

    def close(self) -> None: ...


class Transport(Protocol):
    """Sends one request once: no redirects, retries or cookies. Failures are `TransportError`."""

    async def open(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> Response: ...

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


def refuse_if_too_large(size: int) -> None:
    if size > MAX_BYTES:
        raise ReplyTooLarge(
            f"A reply or event is larger than {MAX_BYTES // 2**20} MiB.",
            code="reply_too_large",
            remedy="Check the base URL, or ask for fewer results.",
        )


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for `url`, by requests' rules on both transports."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        return None
    from requests import utils

    proxy = utils.select_proxy(url, utils.get_environ_proxies(url))
    if not proxy:
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError):
        parts = urlsplit(proxy)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return proxy
    # The value is not shown: it may hold a password.
    raise InvalidInput("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY: must look like http://host:port")


def ca_bundle() -> str:
    """The file or folder of trusted certificates, from the variables of requests and then of OpenSSL."""
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        if path := os.environ.get(name):
            if not os.path.exists(path):  # noqa: PTH110
                raise InvalidInput(f"{name}: {path} does not exist")
            return path
    if os.path.isdir(folder := os.environ.get("SSL_CERT_DIR", "")):  # noqa: PTH112
        return folder
    import certifi

    return certifi.where()
