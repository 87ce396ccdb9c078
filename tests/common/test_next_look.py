"""`look` and `next_look`, for a caller that sleeps elsewhere between looks."""

import pytest

from brime_common import BrimeClient, WaitTimeout
from brime_common.http.blocking import drive
from brime_common.services.brime.research import RESEARCH
from brime_common.testing import BRIME_KEY, Fault


@pytest.fixture
def job(simulator, clock):
    simulator.configure(duration=600)
    with BrimeClient(BRIME_KEY, simulator.url, clock=clock) as client:
        yield client.job(RESEARCH, None, {"wait_timeout": 200}, job_id=client.submit("why?").job_id)


def test_it_follows_the_poll_schedule(job, clock):
    now = clock.now()
    pauses = [job.next_look(looks, since=now) - clock.now() for looks in range(7)]
    assert pauses == pytest.approx([5, 7.5, 11.25, 16.875, 25.3125, 30, 30], abs=0.5)


def test_the_last_look_is_at_the_deadline(job, clock):
    since = clock.now()
    clock.skip(190)
    assert job.next_look(9, since) == since + 200
    clock.skip(10)
    with pytest.raises(WaitTimeout) as raised:
        job.next_look(10, since)
    assert raised.value.job_id == job.record.job_id


def test_it_is_no_sooner_than_retry_after(job, simulator, clock):
    simulator.fault(Fault("status", "error", status=429, retry_after=100))
    since = clock.now()
    assert drive(job.look()) is None
    assert job.next_look(0, since) >= since + 100
