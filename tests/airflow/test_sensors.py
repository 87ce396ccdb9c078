"""Each case runs in all three modes, and must come out the same."""

from datetime import timedelta

import pytest

from brime_airflow.operators import BrainstormerBuildOperator, BrimeResearchOperator
from brime_airflow.sensors import BrainstormerBuildSensor, BrimeResearchSensor
from brime_common import BrimeClient
from brime_common.testing import Fault, Plan

MODES = {"poke": {}, "reschedule": {"mode": "reschedule"}, "deferrable": {"deferrable": True}}


@pytest.fixture(params=MODES)
def mode(request):
    return MODES[request.param]


def submitted(sim, query="why?", **plan):
    sim.plan(Plan(**plan), match=query)
    with BrimeClient() as client:
        return client.submit(query).job_id


def test_each_returns_the_result(dag, run, sim, mode):
    sim.configure(duration=1.5, snapshot_endpoint=False)
    research = BrimeResearchOperator(task_id="ask", query="why?", wait_for_completion=False)
    build = BrainstormerBuildOperator(task_id="build", url="youtube.com/@example", wait_for_completion=False)
    BrimeResearchSensor(task_id="answer", job_id=research.output, poke_interval=0.3, max_wait=1, **mode)
    BrainstormerBuildSensor(task_id="agent", build_id=build.output, poke_interval=0.3, max_wait=1, **mode)
    done = run(dag)

    charges = {charge.kind: charge for charge in sim.charges}
    assert len(sim.charges) == 2
    assert done.xcom("answer")["answer"] == charges["deep"].answer
    assert done.xcom("answer")["sources"]
    assert done.xcom("agent")["build_id"] == charges["build"].job_id


def test_a_submit_that_was_answered_at_once_is_passed_on(dag, run, sim, mode):
    sim.plan(Plan(reply="json", answer="At once"))
    research = BrimeResearchOperator(task_id="ask", query="why?", wait_for_completion=False)
    BrimeResearchSensor(task_id="answer", job_id=research.output, **mode)
    assert run(dag).xcom("answer")["answer"] == "At once"
    assert len(sim.requests) == 1


def test_timeout_fails_without_retries_or_skips_under_soft_fail(dag, run, sim, mode):
    job_id = submitted(sim, duration=600)
    BrimeResearchSensor(task_id="hard", job_id=job_id, timeout=1, retries=2, **mode)
    BrimeResearchSensor(task_id="soft", job_id=job_id, timeout=timedelta(seconds=1), soft_fail=True, **mode)
    done = run(dag)

    assert (done.task("hard").state, done.task("hard").try_number) == ("failed", 1)
    assert done.task("soft").state == "skipped"
    for name in dag.task_ids:
        assert (done.xcom(name, "error")["code"], done.xcom(name, "error")["job_id"]) == (
            "wait_timeout",
            job_id,
        )


def test_soft_fail_hides_no_other_failure(dag, run, sim, mode):
    refused = submitted(sim, "refused", duration=600)
    sim.fault(Fault("status", "error", status=503, match="refused"))  # so that the 401 comes mid-wait
    for route in ("status", "stream"):
        sim.fault(Fault(route, "error", times=None, status=401, match="refused"))
    failed = submitted(sim, "fails", duration=1, outcome="upstream_error")
    jobs = {"unauthorized": refused, "upstream_error": failed, "not_found": "rsh_x", "invalid_input": "None"}
    for code, job_id in jobs.items():
        BrimeResearchSensor(
            task_id=code, job_id=job_id, soft_fail=True, retries=2, poke_interval=0.3, max_wait=1, **mode
        )
    done = run(dag)

    for code in jobs:
        assert (done.task(code).state, done.task(code).try_number) == ("failed", 1)
        assert done.xcom(code, "error")["code"] == code


def test_never_fail_skips_on_any_failure(dag, run, sim, mode):
    failing = submitted(sim, duration=1, outcome="timeout")
    BrimeResearchSensor(task_id="job", job_id=failing, never_fail=True, poke_interval=0.3, max_wait=1, **mode)
    BrimeResearchSensor(task_id="connection", job_id=failing, never_fail=True, brime_conn_id="none", **mode)
    done = run(dag)
    assert [done.task(name).state for name in dag.task_ids] == ["skipped", "skipped"]
    assert done.xcom("job", "error")["code"] == "timeout"


@pytest.mark.parametrize("name", ["poke", "reschedule"])
def test_looks_grow_apart_and_do_not_stream(dag, run, sim, name):
    job_id = submitted(sim, duration=600)
    BrimeResearchSensor(
        task_id="wait", job_id=job_id, poke_interval=10, max_wait=99, timeout=200, **MODES[name]
    )
    assert run(dag).xcom("wait", "error")["code"] == "wait_timeout"

    # After 10, 15, 22, 34, 51 and 76 s the time is up. Even pauses would make 20 looks.
    assert set(sim.request_counts) == {"research", "status"}
    assert 4 <= sim.request_counts["status"] <= 9


def test_execution_timeout_names_the_job(dag, run, sim):
    job_id = submitted(sim, duration=600)
    BrimeResearchSensor(
        task_id="wait", job_id=job_id, execution_timeout=timedelta(seconds=3), deferrable=True
    )
    error = run(dag).xcom("wait", "error")
    assert (error["code"], error["job_id"]) == ("execution_timeout", job_id)


def test_airflows_names_and_ours_set_the_same_options():
    theirs = BrimeResearchSensor(task_id="a", job_id="x", poke_interval=2, max_wait=9, timeout=60)
    ours = BrimeResearchSensor(task_id="b", job_id="x", poll_interval=2, max_poll_interval=9, wait_timeout=60)
    for sensor in (theirs, ours):
        assert (sensor.poll_interval, sensor.max_poll_interval, sensor.wait_timeout) == (2, 9, 60)


def test_poke_looks_once(sim):
    sensor = BrimeResearchSensor(task_id="wait", job_id=submitted(sim, duration=600, answer="Yes"))
    assert not sensor.poke({})
    sim.finish()
    assert sensor.poke({}).xcom_value["answer"] == "Yes"
