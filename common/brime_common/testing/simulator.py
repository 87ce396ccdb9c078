"""Starting, scripting and stopping the simulator, in a thread or in a child process."""

import asyncio
import contextlib
import http.client
import ssl
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any, Self, TypeVar, Unpack

from . import control
from .records import Charge, Request
from .script import Fault, Plan, Settings, checked
from .server.app import HOST, Server

BRIME_KEY = "sk-brime-simulated"
BRAINSTORMER_KEY = "brs_live_simulated"

T = TypeVar("T")


class BaseSimulator(ABC):
    """The interface of both simulators. Every call has taken effect by the time it returns."""

    def __init__(self, *, port: int = 0, **settings: Unpack[Settings]) -> None:
        self.port = port
        self._scheme = "http"
        self._initial_settings = checked(settings)

    @property
    def url(self) -> str:
        """The base URL of both services."""
        return f"{self._scheme}://{HOST}:{self.port}"

    @property
    def charges(self) -> list[Charge]:
        """A copy of the ledger, oldest first."""
        return list(self._command("charges"))

    @property
    def requests(self) -> list[Request]:
        """A copy of the request log, oldest first."""
        return list(self._command("requests"))

    @property
    def request_counts(self) -> Counter[str]:
        """Requests by route, counted even with `record_requests=False`."""
        return Counter(self._command("request_counts"))

    def configure(self, **settings: Unpack[Settings]) -> None:
        """Change the settings given and keep the rest."""
        self._command("configure", checked(settings))

    def plan(self, *plans: Plan, match: str = "") -> None:
        """Give these plans, in order, to the next jobs whose query or channel URL contains `match`."""
        self._command("plan", plans, match)

    def fault(self, *faults: Fault) -> None:
        """Queue faults. Those on one route apply in order."""
        self._command("fault", faults)

    def finish(self, match: str = "") -> None:
        """End the running jobs whose query or channel URL contains `match`, as planned but at once."""
        self._command("finish", match)

    def reset(self) -> None:
        """Drop open requests, forget everything, and return to the constructor's settings."""
        self._command("reset", self._initial_settings)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self._start(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()
        del self._cleanup

    def _command(self, name: str, *arguments: object) -> Any:
        if not hasattr(self, "_cleanup"):
            raise RuntimeError("the simulator is not running: use it inside its `with` block")
        return self._send(name, *arguments)

    @abstractmethod
    def _start(self, cleanup: contextlib.ExitStack) -> None: ...

    @abstractmethod
    def _send(self, name: str, *arguments: object) -> Any: ...


class Simulator(BaseSimulator):
    """Both services on 127.0.0.1, served by a thread with its own event loop."""

    def __init__(
        self, *, port: int = 0, ssl_context: ssl.SSLContext | None = None, **settings: Unpack[Settings]
    ) -> None:
        super().__init__(port=port, **settings)
        self._ssl_context = ssl_context
        self._scheme = "https" if ssl_context else "http"

    def _start(self, cleanup: contextlib.ExitStack) -> None:
        self._loop = asyncio.new_event_loop()
        cleanup.callback(self._loop.close)
        thread = threading.Thread(target=self._loop.run_forever, name="brime-simulator", daemon=True)
        thread.start()
        cleanup.callback(thread.join)
        cleanup.callback(self._loop.call_soon_threadsafe, self._loop.stop)

        self._server = Server(self._initial_settings)
        cleanup.callback(lambda: self._run(self._server.stop()))
        self.port = self._run(self._server.start(self.port, self._ssl_context))

    def _send(self, name: str, *arguments: object) -> Any:
        return self._run(self._server.command(name, *arguments))

    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


class SimulatorProcess(BaseSimulator):
    """The same in a child process, whose CPU time stays out of a benchmark. Plain HTTP only."""

    pid: int

    def _start(self, cleanup: contextlib.ExitStack) -> None:
        child = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.child", str(self.port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent, which then stops the child
        )
        cleanup.enter_context(child)
        cleanup.callback(child.kill)
        assert child.stdout is not None
        if not (port := child.stdout.readline()):
            raise RuntimeError("the simulator's process did not start; its error is on stderr")
        self.pid, self.port = child.pid, int(port)
        self._send("configure", self._initial_settings)

    def _send(self, name: str, *arguments: object) -> Any:
        # http.client ignores the proxy variables that the test itself may have set.
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=120)) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", f"/_simulator/{name}", control.encode(arguments), headers)
            reply = connection.getresponse()
            if reply.status != 200:
                raise RuntimeError(f"the simulator refused {name}: {reply.read().decode()}")
            return control.decode(reply.read())


def serve(port: int = 0, *, on_ready: Callable[[str], object] = print, **settings: Unpack[Settings]) -> None:
    """Serve until Ctrl-C. `on_ready` gets the base URL; a port that is taken raises OSError."""
    settings.setdefault("record_requests", False)  # the log holds API keys and grows without end
    raise_descriptor_limit()
    with contextlib.suppress(KeyboardInterrupt), Simulator(port=port, **settings) as simulator:
        on_ready(simulator.url)
        threading.Event().wait()


def raise_descriptor_limit() -> None:
    """Each open stream takes a descriptor, and the usual soft limit is 1,024."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource  # not on Windows

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, 65_536) if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
