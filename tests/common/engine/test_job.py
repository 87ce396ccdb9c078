import pytest

from brime_common import (
    AsyncBrimeClient,
    InvalidInput,
    JobFailed,
    JobRecord,
    RequestRefused,
    SubmitUncertain,
    WaitTimeout,
)
from brime_common.http.blocking import drive
from brime_common.services.brainstormer.build import BUILD
from brime_common.services.brime.research import RESEARCH
from brime_common.testing import BRIME_KEY, Fault, Plan


class Killed(BaseException):
    pass


def kill(*_):
    raise Killed


def job_of(service, **keywords):
    order = (
        (BUILD, {"url": "youtube.com/@a"})
        if service.is_build
        else (RESEARCH, {"query": "a", "depth": "deep"})
    )
    return service.client.job(*order, {}, **keywords)


@pytest.mark.parametrize("follow", ["auto", "poll"])
def test_a_retryable_failure_is_bought_again_under_a_new_key(service, simulator, follow):
    simulator.plan(Plan(outcome=service.retryable_code))
    result = service.run(follow=follow, idempotency_key="mine")
    first, second = simulator.charges
    assert (service.product(result), result.attempts) == (second.answer, 2)
    assert first.idempotency_key.startswith("mine-")
    assert second.idempotency_key == f"{first.idempotency_key}-attempt-2"


def test_the_resubmit_schedule(service, simulator, clock):
    simulator.configure(default_plan=Plan(outcome=service.retryable_code))
    with pytest.raises(JobFailed) as caught:
        service.run(max_attempts=7)
    assert (len(simulator.charges), caught.value.job_id) == (7, simulator.charges[-1].job_id)
    for pause, base in zip(clock.pauses, [5, 7.5, 11.25, 16.875, 25.3125, 30], strict=True):
        assert base - 4 < pause <= min(base * 1.25, 30)  # less the real time since the failure


def test_a_later_try_has_its_own_attempts_and_new_keys(service, simulator, store):
    simulator.configure(default_plan=Plan(outcome=service.retryable_code))
    for charges in (3, 6):
        with pytest.raises(JobFailed):
            service.run(store=store)
        assert len({charge.idempotency_key for charge in simulator.charges}) == charges


def test_waiting_for_an_id_never_buys(service, simulator):
    simulator.plan(Plan(outcome=service.retryable_code))
    with pytest.raises(JobFailed):
        service.client.wait(service.submit())
    assert len(simulator.charges) == 1


def test_the_same_question_is_a_new_job_unless_the_key_is_the_same(brime):
    assert brime.submit("Why?").job_id != brime.submit("Why?").job_id
    assert len({brime.submit("Why?", idempotency_key="k").job_id for _ in range(2)}) == 1


def test_one_key_never_joins_two_requests(brime, simulator, job_ids):
    simulator.configure(job_ids=job_ids, dedupe_inline=True)
    for query in ("Why?", "How?", "Why?"):
        assert query in brime.research(query, depth="deep", idempotency_key="k").answer
    assert len(simulator.charges) == 2


def test_a_restart_reattaches_under_the_first_deadline(service, simulator, clock, store):
    with pytest.raises(Killed):
        service.run(store=store, on_event=kill)
    deadline = store.record.deadline
    clock.skip(300)
    assert service.product(service.run(store=store)) == simulator.charges[0].answer
    assert (store.record.deadline, simulator.request_counts[service.submit_route]) == (deadline, 1)


def test_a_try_after_a_timeout_reattaches_under_a_fresh_deadline(service, simulator, store):
    simulator.configure(duration=3600)
    with pytest.raises(WaitTimeout):
        service.run(store=store, follow="poll", wait_timeout=20)
    deadline = store.record.deadline
    result = service.run(store=store, on_event=lambda _: simulator.finish())
    assert service.product(result) == simulator.charges[0].answer
    assert store.record.deadline >= deadline + 900


def test_a_crash_between_the_send_and_its_reply(service, simulator, store):
    simulator.plan(Plan(outcome=service.retryable_code))
    service.submit(store=store)
    del store.saved[1:]
    with pytest.raises(SubmitUncertain if service.is_build else JobFailed):
        service.run(store=store, max_attempts=1)
    assert len(simulator.charges) == 1


def test_a_job_that_the_service_forgot_is_bought_by_the_next_try(brime, simulator, store):
    brime.submit("Why?", store=store)
    simulator.reset()
    with pytest.raises(RequestRefused, match="not_found"):
        brime.research("Why?", depth="deep", store=store)
    assert brime.research("Why?", depth="deep", store=store).job_id == simulator.charges[0].job_id


@pytest.mark.parametrize("call", ["run", "submit"])
def test_a_try_with_another_accounts_key_does_not_lose_the_job(service, connect, simulator, store, call):
    service.submit(store=store)
    right, service.client = service.client, connect(service.name, service.key + "-other")
    with pytest.raises(RequestRefused):
        getattr(service, call)(store=store)
    service.client = right
    assert [service.product(service.run(store=store))] == [charge.answer for charge in simulator.charges]


def test_a_submit_does_not_hand_on_the_id_of_a_stored_job_that_failed(service, simulator, store):
    simulator.plan(Plan(outcome=service.retryable_code))
    failed = service.submit(store=store)
    simulator.finish()
    assert [failed, service.submit(store=store)] == [charge.job_id for charge in simulator.charges]


@pytest.mark.parametrize("working_saves", [0, 1])
def test_a_broken_store_stops_a_send_but_loses_no_answer(service, simulator, store, working_saves):
    async def save(record):
        if len(store.saved) == working_saves:
            raise OSError("disk full")
        store.saved.append(record.model_dump_json())

    store.save = save
    if working_saves:
        assert service.product(service.run(store=store)) == simulator.charges[0].answer
    else:
        with pytest.raises(OSError, match="disk full"):
            service.run(store=store)
        assert simulator.requests == []


def test_a_failing_callback_is_logged_and_the_job_goes_on(service, simulator, caplog):
    assert service.product(service.run(on_event=lambda _: 1 / 0)) == simulator.charges[0].answer
    assert "ZeroDivisionError" in caplog.text


async def test_an_async_callback_is_awaited(simulator):
    names = []

    async def note(event):
        names.append(event.event)

    async with AsyncBrimeClient(BRIME_KEY, simulator.url) as client:
        await client.research("Why?", depth="deep", on_event=note)
    assert (names[0], names[-1]) == ("intent", "complete")


@pytest.mark.parametrize("service", ["brainstormer"], indirect=True)
def test_steps_keep_a_builds_submits_on_the_worker_and_pauses_off_it(service, simulator, clock):
    simulator.fault(Fault(service.submit_route, "error", status=429, retry_after=20))
    simulator.plan(Plan(outcome=service.retryable_code))
    record = result = None
    while result is None:
        worker, pauses = job_of(service, record=record), len(clock.pauses)
        assert worker.run_until_waiting() is None
        assert len(clock.pauses) == pauses
        waiter, submits = (
            job_of(service, record=worker.record),
            simulator.request_counts[service.submit_route],
        )
        result, record = waiter.wait(), waiter.record
        assert simulator.request_counts[service.submit_route] == submits
    assert (service.product(result), result.attempts) == (simulator.charges[1].answer, 2)


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_all_research_is_left_to_the_waiter(brime, simulator, job_ids, depth):
    simulator.configure(job_ids=job_ids)
    job = brime.job(RESEARCH, {"query": "Why?", "depth": depth}, {})
    assert (job.run_until_waiting(), simulator.requests) == (None, [])
    assert job.wait().answer == simulator.charges[0].answer


def test_a_waiter_that_restarts_after_the_deadline_still_gets_the_result(service, simulator, clock):
    job = job_of(service)
    job.submit()
    simulator.finish()
    clock.skip(5000)
    assert service.product(job_of(service, record=job.record).wait()) == simulator.charges[0].answer


def test_look(service, simulator):
    simulator.configure(duration=3600)
    job, notices = job_of(service), []
    job.submit()
    job = job_of(service, record=job.record, on_notice=notices.append)
    assert job.look() is None
    simulator.finish()
    simulator.fault(Fault(service.status_route, "error", status=503, retry_after=60))
    assert job.look() is None
    assert notices[0].startswith("Could not see the job")
    assert service.product(job.look()) == simulator.charges[0].answer


def test_a_store_does_not_answer_one_question_with_anothers_job(brime, simulator, store):
    brime.submit("Why?", store=store)
    with pytest.raises(InvalidInput, match="store: holds the job of another request"):
        brime.research("How?", depth="deep", store=store)
    assert len(simulator.charges) == 1


def test_an_inline_call_that_is_sent_anew_gets_its_whole_wait(brime, clock, store):
    drive(store.save(JobRecord(key="k", sends=1, in_doubt=True, deadline=clock.now() + 1)))
    brime.research("Why?", store=store)
    assert store.record.deadline > clock.now() + 800
