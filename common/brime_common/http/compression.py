"""Inflates replies for both transports, a bounded piece at a time.

aiohttp before 3.14 and urllib3 before 2.6, which managed Airflow pins, inflate all that has arrived at once.
A small reply could then fill the memory before the limit on its size is checked.
"""

import time
import zlib

from brime_common.http.transport import CHUNK_SIZE, Response, TransportError, refuse_if_too_large

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def decompressed(response: Response) -> Response:
    encoding = response.headers.get("Content-Encoding", "").strip().lower()
    return _Decompressed(response) if encoding in ("gzip", "x-gzip", "deflate") else response


class _Decompressed:
    def __init__(self, response: Response) -> None:
        self.status = response.status
        self.headers = response.headers
        self._response = response
        self._zlib = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._pending = b""

    async def read(self, timeout: float) -> bytes:
        # Compressed bytes can inflate to nothing for ever, so they have limits of time and size too.
        deadline, size = time.monotonic() + timeout, 0
        while not (chunk := self._inflate()):
            if not self._pending:
                self._pending = await self._response.read(max(deadline - time.monotonic(), 0.001))
                if not self._pending:
                    break
                size += len(self._pending)
                refuse_if_too_large(size)
        return chunk

    def _inflate(self) -> bytes:
        if self._zlib.eof:  # gzip allows one stream after another
            self._zlib = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            chunk = self._zlib.decompress(self._pending, CHUNK_SIZE)
        except zlib.error as error:
            raise TransportError(error) from None
        self._pending = self._zlib.unused_data if self._zlib.eof else self._zlib.unconsumed_tail
        return chunk

    def close(self) -> None:
        self._response.close()
