import asyncio
import inspect
import re
import time
from pathlib import Path

import pytest

from brime_common import (
    AsyncBrainstormerClient,
    AsyncBrimeClient,
    BrainstormerClient,
    BrimeClient,
    Clock,
    JobRecord,
)
from brime_common.engine.job import Job
from brime_common.http.blocking import drive
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY

DOCS = Path(__file__).parents[2] / "docs"
CHANNEL = "https://youtube.com/@example"


class FastClock(Clock):
    """Records pauses in `pauses` and jumps over them.

    Socket limits shorten only after `speed_up` or `run_out`, so that a slow machine cannot
    pass for a silent server.
    """

    def __init__(self):
        self.pauses = []
        self.on_pause = lambda: None
        self._speed = 1
        self._ahead = 0.0
        self._since = time.time()
        self._runs_out = None

    def now(self):
        return self._since + self._ahead + (time.time() - self._since) * self._speed

    def pause(self, seconds):
        self.pauses.append(seconds)
        self.skip(seconds)
        self.on_pause()
        return min(seconds / 500, 0.02)  # the simulator's jobs need some real time to end in

    def limit(self, seconds):
        if self._runs_out and self._runs_out():
            self._runs_out = None
            self.skip(seconds)
            return 0.25
        return seconds / self._speed

    def skip(self, seconds):
        self._ahead += seconds

    def speed_up(self, factor):
        """From now on, `factor` seconds pass in each real one."""
        now, self._since = self.now(), time.time()
        self._ahead, self._speed = now - self._since, factor

    def run_out(self, when):
        """Jump to the end of the first socket limit that is set while `when()` holds."""
        self._runs_out = when


@pytest.fixture
def clock():
    return FastClock()


class Driven:
    """A client or job of either transport, called as blocking code."""

    def __init__(self, target, run):
        self._target, self._run = target, run

    def __getattr__(self, name):
        value = getattr(self._target, name)
        return (lambda *args, **kwargs: self._finish(value(*args, **kwargs))) if callable(value) else value

    def __repr__(self):
        return repr(self._target)

    def _finish(self, value):
        if inspect.iscoroutine(value):
            return self._run(value)
        if inspect.isasyncgen(value):
            return self._each(value)
        return Driven(value, self._run) if isinstance(value, Job) else value

    def _each(self, items):
        async def step():
            return await anext(items, None)

        while (item := self._run(step())) is not None:
            yield item


@pytest.fixture(params=["requests", "aiohttp"])
def connect(request, simulator, clock):
    """Makes clients of the simulator, on each transport in turn."""
    simulator.configure(duration=0.01)
    blocking, clients = request.param == "requests", []
    services = {
        "brime": (BrimeClient if blocking else AsyncBrimeClient, BRIME_KEY),
        "brainstormer": (BrainstormerClient if blocking else AsyncBrainstormerClient, BRAINSTORMER_KEY),
    }
    with asyncio.Runner() as runner:

        def connect(service="brime", api_key=None, base_url=simulator.url):
            client_type, key = services[service]
            client = client_type(key if api_key is None else api_key, base_url, clock=clock)
            clients.append(Driven(client, drive if blocking else runner.run))
            return clients[-1]

        yield connect
        for client in clients:
            client.close()


@pytest.fixture
def brime(connect):
    return connect("brime")


@pytest.fixture
def brainstormer(connect):
    return connect("brainstormer")


class Service:
    """What differs between the two kinds of job that have an id."""

    def __init__(self, name, connect):
        self.name, self.is_build = name, name == "brainstormer"
        self.client = connect(name)
        self.key = BRAINSTORMER_KEY if self.is_build else BRIME_KEY
        self.submit_route, self.status_route, self.stream_route = (
            ("build", "snapshot", "events") if self.is_build else ("research", "status", "stream")
        )
        self.retryable_code = "scrape_failed" if self.is_build else "upstream_error"

    def run(self, **options):
        if self.is_build:
            return self.client.build(CHANNEL, **options)
        return self.client.research("Why?", depth="deep", **options)

    def submit(self, **options):
        if self.is_build:
            return self.client.submit(CHANNEL, **options).build_id
        return self.client.submit("Why?", **options).job_id

    def product(self, result):
        """What the ledger calls the answer."""
        return result.agent_slug if self.is_build else result.answer


@pytest.fixture(params=["brime", "brainstormer"])
def service(request, connect):
    return Service(request.param, connect)


class MemoryStore:
    """Keeps records as JSON, as every real store does."""

    def __init__(self):
        self.saved = []

    @property
    def record(self):
        return JobRecord.model_validate_json(self.saved[-1]) if self.saved else None

    async def load(self):
        return self.record

    async def save(self, record):
        self.saved.append(record.model_dump_json())


@pytest.fixture
def store():
    return MemoryStore()


@pytest.fixture
def run_examples(simulated_services):
    """Runs each Python example of a page, and any test that it defines. A bare name is under docs/."""

    def run(page):
        examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
        assert examples
        for example in examples:
            names = {}
            exec(example, names)
            for name, value in names.items():
                if name.startswith("test_"):
                    simulated_services.reset()
                    value(simulated_services)

    return run
