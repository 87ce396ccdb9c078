import json
from pathlib import Path

import pytest

from brime_common import BatchIncomplete, BrimeClient
from brime_common.testing import BRIME_KEY


@pytest.fixture
def run_batch(simulator, clock, tmp_path):
    """Runs a batch into `tmp_path`, with the pauses between attempts skipped."""
    simulator.configure(duration=0.01)

    def run(questions, *, key=BRIME_KEY, result_path=tmp_path, clock=clock, ledger=None, **options):
        with BrimeClient(key, simulator.url, clock=clock, ledger=ledger) as brime:
            return brime.research_batch(questions, result_path=result_path, **options)

    return run


@pytest.fixture
def fail_batch(run_batch):
    """Runs a batch that must end incomplete, and returns its error."""

    def run(questions, **options):
        with pytest.raises(BatchIncomplete) as caught:
            run_batch(questions, **options)
        return caught.value

    return run


@pytest.fixture
def deep(simulator, job_ids):
    """The option for deep research, which each kind of service answers in its own way."""
    simulator.configure(job_ids=job_ids)
    return {"depth": "deep"}


@pytest.fixture
def charged(simulator):
    return lambda: sum(charge.credits for charge in simulator.charges)


@pytest.fixture
def rows_of():
    def read(manifest):
        path = manifest["results"] if isinstance(manifest, dict) else manifest.results
        return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]

    return read


@pytest.fixture
def impatient_storage(monkeypatch):
    """For storage that stays broken: a failed call is not tried again for long."""
    monkeypatch.setattr("brime_common.batch.runner.ANSWER_SAVES", 2)
    monkeypatch.setattr("brime_common.batch.store.RETRY_FOR", 0.2)


@pytest.fixture
def short_silence(monkeypatch):
    """For a lease that a process on another machine has left behind."""
    monkeypatch.setattr("brime_common.batch.lease.SILENCE", 0)


@pytest.fixture
def s3():
    from harness.s3 import s3_server  # moto is slow to import

    with s3_server() as server:
        yield server
