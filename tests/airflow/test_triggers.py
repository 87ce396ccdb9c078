"""Triggers by themselves, for what a cluster cannot be made to do on cue."""

import asyncio
import threading
import time

import pytest
from airflow.sdk import Connection
from airflow.secrets import BaseSecretsBackend

from brime_airflow.reporting import TaskLog
from brime_airflow.triggers import BatchTrigger, JobTrigger
from brime_common import BrimeClient, JobRecord
from brime_common.testing import BRIME_KEY, Plan


def work(kind, request=None, **changes):
    fields = {"kind": kind, "conn_id": "brime_default", "request": request, "options": {}}
    return {"version": 1, "started_at": time.time(), "give_up_at": None, **fields, **changes}


def following(job_id, **changes):
    record = JobRecord(key="key", job_id=job_id, deadline=time.time() + 60)
    return JobTrigger(work("research", **changes), record.model_dump())


async def outcome(trigger):
    _, arguments = trigger.serialize()
    [event] = [event async for event in type(trigger)(**arguments).run()]
    return event.payload


def submit():
    with BrimeClient() as client:
        return client.submit("why?").job_id


async def test_two_copies_of_a_job_trigger_buy_nothing(sim):
    sim.plan(Plan(duration=0.3, outcome="upstream_error"))
    trigger = following(submit(), request={"query": "why?", "depth": "deep"})
    outcomes = await asyncio.gather(outcome(trigger), outcome(trigger))

    assert [each["record"]["attempt"] for each in outcomes] == [2, 2]  # the worker sends it
    assert len(sim.charges) == 1


async def test_two_copies_of_a_batch_trigger_pay_once(sim, tmp_path):
    sim.configure(duration=0.3)
    write_question_list(tmp_path, "run", [f"question {number}?" for number in range(20)])
    trigger = BatchTrigger(work("batch", {"result_path": str(tmp_path), "run": "run"}))
    outcomes = await asyncio.gather(outcome(trigger), outcome(trigger))

    assert [each["result"]["answered"] for each in outcomes] == [20, 20]
    assert len(sim.charges) == 20


async def test_a_folder_that_the_triggerer_cannot_see_is_refused(sim, tmp_path):
    error = (await outcome(BatchTrigger(work("batch", {"result_path": str(tmp_path), "run": "run"}))))[
        "error"
    ]
    assert (error["code"], "shared volume" in error["message"]) == ("invalid_input", True)


def test_an_unknown_format_is_refused():
    with pytest.raises(RuntimeError, match="same brime-pipelines"):
        JobTrigger(work("research", version=2))


async def test_progress_is_not_written_on_the_loop(sim):
    class Log(list):
        def info(self, template, *values):
            self.append(threading.current_thread())

    trigger = following(submit())
    trigger._log = writers = Log()
    [event] = [event async for event in trigger.run()]

    assert event.payload["result"]["answer"]
    assert writers
    assert threading.current_thread() not in writers


class SlowSecrets(BaseSecretsBackend):
    """Answers only once the loop has run other code meanwhile."""

    asked, released = threading.Event(), threading.Event()

    def __init__(self, host):
        self.host = host

    def get_connection(self, conn_id, team_name=None):
        if conn_id != "slow":  # Airflow keeps a backend for the rest of the process
            return None
        self.asked.set()
        assert self.released.wait(20)
        return Connection(conn_id=conn_id, conn_type="brime", host=self.host, password=BRIME_KEY)


async def test_a_slow_secrets_backend_does_not_block_the_loop(sim, monkeypatch):
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", f"{__name__}.SlowSecrets")
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND_KWARGS", f'{{"host": "{sim.url}"}}')
    waiting = asyncio.create_task(outcome(following(submit(), conn_id="slow")))
    assert await asyncio.to_thread(SlowSecrets.asked.wait, 20)
    SlowSecrets.released.set()
    assert (await waiting)["result"]["answer"]


def test_remote_text_stays_one_plain_line_in_the_log():
    class Log(list):
        def info(self, template, *values):
            self.append(template % values)

    progress = TaskLog(log := Log())
    for text in ("100%s\n\x1b[31mred", "::group::hidden", "::group::hidden"):
        progress.notice(text)
    assert log == ["100%s [31mred", ":: group::hidden"]
