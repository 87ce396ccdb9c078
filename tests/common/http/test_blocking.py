import asyncio
import inspect

import pytest

from brime_common import BrimeClient
from brime_common.http.blocking import drive
from brime_common.testing import BRIME_KEY, Fault


async def test_a_blocking_client_works_inside_a_running_loop(simulator, clock):
    simulator.fault(Fault("research", "error", status=503))
    with BrimeClient(BRIME_KEY, simulator.url, clock=clock) as client:
        job = client.submit("Why?")
        assert list(client.stream(job.job_id))[-1].answer == client.wait(job).answer


def test_a_coroutine_that_suspends_is_refused():
    with pytest.raises(TypeError, match="asyncio client"):
        drive(asyncio.sleep(0))


def test_blocking_methods_do_not_pass_for_coroutines():
    assert not inspect.iscoroutinefunction(BrimeClient.research)
    assert "query" in inspect.signature(BrimeClient.research).parameters
