"""A pytest plugin for testing flows. Enable it with `pytest_plugins = ["brime_prefect.testing"]`."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from prefect import Flow
from prefect.settings import (
    PREFECT_LOCAL_STORAGE_PATH,
    PREFECT_SERVER_ANALYTICS_ENABLED,
    temporary_settings,
)
from prefect.testing.utilities import prefect_test_harness

from brime_common.adapter import SkippingClock

from .credentials import BrainstormerCredentials, BrimeCredentials, clock_type

pytest_plugins = ["brime_common.testing.fixtures"]


@pytest.fixture(scope="session")
def prefect_test_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """A Prefect server with a temporary database and result storage, for the whole session."""
    settings: dict[Any, object] = {
        PREFECT_LOCAL_STORAGE_PATH: tmp_path_factory.mktemp("prefect-results"),
        PREFECT_SERVER_ANALYTICS_ENABLED: False,
    }
    with temporary_settings(settings), prefect_test_harness(server_startup_timeout=180):
        yield


@pytest.fixture
def run_flow(
    prefect_test_server: None, simulated_services: object, monkeypatch: pytest.MonkeyPatch
) -> Callable[..., Any]:
    """`run_flow(flow, *args, **kwargs)` calls a flow against the simulator, and skips the pauses.

    Those are the flow's `retry_delay_seconds` and the tasks' own pauses between attempts and polls.
    The environment and the blocks named "default" both lead to the simulator.
    """
    monkeypatch.delenv("BRIME_LEDGER", raising=False)  # simulated charges must not use up a real budget
    for block, prefix in ((BrimeCredentials, "BRIME"), (BrainstormerCredentials, "BRAINSTORMER")):
        account = {"api_key": os.environ[f"{prefix}_API_KEY"], "base_url": os.environ[f"{prefix}_BASE_URL"]}
        block.model_validate(account).save("default", overwrite=True)

    def run(flow: Flow[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with _without_pauses():
            result = flow.with_options(retry_delay_seconds=0)(*args, **kwargs)
        return _awaited(result) if inspect.iscoroutine(result) else result

    return run


async def _awaited(result: Awaitable[Any]) -> Any:
    with _without_pauses():
        return await result


@contextmanager
def _without_pauses() -> Iterator[None]:
    token = clock_type.set(SkippingClock)
    try:
        yield
    finally:
        clock_type.reset(token)
