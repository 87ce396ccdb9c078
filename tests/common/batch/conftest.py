import json
from pathlib import Path

import pytest

from brime_common import BrimeClient
from brime_common.testing import BRIME_KEY


@pytest.fixture
def run_batch(simulator, clock, tmp_path):
    """Runs a batch into `tmp_path`, with the pauses between attempts skipped."""

    def run(questions, *, key=BRIME_KEY, result_path=tmp_path, clock=clock, **options):
        with BrimeClient(key, simulator.url, clock=clock) as brime:
            return brime.research_batch(questions, result_path=result_path, **options)

    return run


@pytest.fixture
def rows_of():
    def read(manifest):
        path = manifest["results"] if isinstance(manifest, dict) else manifest.results
        return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]

    return read


@pytest.fixture
def impatient_storage(monkeypatch):
    """For storage that stays broken: a failed call is not tried again for long."""
    monkeypatch.setattr("brime_common.batch.store.RETRY_FOR", 0.2)
