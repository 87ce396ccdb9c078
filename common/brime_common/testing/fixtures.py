"""A pytest plugin. Enable it with `pytest_plugins = ["brime_common.testing.fixtures"]` in conftest.py."""

import json
from collections.abc import Iterator

import pytest

from .simulator import BRAINSTORMER_KEY, BRIME_KEY, Simulator

__all__ = ["BRAINSTORMER_KEY", "BRIME_KEY", "simulated_services", "simulator"]


@pytest.fixture
def simulator() -> Iterator[Simulator]:
    """A running simulator whose jobs take 0.05 s."""
    with Simulator(duration=0.05) as running:
        yield running


@pytest.fixture
def simulated_services(simulator: Simulator, monkeypatch: pytest.MonkeyPatch) -> Simulator:
    """The simulator, with the clients' variables and the default Airflow connections pointing at it."""
    monkeypatch.delenv("BRIME_LEDGER", raising=False)  # simulated charges do not belong in a real ledger
    for service, key in (("brime", BRIME_KEY), ("brainstormer", BRAINSTORMER_KEY)):
        connection = {"conn_type": service, "host": simulator.url, "password": key}
        monkeypatch.setenv(f"{service.upper()}_API_KEY", key)
        monkeypatch.setenv(f"{service.upper()}_BASE_URL", simulator.url)
        monkeypatch.setenv(f"AIRFLOW_CONN_{service.upper()}_DEFAULT", json.dumps(connection))
    return simulator
