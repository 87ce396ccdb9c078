"""Runs of a served deployment that are cancelled, killed or suspended, and then go on."""

import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from brime_common.testing import Fault, Plan
from harness.processes import running, wait_until


@pytest.fixture
def served(child_env, tmp_path):
    command = [sys.executable, str(Path(__file__).with_name("served_flows.py"))]
    with running(command, tmp_path / "serve.log", child_env):
        yield
    print((tmp_path / "serve.log").read_text())


def test_a_run_that_is_killed_and_then_cancelled_buys_nothing_again(served, sim, api, tmp_path):
    # The jobs end, but no try can see that until the faults are used up: one stream for each of two tries.
    sim.fault(Fault("stream", "silent", 2, match="running"), Fault("events", "silent", 2))
    sim.plan(Plan(duration=3), Plan(duration=3), match="running")
    pid_file = tmp_path / "pid"

    def wait_until_following(times):
        wait_until(lambda: sim.request_counts["events"] == times, "the build's stream", 120)
        wait_until(lambda: sim.request_counts["stream"] == 2 * times, "the jobs' streams")

    run_id = api.start("mixed/served", pid_file=str(pid_file))
    wait_until_following(1)
    os.kill(int(pid_file.read_text()), signal.SIGKILL)
    api.wait_for_state(run_id, "CRASHED")

    api.set_state(run_id, "SCHEDULED", "AwaitingRetry")
    wait_until_following(2)
    api.set_state(run_id, "CANCELLING")
    api.wait_for_state(run_id, "CANCELLED")
    charges = {charge.query: charge for charge in sim.charges}
    build_id = charges["https://www.youtube.com/@running"].job_id
    api.log(run_id, until=f"Job {charges['running deep'].job_id} is still running")
    api.log(run_id, until=f"Job {build_id} is still running")

    api.set_state(run_id, "SCHEDULED", "AwaitingRetry", force=True)
    api.wait_for_state(run_id, "COMPLETED")
    answers = {charge.query: charge.answer for charge in sim.charges}
    expected = [answers[query] for query in ("finished inline", "finished deep", "running deep")]
    assert (tmp_path / "answers").read_text() == repr([*expected, build_id])
    assert len(sim.charges) == sim.request_counts["research"] + sim.request_counts["build"] == 4
    wait_until(lambda: api.kept(run_id) == [], "the clean-up")


def test_a_suspended_run_keeps_its_answers_and_a_retry_by_hand_gets_past_a_permanent_failure(
    served, sim, api, tmp_path
):
    sim.plan(Plan(outcome="private_or_empty"), match="private")

    pid_file = tmp_path / "pid"
    run_id = api.start("approved/served", pid_file=str(pid_file))
    api.wait_for_state(run_id, "PAUSED")
    api.call("POST", f"/flow_runs/{run_id}/resume")
    api.log(run_id, until="private_or_empty")
    api.wait_for_state(run_id, "FAILED", "CRASHED")  # Prefect 3.4 turns the one into the other
    wait_until(lambda: not psutil.pid_exists(int(pid_file.read_text())), "the run's process to end")
    time.sleep(1)  # for the runner to report that
    api.set_state(run_id, "SCHEDULED", "AwaitingRetry", force=True)
    api.wait_for_state(run_id, "COMPLETED")

    assert [(charge.kind, charge.outcome) for charge in sim.charges] == [
        ("inline", "complete"),
        ("build", "private_or_empty"),
        ("build", "complete"),
    ]


def test_a_fan_out_that_loses_its_machine_buys_again_only_the_open_calls_that_have_no_id(
    either, job_ids, served, sim, api, tmp_path
):
    sim.configure(duration=600)
    pid_file = tmp_path / "pid"
    run_id = api.start("wide/served", pid_file=str(pid_file))
    wait_until(lambda: len(sim.charges) == 12, "the charges", 120)
    wait_until(lambda: not job_ids or sim.request_counts["stream"] == 12, "the jobs' streams")
    for number in range(3):
        sim.finish(f"question {number:02}")
    os.kill(
        int(wait_until(lambda: pid_file.exists() and pid_file.read_text(), "three answers")), signal.SIGKILL
    )
    api.wait_for_state(run_id, "CRASHED")
    for file in Path(os.environ["PREFECT_HOME"]).glob(f"brime/{run_id}*"):
        file.unlink()

    sim.finish()
    sim.configure(duration=0.05)
    api.set_state(run_id, "SCHEDULED", "AwaitingRetry")
    api.wait_for_state(run_id, "COMPLETED")
    again = sorted(charge.query for charge in sim.charges[12:])
    assert again == ([] if job_ids else [f"question {number:02}" for number in range(3, 12)])
    answers = {charge.query: charge.answer for charge in sim.charges}
    assert (tmp_path / "answers").read_text() == repr([answers[query] for query in sorted(answers)])
    wait_until(lambda: api.kept(run_id) == [], "the clean-up")
    assert not list(Path(os.environ["PREFECT_HOME"]).glob(f"brime/{run_id}*"))
