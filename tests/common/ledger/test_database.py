"""The ledger as a database: shared, raced for, locked, missing."""

import asyncio
import pickle
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from brime_common import AsyncBrimeClient, BrimeClient, InvalidInput, Ledger, NotSent
from brime_common.ledger.database import database, database_url
from brime_common.testing import Chaos
from harness.processes import wait_until

RACER = """
import sys
from brime_common import BrimeClient, Clock, JobError

class NoPauses(Clock):
    def pause(self, seconds):
        return 0

with BrimeClient(clock=NoPauses()) as brime:
    print(flush=True)
    sys.stdin.readline()
    for number in range(int(sys.argv[1])):
        try:
            brime.research(f"Question {number}?", depth="deep")
        except JobError as error:
            assert error.code != "ledger_unreachable", error
            if error.code == "over_budget":
                break
"""


def race(processes, questions):
    """Returns the processes once they have all been told to go."""
    command, pipe = [sys.executable, "-c", RACER, str(questions)], subprocess.PIPE
    racers = [subprocess.Popen(command, stdin=pipe, stdout=pipe) for _ in range(processes)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    return racers


def test_eight_processes_never_pass_one_limit(ledger, simulated_services, job_ids):
    simulated_services.configure(job_ids=job_ids, duration=0.01, chaos=Chaos(seed=1, rate=0.2))
    ledger.set_limits(monthly=302)
    assert [racer.wait() for racer in race(8, 100)] == [0] * 8
    charged = sum(charge.credits for charge in simulated_services.charges)
    assert 150 < charged <= ledger.periods()[0].spent <= 302
    assert sum(row["credits"] for row in ledger.spend(datetime.now(UTC))) == ledger.periods()[0].spent


def test_processes_that_start_together_make_one_ledger_and_a_killed_call_stays_booked(
    ledger, simulated_services
):
    simulated_services.configure(duration=600, job_ids=False)
    racers = race(4, 1)
    try:
        wait_until(lambda: len(simulated_services.charges) == 4, "the charges")
    finally:
        for racer in racers:
            racer.kill()
            racer.wait()
    assert ledger.periods()[0].spent == 20


async def test_a_locked_ledger_does_not_block_the_loop(ledger, simulated_services):
    async with AsyncBrimeClient() as brime:
        with database(database_url(ledger._url.render_as_string(False))).locked():
            asking = asyncio.create_task(brime.research("Why?"))
            await asyncio.sleep(0.2)
            assert (asking.done(), simulated_services.requests) == (False, [])
        assert (await asking).answer


def test_nothing_is_sent_without_a_configured_ledger(simulated_services, tmp_path):
    (tmp_path / "notes.txt").write_text("This is not a database, though it is long enough to be one. " * 9)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"postgresql://me:s3cret@127.0.0.1:{closed.getsockname()[1]}/ledger"
        for location in (down, tmp_path / "unmounted" / "ledger.db", tmp_path / "notes.txt"):
            with BrimeClient(ledger=location) as brime, pytest.raises(NotSent) as caught:
                brime.research("Why?")
            assert (caught.value.code, caught.value.retryable) == ("ledger_unreachable", True)
            assert "s3cret" not in f"{caught.value} {Ledger(location)!r}"
    assert simulated_services.requests == []


@pytest.mark.parametrize("location", [7, " ", "sqlite://", "nosuch://me:s3cret@host/db", "a://:s3cret@b:c"])
def test_a_bad_location_is_named_and_not_repeated(location):
    with pytest.raises(InvalidInput, match=r"^ledger: ") as caught:
        Ledger(location)
    assert "s3cret" not in str(caught.value)


def test_it_holds_names_but_no_key_question_or_answer(simulated_services, tmp_path):
    ledger = pickle.loads(pickle.dumps(Ledger(tmp_path / "ledger.db")))
    with BrimeClient(ledger=ledger, pipeline="watch'; --\n", task="ask") as brime:
        brime.research("Is it confidential?")
    [row] = ledger.spend(datetime.now(UTC), ["pipeline", "task"])
    assert row == {"pipeline": "watch'; --", "task": "ask", "sends": 1, "credits": 5}
    stored = (tmp_path / "ledger.db").read_bytes()
    assert not any(word in stored for word in (b"sk-brime", b"confidential", b"Simulated"))


@pytest.mark.parametrize("version", [1, 2])
def test_format_1_opens_and_a_later_one_is_refused(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as connection, connection:
        connection.executescript((Path(__file__).parent / "samples" / "format-1.sql").read_text())
        connection.execute("UPDATE brime_ledger SET version = ?", [version])
    ledger, then = Ledger(tmp_path / "ledger.db"), datetime(2027, 1, 4, 12, tzinfo=UTC)
    if version == 1:
        assert [(each.limit, each.spent) for each in ledger.periods(then.timestamp())] == [
            (2000, 25),
            (200, 20),
        ]
        assert ledger.spend(then) == [{"pipeline": "watch", "sends": 2, "credits": 25}]
    else:
        with pytest.raises(NotSent, match="format 2; upgrade"):
            ledger.periods()


async def test_a_burst_in_one_process_stops_at_the_limit(ledger, simulated_services):
    ledger.set_limits(daily=102)
    async with AsyncBrimeClient() as brime:
        asked = (brime.research(f"Question {number}?") for number in range(50))
        ends = await asyncio.gather(*asked, return_exceptions=True)
    assert sum(isinstance(end, NotSent) for end in ends) == 30
    assert ledger.periods()[1].spent == 5 * len(simulated_services.charges) == 100
