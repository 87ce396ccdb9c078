"""Cuts a byte stream into whole server-sent events."""

from typing import NamedTuple

from sseclient import SSEClient

from brime_common.http.transport import refuse_if_too_large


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
        events = SSEClient(piece for piece in [whole]).events()
        return [Frame(event.event, event.data, event.id) for event in events]
