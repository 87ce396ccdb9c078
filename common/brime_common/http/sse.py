"""Cuts a byte stream into whole server-sent events."""

import re
from typing import NamedTuple

from sseclient import SSEClient

from brime_common.http.transport import refuse_if_too_large

_DATA_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?data\b", re.MULTILINE)


class Frame(NamedTuple):
    event: str
    data: str
    id: str | None


class Framer:
    """Feeds sseclient whole frames only: it would take a cut-off one for whole, and has no size limit."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Frame]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

        searched = max(len(self._buffer) - 1, 0)
        self._buffer += chunk
        refuse_if_too_large(len(self._buffer))
        end = self._buffer.rfind(b"\n\n", searched)
        if end < 0:
            return []
        whole = bytes(memoryview(self._buffer)[: end + 2])
        # One line end stays, so that only the stream's first line can lose a byte order mark.
        del self._buffer[: end + 1]
        events = SSEClient(_with_data(frame) for frame in whole.split(b"\n\n")).events()
        return [Frame(event.event, event.data, event.id) for event in events]


def _with_data(frame: bytes) -> bytes:
    """sseclient drops an event that has no data line, as the standard says. The vendor's SDKs accept one."""
    is_bare = b"event:" in frame and not _DATA_LINE.search(frame)
    return frame + (b"\ndata:\n\n" if is_bare else b"\n\n")
