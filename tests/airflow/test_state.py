"""What retries and clears pay, and what a task leaves behind in Airflow's Variables."""

import json
import time
from contextlib import contextmanager

import pytest
from airflow.models import TaskInstance, Variable
from airflow.utils.session import create_session
from sqlalchemy import event
from sqlalchemy.engine import Engine

from brime_airflow.hooks import BrimeHook
from brime_airflow.operators import BrainstormerBuildOperator, BrimeExtractOperator, BrimeResearchOperator
from brime_common import SubmitUncertain
from brime_common.testing import Fault, Plan
from harness.airflow_names import VERSION

CHANNEL = "https://youtube.com/@example"
DEEP = {"task_id": "job", "query": "why?", "depth": "deep"}


def variables():
    with create_session() as session:
        return {row.key: json.loads(row.val) for row in session.query(Variable)}


def entries():
    return {name: value for name, value in variables().items() if name.startswith("brime_job.")}


def fail_once(context, result):
    assert context["ti"].try_number > 1


def test_a_retry_after_a_retryable_failure_is_a_new_job(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids)
    sim.plan(Plan(outcome="upstream_error"), Plan(answer="Second"))
    BrimeResearchOperator(**DEEP, max_attempts=1, retries=1, deferrable=deferrable)
    done = run(dag)

    assert (done.xcom("job")["answer"], done.xcom("job")["attempts"], done.task("job").try_number) == (
        "Second",
        2,
        2,
    )
    assert len({charge.idempotency_key for charge in sim.charges}) == len(sim.charges) == 2
    assert (done.xcom("job", "error"), variables()) == (None, {})


def test_mapped_tasks_leave_no_variable(dag, run, sim):
    sim.plan(Plan(outcome="timeout"), match="fails")
    BrimeResearchOperator.partial(task_id="job", deferrable=True).expand(query=["fails?", "a?", "b?"])
    assert [ti.state for ti in run(dag).task_instances()] == ["failed", "success", "success"]
    assert variables() == {}


def test_max_attempts_caps_each_try(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids, default_plan=Plan(outcome="upstream_error"))
    BrimeResearchOperator(**DEEP, max_attempts=2, retries=1, deferrable=deferrable)
    assert run(dag).xcom("job", "error")["code"] == "upstream_error"
    assert (len(sim.charges), variables()) == (4, {})


def test_a_build_is_submitted_again_by_the_worker(dag, run, sim, deferrable):
    sim.plan(Plan(outcome="internal_error", retryable=True))
    BrainstormerBuildOperator(task_id="job", url=CHANNEL, deferrable=deferrable)
    done = run(dag)
    assert (done.xcom("job")["build_id"], done.task("job").try_number) == (sim.charges[1].job_id, 1)


def test_a_retry_after_wait_timeout_reattaches(dag, run, sim, deferrable):
    sim.configure(duration=600)
    options = {
        "follow": "poll",
        "wait_timeout": 30,
        "retries": 1,
        "on_retry_callback": lambda _: sim.finish(),
    }
    BrainstormerBuildOperator(task_id="job", url=CHANNEL, deferrable=deferrable, **options)
    done = run(dag)

    [charge] = sim.charges
    assert (done.xcom("job")["build_id"], done.task("job").try_number) == (charge.job_id, 2)


def test_a_retry_after_the_result_was_in_hand_buys_nothing(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids)
    common = {"retries": 1, "post_execute": fail_once, "deferrable": deferrable}
    BrimeResearchOperator(**DEEP, **common)
    BrainstormerBuildOperator(task_id="build", url=CHANNEL, **common)
    BrimeExtractOperator(task_id="extract", urls=["https://example.com/a"], **common)
    done = run(dag)

    assert (done.state, {ti.try_number for ti in done.task_instances()}) == ("success", {2})
    assert (len(sim.charges), variables()) == (3, {})


@pytest.mark.parametrize("retries", [0, 1])
def test_an_answer_outlives_a_task_that_is_failed_as_it_resumes(dag, run, sim, job_ids, retries):
    """As the scheduler does in its race: the trigger has fired, and our code never sees the event."""
    sim.configure(job_ids=job_ids)
    starts = []

    def fail_the_resume(context):
        starts.append(context)
        assert len(starts) != 2

    BrimeResearchOperator(**DEEP, deferrable=True, retries=retries, pre_execute=fail_the_resume)
    done = run(dag)
    if not retries:
        assert done.state == "failed"
        done.clear()
    assert [done.xcom("job")["answer"]] == [charge.answer for charge in sim.charges]
    assert variables() == {}


@pytest.mark.skipif(VERSION < (3, 3), reason="a refused success ends the task before its callbacks")
def test_an_answer_outlives_a_success_that_airflow_refuses(dag, run, sim, job_ids):
    sim.configure(job_ids=job_ids)

    def fail_as_the_scheduler_does(context, result):
        if context["ti"].try_number == 1:
            with create_session() as session:
                session.query(TaskInstance).one().state = "failed"

    BrimeResearchOperator(**DEEP, deferrable=True, post_execute=fail_as_the_scheduler_does)
    done = run(dag)
    assert done.state == "failed"
    assert [done.clear().xcom("job")["answer"]] == [charge.answer for charge in sim.charges]


def test_a_retry_that_asks_something_else_gets_its_own_answer(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids, dedupe_inline=True)
    query = "Try {{ ti.try_number }}?"
    BrimeResearchOperator(**DEEP | {"query": query}, retries=1, post_execute=fail_once, deferrable=deferrable)
    result = run(dag).xcom("job")
    assert (result["query"], result["answer"]) == ("Try 2?", sim.charges[1].answer)


def test_a_clear_reattaches_to_a_running_job_and_buys_a_finished_one_anew(dag, run, sim, deferrable):
    sim.plan(Plan(duration=600))
    BrimeResearchOperator(**DEEP, wait_timeout=30, deferrable=deferrable, follow="poll")
    done = run(dag)
    assert (done.xcom("job", "error")["code"], len(entries())) == ("wait_timeout", 1)

    sim.finish()
    assert [done.clear().xcom("job")["job_id"]] == [charge.job_id for charge in sim.charges]
    assert done.clear().xcom("job")["job_id"] == sim.charges[1].job_id
    assert variables() == {}


def test_a_clear_asks_again_after_a_permanent_failure(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids)
    sim.plan(Plan(outcome="timeout"))
    BrimeResearchOperator(**DEEP, retries=2, deferrable=deferrable)
    done = run(dag)
    assert (done.state, len(sim.charges), variables()) == ("failed", 1, {})
    assert (done.clear().state, len(sim.charges)) == ("success", 2)


def test_a_build_whose_submit_was_lost_is_repeated_only_by_a_clear(dag, run, sim, deferrable):
    sim.fault(Fault("build", "lose_reply"))
    BrainstormerBuildOperator(task_id="job", url=CHANNEL, retries=3, deferrable=deferrable)
    done = run(dag)
    assert isinstance(done.error("job"), SubmitUncertain)
    assert len(sim.charges) == 1
    assert (done.clear().state, len(sim.charges)) == ("success", 2)


def test_a_retry_comes_no_sooner_than_retry_after(dag, run, sim, deferrable):
    sim.fault(Fault("research", "error", status=429, retry_after=400))
    times = []

    def note(*_):
        times.append(BrimeHook.clock.now())

    hooks = {"pre_execute": note, "post_execute": note}
    BrimeResearchOperator(
        task_id="job", query="why?", wait_timeout=200, retries=1, deferrable=deferrable, **hooks
    )
    assert (run(dag).state, len(sim.requests)) == ("success", 2)
    assert times[-1] - times[0] >= 400


@contextmanager
def database_fails(statement, name, times=1):
    left = [times]

    def fail(connection, cursor, sql, parameters, *_):
        if left[0] and sql.startswith(statement) and "variable" in sql and name in str(parameters):
            left[0] -= 1
            raise ConnectionError("the database went away")

    event.listen(Engine, "before_cursor_execute", fail)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", fail)
    assert left[0] < times


def timed_out_build(dag, run, sim):
    sim.plan(Plan(duration=600))
    BrainstormerBuildOperator(task_id="job", url=CHANNEL, follow="poll", wait_timeout=30, retries=1)
    done = run(dag)
    sim.finish()
    return done


def test_a_variable_that_cannot_be_read_is_not_taken_for_none(dag, run, sim):
    done = timed_out_build(dag, run, sim)
    [name] = entries()
    with database_fails("SELECT", name):
        done.clear()
    assert [done.xcom("job")["build_id"]] == [charge.job_id for charge in sim.charges]


@pytest.mark.skipif(VERSION < (3, 0), reason="no API server")
def test_a_forbidden_variable_fails_the_task_with_its_cause(dag, run, sim, monkeypatch):
    import httpx
    from airflow.sdk.api.client import Client

    done, send = timed_out_build(dag, run, sim), Client._send_single_request

    def gateway(client, request):
        forbidden = httpx.Response(403, json={"detail": {"reason": "no", "message": "no"}}, request=request)
        return forbidden if "variables/" in request.url.path else send(client, request)

    monkeypatch.setattr(Client, "_send_single_request", gateway)
    error = done.clear().xcom("job", "error")
    assert (error["code"], "Variable" in error["message"], len(sim.charges)) == ("state_unavailable", True, 1)


def test_nothing_is_sent_that_cannot_be_recorded(dag, run, sim, deferrable):
    BrimeResearchOperator(**DEEP, deferrable=deferrable)
    with database_fails("INSERT", "brime_job.", times=99):
        error = run(dag).xcom("job", "error")
    assert (error["code"], error["retryable"], sim.requests) == ("state_unavailable", True, [])


def test_what_a_task_leaves_behind_expires(dag, run, sim):
    sim.plan(Plan(duration=600), Plan(duration=600))
    BrimeResearchOperator(**DEEP, follow="poll", wait_timeout=30)
    run(dag)
    [(old, entry)] = entries().items()
    assert entry["expires_at"] - time.time() == pytest.approx(7 * 24 * 3600, abs=600)
    run(dag)
    [recent] = entries().keys() - {old}

    Variable.set(old, json.dumps(entry | {"expires_at": time.time()}))
    assert run(dag).state == "success"
    assert entries().keys() == {recent}

    Variable.set(recent, json.dumps(entry | {"expires_at": time.time()}))
    run(dag)
    assert variables() == {}
