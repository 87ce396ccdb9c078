"""Prefect Cloud's limits: requests a minute, and the size of each."""

import base64
import random
import time

import pytest
from prefect import flow
from prefect.futures import wait
from prefect.runtime import flow_run

from brime_common.testing import Plan
from brime_prefect import research
from harness.processes import wait_until

pytestmark = pytest.mark.usefixtures("either")


def test_a_fan_out_whose_jobs_end_in_waves_and_its_retry_each_make_two_requests_a_task(sim, gateway, api):
    sim.configure(duration=600)
    questions = [f"question {number:02}" for number in range(30)]
    tries, counts = [], []

    @flow(retries=1)
    def ask():
        futures = research.map(questions, depth="deep")
        wait_until(lambda: len(sim.charges) == len(questions), "the charges")
        for wave in range(3):
            sim.finish(f"question {wave}")
            wait(futures[10 * wave : 10 * wave + 10])
        tries.append([result.answer for result in futures.result()])
        wait_until(lambda: len(api.artifacts(flow_run.id, "markdown")) == 30 * len(tries), "the artifacts")
        counts.append(gateway.count() + len(api.kept(flow_run.id)))  # with the clean-up that is to come
        assert len(tries) == 2

    run_id = ask(return_state=True).state_details.flow_run_id
    assert tries[0] == tries[1]
    assert len(sim.charges) == len(questions)
    assert counts[0] <= 2 * len(questions)
    assert gateway.count() - counts[0] <= 2 * len(questions)
    assert api.kept(run_id) == []


def test_a_fan_out_has_one_bar(sim, api):
    state = flow(lambda: research.map([f"question {n}" for n in range(12)], depth="deep").wait())(
        return_state=True
    )
    run_id = state.state_details.flow_run_id
    wait_until(lambda: 100 in [bar["data"] for bar in api.artifacts(run_id, "progress")], "a full bar")
    [bar] = api.artifacts(run_id, "progress")
    assert (bar["description"], bar["task_run_id"]) == ("12 of 12 calls have ended", None)
    assert len(api.artifacts(run_id, "markdown")) == 12


def test_a_fan_out_on_a_slow_server_shares_its_writes_and_a_retry_finds_them(sim, gateway, api):
    gateway.refuses = lambda line: line.endswith("/input") and flow_tries == [] and time.sleep(0.3)
    flow_tries, requests = [], []

    @flow(retries=1)
    def ask():
        questions = [f"question {number % 20}" for number in range(40)]
        results = research.map(questions, depth="deep", report=False).result()
        requests.append(sum("/input" in line for line in gateway.seen))
        flow_tries.append(sorted((result.query, result.job_id or result.request_id) for result in results))
        assert len(flow_tries) == 2

    state = ask(return_state=True)
    assert flow_tries[0] == flow_tries[1]
    assert len(set(flow_tries[0])) == len(sim.charges) == 40
    assert requests[0] < 80  # one by one, there would be three for each job
    assert api.kept(state.state_details.flow_run_id) == []


def test_a_result_over_the_size_limit_is_returned_and_a_retry_reads_it_back(sim, gateway, api):
    noise = base64.b64encode(random.Random(0).randbytes(5_000_000)).decode()  # it does not compress
    answers = {"noise": noise, "escapes": '"\\😀' * 300_000 + "."}
    for question, answer in answers.items():
        sim.plan(Plan(answer=answer), match=question)
    tries = []

    @flow(retries=1)
    def ask():
        tries.append({question: research(question, depth="deep").answer for question in answers})
        assert len(tries) == 2

    state = ask(return_state=True)
    assert state.is_completed()
    assert tries == [answers, answers]
    assert (len(sim.charges), gateway.too_large) == (2, 0)
    assert api.kept(state.state_details.flow_run_id) == []
