"""The HTTP server: routing, authentication and the control routes."""

import asyncio
import contextlib
import functools
import hashlib
import json
import re
import ssl
import time
from collections.abc import Callable
from typing import Any

from aiohttp import web

from .. import control
from ..records import Request
from ..script import Route, Settings
from .delivery import Delivery
from .endpoints import ENDPOINTS, Reply
from .wire import BRAINSTORMER_ROUTES, Refusal, new_id, simulated, utf8
from .world import Call, World

HOST = "127.0.0.1"
LISTEN_BACKLOG = 16_384
LARGEST_REQUEST = 2**28  # a scripted reply of any size has to fit through the control routes


class Server:
    def __init__(self, settings: Settings) -> None:
        self._world = World(settings)
        self._open_requests: set[asyncio.Transport] = set()
        self._commands: dict[str, Callable[..., object]] = {
            "configure": lambda settings: self._world.configure(settings),
            "plan": lambda plans, match: self._world.add_plans(plans, match),
            "fault": lambda faults: self._world.add_faults(faults),
            "finish": lambda match: self._world.finish(match),
            "charges": lambda: list(self._world.charges),
            "requests": lambda: list(self._world.requests),
            "request_counts": lambda: dict(self._world.request_counts),
            "reset": self._reset,
        }

    async def start(self, port: int, ssl_context: ssl.SSLContext | None) -> int:
        app = web.Application(client_max_size=LARGEST_REQUEST)
        for route, (method, path, _) in ENDPOINTS.items():
            app.router.add_route(method, path, functools.partial(self._handle, route))
        app.router.add_post("/_simulator/{command}", self._handle_command)
        app.router.add_route("*", "/{path:.*}", self._handle_unknown)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, HOST, port, ssl_context=ssl_context, backlog=LISTEN_BACKLOG).start()
        return int(self._runner.addresses[0][1])

    async def stop(self) -> None:
        self._reset({})
        # An orderly close of an idle TLS connection would outlive the loop, waiting for the client.
        for connection in self._runner.server.connections if self._runner.server else ():
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()

    async def command(self, name: str, *arguments: object) -> object:
        return self._commands[name](*arguments)

    def _reset(self, settings: Settings) -> None:
        for transport in self._open_requests:
            transport.abort()
        for job in self._world.jobs.values():
            job.cancel()
        self._world = World(settings)

    async def _handle(self, route: Route, request: web.Request) -> web.StreamResponse:
        received = await self._receive(route, request)
        world, job_id, request_id = self._world, request.match_info.get("id", ""), new_id("req")

        def accept() -> Reply:
            account = _account(route, received.headers.get("authorization", ""))
            _, _, endpoint = ENDPOINTS[route]
            return endpoint(world, Call(account, received.headers, received.body, job_id, request_id))

        query = world.jobs[job_id].query if job_id in world.jobs else _query_in(received.body)
        delivery = Delivery(request, route, request_id, world.next_fault(route, query))
        if transport := request.transport:
            self._open_requests.add(transport)
            try:
                with contextlib.suppress(ConnectionError):
                    await delivery.answer(accept)
            finally:
                self._open_requests.discard(transport)
        return delivery.response

    async def _handle_unknown(self, request: web.Request) -> web.Response:
        await self._receive("unknown", request)
        refusal = Refusal("not_found", simulated("No such route."))
        like = "agents" if request.path.startswith("/v1/agents") else "research"
        return web.json_response(refusal.body(like), status=404)

    async def _handle_command(self, request: web.Request) -> web.Response:
        name = request.match_info["command"]
        if name not in self._commands:
            raise web.HTTPNotFound
        # A web page cannot send this type to another origin unasked, so none can script the simulator.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        result = await self.command(name, *control.decode(await request.read()))
        return web.Response(body=control.encode(result), content_type="application/json")

    async def _receive(self, route: str, request: web.Request) -> Request:
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = _parsed(await request.read())
        received = Request(route, request.method, request.raw_path, headers, body, time.time())
        self._world.record(received)
        return received


def _account(route: Route, authorization: str) -> str:
    prefix = "brs_live_" if route in BRAINSTORMER_ROUTES else "sk-brime-"
    if not re.fullmatch(rf"Bearer {prefix}\S+", authorization):
        raise Refusal("unauthorized", simulated(f"Send any key that begins with {prefix} as a bearer token."))
    return hashlib.sha256(utf8(authorization)).hexdigest()[:12]


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        return body.decode(errors="replace") or None


def _query_in(body: object) -> str:
    if not isinstance(body, dict):
        return ""
    return str(body.get("query") or body.get("url") or body.get("urls") or "")
