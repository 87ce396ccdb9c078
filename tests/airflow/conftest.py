"""Two ways to run a DAG: in this process through the shipped fixtures, and on a real cluster."""

import atexit
import os
import shutil
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from brime_common.testing import BRAINSTORMER_KEY, SimulatorProcess
from harness.airflow_cluster import AirflowCluster, airflow_settings, connection_setting
from harness.postgres import postgres

HERE = Path(__file__).parent
MARKED_KEY = "sk-brime-marked-0123456789"

# Airflow reads its settings when it is imported, which the test modules do as they are collected.
HOME = Path(tempfile.mkdtemp(prefix="brime-airflow-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
(HOME / "dags").mkdir()
for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
    del os.environ[name]
os.environ.update(airflow_settings(HOME, HOME / "dags"))


@pytest.fixture
def database(airflow_database):
    pass


@pytest.fixture
def sim(simulated_services):
    return simulated_services


@pytest.fixture
def dag(sim):
    """The current DAG: tasks made in the test belong to it."""
    from harness.airflow_names import DAG

    with DAG(f"test_{uuid.uuid4().hex[:8]}", schedule=None) as current:
        yield current


@pytest.fixture
def run(run_dag):
    return run_dag


@pytest.fixture(params=[False, True], ids=["blocking", "deferrable"])
def deferrable(request):
    return request.param


@pytest.fixture(scope="session")
def services():
    """The cluster's simulator. Unless a plan says otherwise, a call is inline and runs until `finish`."""
    with SimulatorProcess(duration=600, job_ids=False) as simulator:
        yield simulator


@pytest.fixture(scope="session")
def cluster_database(tmp_path_factory):
    """On SQLite, Airflow 2 runs one task at a time, and before 3.4 a busy Airflow 3 meets locks."""
    from harness.airflow_names import VERSION

    if VERSION >= (3, 4):
        yield {}
        return
    with postgres(tmp_path_factory.mktemp("postgres") / "postgres.log") as url:
        yield {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url.replace("://", "+psycopg2://")}


@pytest.fixture(scope="session")
def cluster(services, cluster_database, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    shutil.copytree(HERE.parents[1] / "example_dags", home / "dags")
    shutil.copytree(HERE / "dags", home / "dags", dirs_exist_ok=True)
    settings = {
        **cluster_database,
        **connection_setting("brainstormer_default", "brainstormer", services.url, BRAINSTORMER_KEY),
        "BRIME_RESULT_PATH": str(home / "results"),
        "AIRFLOW__CORE__PARALLELISM": "8",
        "AIRFLOW__CORE__MAX_ACTIVE_RUNS_PER_DAG": "64",
        "AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG": "64",
        "AIRFLOW__TRIGGERER__JOB_HEARTBEAT_SEC": "1",
        "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "4",  # how long a dead one keeps its triggers
        "AIRFLOW__SCHEDULER__TRIGGER_TIMEOUT_CHECK_INTERVAL": "1",
    }
    with AirflowCluster(home, home / "dags", settings) as running:
        connection = {"conn_type": "brime", "host": services.url, "password": MARKED_KEY}
        running.api.call("POST", "/connections", {"connection_id": "brime_default", **connection})
        running.api.call("POST", "/pools", {"name": "brime", "slots": 2, "include_deferred": True})
        running.key = MARKED_KEY
        yield running


def pytest_configure(config):
    config.pluginmanager.import_plugin("brime_airflow.testing")
    config.addinivalue_line(
        "markers", "together: runs on the cluster at the same time as the others so marked"
    )


STARTED = pytest.StashKey()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Cluster tests mostly wait, so the first one starts them all, and each then reports its own end."""
    if not pyfuncitem.get_closest_marker("together"):
        return None
    if STARTED not in pyfuncitem.stash:
        shared = {name: pyfuncitem.funcargs[name] for name in ("cluster", "services")}
        items = [item for item in pyfuncitem.session.items if item.get_closest_marker("together")]
        threads = ThreadPoolExecutor(len(items))
        for item in items:
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            item.stash[STARTED] = threads.submit(item.obj, **shared, **parameters)
        threads.shutdown(wait=False)
    pyfuncitem.stash[STARTED].result()
    return True
