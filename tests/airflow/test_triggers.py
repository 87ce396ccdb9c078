"""Triggers by themselves, for what a cluster cannot be made to do on cue."""

import asyncio
import json
import threading
import time
from types import SimpleNamespace

import pytest
from airflow.models import Variable
from airflow.secrets import BaseSecretsBackend

from brime_airflow import stores, triggers
from brime_airflow.compat import exceptions
from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeResearchBatchOperator,
    BrimeResearchOperator,
)
from brime_airflow.triggers import BatchTrigger, JobTrigger
from brime_common import BrimeClient, JobRecord
from brime_common.testing import BRIME_KEY, Plan
from harness.airflow_names import VERSION, Connection


@pytest.fixture
def deferred(run_task, sim):
    """The trigger that an operator defers with. Its Variable stays, as if the task still waited."""

    def trigger_of(operator, **parameters):
        caught = []

        class Caught(operator):
            def execute(self, context):
                try:
                    super().execute(context)
                except exceptions.TaskDeferred as deferral:
                    caught.append(deferral.trigger)
                self.on_success_callback = []

        run_task(Caught(task_id="job", deferrable=True, **parameters))
        return caught[0]

    return trigger_of


def payload(kind, request=None, **changes):
    fields = {"kind": kind, "conn_id": "brime_default", "request": request, "options": {}}
    return {"version": 2, "started_at": time.time(), "give_up_at": None, **fields, **changes}


def following(job_id, **changes):
    record = JobRecord(key="key", job_id=job_id, deadline=time.time() + 60)
    return JobTrigger(payload("research", **changes), record.model_dump())


async def event_of(trigger, task_instance=None):
    """From a new copy, as a triggerer makes one."""
    copy = type(trigger)(**json.loads(json.dumps(trigger.serialize()[1])))
    if task_instance:
        copy.task_instance = task_instance
    [event] = [event async for event in copy.run()]
    return event.payload


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def submit():
    with BrimeClient() as client:
        return client.submit("why?").job_id


async def restarted(trigger, sim, times):
    for _ in range(times):
        seen, running = len(sim.requests), asyncio.create_task(event_of(trigger))
        await until(lambda: running.done() or len(sim.requests) > seen)  # noqa: B023
        await asyncio.sleep(0.2)
        running.cancel()
        await asyncio.wait([running])
    sim.configure(duration=0)
    sim.finish()
    return await event_of(trigger)


@pytest.mark.parametrize(("restarts", "sends"), [(1, 2), (5, 3)])
def test_restarts_stay_within_max_attempts_and_are_counted(deferred, sim, job_ids, restarts, sends):
    sim.configure(job_ids=job_ids, duration=600)
    event = asyncio.run(restarted(deferred(BrimeResearchOperator, query="why?", depth="deep"), sim, restarts))

    sends = 1 if job_ids else sends
    assert (len(sim.charges), event["record"]["sends"], event["record"]["spent"]) == (sends, sends, 5 * sends)
    assert event["error"]["code"] == "answer_lost" if sends == 3 else event["result"]["attempts"] == sends


@pytest.mark.parametrize("max_attempts", [1, 3])
def test_copies_at_once_stay_within_max_attempts(deferred, sim, job_ids, max_attempts):
    sim.configure(job_ids=job_ids, duration=1)
    trigger = deferred(BrimeResearchOperator, query="why?", depth="deep", max_attempts=max_attempts)

    async def copies():
        return await asyncio.gather(*(event_of(trigger) for _ in range(5)))

    results = [event["result"] for event in asyncio.run(copies()) if "result" in event]
    assert results
    assert 1 <= len(sim.charges) <= max_attempts
    assert min(result["attempts"] for result in results) >= len(sim.charges)


def test_a_send_that_another_process_counted_too_is_not_made(deferred, sim, monkeypatch):
    """That process read the entry before this one wrote it, and writes just after."""
    trigger = deferred(BrimeResearchOperator, query="why?", max_attempts=1)
    name, written = trigger.payload["state"]["variable"], stores.write_entry

    def overwritten(variable, entry):
        ours = written(variable, entry)
        Variable.set(name, json.dumps(ours | {"revision": "another process's"}))
        return ours

    monkeypatch.setattr(stores, "write_entry", overwritten)
    monkeypatch.setattr(triggers, "MIN_DEFERRAL", 0)
    event = asyncio.run(event_of(trigger, SimpleNamespace(task_id="job")))
    assert (event["error"]["code"], event["record"]["sends"], sim.requests) == ("answer_lost", 1, [])


def test_a_restart_after_the_answer_came_buys_nothing(deferred, sim, job_ids):
    sim.configure(job_ids=job_ids)
    trigger = deferred(BrimeResearchOperator, query="why?", depth="deep")
    first, second = asyncio.run(event_of(trigger)), asyncio.run(event_of(trigger))
    assert (first["result"], len(sim.charges)) == (second["result"], 1)


def test_a_trigger_whose_task_has_ended_sends_nothing(deferred, sim):
    trigger = deferred(BrimeResearchOperator, query="why?")
    Variable.delete(trigger.payload["state"]["variable"])
    assert (asyncio.run(event_of(trigger))["error"]["code"], sim.requests) == ("state_unavailable", [])


def test_no_trigger_submits_a_build(deferred, sim):
    sim.plan(Plan(duration=0.3, outcome="internal_error", retryable=True))
    trigger = deferred(BrainstormerBuildOperator, url="https://youtube.com/@example")
    trigger.payload["give_up_at"] = time.time() + 2  # in the pause before the second attempt
    event = asyncio.run(event_of(trigger))
    assert (event["record"]["attempt"], len(sim.charges)) == (2, 1)


async def test_a_triggerer_holds_an_early_event_back(sim, monkeypatch):
    monkeypatch.setattr(triggers, "MIN_DEFERRAL", 1.5)
    began = time.time()
    event = await event_of(following(submit()), SimpleNamespace(task_id="job"))
    assert (bool(event["result"]), time.time() - began >= 1.5) == (True, True)


def test_two_copies_of_a_batch_trigger_pay_once(deferred, sim, tmp_path, job_ids):
    sim.configure(duration=0.3, job_ids=job_ids)
    questions = [f"question {number}?" for number in range(20)]
    trigger = deferred(BrimeResearchBatchOperator, questions=questions, result_path=tmp_path, depth="deep")

    async def copies():
        return await asyncio.gather(event_of(trigger), event_of(trigger))

    assert [event.keys() for event in asyncio.run(copies())] == [{"work"}] * 2
    assert len(sim.charges) == 20


async def test_a_folder_that_the_triggerer_cannot_see_is_refused(sim, tmp_path):
    event = await event_of(BatchTrigger(payload("batch", {"result_path": str(tmp_path), "run": "run"})))
    assert (event["error"]["code"], "shared volume" in event["error"]["message"]) == ("invalid_input", True)


async def test_an_unknown_format_or_kind_is_refused(sim):
    with pytest.raises(RuntimeError, match="same brime-pipelines"):
        JobTrigger(payload("research", version=3))
    with pytest.raises(ValueError, match="Unknown kind"):
        await event_of(JobTrigger(payload("crawl", {"query": "why?"})))
    assert sim.requests == []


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


@pytest.mark.skipif(VERSION < (3, 2), reason="it reads its secrets backends once, on import")
async def test_a_slow_secrets_backend_does_not_block_the_loop(sim, monkeypatch):
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", f"{__name__}.SlowSecrets")
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND_KWARGS", f'{{"host": "{sim.url}"}}')
    waiting = asyncio.create_task(event_of(following(submit(), conn_id="slow")))
    assert await asyncio.to_thread(SlowSecrets.asked.wait, 20)
    SlowSecrets.released.set()
    assert (await waiting)["result"]["answer"]
