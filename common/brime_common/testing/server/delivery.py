"""Putting a reply on the wire, whole or damaged by a fault."""

import asyncio
import codecs
import contextlib
import gzip
from collections.abc import Callable, Mapping

from aiohttp import web

from ..script import Fault
from .endpoints import Document, Reply, Stream
from .wire import BRAINSTORMER_ROUTES, HTTP_STATUS, Event, Refusal, json_bytes, simulated, utf8

JSON = "application/json"
EVENT_STREAM = "text/event-stream"
GATEWAY_PAGE = b"<!doctype html><title>Gateway</title><h1>[Simulated] This page is not from the API.</h1>"
HEARTBEAT_SECONDS = 0.05
ENDLESS_LINE_MIB = 256
# Some clients discard what they have buffered when a connection breaks, so let them read it first.
SECONDS_BEFORE_CUT = 0.02


class Delivery:
    """The reply to one request."""

    def __init__(self, request: web.Request, route: str, request_id: str, fault: Fault | None) -> None:
        self._request = request
        self._route = route
        self._headers = {"x-request-id": request_id}
        self._fault = fault
        self.response = web.StreamResponse()

    async def answer(self, accept: Callable[[], Reply]) -> None:
        """`accept` does the work and charges for it. Some faults answer in its place."""
        fault = self._fault
        try:
            if fault and fault.kind in ("error", "html", "redirect", "raw", "hang"):
                if fault.charged:
                    accept()
                await self._intercept(fault)
                return
            reply = accept()
            if fault and fault.kind in ("lose_reply", "silent", "heartbeat", "endless_line"):
                await self._withhold(fault)
            elif isinstance(reply, Stream):
                await self._send_stream(reply, fault or _INTACT)
            else:
                await self._send_document(reply, fault or _INTACT)
        except Refusal as refusal:
            self._refuse(refusal)

    async def _intercept(self, fault: Fault) -> None:
        self._headers |= fault.headers
        if fault.retry_after is not None:
            self._headers["Retry-After"] = str(fault.retry_after).removesuffix(".0")
        match fault.kind:
            case "error":
                self._refuse(_scripted_refusal(fault))
            case "html":
                self._send(fault.status or 200, "text/html", GATEWAY_PAGE)
            case "redirect":
                self._headers["Location"] = str(fault.location)
                self._send(fault.status or 307, "text/plain", b"")
            case "raw":
                await self._send_raw(fault)
            case "hang":
                await _until_the_client_leaves()

    async def _withhold(self, fault: Fault) -> None:
        if fault.kind == "lose_reply":
            if fault.status:
                self._send(fault.status, "text/html", GATEWAY_PAGE)
            else:
                self._disconnect()
            return
        await self._open(200, EVENT_STREAM)
        while fault.kind == "heartbeat":
            await self.response.write(b": heartbeat\n\n")
            await asyncio.sleep(HEARTBEAT_SECONDS)
        if fault.kind == "endless_line":
            await self.response.write(b"data: ")
            for _ in range(ENDLESS_LINE_MIB):
                await self._write(b"x" * 2**20, chunk_size=2**16)
        else:
            await _until_the_client_leaves()

    async def _send_raw(self, fault: Fault) -> None:
        body = utf8(fault.body) if isinstance(fault.body, str) else fault.body
        if fault.gzip:
            body = gzip.compress(body, compresslevel=1)
            self._headers["Content-Encoding"] = "gzip"
        usual_type = EVENT_STREAM if fault.route in ("stream", "events") else JSON
        await self._open(fault.status or 200, fault.content_type or usual_type)
        await self._write(body, fault.chunk_size)

    async def _send_document(self, document: Document, fault: Fault) -> None:
        body = json_bytes(await document.body() if callable(document.body) else document.body)
        if fault.kind in ("cut", "close"):
            await self._open(document.status, JSON)
            await self._break_off(body[: len(body) // 2], fault)
        else:
            self._send(document.status, JSON, body)

    async def _send_stream(self, stream: Stream, fault: Fault) -> None:
        def replay() -> list[Event]:
            job = stream.job
            return list(job.events) if fault.kind == "replay_all" else job.backlog(stream.last_event_id)

        await self._open(200, EVENT_STREAM)
        if fault.bom:
            await self._write(codecs.BOM_UTF8, fault.chunk_size)
        left = fault.after if fault.kind in ("cut", "close") else None
        async with contextlib.aclosing(stream.job.follow(replay)) as batches:
            async for batch in batches:
                frames = [_frame(event, fault) for event in batch]
                if left is not None and len(frames) >= left + fault.mid_frame:
                    fragment = frames[left][: len(frames[left]) // 2] if fault.mid_frame else b""
                    await self._break_off(b"".join(frames[:left]) + fragment, fault)
                    return
                if left is not None:
                    left -= len(frames)
                await self._write(b"".join(frames), fault.chunk_size)

    async def _break_off(self, last_bytes: bytes, fault: Fault) -> None:
        await self._write(last_bytes, fault.chunk_size)
        if fault.kind == "cut":
            await asyncio.sleep(SECONDS_BEFORE_CUT)
            self._disconnect()

    def _refuse(self, refusal: Refusal) -> None:
        self._send(refusal.status, JSON, json_bytes(refusal.body(self._route)))

    def _send(self, status: int, content_type: str, body: bytes) -> None:
        self.response = web.Response(status=status, body=body, headers=self._with_type(content_type))

    async def _open(self, status: int, content_type: str) -> None:
        self.response = web.StreamResponse(status=status, headers=self._with_type(content_type))
        await self.response.prepare(self._request)

    def _with_type(self, content_type: str) -> Mapping[str, str]:
        if any(name.lower() == "content-type" for name in self._headers):
            return self._headers
        return {**self._headers, "Content-Type": content_type}

    async def _write(self, data: bytes, chunk_size: int | None) -> None:
        if chunk_size:
            for start in range(0, len(data), chunk_size):
                await self.response.write(data[start : start + chunk_size])
                await asyncio.sleep(0)
        elif data:
            await self.response.write(data)

    def _disconnect(self) -> None:
        if self._request.transport:
            self._request.transport.close()


_INTACT = Fault("stream", "reframe")  # reframing with no options changes nothing


def _frame(event: Event, fault: Fault) -> bytes:
    frame = event.frame(line_end=fault.line_end, multiline=fault.multiline)
    if not fault.comments:
        return frame
    comment = f": a comment{fault.line_end}".encode()
    return comment + fault.line_end.encode() + comment + frame  # one between frames, one inside


def _scripted_refusal(fault: Fault) -> Refusal:
    status = fault.status or (HTTP_STATUS.get(fault.code, 500) if fault.code else 503)
    if status < 500:
        usual_code = next((code for code, usual in HTTP_STATUS.items() if usual == status), "invalid_request")
    elif fault.route in BRAINSTORMER_ROUTES:
        usual_code = "internal"
    else:
        usual_code = "internal_error" if status == 500 else "upstream_error"
    code = fault.code or usual_code
    return Refusal(code, fault.message or simulated(f"The request failed with {code}."), status)


async def _until_the_client_leaves() -> None:
    await asyncio.Event().wait()  # the server cancels a handler whose connection is gone
