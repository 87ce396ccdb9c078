"""Timeouts end a wait at once, name the job, and cost nothing."""

import time

import pytest
from prefect import flow
from prefect.runtime import flow_run

from brime_common.testing import Fault, Plan
from brime_prefect import aresearch, research
from harness.processes import wait_until


@pytest.mark.parametrize("task", [research, aresearch])
def test_a_submitted_task_on_a_silent_socket_ends_within_a_second_of_its_limit(sim, api, task):
    sim.configure(duration=600)
    sim.fault(Fault("stream", "silent", None))

    @flow
    def ask():
        future = task.with_options(timeout_seconds=2).submit("silence", depth="deep")
        future.wait()
        return flow_run.id, future.state.name

    run_id, ending = ask()
    [task_run] = api.task_runs(run_id, 1)
    assert ending == "TimedOut"
    assert task_run["total_run_time"] < 3
    api.log(run_id, until=f"Job {sim.charges[0].job_id} is still running")


def test_a_flows_timeout_ends_its_submitted_tasks(sim, api):
    sim.configure(duration=600)

    @flow(timeout_seconds=2)
    def ask():
        research.with_options(retries=3).submit("slow", depth="deep")
        while True:
            time.sleep(0.05)

    state = ask(return_state=True)
    assert state.name == "TimedOut"
    api.log(state.state_details.flow_run_id, until=f"Job {sim.charges[0].job_id} is still running")


def test_a_retry_after_a_timeout_picks_up_the_same_job_even_inline(either, sim):
    sim.plan(Plan(duration=2))
    impatient = research.with_options(timeout_seconds=1, retries=30)
    result = flow(lambda: impatient.submit("slow", depth="deep").result())()
    assert [result.answer] == [charge.answer for charge in sim.charges]


def test_an_inline_answer_that_comes_between_two_tries_is_not_bought_again(either, sim):
    sim.plan(Plan(duration=2))

    @flow(retries=1)
    def ask():
        try:
            limited = research.with_options(timeout_seconds=1 if flow_run.run_count == 1 else 60)
            return limited("slow", depth="deep")
        except TimeoutError:
            wait_until(lambda: sim.charges and sim.charges[0].ended_at, "the job's end")
            raise RuntimeError("too slow") from None

    assert [ask().answer] == [charge.answer for charge in sim.charges]


def test_a_request_left_open_by_a_timeout_is_not_sent_again_when_it_fails(either, sim, api):
    sim.plan(Plan(duration=1.5, outcome="upstream_error"))
    state = flow(lambda: research.with_options(timeout_seconds=1)("slow", depth="deep"))(return_state=True)

    wait_until(lambda: sim.charges[0].ended_at, "the job's end")
    time.sleep(7)  # longer than the pause before a second attempt
    assert state.is_failed()
    assert len(sim.charges) == 1
