import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from harness.prefect_gateway import prefect_gateway
from harness.prefect_server import isolated_settings, prefect_server
from harness.processes import free_port

# Prefect reads its settings once, on import. Until a server runs, they name a port where nothing listens.
assert "prefect" not in sys.modules, "Prefect was imported before it was kept out of the user's home"
HOME = Path(tempfile.mkdtemp(prefix="brime-prefect-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ |= isolated_settings(HOME, free_port())
os.environ["PREFECT_LOGGING_TO_API_BATCH_INTERVAL"] = "0.1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("prefect"))  # so that they share one server


@pytest.fixture(scope="session")
def server():
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with prefect_server(HOME) as running, temporary_settings({PREFECT_API_URL: running.api_url}):
        yield running
        APILogWorker.drain_all()
        EventsWorker.drain_all()


@pytest.fixture
def sim(server, simulated_services):
    """The simulator, as the default account of flows that run on the real server."""
    return simulated_services


@pytest.fixture
def api(server):
    from harness.prefect_api import PrefectApi

    return PrefectApi(server.api_url)


@pytest.fixture
def child_env(server, sim):
    """For a process that runs flows against the same server and simulator."""
    env = os.environ | {"PREFECT_API_URL": server.api_url, "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    del env["PREFECT_LOGGING_TO_API_BATCH_INTERVAL"]  # it would hide lines that a dying process loses
    return env


@pytest.fixture
def either(sim, job_ids):
    """Runs a test against a service that gives deep research a job id, and against one that does not."""
    sim.configure(job_ids=job_ids)


@pytest.fixture
def gateway(server):
    """Stands between this process's flows and the real server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with prefect_gateway(server.url) as running, temporary_settings({PREFECT_API_URL: running.api_url}):
        yield running
        APILogWorker.drain_all()
        EventsWorker.drain_all()
