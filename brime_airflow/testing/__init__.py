"""A pytest plugin that runs tasks and DAGs on the installed Airflow, against the simulator.

Enable it with `pytest_plugins = ["brime_airflow.testing"]` in conftest.py. Airflow is imported only once a
fixture is used, so that conftest.py can still configure it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Callable

    from brime_airflow.testing.database import Database
    from brime_airflow.testing.runner import DagRunResult, Runner
    from brime_common.testing import Simulator

pytest_plugins = ["brime_common.testing.fixtures"]


@pytest.fixture
def run_dag(_airflow_runner: Runner) -> Callable[..., DagRunResult]:
    """`run_dag(dag, conf=None, *, logical_date=None, run_type="manual")` runs a DAG to its end."""
    return _airflow_runner.run_dag


@pytest.fixture
def run_task(_airflow_runner: Runner) -> Callable[..., Any]:
    """`run_task(operator, conf=None)` returns what the task returns, or raises what it raised."""
    return _airflow_runner.run_task


@pytest.fixture
def airflow_database(_airflow_database_file: Database) -> Iterator[None]:
    """An empty Airflow database for this test, whatever database Airflow is configured to use."""
    with _airflow_database_file.in_use():
        yield


@pytest.fixture(scope="session")
def _airflow_database_file(tmp_path_factory: pytest.TempPathFactory) -> Database:
    from brime_airflow.testing.database import Database

    return Database(tmp_path_factory.mktemp("airflow-database"))


@pytest.fixture
def _airflow_runner(airflow_database: None, simulated_services: Simulator) -> Runner:
    from brime_airflow.testing.runner import Runner

    return Runner(simulated_services)
