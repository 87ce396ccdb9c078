import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from brime_common.batch import lease
from brime_common.batch.folder import Folder
from brime_common.batch.lease import Lease


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_of_copies_that_start_together_at_most_one_takes_the_run(folder):
    together = threading.Barrier(4)

    def take(copy):
        together.wait()
        return copy.try_to_take()

    with ThreadPoolExecutor(4) as threads:
        for run in map(str, range(100)):
            copies = [Lease(folder, run) for _ in range(4)]
            winners = sum(threads.map(take, copies))
            assert winners + Lease(folder, run).try_to_take() == 1  # a latecomer gets it if all stood back
            assert folder.stems(run) == ["lease"]


def test_the_claim_of_a_process_that_died_holds_others_up_only_for_a_while(folder, monkeypatch):
    folder.write("run/claim-1.json", [b"{}"])
    newcomer = Lease(folder, "run")
    assert not newcomer.try_to_take()

    monkeypatch.setattr(lease, "SILENCE", 0)
    assert newcomer.try_to_take()
    assert folder.stems("run") == ["lease"]
