import asyncio
import gzip
import os
import select
import signal
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time
import tracemalloc
import zlib
from contextlib import ExitStack, contextmanager, suppress

import pytest
import trustme

from brime_common import AsyncBrimeClient, ConnectionFailed, InvalidInput, ReplyTooLarge
from brime_common.http.transport import MAX_BYTES
from brime_common.testing import BRIME_KEY, Fault, Simulator

STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
FINAL = b'event: final\ndata: {"answer": "Paid for", "sources": []}\n\n'


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")):
            monkeypatch.delenv(name)


@contextmanager
def serving(handle):
    """A loopback server that hands each connection, and its first bytes, to `handle`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle(self.request, self.request.recv(65536))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.fixture
def answering():
    """Starts a server that gives every request the same bytes, and hangs up."""
    with ExitStack() as stack:

        def start(reply):
            def handle(client, _):
                client.sendall(reply)
                client.shutdown(socket.SHUT_WR)
                while client.recv(65536):
                    pass

            return "http://" + stack.enter_context(serving(handle))

        yield start


@pytest.fixture
def secure(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Simulator(ssl_context=context, duration=0.01) as simulator:
        simulator.ca = str(tmp_path / "ca.pem")
        authority.cert_pem.write_to_path(simulator.ca)
        yield simulator


@pytest.fixture
def proxy(secure):
    """A CONNECT proxy that leads only to `secure`. Yields its address and the requests it saw."""
    heads = []

    def tunnel(client, head):
        heads.append(head.decode())
        if "dXNlcjpyaWdodA==" not in heads[-1]:  # user:right
            client.sendall(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", secure.port)) as server:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if source is client else client).sendall(data)

    with serving(tunnel) as address:
        yield address, heads


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority(connect, secure, monkeypatch, variable):
    monkeypatch.setenv(variable, secure.ca)
    assert connect(base_url=secure.url).research("Why?").answer == secure.charges[0].answer


def test_an_unknown_authority_fails_at_once(service, connect, secure, clock):
    service.client = connect(service.name, base_url=secure.url)
    with pytest.raises(ConnectionFailed, match="REQUESTS_CA_BUNDLE") as caught:
        service.run()
    assert (caught.value.code, clock.pauses, secure.requests) == ("bad_certificate", [], [])


def test_a_bundle_that_is_missing_or_broken(connect, secure, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "broken.pem"))
    with pytest.raises(InvalidInput, match="REQUESTS_CA_BUNDLE"):
        connect(base_url=secure.url)
    (tmp_path / "broken.pem").write_text("not a certificate")
    with pytest.raises(ConnectionFailed, match="SSLError"):
        connect(base_url=secure.url).research("Why?")


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxy(service, connect, secure, proxy, monkeypatch, scheme):
    address, heads = proxy
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", secure.ca)
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}user:right@{address}")
    service.client = connect(service.name, base_url=secure.url)
    assert service.product(service.run()) == secure.charges[0].answer
    assert heads[0].startswith(f"CONNECT 127.0.0.1:{secure.port} ")
    assert service.key not in "".join(heads)
    assert not any("proxy-authorization" in request.headers for request in secure.requests)


def test_no_proxy(connect, secure, proxy, monkeypatch):
    address, heads = proxy
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", secure.ca)
    monkeypatch.setenv("HTTPS_PROXY", address)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert connect(base_url=secure.url).research("Why?").answer
    assert heads == []


def test_a_proxy_that_refuses_leaves_no_doubt_about_a_build(connect, secure, proxy, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", secure.ca)
    monkeypatch.setenv("HTTPS_PROXY", f"http://user:hunter2@{proxy[0]}")
    with pytest.raises(ConnectionFailed, match="407") as caught:
        connect("brainstormer", base_url=secure.url).submit("youtube.com/@a", wait_timeout=5)
    assert caught.value.code == "unreachable"
    assert "hunter2" not in str(caught.value)


def test_a_proxy_that_hangs_up_leaves_no_doubt_about_a_build(connect, secure, monkeypatch):
    with serving(lambda client, head: None) as address:
        monkeypatch.setenv("HTTPS_PROXY", address)
        with pytest.raises(ConnectionFailed) as caught:
            connect("brainstormer", base_url=secure.url).submit("youtube.com/@a", wait_timeout=5)
    assert caught.value.code == "unreachable"


@pytest.mark.parametrize(
    "value", ["socks5://u:hunter2@127.0.0.1:1", "http://u:hunter2@127.0.0.1:x", "http://"]
)
def test_a_proxy_that_cannot_be_used(connect, monkeypatch, value):
    monkeypatch.setenv("ALL_PROXY", value)
    with pytest.raises(InvalidInput, match="PROXY") as caught:
        connect()
    assert "hunter2" not in str(caught.value)


def test_netrc_does_not_replace_the_key(brime, simulator, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    brime.search("Why?")
    assert simulator.requests[0].headers["authorization"] == f"Bearer {BRIME_KEY}"


def test_a_stream_that_is_not_chunked(connect, answering):
    url = answering(STREAM_HEAD + b"Connection: close\r\n\r\n" + FINAL)
    assert connect(base_url=url).research("Why?", max_attempts=1).answer == "Paid for"


def test_an_answer_that_arrived_before_the_connection_broke(connect, answering, store):
    url = answering(STREAM_HEAD + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(FINAL), FINAL))
    save = store.save

    async def slow_save(record):  # meanwhile, the loop sees both the answer and the break
        with suppress(RuntimeError):
            await asyncio.sleep(0.05)
        await save(record)

    store.save = slow_save
    assert connect(base_url=url).research("Why?", max_attempts=1, store=store).answer == "Paid for"


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"SSH-2.0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\njunk",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 4\r\n\r\njunk",
        b"HTTP/1.1 204 No Content\r\n\r\n",
        b"HTTP/1.1 503 No\r\nRetry-After: \xff\r\nX-Request-Id: \xff\r\nContent-Length: 0\r\n\r\n",
        b"HTTP/1.1 307 Go\r\nLocation: http://[\xff\r\nContent-Length: 0\r\n\r\n",
    ],
)
def test_broken_http_is_a_typed_error(connect, answering, reply):
    with pytest.raises(ConnectionFailed) as caught:
        connect(base_url=answering(reply)).check()
    assert str(caught.value).encode()


def test_a_compressed_reply(brime, simulator):
    simulator.fault(Fault("research", "raw", body='{"answer": "%s"}' % ("x" * 10**6), gzip=True))
    assert brime.research("Why?").answer == "x" * 10**6


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        (b"GZIP", gzip.compress),
        (b"deflate", zlib.compress),
        (b"gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(b"") + gzip.compress(data[9:])),
    ],
)
def test_a_compressed_stream_that_arrives_byte_by_byte(connect, answering, encoding, compress):
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in compress(FINAL))
    head = STREAM_HEAD + b"Content-Encoding: %s\r\nTransfer-Encoding: chunked\r\n\r\n" % encoding
    url = answering(head + chunks + b"0\r\n\r\n")
    assert connect(base_url=url).research("Why?", max_attempts=1).answer == "Paid for"


def test_compressed_bytes_that_inflate_to_nothing_for_ever(connect):
    def handle(client, _):
        client.sendall(STREAM_HEAD + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"")[:10])
        while True:
            client.sendall(b"\0\0\0\xff\xff" * 10**5)  # empty blocks

    with serving(handle) as address, pytest.raises(ReplyTooLarge):
        connect(base_url=f"http://{address}").research("Why?", max_attempts=1)


def test_a_long_header(connect, answering):
    header = b"Set-Cookie: ".ljust(2**16 - 2, b"x") + b"\r\n"
    url = answering(STREAM_HEAD + header + b"\r\n" + FINAL)
    assert connect(base_url=url).research("Why?", max_attempts=1).answer == "Paid for"


PAUSED_CLIENT = """
import asyncio, importlib, sys
name, url = sys.argv[1:]
module = importlib.import_module(f"brime_common.http.{name}_transport")

async def main():
    transport = getattr(module, f"{name.title()}Transport")(url)
    response = await transport.open("GET", url, {}, None, 1)
    print("opened", flush=True)
    print((await response.read(1)).decode())
    await transport.close()

asyncio.run(main())
"""


@pytest.mark.parametrize("transport", ["requests", "aiohttp"])
def test_a_process_that_is_paused_past_its_timeouts_gets_what_arrived_meanwhile(transport):
    def send_during_a_pause(data):
        time.sleep(0.1)  # for the child to start waiting
        child.send_signal(signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        client.sendall(data)
        time.sleep(1.1)
        child.send_signal(signal.SIGCONT)

    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [
            sys.executable,
            "-c",
            PAUSED_CLIENT,
            transport,
            f"http://127.0.0.1:{server.getsockname()[1]}",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child, server.accept()[0] as client:
            client.recv(65536)
            send_during_a_pause(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n")
            assert child.stdout.readline() == b"opened\n"
            send_during_a_pause(b"Paid for")
            assert child.stdout.read() == b"Paid for\n"


def refusal_peak(call):
    tracemalloc.start()
    try:
        with pytest.raises(ReplyTooLarge):
            call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def bomb():
    return gzip.compress(b"x" * 4 * MAX_BYTES)


@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
def test_a_gzip_bomb(brime, simulator, bomb, content_type):
    headers = {"Content-Encoding": "gzip"}
    simulator.fault(Fault("research", "raw", body=bomb, headers=headers, content_type=content_type))
    assert refusal_peak(lambda: brime.research("Why?")) < 3 * MAX_BYTES
    assert len(simulator.requests) == 1


def test_a_line_that_never_ends(service, simulator):
    simulator.fault(Fault(service.stream_route, "endless_line"))
    assert refusal_peak(service.run) < 3 * MAX_BYTES
    assert len(simulator.charges) == 1


def test_a_connection_serves_many_requests(connect):
    connections = []

    def handle(client, request):
        connections.append(client)
        while request:
            client.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 21\r\n\r\n{"status": "running"}')
            request = client.recv(65536)

    with serving(handle) as address:
        client = connect(base_url=f"http://{address}")
        assert [client.status("a").status for _ in range(3)] == ["running"] * 3
    assert len(connections) == 1


def test_an_asyncio_client_under_two_loops(simulator):
    client = AsyncBrimeClient(BRIME_KEY, simulator.url)

    async def beside_another():
        async with AsyncBrimeClient(BRIME_KEY, simulator.url) as other:
            await other.search("two")
            await client.search("three")
            await client.close()
            await other.search("four")

    asyncio.run(client.search("one"))
    asyncio.run(beside_another())
    assert len(simulator.charges) == 4
